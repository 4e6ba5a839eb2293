"""A search for each object: of products pasted into scenes and onto shelves, and of street fashion.

It writes sheets of the boxes into the work folder.
"""

import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

import lookalike
from benchmarks.harness import milliseconds_each, print_table, run_parts, seconds, work_folder
from benchmarks.ranking.evaluate import index_of
from benchmarks.ranking.photos import holidays
from benchmarks.ranking.scores import products
from lookalike_core.arrays import Pixels
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box
from tests.fixtures.data import data_folder
from tests.fixtures.servers import LOOKALIKE, serving

SCENES, SEED = 60, 1
GARMENTS = {
    "top": {"blazer", "hoodie", "longsleeve", "outwear", "polo", "shirt", "t-shirt", "undershirt"},
    "bottom": {"pants", "shorts", "skirt"},
    "dress": {"dress"},
    "shoes": {"shoes"},
    "bag": set(),
}

Scene = tuple[Pixels, dict[str, Box]]
"""With the box of each product's id."""


def cut_out(product: Path) -> tuple[Pixels, Pixels]:
    """Its pixels and its mask: all but the white that reaches the picture's edge."""
    pixels = decode(product).pixels
    mask = ndimage.binary_fill_holes(ndimage.binary_opening(pixels.min(axis=2) < 245)).astype(np.uint8)
    tight = Box(*cv2.boundingRect(mask)).slices
    return pixels[tight], mask[tight]


def tile(product: Path) -> tuple[Pixels, Pixels]:
    pixels = decode(product).pixels
    return pixels, np.ones(pixels.shape[:2], np.uint8)


def paste(scene: Pixels, thing: tuple[Pixels, Pixels], box: Box) -> None:
    pixels, mask = (cv2.resize(plane, box.size, interpolation=cv2.INTER_AREA) for plane in thing)
    scene[box.slices][mask > 0] = pixels[mask > 0]


def pasted(
    prepare: Callable[[Path], tuple[Pixels, Pixels]], rng: np.random.Generator, *, hard: bool = False
) -> Scene:
    """Three products of 160 to 266 px, at random places in a Holidays photo of 800 x 600.

    In a ``hard`` scene they are half as long, in an everyday photo with objects of its own.
    """
    photos = sorted(data_folder("saliency/val/images").glob("salicon_*")) if hard else holidays()
    scene, boxes = cv2.resize(decode(rng.choice(photos)).pixels, (800, 600)), {}
    taken = np.zeros((600, 800), bool)
    for product in rng.choice(products("catalogue"), 3, replace=False):
        thing = prepare(product)
        size = np.array(thing[1].shape[::-1]) * rng.integers(160, 267) // max(thing[1].shape) // (1 + hard)
        for _ in range(200):
            if not taken[
                (box := Box(*rng.integers((800, 600) - size).tolist(), *size.tolist())).slices
            ].any():
                paste(scene, thing, box)
                taken[box.slices], boxes[str(product)] = True, box
                break
    return scene, boxes


def shelves(rng: np.random.Generator) -> Scene:
    """Two boards of up to five products, which nearly touch."""
    scene, boxes = cv2.resize(decode(rng.choice(holidays()), 6).pixels // 2, (800, 600)), {}
    stock = iter(rng.permutation(products("catalogue")))
    for floor in (270, 570):
        scene[floor : floor + 25], x = 200, int(rng.integers(10, 120))
        for _, product in zip(range(5), stock, strict=False):
            thing = cut_out(product)
            height, width = thing[1].shape
            scale = min(rng.integers(190, 240) / height, 150 / width)
            box = Box(x, floor - int(height * scale), int(width * scale), int(height * scale))
            if box.right <= 800:
                paste(scene, thing, box)
                boxes[str(product)], x = box, box.right + int(rng.integers(2, 12))
    return scene, boxes


def sheet(name: str, shown: Sequence[tuple[Pixels, lookalike.SearchResult]]) -> None:
    page = np.zeros((4 * 330, 6 * 330, 3), np.uint8)
    for number, (pixels, found) in enumerate(shown[:24]):
        cell = cv2.resize(pixels, None, None, scale := 325 / max(pixels.shape), scale, cv2.INTER_AREA)
        for rank, one in enumerate(found.objects, 1):
            x, y, width, height = (round(scale * length) for length in one.box)
            cv2.rectangle(cell, (x, y, width, height), (0, 255, 0), 2)
            cv2.putText(
                cell, f"{rank} {one.kind}".removesuffix("object"), (x + 3, y + 15), 0, 0.5, (255, 0, 0), 2
            )
        page[number // 6 * 330 :, number % 6 * 330 :][: cell.shape[0], : cell.shape[1]] = cell
    (work_folder() / f"each-object-{name}.png").write_bytes(encode(page, "png"))


def catalogue() -> None:
    db, rows = index_of("catalogue"), []
    makers = {
        "tiles": partial(pasted, tile),
        "cut-outs": partial(pasted, cut_out),
        "small": partial(pasted, cut_out, hard=True),
        "shelves": shelves,
    }
    for name, make in makers.items():
        rng, shown, firsts = np.random.default_rng(SEED), [], []
        for pixels, boxes in (make(rng) for _ in range(SCENES)):
            found = db.search(photo := encode(pixels, "jpeg"), k=len(boxes), each_object=True)
            shown.append((pixels, found))
            by_objects, by_whole = {one[0].id for one in found.objects}, {hit.id for hit in found}
            firsts += [
                (id in by_objects, id in by_whole, db.search(photo, region=box)[0].id == id)
                for id, box in boxes.items()
            ]
        lists = np.mean([len(found.objects) for _, found in shown])
        rows.append((name, len(firsts), *np.mean(firsts, axis=0), lists))
        sheet(name, shown)
    header = [
        "Scene",
        "Products",
        "First for an object",
        "Among the whole's first",
        "By the true box",
        "Objects",
    ]
    print_table("Pasted products", header, rows)


def fashion() -> None:
    db = index_of("clothing")
    photos = [decode(file).pixels for file in sorted(data_folder("portraits/val/images").glob("ccp_*"))]
    shown = [(photo, db.search(photo, k=1, each_object=True)) for photo in photos]
    sheet("fashion", shown)
    rows = []
    for kind, folders in GARMENTS.items():
        having = [
            [Path(one[0].id).parent.name in folders for one in (part, found)]
            for _, found in shown
            if (part := next((one for one in found.objects if one.kind == kind), None))
        ]
        rows.append((kind, len(having) / len(shown), *(np.mean(having, axis=0) if folders else "--")))
    print_table("Street fashion", ["Kind", "Photos with one", "First hit of that kind", "The whole's"], rows)


def plain() -> None:
    """What it makes of photos of one thing, or of none."""
    db, rows = index_of("catalogue"), []
    landscapes = sorted(data_folder("saliency/val/images").glob("scene_*"))
    for name, files in (
        ("grocery", products("grocery")[::9]),
        ("clothing", products("clothing")[::7]),
        ("places", landscapes),
    ):
        shown = [(decode(file).pixels, db.search(file, k=1, each_object=True)) for file in files]
        sheet(name, shown)
        counts = np.array([len(found.objects) * (found.objects[0].kind != "whole") for _, found in shown])
        rows.append((name, len(files), *(np.mean(one) for one in (counts == 0, counts == 1, counts > 1))))
        if name == "grocery":
            pairs = [(file.parent.name, found) for file, (_, found) in zip(files, shown, strict=True)]
            right = [
                [Path(one[0].id).stem == label for one in (found, found.objects[0])] for label, found in pairs
            ]
            print(
                "Shop photos find their product by the whole and by the first object:", np.mean(right, axis=0)
            )
    print_table("Other photos", ["Set", "Photos", "The whole", "One object", "More"], rows)


def speed() -> None:
    folder, rng = work_folder() / "labelled-clothing.idx", np.random.default_rng(SEED)
    full = [shelves(rng)[0] for _ in range(3)]
    cases = {
        "Three products, 800 x 600": [encode(pasted(cut_out, rng)[0], "jpeg") for _ in range(3)],
        "A shelf of ten, 800 x 600": [encode(one, "jpeg") for one in full],
        "The same, 12 megapixels": [encode(cv2.resize(one, (4000, 3000)), "jpeg") for one in full],
        "Camera JPEGs": [file.read_bytes() for file in sorted(data_folder("camera").glob("*.[jJ]*"))[:3]],
    }
    db, rows = index_of("clothing"), []
    with serving("--index", folder) as server, lookalike.connect(server.address) as remote:
        rivals = {
            "whole": db.search,
            "Python": partial(db.search, each_object=True),
            "gRPC": partial(remote.search, each_object=True),
        }
        rows = [
            (name, *milliseconds_each(rivals, photos, rounds=3).values()) for name, photos in cases.items()
        ]
    print_table("Milliseconds", ["Picture", "The whole alone", "Each object", "Over gRPC"], rows)
    (photo := work_folder() / "each-object.jpg").write_bytes(cases["Three products, 800 x 600"][0])
    command = [*LOOKALIKE, "search", str(photo), "--index", str(folder)]
    for more in ([], ["--each-object"]):
        taken = seconds(partial(subprocess.run, command + more, check=True, capture_output=True))
        print(f"`lookalike search {' '.join(more)}` takes {taken:.2f} s from its start.")


if __name__ == "__main__":
    run_parts(catalogue, fashion, plain, speed)

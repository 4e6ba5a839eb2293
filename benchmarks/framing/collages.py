"""Quality and speed of the collage layouts. Needs Node.js and npm."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.stats import spearmanr

from benchmarks.framing.justified_layout import flickr_rows
from benchmarks.framing.photos import face_labels
from benchmarks.harness import milliseconds_each, print_table, seconds
from lookalike_core.arrays import Floats
from lookalike_vision.collage import (
    Collage,
    CollageOptions,
    Item,
    Tile,
    arrange,
    random_template,
    rank_weights,
    render,
)
from lookalike_vision.collage.templates import grid_cells
from lookalike_vision.decoding import decode, measure, resize
from lookalike_vision.geometry import Box, Size
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.scene_network import see
from tests.fixtures.data import data_folder

CANVASES = (Size(1600, 1200), Size(1920, 1080), Size(1200, 1200), Size(1080, 1350))
Request = tuple[list[Item], CollageOptions]


@dataclass(frozen=True)
class Photo:
    item: Item
    truth: Floats
    """What a crop should keep, at the photo's size, adding up to 1."""
    faces: list[list[float]]

    def kept(self, crop: Box) -> float:
        return float(self.truth[crop.y : crop.bottom, crop.x : crop.right].sum())

    def whole_faces(self, crop: Box) -> list[bool]:
        boxes = np.reshape(self.faces, (-1, 2, 2)).clip(0, self.item.size)
        return list(
            ((boxes >= (crop.x - 1, crop.y - 1)) & (boxes <= (crop.right + 1, crop.bottom + 1))).all((1, 2))
        )


def main() -> None:
    subjects = load("crops/images", "crops/masks", "*[13579].png", lambda mask: mask >= 128)
    attention = load("saliency/val/images", "saliency/val/maps", "*.png", lambda grey: grey)
    report_mosaic(subjects, attention)
    report_scatter(subjects)
    report_rows(subjects)
    report_rendering()


def load(images: str, labels: str, pattern: str, read: Callable[[Floats], Floats]) -> list[Photo]:
    network = Network(SHIPPED_WEIGHTS / "scene.onnx")
    photos = []
    for label in sorted(data_folder(labels).glob(pattern)):
        name = f"{images}/{label.stem}.webp"
        picture = decode(data_folder(name))
        truth = read(resize(decode(label).pixels, picture.size)[..., 0]).astype(np.float32)
        boxes = [face["box"] for face in face_labels()[data_folder(name)] if face["score"] >= 0.8]
        photos.append(Photo(Item(picture.size, see(network, picture.pixels)), truth / truth.sum(), boxes))
    return photos


def draws(photos: Sequence[Photo], counts: Sequence[int]) -> Iterator[tuple[list[Photo], Request]]:
    """A random set of photos for each count, on each canvas in turn."""
    rng = np.random.default_rng(0)
    for seed, count in enumerate(counts):
        chosen = [photos[index] for index in rng.choice(len(photos), count, replace=False)]
        width, height = CANVASES[seed % len(CANVASES)]
        yield (
            chosen,
            ([photo.item for photo in chosen], CollageOptions(width=width, height=height, seed=seed)),
        )


def centred_grid(items: Sequence[Item], options: CollageOptions) -> Collage:
    """The baseline: an even grid of centre crops."""
    tiles = []
    for item, cell in zip(items, grid_cells(len(items), options), strict=True):
        scale = min(np.divide(item.size, cell.size))
        width, height = round(cell.width * scale), round(cell.height * scale)
        tiles.append(
            Tile(cell, Box((item.size.width - width) // 2, (item.size.height - height) // 2, width, height))
        )
    return Collage(options.inner.size, tuple(tiles), options.background)


def by_rank(items: Sequence[Item], options: CollageOptions) -> Collage:
    weights = rank_weights(len(items))
    return arrange(
        [replace(item, weight=weight) for item, weight in zip(items, weights, strict=True)], options
    )


def areas(collage: Collage) -> Floats:
    return np.array([tile.box.width * tile.box.height for tile in collage.tiles], np.float64)


def report_mosaic(subjects: list[Photo], attention: list[Photo]) -> None:
    counts = np.repeat(range(5, 31), 6).tolist()
    rivals = {
        "mosaic": arrange,
        "mosaic, weighted by rank": by_rank,
        "rows with a height": lambda items, options: arrange(items, replace(options, layout="rows")),
        "even grid, centre crops": centred_grid,
    }
    table = []
    for name, lay_out in rivals.items():
        kept, faces, smallest = [], [], 1.0
        for photos in (attention, subjects):
            means = []
            for chosen, request in draws(photos, counts):
                collage = lay_out(*request)
                crops = list(zip(chosen, (tile.crop for tile in collage.tiles), strict=True))
                means.append(np.mean([photo.kept(crop) for photo, crop in crops]))
                faces += [whole for photo, crop in crops if photo.faces for whole in photo.whole_faces(crop)]
                smallest = min(smallest, areas(collage).min() / areas(collage).mean())
            kept.append(np.mean(means))
        table.append((name, *(f"{share:.1%}" for share in (*kept, np.mean(faces))), float(smallest)))
    header = ("Layout", "Attention kept", "Subject kept", "Faces whole", "Smallest tile / mean")
    print_table(f"Filling the canvas: {len(counts)} sets of 5 to 30 photos from each folder", header, table)

    ranked = [areas(by_rank(*request)) for _, request in draws(subjects, counts)]
    agreement = np.mean([-spearmanr(range(len(sizes)), sizes).statistic for sizes in ranked])
    first = np.mean([sizes.argmax() == 0 for sizes in ranked])
    print(f"\nBy rank: the best hit's tile is the largest in {first:.0%}; rank correlation {agreement:.2f}.")

    table = []
    for count in (10, 30, 100, 200):
        requests = [request for _, request in draws(subjects, [count] * max(4, 400 // count))]
        times = milliseconds_each({"mosaic": lambda request: arrange(*request)}, requests)
        table.append((count, times["mosaic"]))
    print_table("Mosaic, from stored scenes to tiles and crops", ("Pictures", "ms"), table)


def report_scatter(photos: list[Photo]) -> None:
    def score(name: str, requests: list[Request], *, of_canvas: bool) -> tuple[object, ...]:
        fills, times = [], []
        for items, options in requests:
            lay_out = partial(arrange, items, replace(options, layout="scatter"))
            collage = lay_out()
            times.append(1000 * seconds(lay_out))
            boxes = np.array([tile.box for tile in collage.tiles])
            spanned = (boxes[:, :2] + boxes[:, 2:]).max(axis=0) - boxes[:, :2].min(axis=0)
            fills.append(areas(collage).sum() / np.prod(collage.size if of_canvas else spanned))
        return name, f"{np.mean(fills):.1%}", f"{min(fills):.1%}", float(np.mean(times)), max(times)

    table = []
    for count in (4, 6):
        options = [request[1] for _, request in draws(photos, [count] * 24)]
        cut = [
            (
                [Item(cell.size, weight=cell.width * cell.height) for cell in random_template(count, each)],
                each,
            )
            for each in options
        ]
        table.append(score(f"{count} cells of a template, of their bounding box", cut, of_canvas=False))
    twenty = [request for _, request in draws(photos, [20] * 16)]
    table.append(score("20 photos, of the canvas", twenty, of_canvas=True))
    print_table("Scatter", ("Share filled", "Mean", "Least", "Mean ms", "Most ms"), table)


def report_rows(photos: list[Photo]) -> None:
    width, gap, table = 1200, 10, []
    for row_height in (160, 240, 320):
        options = CollageOptions(layout="rows", width=width, gap=gap, row_height=row_height)
        sets = [items for _, (items, _) in draws(photos, range(10, 110))]
        ours = [[tile.box for tile in arrange(items, options).tiles] for items in sets]
        our_ms = milliseconds_each({"rows": partial(arrange, options=options)}, sets, 3)["rows"]
        theirs, their_ms = flickr_rows([[item.size for item in items] for items in sets], options)
        for name, layouts, ms in (("rows", ours, our_ms), ("justified-layout", theirs, their_ms)):
            heights = [np.array(list({box.y: box.height for box in boxes}.values())) for boxes in layouts]
            spread = np.mean([each.std() / each.mean() for each in heights])
            above = np.mean([each[:-1].std() / each[:-1].mean() for each in heights])
            ragged = np.mean([boxes[-1].right < width - 2 for boxes in layouts])
            mean = float(np.concatenate(heights).mean())
            table.append((name, row_height, mean, f"{spread:.1%}", f"{above:.1%}", f"{ragged:.0%}", ms))
    header = ("Layout", "Aim", "Mean height", "Spread", "Without the last row", "Ragged last row", "ms")
    print_table(f"Rows: 100 sets of 10 to 109 photos, {width} px wide", header, table)


def report_rendering() -> None:
    files = sorted(data_folder("camera").rglob("*.jpg"))
    collage = centred_grid([Item(measure(file)) for file in files], CollageOptions(width=1600, height=1200))

    def with_pillow(files: list[Path]) -> None:
        canvas = Image.new("RGB", collage.size)
        for tile, file in zip(collage.tiles, files, strict=True):
            with Image.open(file) as image:
                canvas.paste(ImageOps.fit(ImageOps.exif_transpose(image), tile.box.size), tile.box[:2])

    with ThreadPoolExecutor(2) as pool:
        rivals = {
            "render": lambda files: render(collage, files),
            "render, two threads": lambda files: render(collage, files, map=pool.map),
            "Pillow: open, fit and paste": with_pillow,
        }
        times = milliseconds_each(rivals, [files], rounds=3)
    print_table(f"Drawing {len(files)} camera JPEGs at 1600x1200", ("Method", "ms"), times.items())


if __name__ == "__main__":
    main()

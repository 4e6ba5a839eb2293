"""Crops beside libvips, smartcrop.py and the centre crop: subjects kept, faces cut, and time."""

from collections import defaultdict
from functools import partial

import cv2
import numpy as np
import pyvips
import smartcrop
from PIL import Image

from benchmarks.framing.photos import face_labels, face_photos, subject_photos
from benchmarks.harness import milliseconds_each, models, print_table, run_parts
from lookalike_vision.crops import CropOptions, choose_crops
from lookalike_vision.decoding import decode, measure, preview
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene
from lookalike_vision.scene_network import see
from tests.fixtures.data import data_folder

SHAPES = [(1, 3), (1, 1), (3, 1)]
SHAPE_NAMES = [f"{width}:{height}" for width, height in SHAPES]


def lookalike(network, path):
    picture = preview(path)
    return [crop.box for crop in choose_crops(see(network, picture.pixels), picture.size, SHAPES)]


def libvips(path):
    """One shrink on load serves all three shapes, which is its quickest way to boxes."""
    image = pyvips.Image.thumbnail(str(path), 240).copy_memory()
    cuts = [image.smartcrop(*size, interesting="attention") for size in _windows(image.width, image.height)]
    return _boxes(path, [(-cut.xoffset / image.width, -cut.yoffset / image.height) for cut in cuts])


def smartcrop_py(path):
    """On our reduced decode, and asked for the largest box as the others are."""
    image = Image.fromarray(preview(path).pixels)
    windows = _windows(*image.size)
    tops = [smartcrop.SmartCrop().crop(image, *size, min_scale=1)["top_crop"] for size in windows]
    return _boxes(path, [(top["x"] / image.width, top["y"] / image.height) for top in tops])


def centre(path):
    width, height = measure(path)
    return [Box((width - w) // 2, (height - h) // 2, w, h) for w, h in _windows(width, height)]


def quality():
    network = models()["scene"]
    rivals = _rivals(network) | {"Centre crop": centre}
    masked = set(subject_photos())
    kept, cut = defaultdict(list), defaultdict(list)
    for path in (path for paths in face_photos().values() for path in paths):
        labels = face_labels()[path]
        lone = len(labels) == 1 and labels[0]["score"] >= 0.8
        if not (lone or path in masked):
            continue
        size = measure(path)
        for name, rival in rivals.items():
            boxes = rival(path)
            if path in masked:
                mask = np.asarray(Image.open(path.parents[1] / "masks" / f"{path.stem}.png")) >= 128
                kept[name].append([subject_score(mask, box) for box in boxes])
            if lone:
                face = np.clip(labels[0]["box"], 0, (*size, *size))
                for box in boxes:
                    for spare in (0, 0.1):
                        if _could_hold(box, face, spare):
                            cut[name, spare].append(not _holds(box, face))
    rows = [[name, *(f"{score:.3f}" for score in np.mean(each, axis=0))] for name, each in kept.items()]
    print_table(f"Crop score on {len(masked)} photos", ["Cropper", *SHAPE_NAMES], rows)
    rows = [[name, _share(cut[name, 0]), _share(cut[name, 0.1])] for name in rivals]
    print_table(
        "Crops that cut or lose a lone face that could fit",
        ["Cropper", "At all", "With a tenth to spare"],
        rows,
    )


def pairs():
    """Two portraits side by side, in both orders, cropped to the shape of one."""
    network = models()["scene"]
    photos = [
        decode(path).pixels for path in face_photos()["portraits/val"] if path.stem.startswith("eg1800")
    ]
    lefts = []
    for step in (1, 2, 3):
        for first, second in zip(photos, photos[step:] + photos[:step], strict=True):
            both = (np.hstack(order) for order in ((first, second), (second, first)))
            boxes = [choose_crops(see(network, pixels), Size(600, 400), [(3, 4)])[0].box for pixels in both]
            lefts.append([box.x + box.width / 2 < 300 for box in boxes])
    lefts = np.array(lefts)
    rows = [
        ("The left one", _share(lefts.ravel())),
        ("The same in both orders", _share(lefts[:, 0] != lefts[:, 1])),
    ]
    print_table("Pairs of portraits", ["Chosen", "Share"], rows)


def speed():
    network = models()["scene"]
    pyvips.cache_set_max(0)
    pyvips.concurrency_set(1)
    rivals = {"Reduced decoding alone": preview} | _rivals(network)
    taken = milliseconds_each(rivals, sorted(data_folder("camera").glob("*.jpg")))
    rows = [[name, each, each / taken["Reduced decoding alone"]] for name, each in taken.items()]
    print_table("A camera JPEG to three boxes, one thread", ["Cropper", "ms", "Times the decode"], rows)

    pictures = [preview(path) for paths in face_photos().values() for path in paths[::10]]
    stored = [
        (see(network, each.pixels).to_bytes(), Size(*np.multiply(each.size, 10).tolist()))
        for each in pictures
    ]

    def from_stored(aspects, options, record):
        choose_crops(Scene.from_bytes(record[0]), record[1], aspects, options)

    calls = {
        f"{options.method}, {len(aspects)} in a call": partial(from_stored, aspects, options)
        for options in (CropOptions(), CropOptions(method="zoom"))
        for aspects in ([(1, 1)], SHAPES)
    }
    rows = [
        [name, each / len(calls[name].args[0])] for name, each in milliseconds_each(calls, stored, 15).items()
    ]
    print_table("From a stored scene's bytes", ["Crops", "ms a crop"], rows)


def subject_score(mask, box):
    """The subject's pixels inside the box, over the most that a box of that size could hold."""
    table = cv2.integral(mask.astype(np.uint8))
    width, height = box.size
    held = (
        table[height:, width:] - table[:-height, width:] - table[height:, :-width] + table[:-height, :-width]
    )
    return held[box.y, box.x] / held.max()


def _rivals(network):
    return {
        "Lookalike": partial(lookalike, network),
        "libvips `attention`": libvips,
        "smartcrop.py": smartcrop_py,
    }


def _windows(width, height):
    scales = [min(width / across, height / down) for across, down in SHAPES]
    return [Size(round(w * scale), round(h * scale)) for (w, h), scale in zip(SHAPES, scales, strict=True)]


def _boxes(path, corners):
    """The largest box of each shape, from its top left corner in fractions of the picture."""
    width, height = measure(path)
    return [
        Box(min(round(x * width), width - w), min(round(y * height), height - h), w, h)
        for (x, y), (w, h) in zip(corners, _windows(width, height), strict=True)
    ]


def _could_hold(box, face, spare):
    return all((np.ceil(face[2:]) - np.floor(face[:2])) * (1 + spare) <= box.size)


def _holds(box, face):
    return box.x <= face[0] and box.y <= face[1] and face[2] <= box.right and face[3] <= box.bottom


def _share(flags):
    return f"{np.mean(flags):.1%} of {len(flags)}"


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(quality, pairs, speed)

"""Measure the gates and ranges of the networks that read text, and write ``ocr_calibration.json``."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.ocr.samples import lettered_pictures
from lookalike_vision.decoding import EXTENSIONS, decode
from lookalike_vision.network import open_session
from lookalike_vision.pretrained import ppocr
from lookalike_vision.pretrained.checkpoints import PPOCR

_COVERED = 0.9
"""A range holds every value of this share of the samples. The rest lose their few most extreme ones."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.ocr", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of everyday photos, such as the data's coco")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file to write")
    parser.add_argument("--samples", type=int, default=40, help="how many pictures to measure")
    arguments = parser.parse_args()
    if not (photos := sorted(path for path in arguments.photos.glob("*") if path.suffix in EXTENSIONS)):
        parser.error(f"{arguments.photos} holds no photos")
    pictures, lines = zip(*lettered_pictures(photos, arguments.samples), strict=True)
    plain = [
        cv2.cvtColor(cv2.resize(decode(one).pixels, (448, 320)), cv2.COLOR_RGB2RGBA)
        for one in photos[: arguments.samples // 2]
    ]
    detector, recognizer = (PPOCR.download() / name for name in PPOCR.files)

    net = ppocr.Layers(detector, None)
    ppocr.detect(net)
    by_gate = zip(*_values(net, net.measured_gates, pictures), strict=True)
    gates = [np.mean(values, axis=0, dtype=float).ravel().round(3).tolist() for values in by_gate]
    measured = {
        "gates": gates,
        "detector": _ranges(ppocr.Layers(detector, None), ppocr.detect, [*pictures, *plain]),
        "spotter": _ranges(ppocr.Layers(detector, None, gates), ppocr.detect, pictures),
        "recognizer": _ranges(
            ppocr.Layers(recognizer, None), ppocr.recognize, [one for some in lines for one in some[:3]]
        ),
    }
    arguments.out.write_text(json.dumps(measured) + "\n")


def _values(net: ppocr.Layers, names: list[str], samples: Iterable[Pixels]) -> Iterator[list[Floats]]:
    """For each sample, the graph's values of these names."""
    session = open_session(net.graph.finish({f"measured_{name}": name for name in names}))
    return (session.run(None, {"pixels": sample[None]}) for sample in samples)


def _ranges(
    net: ppocr.Layers, add: Callable[[ppocr.Layers], object], samples: Iterable[Pixels]
) -> list[list[float]]:
    add(net)
    extremes = [[(-one.min(), one.max()) for one in maps] for maps in _values(net, net.measured, samples)]
    reach = np.quantile(np.array(extremes, float), _COVERED, axis=0).clip((0, 0.01))
    ranges: list[list[float]] = (reach * (-1, 1) + 0).round(2).tolist()
    return ranges


if __name__ == "__main__":
    main()

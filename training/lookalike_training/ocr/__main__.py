"""Measure the gates and ranges of the networks that read text, and write ``ocr_calibration.json``."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.commands import count, parsed, parser_for
from lookalike_training.files import pictures_in
from lookalike_training.ocr.samples import lettered_pictures
from lookalike_vision.decoding import decode
from lookalike_vision.network import open_session
from lookalike_vision.pretrained import ppocr
from lookalike_vision.pretrained.checkpoints import PPOCR

_COVERED = 0.9
"""A range holds every value of this share of the samples. The rest lose their few most extreme ones."""


def main() -> None:
    parser = parser_for("ocr", __doc__)
    parser.add_argument("photos", type=Path, help="a folder of everyday photos, such as the data's coco")
    parser.add_argument("--out", type=Path, required=True, help="the JSON file to write")
    parser.add_argument("--samples", type=count, default=40, help="how many pictures to measure")
    with parsed(parser) as arguments:
        if not (photos := pictures_in(arguments.photos)):
            parser.error(f"{arguments.photos} holds no photos")
        arguments.out.write_text(json.dumps(_measure(photos, arguments.samples)) + "\n")


def _measure(photos: list[Path], samples: int) -> dict[str, list[list[float]]]:
    pictures, lines = zip(*lettered_pictures(photos, samples), strict=True)
    plain = [
        cv2.cvtColor(cv2.resize(decode(one).pixels, (448, 320)), cv2.COLOR_RGB2RGBA)
        for one in photos[: samples // 2]
    ]
    detector, recognizer = (PPOCR.download() / name for name in PPOCR.files)

    net = ppocr.Layers(detector, None)
    ppocr.detect(net)
    by_gate = zip(*_values(net, net.measured_gates, pictures), strict=True)
    gates = [np.mean(values, axis=0, dtype=float).ravel().round(3).tolist() for values in by_gate]
    return {
        "gates": gates,
        "detector": _ranges(ppocr.Layers(detector, None), ppocr.detect, [*pictures, *plain]),
        "spotter": _ranges(ppocr.Layers(detector, None, gates), ppocr.detect, pictures),
        "recognizer": _ranges(
            ppocr.Layers(recognizer, None), ppocr.recognize, [one for some in lines for one in some[:3]]
        ),
    }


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

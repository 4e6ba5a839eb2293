"""The edges of cut-outs: ``python -m benchmarks.masks.matting``."""

from functools import partial

import cv2
import numpy as np

from benchmarks.harness import milliseconds_each, models, print_table, run_parts, seconds
from lookalike_core.arrays import Pixels
from lookalike_vision.decoding import Picture
from lookalike_vision.masks import SUBJECT_MODELS, PortraitOptions, Segmentation, render, segment_subject
from lookalike_vision.shrinking import size_of
from tests.fixtures.mattes import edge_error, measured_mattes, trimap_of


def _picture(pixels: Pixels) -> Picture:
    return Picture(pixels, None, size_of(pixels))


def _subject(picture: Picture) -> Segmentation:
    backbone, decoder = (models().including(SUBJECT_MODELS)[name] for name in SUBJECT_MODELS)
    return segment_subject(backbone, decoder, picture)


def quality() -> None:
    errors = []
    for pixels, truth in measured_mattes():
        found = _subject(picture := _picture(pixels))
        options = PortraitOptions(), PortraitOptions(trimap=trimap_of(truth))
        errors.append([edge_error(render(found, picture, one), truth) for one in options])
    parts = {"All": errors, "Seen while designing": errors[::2], "Held out": errors[1::2]}
    rows = [[name, len(part), *np.mean(part, axis=0).tolist()] for name, part in parts.items()]
    print_table("Mean error of alpha at edges", ["Photos", "Count", "By default", "Given a trimap"], rows)


def speed() -> None:
    pictures = [_picture(pixels) for pixels, _ in measured_mattes()]
    found = [(_subject(picture), picture) for picture in pictures]
    taken = milliseconds_each({"alpha": lambda pair: render(*pair, PortraitOptions())}, found, 3)
    large = _picture(cv2.resize(pictures[0].pixels, (4400, 2734), interpolation=cv2.INTER_CUBIC))
    slowest = min(seconds(partial(render, found[0][0], large, PortraitOptions())) for _ in range(3))
    rows = [["800 px", taken["alpha"]], ["12 megapixels", 1000 * slowest]]
    print_table("From a segmentation to its alpha, one thread", ["Picture", "ms"], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(quality, speed)

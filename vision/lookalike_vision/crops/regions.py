"""The parts of a picture that matter, in its pixels: faces, kept regions, the salient box and the subject."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np

from lookalike_core.errors import InvalidInputError
from lookalike_vision.crops.options import CropOptions
from lookalike_vision.crops.sliding import Span
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

Region: TypeAlias = tuple[Span, Span]
"""Across, then down."""

# Room around a face, in its widths and heights. A face's box runs from the forehead to the chin.
_BESIDE, _ABOVE, _BELOW = 0.25, 0.45, 0.2
_SUBJECT_LEVEL = 0.6
"""A sure subject counts as this much attention, so the default threshold takes in all that is likely."""
_BYSTANDER_SHARE = 0.5
_LEAST_NOTICE = 0.15
_CLEAR_SUBJECT = 0.05
"""Beside a subject that surely covers this share of the picture, unnoticed faces are ignored."""
_OPENING = 0.02
_OPENING_KERNEL = np.ones((2, 2), np.uint8)


def _face_regions(scene: Scene, size: Size) -> list[Region]:
    return [
        (_span(left, right, size.width, _BESIDE, _BESIDE), _span(top, bottom, size.height, _ABOVE, _BELOW))
        for left, top, right, bottom in scene.faces.tolist()
    ]


@lru_cache(maxsize=256)
def ranked_faces(scene: Scene, size: Size) -> tuple[list[Region], list[Region]]:
    """The faces of the subject, and those of bystanders.

    A face's prominence is its size, times the attention and the chance of the subject at its middle. The
    faces of a group are about equally prominent, and a bystander's has under half of the most.
    """
    if not len(scene.faces):
        return [], []
    rows, columns = scene.attention.shape
    prominent: list[tuple[float, Region]] = []
    has_subject = cv2.countNonZero(cv2.inRange(scene.subject, 200, 255)) > _CLEAR_SUBJECT * rows * columns
    for (left, top, right, bottom), region in zip(
        scene.faces.tolist(), _face_regions(scene, size), strict=True
    ):
        cell = (
            min(int((top + bottom) / 2 * rows), rows - 1),
            min(int((left + right) / 2 * columns), columns - 1),
        )
        notice = (scene.attention.item(cell) + scene.subject.item(cell)) / 510
        # A passer-by must not outrank a subject who looks away, or whose face was not found.
        if notice >= _LEAST_NOTICE or not has_subject:
            prominent.append(
                (math.sqrt(abs((right - left) * (bottom - top))) * (_LEAST_NOTICE + notice), region)
            )
    least = _BYSTANDER_SHARE * max((prominence for prominence, _ in prominent), default=0)
    return (
        [region for prominence, region in prominent if prominence >= least],
        [region for prominence, region in prominent if prominence < least],
    )


def kept_regions(boxes: Sequence[Box], size: Size) -> list[Region]:
    """The caller's boxes, cut to the picture."""
    regions = []
    for box in boxes:
        left, top = max(box.x, 0), max(box.y, 0)
        right, bottom = min(box.right, size.width), min(box.bottom, size.height)
        if left >= right or top >= bottom:
            raise InvalidInputError(
                f"the region to keep at {box.x}, {box.y} lies outside the picture:"
                f" give it in pixels of the upright {size.width} x {size.height} picture"
            )
        regions.append((Span(left, right, left, right), Span(top, bottom, top, bottom)))
    return regions


def salient_box(scene: Scene, size: Size, options: CropOptions, regions: Sequence[Region]) -> Box:
    """Ardizzone, Bruno and Mazzola's box (2013), which also takes in the subject and the regions."""
    levels = cv2.max(scene.attention, cv2.convertScaleAbs(scene.subject, alpha=_SUBJECT_LEVEL))
    # At this scale the kernel is 2% of the short side.
    scale = len(_OPENING_KERNEL) / _OPENING / min(levels.shape)
    fine = cv2.resize(levels, None, fx=scale, fy=scale)
    _, salient = cv2.threshold(fine, math.ceil(options.threshold * int(fine.max())) - 1, 1, cv2.THRESH_BINARY)
    # What an opening leaves has the bounds of what its erosion leaves, grown by the kernel.
    x, y, width, height = cv2.boundingRect(cv2.erode(salient, _OPENING_KERNEL))
    if not width:
        return Box(0, 0, *size)
    rows, columns = fine.shape
    across = _span((x - 1) / columns, (x + width) / columns, size.width)
    down = _span((y - 1) / rows, (y + height) / rows, size.height)
    box = _around([(across, down), *regions])
    left, width = _grown(box.x, box.width, options.min_size, size.width)
    top, height = _grown(box.y, box.height, options.min_size, size.height)
    return Box(left, top, width, height)


def subject_box(scene: Scene, size: Size, regions: Sequence[Region]) -> Box | None:
    """The bounds of the likely subject and the regions, if there is either."""
    x, y, width, height = cv2.boundingRect(cv2.threshold(scene.subject, 127, 1, cv2.THRESH_BINARY)[1])
    rows, columns = scene.subject.shape
    if width:
        across = _span(x / columns, (x + width) / columns, size.width)
        regions = [(across, _span(y / rows, (y + height) / rows, size.height)), *regions]
    return _around(regions) if regions else None


def _span(start: float, end: float, side: int, before: float = 0, after: float = 0) -> Span:
    """From fractions of a side, rounded outward."""
    first = min(max(0, int(start * side)), side - 1)
    last = max(min(side, math.ceil(end * side)), first + 1)
    length = last - first
    return Span(first, last, max(0, first - round(before * length)), min(side, last + round(after * length)))


def _around(regions: Sequence[Region]) -> Box:
    (left, right), (top, bottom) = (
        (min([span.roomy_start for span in spans]), max([span.roomy_end for span in spans]))
        for spans in zip(*regions, strict=True)
    )
    return Box(left, top, right - left, bottom - top)


def _grown(start: int, length: int, least: int, side: int) -> tuple[int, int]:
    grown = min(side, max(length, least))
    return min(max(0, start - (grown - length) // 2), side - grown), grown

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
"""Its extent in x, then in y."""

# The margin around a face, in its widths and heights. A face's box runs from the forehead to the chin.
_BESIDE, _ABOVE, _BELOW = 0.25, 0.45, 0.2
_SUBJECT_LEVEL = 0.6
"""Scales the subject map to attention, so that the default threshold cuts it at a probability of a half."""
_BYSTANDER_SHARE = 0.5
_LEAST_SALIENCE, _CLEAR_SUBJECT = 0.15, 0.05
"""A face with less salience is ignored, if a subject clearly covers this share of the picture."""
_OPENING = 0.02
"""The kernel that removes specks from the salient area, as a share of the short side."""
_OPENING_KERNEL = np.ones((2, 2), np.uint8)


@lru_cache(maxsize=256)
def ranked_faces(scene: Scene, size: Size) -> tuple[list[Region], list[Region]]:
    """The faces of the subject, and those of bystanders.

    A face's prominence is its size times its salience: the mean of the attention and subject maps at its
    centre. A face with under half of the greatest prominence is a bystander's.
    """
    if not (faces := [scene.doubtful_face] if scene.doubtful_face else scene.faces.tolist()):
        return [], []
    rows, columns = scene.attention.shape
    prominent: list[tuple[float, Region]] = []
    has_subject = cv2.countNonZero(cv2.inRange(scene.subject, 200, 255)) > _CLEAR_SUBJECT * rows * columns
    for left, top, right, bottom in faces:
        row = min(int((top + bottom) / 2 * rows), rows - 1)
        column = min(int((left + right) / 2 * columns), columns - 1)
        salience = (scene.attention.item(row, column) + scene.subject.item(row, column)) / 510
        # A passer-by must not outrank a subject who looks away, or whose face was not found.
        if salience >= _LEAST_SALIENCE or not (has_subject or scene.doubtful_face):
            side = math.sqrt(abs((right - left) * (bottom - top)))
            across = _span(left, right, size.width, _BESIDE, _BESIDE)
            down = _span(top, bottom, size.height, _ABOVE, _BELOW)
            prominent.append((side * (_LEAST_SALIENCE + salience), (across, down)))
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
    """The bounds of the regions and, unless the scene has a focus, of what is salient."""
    if not scene.focus:
        if (salient := _salient_region(scene, size, options.threshold)) is None:
            return Box(0, 0, *size)
        regions = [salient, *regions]
    box = _bounds(regions)
    left, width = _grown(box.x, box.width, options.min_size, size.width)
    top, height = _grown(box.y, box.height, options.min_size, size.height)
    return Box(left, top, width, height)


def subject_box(scene: Scene, size: Size, regions: Sequence[Region]) -> Box | None:
    """The bounds of the regions and, unless the scene has a focus, of the likely subject."""
    x, y, width, height = cv2.boundingRect(cv2.threshold(scene.subject, 127, 1, cv2.THRESH_BINARY)[1])
    rows, columns = scene.subject.shape
    if width and not scene.focus:
        across = _span(x / columns, (x + width) / columns, size.width)
        regions = [(across, _span(y / rows, (y + height) / rows, size.height)), *regions]
    return _bounds(regions) if regions else None


def foreground_regions(scene: Scene, size: Size) -> list[Region]:
    """All that stands on a plain ground. The network takes only a part of a logo for its subject."""
    if not scene.foreground:
        return []
    left, top, right, bottom = scene.foreground
    return [(_span(left, right, size.width), _span(top, bottom, size.height))]


def _salient_region(scene: Scene, size: Size, threshold: float) -> Region | None:
    """Ardizzone, Bruno and Mazzola's box (2013), which also takes in the subject."""
    levels = cv2.max(scene.attention, cv2.convertScaleAbs(scene.subject, alpha=_SUBJECT_LEVEL))
    scale = len(_OPENING_KERNEL) / _OPENING / min(levels.shape)
    fine = cv2.resize(levels, None, fx=scale, fy=scale)
    _, salient = cv2.threshold(fine, math.ceil(threshold * int(fine.max())) - 1, 1, cv2.THRESH_BINARY)
    # What an opening leaves has the bounds of what its erosion leaves, grown by the kernel.
    x, y, width, height = cv2.boundingRect(cv2.erode(salient, _OPENING_KERNEL))
    if not width:
        return None
    rows, columns = fine.shape
    across = _span((x - 1) / columns, (x + width) / columns, size.width)
    return across, _span((y - 1) / rows, (y + height) / rows, size.height)


def _span(start: float, end: float, side: int, before: float = 0, after: float = 0) -> Span:
    """From fractions of a side, rounded outward. The margins are in multiples of the span's length."""
    first = min(max(0, int(start * side)), side - 1)
    last = max(min(side, math.ceil(end * side)), first + 1)
    length = last - first
    return Span(first, last, max(0, first - round(before * length)), min(side, last + round(after * length)))


def _bounds(regions: Sequence[Region]) -> Box:
    (left, right), (top, bottom) = (
        (min([span.margin_start for span in spans]), max([span.margin_end for span in spans]))
        for spans in zip(*regions, strict=True)
    )
    return Box(left, top, right - left, bottom - top)


def _grown(start: int, length: int, least: int, side: int) -> tuple[int, int]:
    grown = min(side, max(length, least))
    return min(max(0, start - (grown - length) // 2), side - grown), grown

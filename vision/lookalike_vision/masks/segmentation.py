"""A low-resolution mask that can be drawn at any size, and the steps that people and subjects share."""

import math
import struct
from dataclasses import dataclass

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints, Pixels
from lookalike_vision.geometry import Box, RelativeBox, Size
from lookalike_vision.morphology import components, dilate
from lookalike_vision.shrinking import size_of

SEGMENT_SIDE = 800
"""A long side at which to decode a picture for segmenting. More pixels add little."""
SURE = 230
"""A probability, times 255, that leaves no doubt."""

WHOLE: RelativeBox = (0.0, 0.0, 1.0, 1.0)
"""A window is the part of a picture that a network is run on. This one is all of it."""

_SMALLEST_WINDOW = 0.15
"""As a share of the picture's side. Zooming in further only blurs."""
_SMALLEST_SHARE = 0.04
"""A separate part smaller than this share of the largest is a bystander or a speck."""
_BLANK_RANGE = 6
_STABILITY_LOGIT = 2.5
_HEADER = struct.Struct("<4dI?d")


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Where the foreground is: the people, or the subject."""

    probability: Pixels
    """uint8 (rows, columns), stretched over ``window``: the probability of foreground, times 255."""
    window: RelativeBox = WHOLE
    """All outside it is background."""
    keeps_alpha: bool = False
    """The picture is a cut-out already, so its own alpha gives the edge."""
    confidence: float = 1.0
    """From 0 to 1: the network's ``stability``, or 1 where the outline needed no network."""

    @property
    def found(self) -> bool:
        return bool(self.probability.max() >= 128)

    def box(self, size: Size) -> Box | None:
        """The box round all of the foreground in a picture of ``size``, or None when there is none."""
        return Box.from_relative(self.extent(), size) if self.found else None

    def extent(self) -> RelativeBox:
        """The bounding box of the foreground."""
        x, y, width, height = cv2.boundingRect(self.probability >> 7)
        left, top, right, bottom = self.window
        across, down = np.divide((right - left, bottom - top), size_of(self.probability)).tolist()
        return left + x * across, top + y * down, left + (x + width) * across, top + (y + height) * down

    def whole(self, size: Size) -> Pixels:
        """The probability over all of a picture of ``size``."""
        probability = np.zeros(size[::-1], np.uint8)
        window = probability[slices(self.window, size)]
        window[:] = cv2.resize(self.probability, size_of(window))
        return probability

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(*self.window, len(self.probability), self.keeps_alpha, self.confidence)
        return header + self.probability.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Segmentation":
        left, top, right, bottom, rows, keeps_alpha, confidence = _HEADER.unpack_from(data)
        probability = np.frombuffer(data, np.uint8, offset=_HEADER.size).reshape(rows, -1)
        return cls(probability, (left, top, right, bottom), keeps_alpha, confidence)


NOTHING = Segmentation(np.zeros((1, 1), np.uint8), confidence=0.0)


def is_blank(pixels: Pixels) -> bool:
    """Whether a picture is all one colour, on which a network's answer means nothing."""
    return all(np.ptp(plane) < _BLANK_RANGE for plane in cv2.split(pixels))


def as_probability(logits: Floats, size: Size) -> Pixels:
    """uint8 at ``size``. Resampling before the sigmoid keeps the outline sharp."""
    return cv2.convertScaleAbs(1 + np.tanh(cv2.resize(logits, size) / 2), alpha=127.5)


def stability(logits: Floats) -> float:
    """The IoU of the masks at a strict and at a lenient threshold, as in SAM (Kirillov et al., 2023)."""
    strict, lenient = (int(np.count_nonzero(logits > sign * _STABILITY_LOGIT)) for sign in (1, -1))
    return strict / max(1, lenient)


def without_specks(probability: Pixels, sure: int = SURE) -> Pixels:
    """Keep the connected components that reach ``sure``, unless that area is tiny beside another's."""
    count, labels = components(probability >> 7)
    sure_cells = np.bincount(labels[probability >= max(sure, 128)], minlength=count)
    kept = sure_cells > _SMALLEST_SHARE * sure_cells.max()
    return only_components(probability, labels, kept)


def only_components(probability: Pixels, labels: Ints, kept: Flags) -> Pixels:
    """Clear all but some connected components and their soft edges. ``kept`` has a flag for each label."""
    near = dilate(kept.view(np.uint8).take(labels), 7)
    cleared: Pixels = probability * near
    cleared[(cleared >= 128) & ~kept.take(labels)] = 0
    return cleared


def components_touching(region: Pixels, seeds: Pixels) -> Pixels:
    """The connected components of ``region`` that overlap ``seeds``."""
    count, labels = components(region, 4)
    kept = np.zeros(count, bool)
    kept[labels[seeds]] = True
    kept[0] = False
    return kept.take(labels)


def zoom_window(extent: RelativeBox, size: Size, margin: float) -> RelativeBox:
    """A window around ``extent`` for a second pass, on whole pixels inside the picture.

    ``margin`` is the space to leave on each side of ``extent``, as a share of its longer side.
    """
    corners = np.reshape(extent, (2, 2)) * size
    sides = corners[1] - corners[0]
    length = max(sides.max(), _SMALLEST_WINDOW * math.sqrt(size.width * size.height))
    sides = np.minimum(sides + 2 * margin * length, size)
    start = np.clip(corners.mean(axis=0) - sides / 2, 0, size - sides)
    (left, top), (right, bottom) = (np.floor(start) / size).tolist(), (np.ceil(start + sides) / size).tolist()
    return left, top, min(right, 1.0), min(bottom, 1.0)


def window_of(corners: Floats) -> RelativeBox:
    """From (2, 2) corners, or from (1, 2) for a point."""
    left, top, right, bottom = corners[[0, -1]].ravel().tolist()
    return left, top, right, bottom


def area_of(window: RelativeBox) -> float:
    """The share of the picture that a window covers."""
    return (window[2] - window[0]) * (window[3] - window[1])


def relative_to(points: Floats, window: RelativeBox) -> Floats:
    """(..., 2) points in fractions of the picture, as fractions of a window."""
    moved: Floats = (points - window[:2]) / np.subtract(window[2:], window[:2])
    return moved


def slices(window: RelativeBox, size: Size) -> tuple[slice, slice]:
    """The window's rows and columns in a picture of ``size``."""
    return Box.from_relative(window, size).slices

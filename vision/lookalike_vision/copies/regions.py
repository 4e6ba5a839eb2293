"""Finds where a photo lies inside a border, between caption bars or in a screenshot."""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Box
from lookalike_vision.morphology import local_range
from lookalike_vision.shrinking import shrink, size_of

_SIDE = 400
_BACKGROUNDS = 4
_LEAST_BACKGROUND = 0.02
"""Of the picture. A flat colour that covers this much counts as a background."""
_SAME_COLOR = 8
_LEAST_AREA, _MOST_AREA = 0.025, 0.95


def photo_regions(pixels: Pixels) -> list[Box]:
    """The boxes of the areas that are neither flat background nor print, the largest first.

    The list is empty for an ordinary photo, which fills its picture.
    """
    size = size_of(pixels)
    small = shrink(pixels, size.within(_SIDE))
    solid = np.ones((5, 5), np.uint8)
    filled = cv2.morphologyEx(~_background(small), cv2.MORPH_OPEN, solid)  # Strokes of print are thinner.
    found = [
        (area, Box(x, y, across, down))
        for x, y, across, down, area in cv2.connectedComponentsWithStats(filled)[2][1:].tolist()
        if area >= _LEAST_AREA * filled.size
    ]
    scale = np.tile(np.divide(size, size_of(small)), 2)
    return [
        Box(*np.rint(scale * box).astype(int).tolist()).inside(size)
        for _, box in sorted(found, reverse=True)
        if box.width * box.height <= _MOST_AREA * filled.size
    ]


def _background(pixels: Pixels) -> Pixels:
    """uint8 (height, width): 255 where a pixel has one of the colours that cover large flat areas."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    flat = local_range(grey) <= 1
    sample = pixels[::2, ::2][flat[::2, ::2]].astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    colors, counts = np.unique(sample, return_counts=True)
    background: Pixels = np.zeros_like(grey)
    for place in counts.argsort()[-_BACKGROUNDS:]:
        if 4 * counts[place] >= _LEAST_BACKGROUND * grey.size:
            color = np.array(list(int(colors[place]).to_bytes(3)))
            background |= cv2.inRange(pixels, color - _SAME_COLOR, color + _SAME_COLOR)
    return background

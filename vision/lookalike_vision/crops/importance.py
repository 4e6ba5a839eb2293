"""A scene's importance map, as summed-area tables that give the sum inside any box."""

from functools import lru_cache

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

_ATTENTION_WEIGHT, _SUBJECT_WEIGHT = 0.75, 2.25
"""Attention gathers on heads, so the subject's extent counts for more."""
_FAINT_SUBJECT = 0.03 * 255
"""A subject map with this mean level gets half its weight, since a faint map is mostly noise."""


class Importance:
    """The weighted sum of the attention map and the subject map. A crop encloses as much of it as it can."""

    def __init__(self, scene: Scene, size: Size) -> None:
        self._size, self._attention_map = size, scene.attention
        attention = cv2.integral(scene.attention, sdepth=cv2.CV_64F)
        if not attention.item(-1):
            attention = cv2.integral(np.ones_like(scene.attention), sdepth=cv2.CV_64F)
        subject = cv2.integral(scene.subject, sdepth=cv2.CV_64F)
        subject_scale = _SUBJECT_WEIGHT / (subject.item(-1) + _FAINT_SUBJECT * scene.subject.size)
        self._attention = attention
        self._table = cv2.addWeighted(
            attention, _ATTENTION_WEIGHT / attention.item(-1), subject, subject_scale, 0
        )

    def cumulative(self, axis: int, band: tuple[int, int]) -> Floats:
        """(cells + 1,): the cumulative sum along an axis (0 is x), within pixels ``band`` of the other."""
        table = self._table.T if axis else self._table
        cells, side = len(table) - 1, self._size[1 - axis]
        total: Floats = table[-(-band[1] * cells // side)]
        if band[0]:
            total = total - table[band[0] * cells // side]
        return total

    def peaks(self, axis: int) -> Pixels:
        """(cells,): the highest attention that a crop's edge would cut through, at each cell of an axis."""
        peaks: Pixels = np.maximum.reduce(self._attention_map, axis)
        return peaks

    def retained(self, box: Box) -> float:
        """The share of attention inside the box."""
        left, top, right, bottom = box.x, box.y, box.right, box.bottom
        before = self._attention_before
        inside = before(right, bottom) - before(left, bottom) - before(right, top) + before(left, top)
        return min(1.0, max(0.0, inside / float(self._attention.item(-1))))

    def _attention_before(self, x: int, y: int) -> float:
        """The sum of attention above and to the left of a pixel, by bilinear interpolation of the table."""
        if not (x and y):
            return 0.0
        rows, columns = self._attention.shape
        across, down = x * (columns - 1) / self._size.width, y * (rows - 1) / self._size.height
        column, row = min(int(across), columns - 2), min(int(down), rows - 2)
        (first, second), (third, fourth) = self._attention[row : row + 2, column : column + 2].tolist()
        upper = first + (second - first) * (across - column)
        lower = third + (fourth - third) * (across - column)
        return float(upper + (lower - upper) * (down - row))


importance_of = lru_cache(maxsize=256)(Importance)
"""A search's crops and its collage look at the same scenes, several times over."""

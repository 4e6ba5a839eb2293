"""How much of a scene lies in a box, from summed-area tables."""

from functools import lru_cache

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

_ATTENTION_WEIGHT, _SUBJECT_WEIGHT = 0.75, 2.25
"""Attention gathers on heads, so the subject's extent counts for more."""
_FAINT_SUBJECT = 0.03 * 255
"""A subject map with this mean counts half: in a view with no subject, it is noise."""


class Worth:
    """Attention and the subject together: what a crop tries to enclose."""

    def __init__(self, scene: Scene, size: Size) -> None:
        self._size, self._heat = size, scene.attention
        attention = cv2.integral(scene.attention, sdepth=cv2.CV_64F)
        if not attention.item(-1):
            attention = cv2.integral(np.ones_like(scene.attention), sdepth=cv2.CV_64F)
        subject = cv2.integral(scene.subject, sdepth=cv2.CV_64F)
        subject_scale = _SUBJECT_WEIGHT / (subject.item(-1) + _FAINT_SUBJECT * scene.subject.size)
        self._attention = attention
        self._table = cv2.addWeighted(
            attention, _ATTENTION_WEIGHT / attention.item(-1), subject, subject_scale, 0
        )

    def running_total(self, axis: int, band: tuple[int, int]) -> Floats:
        """The worth before each cell's edge along an axis (0 is x), within a band of the other axis."""
        table = self._table.T if axis else self._table
        cells, side = len(table) - 1, self._size[1 - axis]
        total: Floats = table[-(-band[1] * cells // side)]
        if band[0]:
            total = total - table[band[0] * cells // side]
        return total

    def peaks(self, axis: int) -> Pixels:
        """The most attention in each cell along an axis, which a window's edge there would cut through."""
        peaks: Pixels = np.maximum.reduce(self._heat, axis)
        return peaks

    def retained(self, box: Box) -> float:
        """The share of attention inside the box."""
        left, top, right, bottom = box.x, box.y, box.right, box.bottom
        before = self._attention_before
        inside = before(right, bottom) - before(left, bottom) - before(right, top) + before(left, top)
        return min(1.0, max(0.0, inside / float(self._attention.item(-1))))

    def _attention_before(self, x: int, y: int) -> float:
        """Above and to the left of a point. Each cell's value is spread evenly over it."""
        if not (x and y):
            return 0.0
        rows, columns = self._attention.shape
        across, down = x * (columns - 1) / self._size.width, y * (rows - 1) / self._size.height
        column, row = min(int(across), columns - 2), min(int(down), rows - 2)
        (first, second), (third, fourth) = self._attention[row : row + 2, column : column + 2].tolist()
        upper, lower = (
            first + (second - first) * (across - column),
            third + (fourth - third) * (across - column),
        )
        return float(upper + (lower - upper) * (down - row))


worth_of = lru_cache(maxsize=256)(Worth)
"""A search's crops and its collage look at the same scenes, several times over."""

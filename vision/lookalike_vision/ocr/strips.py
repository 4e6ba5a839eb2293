"""The turned rectangles in which lines of text lie."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_vision.geometry import Size


class Strip(NamedTuple):
    x: float
    y: float
    """Of its centre, where a pixel's own centre is at a whole number."""
    length: float
    height: float
    angle: float
    """Of the reading direction, in radians clockwise from the x axis."""

    @property
    def axes(self) -> Floats:
        """(2, 2): unit vectors along the line, and down its letters."""
        cosine, sine = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cosine, sine], [-sine, cosine]])

    @property
    def corners(self) -> Floats:
        """(4, 2)."""
        halves = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (self.length / 2, self.height / 2)
        corners: Floats = halves @ self.axes + (self.x, self.y)
        return corners

    @property
    def polygon(self) -> Ints:
        """The corners as OpenCV draws them."""
        return self.corners.round().astype(np.int32)

    def holds(self, other: "Strip") -> bool:
        """Whether the other's centre is in the middle of this one, clear of the lines above and below."""
        along, across = np.abs(self.axes @ (other.x - self.x, other.y - self.y))
        return bool(along < self.length / 2 and across < self.height / 3)

    def scaled(self, now: Size, to: Size) -> "Strip":
        """The same strip in a copy of its picture that has another size."""
        x, y = (self.x + 0.5) * to.width / now.width - 0.5, (self.y + 0.5) * to.height / now.height - 0.5
        scale = max(to) / max(now)
        return Strip(x, y, self.length * scale, self.height * scale, self.angle)

    def upside_down(self) -> "Strip":
        return self._replace(angle=self.angle + math.pi)

    def cut_from(self, pixels: Pixels, size: Size) -> Pixels:
        """Its pixels, level and resampled to ``size``."""
        # Large print is sampled more finely first, and then averaged, or thin strokes would be skipped.
        times = max(1, min(4, round(self.height / size.height)))
        width, height = size.width * times, size.height * times
        steps = self.axes.T * (self.length / width, self.height / height)
        origin = (self.x, self.y) - steps @ ((width - 1) / 2, (height - 1) / 2)
        # OpenCV 4 warps only pictures of under 32,768 pixels a side, so it is given the part that it needs.
        corners = self.corners
        left, top = np.maximum(corners.min(axis=0) - 2, 0).astype(int)
        right, bottom = corners.max(axis=0).astype(int) + 3
        level = cv2.warpAffine(
            pixels[top:bottom, left:right],
            np.column_stack([steps, origin - (left, top)]),
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.resize(level, size, interpolation=cv2.INTER_AREA)

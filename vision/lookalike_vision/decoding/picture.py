"""A decoded picture, and resizing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Box, Size
from lookalike_vision.shrinking import size_of

_NEARLY_WHITE = 235


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Pixels
    """uint8 (height, width, 3), upright sRGB. Transparent parts are laid over white."""
    alpha: Pixels | None
    """uint8 (height, width), or None for an opaque picture."""
    size: Size
    """The upright size of the full picture, which ``pixels`` may be smaller than."""
    taken: datetime | None = None
    """What the camera's clock showed, marked as UTC. Only previews have it."""
    over_black: bool = False
    """Whether ``legible`` has laid the transparent parts over black instead."""

    def resized(self, size: Size) -> "Picture":
        """The picture with exactly this many pixels."""
        alpha = None if self.alpha is None else resize(self.alpha, size)
        return Picture(resize(self.pixels, size), alpha, self.size, over_black=self.over_black)

    def legible(self) -> "Picture":
        """The picture over black if it would vanish over white, as a white logo does. Otherwise itself."""
        if self.alpha is None or self.pixels.min() < _NEARLY_WHITE or not self.alpha.any():
            return self
        white = cv2.cvtColor(~self.alpha, cv2.COLOR_GRAY2RGB)
        return replace(self, pixels=cv2.subtract(self.pixels, white), over_black=True)

    def over(self, color: Sequence[float]) -> Pixels:
        """RGB with the transparent parts laid over a colour, in the place of white."""
        if self.alpha is None:
            return self.pixels
        clear = ~self.alpha
        darkening = [cv2.convertScaleAbs(clear, alpha=1 - level / 255) for level in color]
        return cv2.subtract(self.pixels, cv2.merge(darkening))

    def with_alpha(self) -> Pixels:
        """RGBA as a file holds it, or RGB for an opaque picture."""
        return self.pixels if self.alpha is None else np.dstack([self.own_colors(), self.alpha])

    def own_colors(self) -> Pixels:
        """``pixels`` without the backdrop that half-transparent ones were laid over."""
        if self.alpha is None:
            return self.pixels
        alpha = cv2.cvtColor(self.alpha, cv2.COLOR_GRAY2RGB)
        if self.over_black:
            return cv2.divide(self.pixels, alpha, scale=255)
        return cv2.bitwise_not(cv2.divide(~self.pixels, alpha, scale=255))


def resize_to_cover(pixels: Pixels, size: Size) -> Pixels:
    """The largest centred part that has the shape of ``size``, at that size."""
    whole = Box(0, 0, *size_of(pixels))
    return resize(pixels[whole.centered(whole.size.cropped_to(size)).slices], size)


def resize(pixels: Pixels, size: Size) -> Pixels:
    """Resample without aliasing."""
    height, width = pixels.shape[:2]
    if (width, height) == size:
        return pixels
    shrinking = size.width < width or size.height < height
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)

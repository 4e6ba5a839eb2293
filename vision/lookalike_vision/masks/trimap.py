"""Trimaps: pictures that mark each pixel as background (0), unknown (128) or foreground (255)."""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_vision.decoding import Picture
from lookalike_vision.geometry import Size
from lookalike_vision.shrinking import shrink, size_of

UNKNOWN = 128

_BAND_SHARE = 10 / 800
_TOLERANCE = 25
"""A level this near to black or white counts as that, since a trimap may have been saved as JPEG."""


def trimap(mask: Pixels) -> Pixels:
    """A uint8 mask of 0 and 255, with 128 near its outline: within 10 px for each 800 of its long side."""
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    distance = cv2.distanceTransform(cv2.bitwise_not(outline), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.where(distance <= max(_BAND_SHARE * max(mask.shape) - 1, 0), np.uint8(UNKNOWN), mask)


def ramp(regions: Pixels) -> Pixels:
    """A first guess at a trimap's alpha, which rises evenly from the background to the foreground."""
    to_background, to_foreground = (
        cv2.distanceTransform((regions != level).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5).clip(0, 1e4)
        for level in (0, 255)
    )
    guess: Pixels = cv2.convertScaleAbs(to_background / (to_background + to_foreground), alpha=255)
    return guess


def read_trimap(drawn: Picture, size: Size) -> Pixels:
    """uint8 of 0, 128 and 255, from a caller's trimap for a picture of ``size``. Clear parts are background.

    Raises:
        InvalidInputError: It has other proportions than the picture, is in colour, or lacks black or white.
    """
    if abs(drawn.size.width * size.height - drawn.size.height * size.width) > max(*size, *drawn.size):
        raise InvalidInputError(
            f"the trimap is {drawn.size.width}x{drawn.size.height}, but must have the proportions of the "
            f"picture, which is {size.width}x{size.height}"
        )
    if np.ptp(drawn.pixels[::4, ::4], axis=2).max() > 2 * _TOLERANCE:
        raise InvalidInputError("the trimap is in colour, but must be black, grey and white")
    grey = cv2.cvtColor(drawn.pixels, cv2.COLOR_RGB2GRAY)
    regions = _three_levels(grey if drawn.alpha is None else np.minimum(grey, drawn.alpha), _TOLERANCE)
    if regions.min() > 0 or regions.max() < 255:
        raise InvalidInputError("the trimap must mark some background in black and some foreground in white")
    return regions


def resized(regions: Pixels, size: Size) -> Pixels:
    """A trimap at another size. A pixel that covers several kinds of region is unknown."""
    scale = shrink if size.width < size_of(regions).width else cv2.resize
    return _three_levels(scale(regions, size), 0)


def _three_levels(grey: Pixels, tolerance: int) -> Pixels:
    levels = np.full(256, UNKNOWN, np.uint8)
    levels[: tolerance + 1], levels[255 - tolerance :] = 0, 255
    return cv2.LUT(grey, levels)

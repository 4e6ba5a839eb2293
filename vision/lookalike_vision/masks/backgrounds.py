"""New backgrounds, each uint8 RGB of the picture's size, and the laying of a cut-out over one."""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Size
from lookalike_vision.shrinking import shrink, size_of

_BLUR_CELLS = 4
"""The blur is computed on a copy so small that its sigma is this many pixels."""


def blurred(pixels: Pixels, alpha: Pixels, strength: float) -> Pixels:
    """Blur without the foreground, so that no halo surrounds it. ``strength`` is sigma over the long side."""
    size = size_of(pixels)
    small = size.within(round(_BLUR_CELLS / strength))
    sigma = strength * max(small)
    weight = (1 - shrink(alpha, small) / np.float32(255)) ** 4 + 1e-4
    colours: Pixels = cv2.GaussianBlur(shrink(pixels, small) * weight[..., None], (0, 0), sigma)
    colours = colours / cv2.GaussianBlur(weight, (0, 0), sigma)[..., None]
    return cv2.resize(cv2.convertScaleAbs(colours), size)


def greyed(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def plain(color: tuple[int, int, int], size: Size) -> Pixels:
    return np.tile(np.array(color, np.uint8), (size.height, size.width, 1))


def lay_over(cut_out: Pixels, background: Pixels) -> Pixels:
    """Draw straight RGBA on ``background``, in place."""
    alpha = cv2.cvtColor(cv2.extractChannel(cut_out, 3), cv2.COLOR_GRAY2RGB)
    foreground = cv2.multiply(cv2.cvtColor(cut_out, cv2.COLOR_RGBA2RGB), alpha, scale=1 / 255)
    cv2.multiply(background, cv2.bitwise_not(alpha, alpha), background, scale=1 / 255)
    return cv2.add(background, foreground, background)

"""Working copies of a picture, several times quicker than averaging by a fraction."""

import cv2

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Size


def size_of(pixels: Pixels) -> Size:
    return Size(pixels.shape[1], pixels.shape[0])


def shrink(pixels: Pixels, size: Size) -> Pixels:
    """Resample to ``size`` in bilinear steps of at most two, which is as far as they go without aliasing."""
    while (now := size_of(pixels)) != size:
        step = max(size.width, now.width // 2), max(size.height, now.height // 2)
        pixels = cv2.resize(pixels, step)
    return pixels

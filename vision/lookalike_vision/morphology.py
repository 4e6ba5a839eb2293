"""OpenCV's morphology over squares of ``side`` pixels, and its connected components."""

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Ints, Pixels


def dilate(pixels: Pixels, side: int) -> Pixels:
    return cv2.dilate(pixels, np.ones((side, side), np.uint8))


def erode(pixels: Pixels, side: int) -> Pixels:
    return cv2.erode(pixels, np.ones((side, side), np.uint8))


def local_range(pixels: Pixels, side: int = 3) -> Pixels:
    """The greatest value around each pixel less the least: the morphological gradient."""
    return cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))


def components(region: Pixels | Flags, connectivity: int = 8) -> tuple[int, Ints]:
    """The number of labels, and each pixel's label. All that is outside the region has the label 0."""
    count, labels = cv2.connectedComponents(region.view(np.uint8), connectivity=connectivity)
    return count, np.asarray(labels, np.int32)

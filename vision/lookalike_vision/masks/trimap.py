"""The trimap, which a matting tool takes as its input."""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels

UNKNOWN = 128

_BAND_SHARE = 10 / 800


def trimap(mask: Pixels) -> Pixels:
    """A uint8 mask of 0 and 255, with 128 near its outline: within 10 px for each 800 of its long side."""
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    distance = cv2.distanceTransform(cv2.bitwise_not(outline), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.where(distance <= max(_BAND_SHARE * max(mask.shape) - 1, 0), np.uint8(UNKNOWN), mask)

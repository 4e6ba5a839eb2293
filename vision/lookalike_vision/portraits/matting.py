"""The trimap, and closed-form matting (Levin, Lischinski and Weiss, 2008) in its unknown band."""

import threading

import cv2
import numpy as np

from lookalike_vision.arrays import Pixels
from lookalike_vision.errors import UnavailableError
from lookalike_vision.shrinking import shrink, size_of

UNKNOWN = 128

_BAND_SHARE = 10 / 800
_SOLVED_SIDE = 1024
_SMOOTHNESS = 1e-6
_PULL = 0.02
_SOLVER = threading.Lock()
"""Numba's default thread pool aborts the process when two threads enter it."""


def trimap(mask: Pixels) -> Pixels:
    """A uint8 mask of 0 and 255, with 128 near its outline: within 10 px for each 800 of its long side."""
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    distance = cv2.distanceTransform(cv2.bitwise_not(outline), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.where(distance <= max(_BAND_SHARE * max(mask.shape) - 1, 0), np.uint8(UNKNOWN), mask)


def solve_alpha(pixels: Pixels, alpha: Pixels) -> Pixels:
    """A better uint8 alpha for RGB ``pixels`` than ``alpha``, at a long side of at most 1,024."""
    try:
        from pymatting import cf_laplacian, cg, ichol
    except ImportError:
        raise UnavailableError("matting needs the extra 'matting': pip install '.[matting]'") from None
    from scipy.sparse import eye_array

    size = size_of(pixels).within(_SOLVED_SIDE)
    alpha = shrink(alpha, size)
    regions = trimap((alpha >> 7) * np.uint8(255))
    unknown = regions.ravel() == UNKNOWN
    if not unknown.any():
        return regions
    solved, guess = regions.ravel() / 255, alpha.ravel()[unknown] / 255
    with _SOLVER:
        laplacian = cf_laplacian(
            shrink(pixels, size) / 255, epsilon=_SMOOTHNESS, is_known=~unknown.reshape(regions.shape)
        )
        rows = laplacian[unknown]
        # A weak pull to the first alpha keeps a limb that lies wholly in the band from melting away.
        system = (rows[:, unknown] + _PULL * eye_array(len(guess))).tocsc()
        known = _PULL * guess - rows @ np.where(unknown, 0, solved)
        solved[unknown] = cg(system, known, x0=guess, M=ichol(system), rtol=1e-4)
    return cv2.convertScaleAbs(solved.clip(0, 1).reshape(regions.shape), alpha=255)

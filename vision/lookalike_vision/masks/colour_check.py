"""Keeps a matte's departures from a rough mask only where the picture's colours bear them out.

The matting network weighs those colours too, but unchecked it bites about three times as much out of solid
parts, and adds more wisps of background.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.masks.colour_evidence import colour_bins, colour_histograms, colour_shares
from lookalike_vision.masks.trimap import UNKNOWN
from lookalike_vision.shrinking import shrink, size_of

_CELL = 3
"""Changes are summed on a grid of this many pixels."""
_SIGMA = 3.0
"""Of the neighbourhood whose changes are judged together, in those cells."""
_DOUBTED, _BELIEVED = 0.45, 0.75
"""Changes whose colours are on average this likely to be on their new side are undone, or kept in full."""
_DISPUTED = 64
"""A pixel whose alpha changes by more than this counts for neither side's colours."""
_RARE = 1.5e-5
"""A colour that is a smaller share than this of both sides, such as a thin hair's, backs any change."""


def checked_by_colour(alpha: Pixels, cautious: Pixels, pixels: Pixels) -> Pixels:
    """uint8: ``alpha`` where the colours of RGB ``pixels`` agree with it, and ``cautious`` elsewhere."""
    change = cv2.absdiff(alpha, cautious)
    undisputed = np.where(change > _DISPUTED, np.uint8(UNKNOWN), cautious)
    inside, outside = colour_shares(colour_histograms(pixels, undisputed))
    changed = np.nonzero(change)
    bins = colour_bins(pixels[changed])
    left = np.where(alpha[changed] > cautious[changed], outside[bins], inside[bins])
    support = np.zeros_like(change)
    support[changed] = change[changed] * (1 - left / (inside[bins] + outside[bins] + _RARE)) + 0.5
    cells = size_of(alpha[::_CELL, ::_CELL])
    supported, total = (
        cv2.GaussianBlur(shrink(plane, cells).astype(np.float32), (0, 0), _SIGMA)
        for plane in (support, change)
    )
    trust = np.clip((supported / (total + 1e-3) - _DOUBTED) / (_BELIEVED - _DOUBTED), 0, 1)
    trust = np.asarray(cv2.resize(trust, size_of(alpha)), np.float32)
    return np.asarray(cv2.blendLinear(alpha, cautious, trust, 1 - trust), np.uint8)

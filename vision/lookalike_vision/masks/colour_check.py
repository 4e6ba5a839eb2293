"""Keeps a matte's departures from a rough mask only where the picture's colours bear them out.

The matting network sees only its surroundings, so it may bite a highlight out of a product, or take a twig in
the background for a hair. The colours of the whole foreground and background tell those from real detail.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_vision.masks.trimap import UNKNOWN
from lookalike_vision.shrinking import shrink, size_of

_LEVELS = 16
"""Of each channel, in the colour histograms."""
_CELL = 3
"""Colours are counted, and changes summed, on a grid of this many pixels."""
_SIGMA = 3.0
"""Of the neighbourhood whose changes are judged together, in those cells."""
_DOUBTED, _BELIEVED = 0.45, 0.75
"""Changes whose colours are on average this likely to be on their new side are undone, or kept in full."""
_DISPUTED = 64
"""A pixel whose alpha changes by more than this counts for neither side's colours."""
_RARE = 1e-4
"""A colour that is a smaller share than this of both sides, such as a thin hair's, backs any change."""


def checked_by_colour(alpha: Pixels, cautious: Pixels, pixels: Pixels) -> Pixels:
    """uint8: ``alpha`` where the colours of RGB ``pixels`` agree with it, and ``cautious`` elsewhere."""
    change = cv2.absdiff(alpha, cautious)
    undisputed = np.where(change > _DISPUTED, np.uint8(UNKNOWN), cautious)
    inside, outside = _histograms(pixels, undisputed)
    changed = np.nonzero(change)
    bins = _bins(pixels[changed])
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


def colour_logits(pixels: Pixels, regions: Pixels) -> Floats:
    """For each pixel, the log of how much commoner its colour is in a trimap's foreground than background."""
    inside, outside = _histograms(pixels, regions)
    return np.log((inside + _RARE) / (outside + _RARE)).astype(np.float32).take(_bins(pixels))


def _histograms(pixels: Pixels, alpha: Pixels) -> list[Floats]:
    """The share of each colour well inside the foreground, and well inside the background."""
    pixels, alpha, square = pixels[::_CELL, ::_CELL], alpha[::_CELL, ::_CELL], np.ones((5, 5), np.uint8)
    sides = cv2.erode(alpha, square) > 200, cv2.dilate(alpha, square) < 55
    bins = _bins(pixels)
    return [np.bincount(bins[side], minlength=_LEVELS**3) / max(side.sum(), 1) for side in sides]


def _bins(colours: Pixels) -> Ints:
    levels = (colours // (256 // _LEVELS)).astype(np.int32)
    bins: Ints = (levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2]
    return bins

"""What the colours of a whole picture say of each pixel: foreground or background.

The matting network sees only its surroundings. This tells it a highlight on a product from a gap that shows
the sky, and a hair from a twig behind it.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.morphology import dilate, erode

_LEVELS = 32
"""Of each channel, in the colour histograms."""
_CELL = 3
"""Colours are counted on a grid of this many pixels."""
_RARE = 2e-6
"""A colour that is a smaller share than this of both sides says nothing."""
_LEVELS_PER_LOGIT = 20
_SPREAD = np.exp(-np.square(np.subtract.outer(*[np.arange(_LEVELS, dtype=np.float32)] * 2)))
_SPREAD /= _SPREAD.sum(axis=0)
"""Blurs one axis of a histogram, so that a gradient in the picture has no steps in its evidence."""


def colour_histograms(pixels: Pixels, rough: Pixels) -> Floats:
    """(2, levels, levels, levels): each colour's share well inside a rough mask, and well outside it."""
    pixels, rough = pixels[::_CELL, ::_CELL], rough[::_CELL, ::_CELL]
    sides = erode(rough, 5) > 200, dilate(rough, 5) < 55
    counts = [
        cv2.calcHist([pixels], [0, 1, 2], side.view(np.uint8), [_LEVELS] * 3, [0, 256] * 3) for side in sides
    ]
    return np.stack([count / max(count.sum(), 1) for count in counts])


def colour_evidence(pixels: Pixels, histograms: Floats) -> Pixels:
    """uint8 (height, width): over 128 where a pixel's colour is commoner in the foreground."""
    inside, outside = colour_shares(histograms) + _RARE
    table = (128 + _LEVELS_PER_LOGIT * np.log(inside / outside)).clip(0, 255).astype(np.uint8)
    evidence: Pixels = table.take(colour_bins(pixels))
    return evidence


def colour_shares(histograms: Floats) -> Floats:
    """(2, bins): the histograms, smoothed and flattened."""
    shares: Floats = _SPREAD @ (_SPREAD @ histograms @ _SPREAD.T).reshape(2, _LEVELS, -1)
    return shares.reshape(2, -1)


def colour_bins(colours: Pixels) -> NDArray[np.uint16]:
    """The place in ``colour_shares`` of each of (..., 3) colours."""
    red, green, blue = np.moveaxis(colours // (256 // _LEVELS), -1, 0)
    bins: NDArray[np.uint16] = (red.astype(np.uint16) * _LEVELS + green) * _LEVELS + blue
    return bins

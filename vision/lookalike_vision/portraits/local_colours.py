"""Opens the gaps between an arm and the body, whose colours match the background next to the person.

A convolutional network hardly compares one place's colour with another's, so histograms do that for it.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels

_LEVELS = 8
"""For each channel."""
_TILE = 32
"""Pixels. Each tile has its own histograms, which count the neighbouring tiles too."""
_SURE_FOREGROUND, _SURE_BACKGROUND = 4.0, -1.0
"""Logits. A gap is often a weak foreground, and must not vouch for its own colour."""
_AGAINST, _FOR = 4.0, 1.0
"""The most that a colour can count against being foreground, and for it."""


def colour_evidence(logits: Floats, pixels: Pixels) -> Floats:
    """For each pixel, the log of how much likelier its colour is in the nearby foreground than background.

    ``logits`` is the network's answer (height, width), and ``pixels`` uint8 RGB of the same size.
    """
    rows, columns = (np.arange(side) // _TILE for side in logits.shape)
    shape = rows[-1] + 1, columns[-1] + 1, _LEVELS**3
    red, green, blue = (plane.astype(np.intp) for plane in cv2.split(pixels // (256 // _LEVELS)))
    bins = (
        (((rows[:, None] * shape[1] + columns) * _LEVELS + red) * _LEVELS + green) * _LEVELS + blue
    ).ravel()

    def shares(weights: Floats) -> Floats:
        counts = np.bincount(bins, weights.ravel(), np.prod(shape)).astype(np.float32).reshape(shape)
        counts = _bell(shape[0]) @ (_bell(shape[1]) @ counts).reshape(shape[0], -1)
        counts = counts.reshape(-1, shape[2])
        smoothed: Floats = counts / (counts.sum(axis=1, keepdims=True) + 50) + 2e-3
        return smoothed

    inside, outside = np.tanh((logits - _SURE_FOREGROUND) / 2), np.tanh((_SURE_BACKGROUND - logits) / 2)
    ratios: Floats = np.log(shares((1 + inside) / 2) / shares((1 + outside) / 2)).clip(-_AGAINST, _FOR)
    evidence: Floats = ratios.take(bins).reshape(logits.shape)
    return evidence


def _bell(count: int) -> Floats:
    """The matrix that blurs along a line of tiles."""
    places = np.arange(count, dtype=np.float32)
    bell: Floats = np.exp(-0.5 * np.square(places[:, None] - places))
    return bell

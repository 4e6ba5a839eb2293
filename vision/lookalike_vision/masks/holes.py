"""Tells a true gap in a subject from a print or a label that the network took for something else.

It hardly moves the mean IoU, but without it about one garment in 25 has a hole in it.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels

_LEVELS = 8
"""For each channel of the colour histograms."""


def without_false_holes(probability: Pixels, pixels: Pixels) -> Pixels:
    """Fill each enclosed hole whose colours are likelier in the subject than in the background outside it.

    ``probability`` is uint8, and ``pixels`` RGB of the same size.
    """
    count, padded = cv2.connectedComponents(np.pad(~probability >> 7, 1, constant_values=1), connectivity=4)
    outside, labels = padded[0, 0], np.asarray(padded[1:-1, 1:-1], np.intp)
    if count <= 2:
        return probability
    colours = (pixels // (256 // _LEVELS)).astype(np.intp) @ (_LEVELS**2, _LEVELS, 1)
    inner, outer = (
        np.bincount(colours[region], minlength=_LEVELS**3) / (region.sum() + 1) + 1e-5
        for region in (labels != outside, labels == outside)
    )
    votes = np.log(inner / outer).clip(-3, 3).take(colours) - 1
    filled = np.bincount(labels.ravel(), votes.ravel(), count) > 0
    filled[[0, outside]] = False
    near = cv2.dilate(filled.take(labels) * np.uint8(255), np.ones((5, 5), np.uint8))
    return np.where(near & (filled.take(labels) | (labels == 0)), np.uint8(255), probability)

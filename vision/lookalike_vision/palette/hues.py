"""Narrows down the hues within a histogram's bins by the picture's mean colour.

A plain red and a plain orange picture have the same histogram. But white, grey, black and transparent parts
have no chroma, so the hue of the mean colour is that of the colourful parts, however small they are. With
colours in several hue bins, each bin's hue is known only as well as the others allow.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Floats
from lookalike_vision.features import Bins
from lookalike_vision.signature import chroma_of

_ROUNDING = 0.7
"""How far a stored mean chroma can lie from the true one, in levels of 255."""
_AREA_ERROR = 1.1
"""Shares can be too low by this factor, since the areas of a histogram's regions are not stored."""


def possible_hues(shares: Floats, chromas: Floats, bins: Bins, parts: int) -> Flags:
    """(pictures, hue bin, part): in which of its equal parts a bin's mean hue can lie. At least one is True.

    Args:
        shares: (pictures, bins) shares of the pixels.
        chromas: (pictures, 2) from ``signature.mean_chromas``.
        bins: Those of the histograms.
        parts: How many parts a hue bin is divided into.
    """
    # A pixel's chroma is that of its pure hue, times its strength: saturation times value.
    strengths = np.einsum("phb,rhb->rph", shares.reshape(len(shares), bins.hue, -1), _strength_range(bins))
    pure = _pure_chromas(bins.hue, parts)
    # Measured across the direction of the mean chroma, the chromas of all pixels add up to 0.
    blue, red = chromas.T[..., None, None]
    across = red * pure[..., 0] - blue * pure[..., 1]
    weak, strong = strengths[..., None] * across
    low, high = np.minimum(weak, strong), np.maximum(weak, strong)
    low, high = np.minimum(low[..., :-1], low[..., 1:]), np.maximum(high[..., :-1], high[..., 1:])
    least, most = low.min(axis=2), high.max(axis=2)
    greatest_chroma = strengths[1] @ np.linalg.norm(pure, axis=2).max(axis=1)
    needed = -_sum_of_others((least + most) / 2)
    slack = np.sqrt(_sum_of_others(np.square((most - least) / 2))) + _ROUNDING * greatest_chroma[:, None]
    possible: Flags = (low <= (needed + slack)[..., None]) & (high >= (needed - slack)[..., None])
    # More chroma than the bins account for comes from a tinted ground, which was taken for a neutral one.
    is_tinted = np.linalg.norm(chromas, axis=1) > _AREA_ERROR * greatest_chroma + _ROUNDING
    possible[is_tinted[:, None] | ~possible.any(axis=2)] = True
    return possible


def _sum_of_others(values: Floats) -> Floats:
    """For each hue bin of (pictures, hue bin), the sum over the picture's other bins."""
    sums: Floats = values @ (1 - np.eye(values.shape[1], dtype=np.float32))
    return sums


def _strength_range(bins: Bins) -> Floats:
    """(2, hue, saturation * value): the least and the greatest strength of each bin's colours."""
    saturation, value = (np.linspace(0, 1, count + 1, dtype=np.float32) for count in bins[1:])
    ends = np.array([np.outer(saturation[:-1], value[:-1]), np.outer(saturation[1:], value[1:])])
    ends = np.repeat(ends[:, None], bins.hue, axis=1)
    ends[:, 0, 0] = 0  # White, grey and black have hue 0, and make up most of these bins.
    return ends.reshape(2, bins.hue, -1)


def _pure_chromas(count: int, parts: int) -> Floats:
    """(hue bin, parts + 1, 2): the chromas of the pure hues at the edges of each bin's parts."""
    degrees = 360 / count * (np.arange(count)[:, None] + np.linspace(0, 1, parts + 1))
    hsv = np.stack(np.broadcast_arrays(degrees, 1, 1), axis=-1, dtype=np.float32)
    return chroma_of(255 * np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), np.float32))

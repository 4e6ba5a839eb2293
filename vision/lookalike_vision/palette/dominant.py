"""The dominant colours of a picture."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Floats
from lookalike_vision.decoding import Picture
from lookalike_vision.palette.names import lab, squared_distances

Rgb: TypeAlias = tuple[int, int, int]

_SAMPLED_SIDE = 96
_SAME_COLOR = 12
"""In CIELAB: the least distance between two starting centres of k-means."""


class Swatch(NamedTuple):
    rgb: Rgb
    share: float


def dominant_colors(picture: Picture, count: int = 5) -> list[Swatch]:
    """Up to ``count`` colours, commonest first, by k-means in CIELAB. Transparent parts don't count.

    Raises:
        InvalidInputError: ``count`` is out of range.
    """
    limits.require_between("the number of colours", count, 1, limits.COLORS)
    colors, weights = _color_counts(picture)
    points = lab(colors)
    centres = _seeds(points, weights, count)
    for _ in range(8):
        nearest = squared_distances(points, centres).argmin(axis=1)
        members = (nearest == np.unique(nearest)[:, None]) * weights
        shares = members.sum(axis=1, keepdims=True)
        centres = members @ points / shares
    means = np.rint(members @ colors / shares).astype(int).tolist()
    swatches = [Swatch(tuple(rgb), share) for rgb, share in zip(means, shares.ravel().tolist(), strict=True)]
    return sorted(swatches, key=lambda swatch: -swatch.share)


def _color_counts(picture: Picture) -> tuple[Floats, Floats]:
    """(colours, 3) RGB and their shares, merged in bins of 16 levels a channel."""
    # Pixels are skipped, since averaging would make colours that aren't there.
    step = math.ceil(max(picture.pixels.shape[:2]) / _SAMPLED_SIDE)
    pixels = picture.own_colors()[::step, ::step].reshape(-1, 3)
    weights = np.ones(len(pixels))
    if picture.alpha is not None and (alpha := picture.alpha[::step, ::step].ravel()).any():
        weights *= alpha
    cells = (pixels >> 4) @ np.array([256, 16, 1])
    counts = np.bincount(cells, weights)
    sums = np.stack([np.bincount(cells, weights * levels) for levels in pixels.T], axis=1)
    used = counts > 0
    return sums[used] / counts[used, None], counts[used] / counts.sum()


def _seeds(points: Floats, weights: Floats, count: int) -> Floats:
    """Greedy k-means++: each centre has the greatest share times squared distance from the earlier ones."""
    chosen, apart = [weights.argmax()], np.full(len(points), np.inf)
    while len(chosen) < count:
        apart = np.minimum(apart, squared_distances(points, points[chosen[-1:]])[:, 0])
        if apart.max() < _SAME_COLOR**2:
            break
        chosen.append((weights * apart * (apart >= _SAME_COLOR**2)).argmax())
    return points[chosen]

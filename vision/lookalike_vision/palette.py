"""The dominant colours of a picture, and search by colours over the stored histograms."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from lookalike_vision import limits
from lookalike_vision.arrays import Floats, Ints, Pixels
from lookalike_vision.decoding import Picture
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.features import Bins
from lookalike_vision.features.color import COLOR, normalised
from lookalike_vision.features.context import REGIONS
from lookalike_vision.features.histogram import HISTOGRAM

Rgb: TypeAlias = tuple[int, int, int]
Wanted: TypeAlias = Sequence[tuple[Rgb, float | None]]
"""Colours, each with its share of the picture. Those without one divide what is left equally.

Shares that add up to more than 1 are scaled down to it. With less, the rest is of any other colours.
"""

_SAMPLED_SIDE = 96
_SAME_COLOR = 12
"""In CIELAB, as is ``_NEAR``: a palette has no two colours that start out closer."""
_NEAR = 13
_CENTRE = np.pi * 0.375**2
_REGION_AREAS = np.array([*[(1 - _CENTRE) / 4] * 4, _CENTRE], np.float32)


class Swatch(NamedTuple):
    rgb: Rgb
    share: float


def dominant_colors(picture: Picture, count: int = 5) -> list[Swatch]:
    """Up to ``count`` colours, commonest first, by k-means in CIELAB. Transparent parts don't count."""
    limits.require_between("the number of colours", count, 1, limits.COLORS)
    colors, weights = _color_counts(picture)
    lab = _lab(colors)
    centres = _seeds(lab, weights, count)
    for _ in range(8):
        nearest = _squared_distances(lab, centres).argmin(axis=1)
        members = (nearest == np.unique(nearest)[:, None]) * weights
        shares = members.sum(axis=1, keepdims=True)
        centres = members @ lab / shares
    means = np.rint(members @ colors / shares).astype(int).tolist()
    swatches = [Swatch(tuple(rgb), share) for rgb, share in zip(means, shares.ravel().tolist(), strict=True)]
    return sorted(swatches, key=lambda swatch: -swatch.share)


class Palette:
    """Wanted colours, made ready to compare with an index that has these bins."""

    def __init__(self, colors: Wanted, bins: Bins) -> None:
        self._shares, self._bins = _shares(colors), bins
        cells, lab = _gamut(bins)
        likeness = np.exp(
            _squared_distances(_lab(np.array([rgb for rgb, _ in colors])), lab) / (-2 * _NEAR**2)
        )
        self._amounts = np.array([np.bincount(cells, one, bins.total) for one in likeness])
        counted = self._amounts / np.bincount(cells, minlength=bins.total).clip(1)
        counted /= counted.max(axis=1, keepdims=True)
        # How far a pixel in each bin counts as each colour. None counts for more than itself in all.
        self._counted = (counted / counted.sum(axis=0).clip(1)).astype(np.float32)

    def distances(self, histograms: Sequence[bytes]) -> Floats:
        """From codes of ``histogram``: 0 for just these colours in these shares, 1 for none of them."""
        regions = HISTOGRAM.metric.unpack(histograms, REGIONS * self._bins.total).reshape(
            -1, self._bins.total
        )
        held = regions @ self._counted.T / regions.sum(axis=1, keepdims=True).clip(1e-9)
        areas = _REGION_AREAS * regions.any(axis=1).reshape(-1, REGIONS)  # A region may be all transparent.
        held = np.einsum(
            "nr,nrc->nc", areas / areas.sum(axis=1, keepdims=True), held.reshape(*areas.shape, -1)
        )
        return self._hellinger(held)

    def vectors(self) -> dict[str, Floats]:
        """An example whose neighbours are a shortlist for ``distances``."""
        counts = self._shares @ (self._counted**2 / np.square(self._counted).sum(axis=1, keepdims=True))
        counts = np.outer(_REGION_AREAS, counts).astype(np.float32)
        return {COLOR.name: normalised(counts.reshape(REGIONS, *self._bins))}

    def _hellinger(self, held: Floats) -> Floats:
        others = max(0, 1 - self._shares.sum()) * (1 - held.sum(axis=1)).clip(0)
        distances: Floats = (1 - np.sqrt(held) @ np.sqrt(self._shares) - np.sqrt(others)).clip(0)
        return distances


def _shares(colors: Wanted) -> Floats:
    limits.require_between("the number of colours", len(colors), 1, limits.COLORS)
    for rgb, share in colors:
        for level in rgb:
            limits.require_between(f"a level of the colour {rgb}", level, 0, 255)
        if share is not None and not 0 < share <= 100:
            raise InvalidInputError(f"the share of {rgb} is {share}, but must be above 0 and at most 100")
    given = [share for _, share in colors if share is not None]
    left, open_count = 1 - sum(given), len(colors) - len(given)
    if open_count and left < 1e-6:
        raise InvalidInputError(f"the shares add up to {sum(given):g}: lower them, or give every colour one")
    shares = np.array([share or left / open_count for _, share in colors], np.float32)
    scaled: Floats = shares / max(1, shares.sum())
    return scaled


def _color_counts(picture: Picture) -> tuple[Floats, Floats]:
    """(colours, 3) RGB and their shares, with those that agree in each level's first 4 bits as one."""
    step = -(
        -max(picture.pixels.shape[:2]) // _SAMPLED_SIDE
    )  # Averaging would make colours that aren't there.
    pixels = picture.own_colors()[::step, ::step].reshape(-1, 3)
    weights = np.ones(len(pixels))
    if picture.alpha is not None and (alpha := picture.alpha[::step, ::step].ravel()).any():
        weights *= alpha
    cells = (pixels >> 4) @ np.array([256, 16, 1])
    counts = np.bincount(cells, weights)
    sums = np.stack([np.bincount(cells, weights * levels) for levels in pixels.T], axis=1)
    used = counts > 0
    return sums[used] / counts[used, None], counts[used] / counts.sum()


def _seeds(lab: Floats, weights: Floats, count: int) -> Floats:
    """Again and again the colour that is commonest and furthest from those before it."""
    chosen, apart = [weights.argmax()], np.full(len(lab), np.inf)
    while len(chosen) < count:
        apart = np.minimum(apart, _squared_distances(lab, lab[chosen[-1:]])[:, 0])
        if apart.max() < _SAME_COLOR**2:
            break
        chosen.append((weights * apart * (apart >= _SAME_COLOR**2)).argmax())
    return lab[chosen]


@lru_cache(maxsize=4)
def _gamut(bins: Bins) -> tuple[Ints, Floats]:
    """The bins and CIELAB values of a grid of colours, with some in every bin."""
    axes = [
        (np.arange(steps := count * -(-24 // count)) + 0.5) / steps * top
        for count, top in zip(bins, (360, 1, 1), strict=True)
    ]
    hsv = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(1, -1, 3).astype(np.float32)
    cells = np.ravel_multi_index(tuple((hsv[0] / (360, 1, 1) * bins).astype(int).T), bins)
    return cells, _lab(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0])


def _lab(colors: Pixels) -> Floats:
    return np.asarray(cv2.cvtColor((colors / 255).astype(np.float32)[None], cv2.COLOR_RGB2Lab)[0], np.float64)


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squares: Floats = (
        np.square(first).sum(axis=1)[:, None] - 2 * first @ second.T + np.square(second).sum(axis=1)
    )
    return squares

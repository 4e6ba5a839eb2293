"""The dominant colours of a picture, and search by colours over the stored histograms."""

from collections.abc import Sequence
from typing import TypeAlias

import cv2
import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_vision.features import Bins
from lookalike_vision.features.color import COLOR, normalised
from lookalike_vision.features.context import REGIONS
from lookalike_vision.palette.bins import grid_of
from lookalike_vision.palette.dominant import Rgb, Swatch, dominant_colors
from lookalike_vision.palette.histograms import REGION_AREAS, Codes, reader_of
from lookalike_vision.palette.names import Shades

__all__ = ["Palette", "Rgb", "Swatch", "Wanted", "dominant_colors"]

Wanted: TypeAlias = Sequence[tuple[Rgb, float | None]]
"""Colours, each with its share of the picture. Those without one divide what is left equally.

Shares that add up to more than 1 are scaled down to it. With less, the rest is of any other colours.
"""

_SHADE_POWER, _NAME_POWER = 1.25, 3
"""Sharpen membership, so that a large area of a doubtful colour can't outweigh a small, certain one."""
_PRESENT = 0.05
"""A picture has a colour once this share of it does, or half of the share that is asked for."""
_COMPLETE = 0.15
"""A picture with every wanted colour scores from this to 1. One that lacks any scores half, at most."""
_EPSILON = 1e-4
"""Added to shares before their logarithm."""


class Palette:
    """Wanted colours, made ready to compare with the histograms of an index that has these bins.

    Raises:
        InvalidInputError: There are no colours or too many, or a level or a share is out of range.
    """

    def __init__(self, colors: Wanted, bins: Bins) -> None:
        self._shares, self._bins = _shares(colors), bins
        grid = grid_of(bins)
        levels = np.array([rgb for rgb, _ in colors], np.uint8)
        hsv = cv2.cvtColor(levels[None], cv2.COLOR_RGB2HSV)[0].astype(int)
        own_bins = np.ravel_multi_index(tuple((hsv * bins // (180, 256, 256)).T), bins, mode="clip")
        wanted = Shades(levels)
        named = wanted.same_name(grid.shades)
        self._shade = grid.by_bin(named * wanted.similarity(grid.shades), own_bins) ** _SHADE_POWER
        self._shade /= self._shade.sum(axis=2, keepdims=True).clip(1)  # No pixel counts for over 1 in all.
        self._membership = np.concatenate([self._shade, grid.by_bin(named, own_bins) ** _NAME_POWER], axis=2)
        """(profile, bin, 2 * colours): a bin's membership of each wanted shade, and then of each name."""

    def distances(self, pictures: Sequence[Codes]) -> Floats:
        """Near 0 for just these colours in these shares, 1 for none of them.

        A picture with some of every colour, going by their names, is nearer than any that lacks one.
        """
        shades, names = np.hsplit(self._coverage(pictures), 2)
        wanted = self._shares
        presence = (names / np.minimum(_PRESENT, wanted / 2)).min(axis=1).clip(max=1)
        if (rest := 1 - wanted.sum()) > 1e-6:  # The rest is one more colour, which never counts as absent.
            wanted, shades = np.append(wanted, rest), np.c_[shades, (1 - shades.sum(axis=1)).clip(rest / 10)]
        # A geometric mean, exp(-KL / 2): plenty of one colour does not make up for too little of another.
        match = np.exp(np.log((shades + _EPSILON) / (wanted + _EPSILON)) @ wanted / 2)
        having, lacking = _COMPLETE + (1 - _COMPLETE) * match, _COMPLETE / 2 * match
        distances: Floats = (1 - presence * having - (1 - presence) * lacking).clip(0).astype(np.float32)
        return distances

    def vectors(self) -> dict[str, Floats]:
        """An example whose neighbours are a shortlist for ``distances``."""
        typical = self._shade.mean(axis=0) ** 2
        counts = np.outer(REGION_AREAS, typical / typical.sum(axis=0) @ self._shares).astype(np.float32)
        return {COLOR.name: normalised(counts.reshape(REGIONS, *self._bins))}

    def _coverage(self, pictures: Sequence[Codes]) -> Floats:
        """(pictures, 2 * colours): how much of each picture has each wanted shade, and then each name."""
        bins = self._bins
        shares, profiles = reader_of(bins).read(pictures)
        # The bins of one hue and saturation have one profile, so their values are fetched together.
        pairs = bins.hue * bins.saturation
        places = profiles.astype(np.intp) * pairs + np.arange(pairs)
        membership = self._membership.reshape(-1, bins.value * self._membership.shape[2]).take(places, axis=0)
        coverage: Floats = (shares[:, None] @ membership.reshape(len(shares), bins.total, -1))[:, 0]
        return coverage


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

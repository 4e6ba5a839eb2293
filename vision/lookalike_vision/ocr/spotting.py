"""The first pass of text detection: a quick look at a small copy, which tells where there may be text."""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Box, Size
from lookalike_vision.morphology import local_range
from lookalike_vision.network import Network
from lookalike_vision.ocr.cores import LINE, chances_of, cores_in, mean_chance, unclipped
from lookalike_vision.ocr.strips import Strip
from lookalike_vision.shrinking import shrink, size_of

_SCALE, _SIDES, _PIXELS = 0.4, (384, 576), 6_000_000
"""The copy's short side as a share of the picture's, the bounds of that side, and the copy's largest area."""
_MOST_ENLARGED = 1.5
_HINT = 8
"""Without more than this chance, out of 255, a picture has no text. Seven in ten holiday photos end here."""
_FAR, _HUGE_HEIGHT = 3, 10
"""Huge lines are sought in a copy ``_FAR`` times smaller still, as cores of ``_HUGE_HEIGHT`` rows or more."""
_SAMPLED_FROM = 1.2
"""A picture this many times as large as its copy may hide small print, so it is sampled from near."""
_SAMPLES, _CELL, _SAMPLE = 5, 24, 64
"""The number of samples, the side of each in the copy, and the side at which the network sees it."""
_LEAST_CONTRAST = 24


def spot(spotter: Network, pixels: Pixels) -> Pixels | None:
    """The quick look at uint8 RGB pixels, as ``chances_of`` gives it. None if it has no hint of text."""
    small = shrink(pixels, size := _quick_size(size_of(pixels)))
    quick = chances_of(spotter, small, size)
    if min(pixels.shape[:2]) >= _SAMPLED_FROM * min(size) and min(size) >= _SAMPLES * _CELL:
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        contrast = local_range(grey)
        if _hides_small_print(spotter, pixels, contrast, quick):
            quick[(contrast >= _LEAST_CONTRAST) & (quick <= _HINT)] = _HINT + 1
    return quick if has_hint(quick) else None


def has_hint(quick: Pixels) -> bool:
    return bool(quick.max() > _HINT)


def huge_strips(spotter: Network, pixels: Pixels) -> list[Strip]:
    """Lines that are so high that they fall apart in the quick look. Some are blocks of small print."""
    size = size_of(pixels)
    far = chances_of(spotter, pixels, size.within(math.ceil(max(_quick_size(size)) / _FAR)))
    cores = (core for core in cores_in(far) if core.height >= _HUGE_HEIGHT and mean_chance(far, core) >= LINE)
    return [unclipped(core).scaled(size_of(far), size) for core in cores]


def _quick_size(picture: Size) -> Size:
    """The size at which the whole picture is looked at."""
    short = min(picture)
    wanted = min(max(short * _SCALE, _SIDES[0]), _SIDES[1], short * _MOST_ENLARGED)
    return picture.scaled(min(wanted / short, math.sqrt(_PIXELS / math.prod(picture))))


def _hides_small_print(spotter: Network, pixels: Pixels, contrast: Pixels, quick: Pixels) -> bool:
    """Whether there is a block of print so small that it is only texture in the copy.

    The picture is cut into bands, and in each the busiest cell that shows no text is seen from near.
    In a block of print, several lines cross it.
    """
    grid = Size(quick.shape[1] // _CELL, quick.shape[0] // _CELL)
    busy = cv2.resize(contrast, grid, interpolation=cv2.INTER_AREA)
    busy[cv2.resize(quick, grid, interpolation=cv2.INTER_AREA) > _HINT] = 0
    places = np.arange(busy.size).reshape(busy.shape)
    samples = []
    for band in np.array_split((places if grid.height > grid.width else places.T).ravel(), _SAMPLES):
        if busy.flat[place := band[busy.flat[band].argmax()]] >= _LEAST_CONTRAST:
            row, column = divmod(int(place), grid.width)
            cell = Box.from_relative(Box(column, row, 1, 1).to_relative(grid), size_of(pixels))
            sample = shrink(pixels[cell.slices], Size(_SAMPLE, _SAMPLE))
            # Without a gap, the lines of one sample run into those of the next, and blur.
            samples.append(np.hstack([sample, np.full_like(sample[:, : _SAMPLE // 2], sample.mean())]))
    if not samples:
        return False
    seen = chances_of(spotter, row_of_samples := np.hstack(samples), size_of(row_of_samples))
    return any(
        sum(core.length > 0.6 * _SAMPLE for core in cores_in(np.ascontiguousarray(one))) > 1
        for one in np.hsplit(seen, len(samples))
    )

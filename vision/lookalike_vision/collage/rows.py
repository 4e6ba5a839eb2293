"""Justified rows in the pictures' order, with the breaks chosen over the whole list."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookalike_core.arrays import Floats
from lookalike_vision.collage.options import CollageOptions
from lookalike_vision.collage.packing import covering_scale
from lookalike_vision.geometry import Box

_DEFAULT_SHAPE = 4 / 3
_AIMS = np.linspace(-0.2, 0.2, 9)
"""The logs of the common heights to try, over the one asked for: a little off it, rows may come out alike."""
_MISS_PRICE = 0.1
"""Rows that all miss the aim by some factor cost this share of rows that differ by that factor."""
_HEIGHT_STEPS = 768
"""How finely the sum of the rows' heights is told apart when a height must be met."""
_UNEVENNESS_PRICE = 0.6
"""In cropping: rows that stray by a third from their aim are worth avoiding at 5% of each picture."""
_MOST_UNEVEN = 1.5
"""When a height must be met, no row is more than this many times as tall as another of equal weight."""
_LOPSIDED = 0.48
"""Past this log of its aim, a row dwarfs the others or is a strip of thumbnails, and costs far more."""


def rows(aspects: Floats, weights: Floats, options: CollageOptions) -> list[Box]:
    """A box for each picture. Every row spans the width; heavier pictures ask for taller rows."""
    inner, gap = options.inner, options.gap
    relative = np.sqrt(weights / weights.mean())
    area = (inner.width + gap) * ((inner.height or inner.width / _DEFAULT_SHAPE) + gap)
    aim = options.row_height or covering_scale(np.stack((aspects * relative, relative), axis=1), gap, area)
    heights, errors = _candidate_rows(aspects, aim * relative, inner.width, gap)
    breaks = _even_breaks(errors)
    if inner.height:
        breaks = _filling_breaks(heights + gap, errors, breaks, inner.height + gap)
        if (len(breaks) - 1) * (gap + 1) > inner.height + gap:  # Such thin rows that their gaps don't fit.
            most = options.densest_grid.height
            breaks = [len(aspects) * row // most for row in range(most + 1)]
        due = np.array([np.exp(np.log(relative[start:end]).mean()) for start, end in pairwise(breaks)])
        levelled = due * _levelled(heights[breaks[1:], breaks[:-1]].clip(1e-3) / due)
        row_heights = _share_out(inner.height - gap * (len(breaks) - 2), levelled)
    else:
        row_heights = [max(1, round(height)) for height in heights[breaks[1:], breaks[:-1]].tolist()]

    boxes, y = [], inner.y
    for (start, end), height in zip(pairwise(breaks), row_heights, strict=True):
        x = inner.x
        for width in _share_out(inner.width - gap * (end - start - 1), aspects[start:end]):
            boxes.append(Box(x, y, width, height))
            x += width + gap
        y += height + gap
    return boxes


def _candidate_rows(aspects: Floats, aims: Floats, width: int, gap: int) -> tuple[Floats, Floats]:
    """The height of the row of pictures ``start:end`` and its log over the aim, both indexed [end, start]."""
    totals = np.zeros((3, len(aspects) + 1))
    np.cumsum([np.ones_like(aspects), aspects, np.log(aims)], axis=1, out=totals[:, 1:])
    count, aspect, log_aim = totals[:, :, None] - totals[:, None, :]
    room = width - gap * (count - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        heights = room / aspect
        errors = np.log(heights) - log_aim / count
    return heights, np.where((count > 0) & (room >= count), errors, np.inf)


def _even_breaks(errors: Floats) -> list[int]:
    """The breaks, from 0 to the number of pictures, whose rows differ least from one height near the aim."""
    best = np.zeros((len(errors), len(_AIMS)))
    starts = np.zeros(best.shape, np.intp)
    for end in range(1, len(errors)):
        through = best[:end] + (errors[end, :end, None] - _AIMS) ** 2
        starts[end], best[end] = through.argmin(axis=0), through.min(axis=0)

    choices = []
    for start_of in starts.T.tolist():
        breaks = [len(errors) - 1]
        while breaks[-1]:
            breaks.append(start_of[breaks[-1]])
        chosen = errors[breaks[:-1], breaks[1:]]
        variance_and_miss = (chosen @ chosen - (1 - _MISS_PRICE) * chosen.sum() ** 2 / len(chosen)) / len(
            chosen
        )
        choices.append((variance_and_miss, breaks[::-1]))
    return min(choices)[1]


def _filling_breaks(heights: Floats, errors: Floats, even: list[int], goal: int) -> list[int]:
    """The breaks whose rows add up nearest to ``goal``, as every picture is cropped by the difference.

    A knapsack: ``best[end, total]`` is the least cost of the first pictures in rows of that total height.
    """
    squares = np.square(errors, dtype=np.float32)
    costs = squares + np.minimum(squares / _LOPSIDED**2, 2.5) ** 3
    step = max(3 * goal, 2 * heights[even[1:], even[:-1]].sum()) / _HEIGHT_STEPS
    steps = np.rint(np.where(np.isfinite(costs), heights / step, 0)).clip(0, _HEIGHT_STEPS).astype(np.intp)
    longest = max(16, 2 * int(np.diff(even).max()))
    padded = np.full((len(costs), 2 * _HEIGHT_STEPS), np.inf, np.float32)
    best = padded[:, _HEIGHT_STEPS:]
    shifted = sliding_window_view(padded, _HEIGHT_STEPS, axis=1)[:, ::-1]
    best[0, 0] = 0
    for end in range(1, len(costs)):
        starts = np.arange(max(0, end - longest), end)
        best[end] = (shifted[starts, steps[end, starts]] + costs[end, starts, None]).min(axis=0)

    cropping = np.abs(np.log(np.arange(_HEIGHT_STEPS).clip(0.5) * step / goal))
    total = int((cropping + _UNEVENNESS_PRICE * best[-1] / (len(even) - 1)).argmin())
    breaks = [len(costs) - 1]
    while end := breaks[-1]:
        starts = np.arange(max(0, end - longest), end)
        breaks.append(int(starts[(shifted[starts, steps[end, starts], total] + costs[end, starts]).argmin()]))
        total -= steps[end, breaks[-1]]
    return breaks[::-1]


def _levelled(heights: Floats) -> Floats:
    """``heights`` with the outliers drawn in, whose pictures are then cropped more than the others."""
    logs, reach = np.log(heights), np.log(_MOST_UNEVEN) / 2
    centre = np.clip(np.median(logs), *sorted((logs.min() + reach, logs.max() - reach)))
    levelled: Floats = np.exp(logs.clip(centre - reach, centre + reach))
    return levelled


def _share_out(length: int, parts: Floats) -> list[int]:
    """Whole lengths of at least 1 that add up to ``length``, in proportion to ``parts``."""
    exact = parts * (length / parts.sum())
    if exact.min() < 1:
        spare = np.maximum(exact - 1, 1e-9)
        exact = 1 + spare * ((length - len(parts)) / spare.sum())
    whole = exact.astype(np.intp)
    whole[np.argsort(whole - exact, kind="stable")[: length - whole.sum()]] += 1
    return list(whole.tolist())

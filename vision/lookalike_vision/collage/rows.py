"""Justified rows in the pictures' order, with the breaks chosen over the whole list."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookalike_core.arrays import Floats
from lookalike_vision.collage.options import CollageOptions
from lookalike_vision.collage.packing import covering_scale
from lookalike_vision.geometry import Box

_DEFAULT_ASPECT = 4 / 3
_TARGET_OFFSETS = np.linspace(-0.2, 0.2, 9)
"""Log factors on the target height that are tried, since rows may be more even a little off the target."""
_OFF_TARGET_PENALTY = 0.1
"""The cost of the rows' squared mean error, where their variance costs 1."""
_HEIGHT_STEPS = 768
"""The knapsack's resolution: the steps in which it adds up the rows' heights."""
_UNEVENNESS_PENALTY = 0.6
"""Trades evenness for cropping: rows a third off their target cost as much as cropping all by 5%."""
_MOST_UNEVEN = 1.5
"""When a height must be met, no row is more than this many times as tall as another of equal weight."""
_OUTLIER_ERROR = 0.48
"""Past this log of height over target, a row is huge or a strip of thumbnails, and costs far more."""


def rows(aspects: Floats, weights: Floats, options: CollageOptions) -> list[Box]:
    """A box for each picture. Every row spans the width; heavier pictures ask for taller rows."""
    inner, gap = options.inner, options.gap
    relative = np.sqrt(weights / weights.mean())
    area = (inner.width + gap) * ((inner.height or inner.width / _DEFAULT_ASPECT) + gap)
    target = options.row_height or covering_scale(np.stack((aspects * relative, relative), axis=1), gap, area)
    heights, errors = _candidate_rows(aspects, target * relative, inner.width, gap)
    breaks = _even_breaks(errors)
    if inner.height:
        breaks = _filling_breaks(heights + gap, errors, breaks, inner.height + gap)
        if (len(breaks) - 1) * (gap + 1) > inner.height + gap:  # Such thin rows that their gaps don't fit.
            most = options.densest_grid.height
            breaks = [len(aspects) * row // most for row in range(most + 1)]
        due = np.array([np.exp(np.log(relative[start:end]).mean()) for start, end in pairwise(breaks)])
        clamped = due * _clamped(heights[breaks[1:], breaks[:-1]].clip(1e-3) / due)
        row_heights = _apportion(inner.height - gap * (len(breaks) - 2), clamped)
    else:
        row_heights = [max(1, round(height)) for height in heights[breaks[1:], breaks[:-1]].tolist()]

    boxes, y = [], inner.y
    for (start, end), height in zip(pairwise(breaks), row_heights, strict=True):
        x = inner.x
        for width in _apportion(inner.width - gap * (end - start - 1), aspects[start:end]):
            boxes.append(Box(x, y, width, height))
            x += width + gap
        y += height + gap
    return boxes


def _candidate_rows(aspects: Floats, targets: Floats, width: int, gap: int) -> tuple[Floats, Floats]:
    """The height of the row of pictures ``start:end`` and its log over the target, each as [end, start]."""
    totals = np.zeros((3, len(aspects) + 1))
    np.cumsum([np.ones_like(aspects), aspects, np.log(targets)], axis=1, out=totals[:, 1:])
    count, aspect, log_target = totals[:, :, None] - totals[:, None, :]
    room = width - gap * (count - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        heights = room / aspect
        errors = np.log(heights) - log_target / count
    return heights, np.where((count > 0) & (room >= count), errors, np.inf)


def _even_breaks(errors: Floats) -> list[int]:
    """The breaks, from 0 to the number of pictures, that give the most even rows near the target height."""
    best = np.zeros((len(errors), len(_TARGET_OFFSETS)))
    starts = np.zeros(best.shape, np.intp)
    for end in range(1, len(errors)):
        through = best[:end] + (errors[end, :end, None] - _TARGET_OFFSETS) ** 2
        starts[end], best[end] = through.argmin(axis=0), through.min(axis=0)

    choices = []
    for start_of in starts.T.tolist():
        breaks = [len(errors) - 1]
        while breaks[-1]:
            breaks.append(start_of[breaks[-1]])
        chosen = errors[breaks[:-1], breaks[1:]]
        cost = chosen @ chosen - (1 - _OFF_TARGET_PENALTY) * chosen.sum() ** 2 / len(chosen)
        choices.append((cost / len(chosen), breaks[::-1]))
    return min(choices)[1]


def _filling_breaks(heights: Floats, errors: Floats, even: list[int], goal: int) -> list[int]:
    """The breaks whose rows add up nearest to ``goal``, as every picture is cropped by the difference.

    A knapsack: ``best[end, total]`` is the least cost of the first pictures in rows of that total height.
    """
    squares = np.square(errors, dtype=np.float32)
    costs = squares + np.minimum(squares / _OUTLIER_ERROR**2, 2.5) ** 3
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
    total = int((cropping + _UNEVENNESS_PENALTY * best[-1] / (len(even) - 1)).argmin())
    breaks = [len(costs) - 1]
    while end := breaks[-1]:
        starts = np.arange(max(0, end - longest), end)
        breaks.append(int(starts[(shifted[starts, steps[end, starts], total] + costs[end, starts]).argmin()]))
        total -= steps[end, breaks[-1]]
    return breaks[::-1]


def _clamped(heights: Floats) -> Floats:
    """``heights`` within ``_MOST_UNEVEN`` of each other. The pictures of a clamped row are cropped more."""
    logs, reach = np.log(heights), np.log(_MOST_UNEVEN) / 2
    centre = np.clip(np.median(logs), *sorted((logs.min() + reach, logs.max() - reach)))
    clamped: Floats = np.exp(logs.clip(centre - reach, centre + reach))
    return clamped


def _apportion(length: int, parts: Floats) -> list[int]:
    """Whole lengths of at least 1 that add up to ``length``, in proportion to ``parts``."""
    exact = parts * (length / parts.sum())
    if exact.min() < 1:
        spare = np.maximum(exact - 1, 1e-9)
        exact = 1 + spare * ((length - len(parts)) / spare.sum())
    whole = exact.astype(np.intp)
    whole[np.argsort(whole - exact, kind="stable")[: length - whole.sum()]] += 1
    return list(whole.tolist())

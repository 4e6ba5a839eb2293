"""Tight packings of rectangles, to start ``scatter`` from. Sizes and corners are (n, 2): x, then y."""

import math

import numpy as np

from lookalike_core.arrays import Floats

_JOIN_NOISE = 1.0
"""The spread of the log of the random factor on each join's waste."""


def covering_scale(sizes: Floats, gap: int, area: float) -> float:
    """The factor at which the rectangles, each with a gap on two sides, add up to ``area``."""
    square, linear = sizes.prod(axis=1).sum(), gap * sizes.sum()
    spare = max(area - len(sizes) * gap**2, len(sizes))
    return float(2 * spare / (linear + math.sqrt(linear**2 + 4 * square * spare)))


def pack_by_merging(sizes: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, n, 2) corners of random packings, each by greedily merging the two blocks that waste least.

    This undoes a template's cuts, so it finds the exact fit of a few rectangles where there is one.
    """
    n, tries = len(sizes), np.arange(count)
    blocks = np.tile(sizes, (count, 1, 1))
    block_of = np.tile(np.arange(n), (count, 1))
    corners = np.zeros((count, n, 2))
    excluded = np.tile(np.where(np.eye(n), np.inf, 0)[..., None], (count, 1, 1, 1))
    for _ in range(n - 1):
        # waste[try, a, b, axis]: the empty strip beside the thinner one, when b follows a along the axis.
        thinner_by = np.maximum(blocks[:, None, :, ::-1] - blocks[:, :, None, ::-1], 0) * blocks[:, :, None]
        waste = thinner_by + thinner_by.swapaxes(1, 2) + 0.002 * sizes.prod(axis=1).sum()
        waste = waste * rng.lognormal(0, _JOIN_NOISE, waste.shape) + excluded
        a, b, axis = np.unravel_index(waste.reshape(count, -1).argmin(axis=1), waste.shape[1:])
        along = np.eye(2, dtype=np.bool_)[axis]
        first, second = blocks[tries, a], blocks[tries, b]
        both = np.where(along, first + second, np.maximum(first, second))
        in_a, in_b = block_of == a[:, None], block_of == b[:, None]
        corners += in_a[..., None] * np.where(along, 0, (both - first) / 2)[:, None]
        corners += in_b[..., None] * np.where(along, first, (both - second) / 2)[:, None]
        blocks[tries, a] = both
        block_of = np.where(in_b, a[:, None], block_of)
        excluded[tries, b] = excluded[tries, :, b] = np.inf
    return corners


def pack_on_skyline(sizes: Floats, width: float, rng: np.random.Generator) -> Floats:
    """(n, 2) corners in a strip of ``width``: the lowest segment takes the next rectangle that fits.

    Large ones tend to go first, which leaves the small ones for the holes.
    """
    widths, heights = sizes.T.tolist()
    waiting = np.argsort(-sizes.max(axis=1) * rng.lognormal(0, 0.25, len(sizes))).tolist()
    corners = np.zeros_like(sizes)
    edges, levels = [0.0, max(width, *widths)], [0.0]
    while waiting:
        level = min(levels)
        segment = levels.index(level)
        while levels[segment + 1 : segment + 2] == [level]:
            del levels[segment + 1], edges[segment + 1]
        left, right = edges[segment : segment + 2]
        neighbours = [math.inf, *levels, math.inf][segment : segment + 3 : 2]
        chosen = next((index for index in waiting if widths[index] <= right - left), None)
        if chosen is None:
            levels[segment] = min(neighbours)
            continue
        waiting.remove(chosen)
        at_right = neighbours[1] > neighbours[0]
        corners[chosen] = right - widths[chosen] if at_right else left, level
        edges.insert(segment + 1, right - widths[chosen] if at_right else left + widths[chosen])
        levels.insert(segment + at_right, level + heights[chosen])
    return corners

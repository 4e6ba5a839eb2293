"""Uncropped rectangles, placed so that a mixture of Gaussians on them is nearest to an even canvas.

In here the canvas and each rectangle carry one gap on the right and below, so rectangles may touch.
"""

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.collage.constraints import ConstraintGraph
from lookalike_vision.collage.options import CollageOptions
from lookalike_vision.collage.packing import covering_scale, pack_by_merging, pack_on_skyline
from lookalike_vision.collage.templates import grid_cells
from lookalike_vision.geometry import Box

_POINTS = (np.arange(22) + 0.5) / 22
"""On each axis: the divergence is estimated on a grid of 484 points."""
_STARTS = 3
_NEARLY_BEST = 0.99
"""Only the starting packings with this share of the best one's scale are optimised."""
_MOST_TO_MERGE = 24
_OVERLAP_PENALTIES = (30.0, 1000.0)
_EVALUATIONS = 50


def scatter(aspects: Floats, weights: Floats, options: CollageOptions) -> list[Box]:
    """A box for each picture, as large as fits, with areas in proportion to ``weights``."""
    inner, gap = options.inner, options.gap
    canvas = np.array(inner.size) + gap
    sizes = _covering_sizes(aspects, weights, canvas, gap)
    rng = np.random.default_rng(options.seed)
    starts = [
        (graph, _largest_scale(graph, sizes, canvas, gap)) for graph in _starts(sizes, canvas, options, rng)
    ]
    if not any(scale for _, scale in starts):
        cells = np.array(grid_cells(len(sizes), options), dtype=np.float64)
        graph = ConstraintGraph(cells[:, :2], cells[:, 2:] + gap)
        starts = [(graph, _largest_scale(graph, sizes, canvas, gap))]
    best_scale = max(scale for _, scale in starts)
    placements = [
        _optimise(graph, _in_pixels(sizes, scale, gap), canvas, rng)
        for graph, scale in starts
        if scale >= _NEARLY_BEST * best_scale
    ]
    _, corners, padded = min(placements, key=lambda placement: placement[0])
    return [Box(*box) for box in np.hstack((corners + options.margin, padded - gap)).tolist()]


def divergence(centres: Floats, sizes: Floats) -> tuple[float, Floats]:
    """KL(canvas || mixture) and its gradient by ``centres``. All are (n, 2), in a canvas of 1 x 1.

    A rectangle's Gaussian has variances of half its sides. It is a product of one for each axis, so the
    mixture on the grid is one matrix product.
    """
    variances = sizes[..., None] / 2
    offsets = _POINTS - centres[..., None]
    gaussians = np.exp(-(offsets**2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
    across, down = gaussians[:, 0], gaussians[:, 1]
    density = across.T @ down / len(centres) + 1e-100
    pull = -1 / (density * density.size * len(centres))
    slopes = gaussians * offsets / variances * np.stack((down @ pull.T, across @ pull), axis=1)
    return float(-np.log(density).mean()), slopes.sum(axis=2)


def _covering_sizes(aspects: Floats, weights: Floats, canvas: Ints, gap: int) -> Floats:
    """(n, 2) sizes that add up to the canvas. One too long for it shrinks alone."""
    sizes: Floats = np.sqrt(weights[:, None] * np.stack((aspects, 1 / aspects), axis=1))
    sizes *= covering_scale(sizes, gap, canvas.prod())
    fitting: Floats = sizes * np.minimum(1, ((canvas - gap) / sizes).min(axis=1, keepdims=True))
    return fitting


def _starts(
    sizes: Floats, canvas: Ints, options: CollageOptions, rng: np.random.Generator
) -> list[ConstraintGraph]:
    """The best few of many random packings: those that leave the most room."""
    count = len(sizes)
    padded = sizes * min(1, covering_scale(sizes, options.gap, 0.9 * canvas.prod())) + options.gap
    full_width = np.sqrt(padded.prod(axis=1).sum() * canvas[0] / canvas[1])
    widths = full_width * rng.uniform(0.98, 1.2, min(16 * count, max(4, 8000 // count)))
    packings = np.array([pack_on_skyline(padded, width, rng) for width in widths.tolist()])
    if count <= _MOST_TO_MERGE:
        packings = np.concatenate((packings, pack_by_merging(padded, 128, rng)))
    extents = (packings + padded).max(axis=1) - packings.min(axis=1)
    ranked = (extents / canvas).max(axis=1).argsort()[:_STARTS]
    return [ConstraintGraph(packings[index], padded) for index in ranked]


def _in_pixels(sizes: Floats, scale: float, gap: int) -> Ints:
    padded: Ints = np.maximum(np.rint(sizes * scale), 1).astype(np.intp) + gap
    return padded


def _largest_scale(graph: ConstraintGraph, sizes: Floats, canvas: Ints, gap: int) -> float:
    """The largest factor up to 1 at which the rectangles fit under these constraints, or else 0."""

    def fits(scale: float) -> bool:
        return bool(graph.last_corners(_in_pixels(sizes, scale, gap), canvas).min() >= 0)

    low, high = 0.0, min(1.0, float(((canvas - gap) / sizes).min()))
    if fits(high):
        return high
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def _optimise(
    graph: ConstraintGraph, sizes: Ints, canvas: Ints, rng: np.random.Generator
) -> tuple[float, Ints, Ints]:
    """Minimise the divergence from one start. Returns it, the corners and ``sizes``.

    Overlap is penalised while the rectangles move, and the little that is left is pushed out after each
    round. The constraints are then rebuilt, so a rectangle can slide round a neighbour's corner.
    """
    from scipy.optimize import Bounds, minimize

    sides = sizes / canvas
    bounds = Bounds(0, (1 - sides).ravel())

    def objective(flat: Floats, pairs: Ints, penalty: float) -> tuple[float, Floats]:
        value, gradient = divergence(flat.reshape(-1, 2) + sides / 2, sides)
        before, after = pairs.T
        overlap = np.maximum((flat + sides.ravel())[before] - flat[after], 0)
        push = np.bincount(before, overlap, len(flat)) - np.bincount(after, overlap, len(flat))
        cost = len(sides) * value + penalty * overlap @ overlap
        return cost, len(sides) * gradient.ravel() + 2 * penalty * push

    corners = (graph.pushed(np.zeros_like(sizes), sizes) + graph.last_corners(sizes, canvas)) // 2
    for penalty in _OVERLAP_PENALTIES:
        found = minimize(
            objective,
            (corners / canvas + rng.normal(0, 0.002, sides.shape)).ravel(),  # A symmetric start is a saddle.
            (graph.pairs, penalty),
            method="TNC",  # L-BFGS-B wakes BLAS threads, and on a busy machine waits ten times as long.
            jac=True,
            bounds=bounds,
            options={"maxfun": _EVALUATIONS},
        )
        wanted = np.rint(found.x.reshape(-1, 2) * canvas).astype(np.intp)
        corners = graph.pushed(np.minimum(wanted, graph.last_corners(sizes, canvas)), sizes)
        graph = ConstraintGraph(corners, sizes)
    return divergence((corners + sizes / 2) / canvas, sides)[0], corners, sizes

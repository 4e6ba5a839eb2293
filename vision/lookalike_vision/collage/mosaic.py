"""Fill the canvas: make many random templates, assign pictures to their cells, and refine the cuts."""

from collections.abc import Sequence

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.collage.assignment import Costs
from lookalike_vision.collage.options import CollageOptions
from lookalike_vision.collage.templates import Templates, grid_cells, random_templates
from lookalike_vision.geometry import Box

_ROUNDS = ((12, 2), (3, 3))
"""For each round of assigning and refining: the number of templates that are kept, and the solver's steps."""
_MOST_CELLS = 800
"""In all templates together. A large collage gets fewer templates, since they then differ less in cost."""
_LEAST_SHARE = 0.26
"""No cell gets less than this much of the area due to the lightest picture."""


def mosaic(costs: Costs, options: CollageOptions) -> list[Box]:
    """A box for each picture."""
    found = None if options.template else _search(costs, options)
    cells, pictures = found or _assigned(options.template or grid_cells(len(costs.shares), options), costs)
    return [cells[cell] for cell in pictures.argsort().tolist()]


def _assigned(cells: Sequence[Box], costs: Costs) -> tuple[Sequence[Box], Ints]:
    width, height = np.array(cells).T[2:, None]
    areas = width * height
    return cells, costs.assign(np.log(width / height), np.log(areas / areas.sum()))[0]


def _search(costs: Costs, options: CollageOptions) -> tuple[Sequence[Box], Ints] | None:
    """The best cells and the picture for each, or None where gaps leave no room for uneven cells."""
    count, rng = len(costs.shares), np.random.default_rng(options.seed)
    batch = max(1, min(_ROUNDS[0][0], _MOST_CELLS // count))
    order = rng.random((batch, count)).argsort(axis=1)
    templates = random_templates(costs.shares[order], costs.log_aspects[order], options, rng)
    cuts, ranked = _Cuts(templates, options), np.arange(batch)
    for kept, steps in _ROUNDS:
        cuts.keep(ranked[: max(1, kept * batch // _ROUNDS[0][0])])
        pictures = costs.assign(*cuts.cells)
        cuts.refine(*costs.errors(pictures, *cuts.cells), steps)
        errors, penalties = costs.errors(pictures, *cuts.cells)
        ranked = (penalties * errors**2).sum(axis=1).argsort()

    best = ranked[0]
    origin = cuts.origins[best]
    drawn = templates.split[origin]
    for refined in (1, 0.8, 0.5, 0):  # Back off towards the random cuts, whose areas are exact.
        cells = templates.cells(origin, drawn + refined * (cuts.splits[best] - drawn), options)
        if cells is None:
            break
        areas = [cell.width * cell.height for cell in cells]
        if min(areas) >= _LEAST_SHARE * costs.shares.min() * sum(areas):
            return (cells, pictures[best]) if refined == 1 else _assigned(cells, costs)
    return None


class _Cuts:
    """The cuts of many templates as variables to optimise, and the cells that they make.

    A cell's log width and log height are sums over the cuts above it, of log(split) where it lies before
    the cut and of log(1 - split) where it lies after. So its log aspect and area are two matrix products.
    """

    splits: Floats
    _logits: Floats
    _logs: Floats

    def __init__(self, templates: Templates, options: CollageOptions) -> None:
        self.origins: Ints = np.arange(len(templates.split))
        self._count = templates.split.shape[1] + 1
        self._canvas_shape = options.log_aspect
        cell, cut = np.arange(self._count)[:, None], np.arange(self._count - 1)
        under = (templates.first[:, None] <= cell) & (cell <= templates.last[:, None])
        # (templates, 2 n, cuts): the rows give each cell's log aspect, then each cell's area.
        self._under = np.concatenate(
            (under * np.where(templates.vertical, 1.0, -1.0)[:, None], under), axis=1
        )
        self._after = np.concatenate((cell > cut,) * 2).astype(np.float64)
        self._move(np.log(templates.split / (1 - templates.split)))

    @property
    def cells(self) -> tuple[Floats, Floats]:
        """Log aspects and log areas, each (templates, n)."""
        return self._logs[:, : self._count], self._logs[:, self._count :]

    def refine(self, errors: Floats, penalties: Floats, steps: int) -> None:
        """One Gauss-Newton step on the logits of all splits, by conjugate gradients.

        A direct solver would wake BLAS threads, and on a busy machine wait far longer than it works.
        """
        roots = np.sqrt(penalties)[..., None]
        jacobian = self._under * ((1 - self.splits)[:, None] - self._after) * roots
        norms = np.sqrt(np.einsum("tec,tec->tc", jacobian, jacobian))[:, None]
        jacobian /= norms
        residual = errors[:, None] * roots.swapaxes(1, 2)
        step = direction = np.zeros_like(norms)
        last = np.ones((1, 1, 1))
        for _ in range(steps):
            gradient = residual @ jacobian
            size = gradient @ gradient.swapaxes(1, 2) + 1e-30
            direction, last = gradient + direction * (size / last), size
            change = direction @ jacobian.swapaxes(1, 2)
            rate = size / (change @ change.swapaxes(1, 2) + 1e-20)
            step, residual = step + rate * direction, residual - rate * change
        step = (step / norms)[:, 0]
        self._move(self._logits - np.minimum(np.maximum(step, -1), 1))

    def keep(self, chosen: Ints) -> None:
        self.origins, self.splits = self.origins[chosen], self.splits[chosen]
        self._under, self._logits, self._logs = self._under[chosen], self._logits[chosen], self._logs[chosen]

    def _move(self, logits: Floats) -> None:
        self._logits, self.splits = logits, 1 / (1 + np.exp(-logits))
        logs = self._under @ np.log(self.splits)[..., None] - (self._under * self._after) @ logits[..., None]
        self._logs = logs[..., 0]
        self._logs[:, : self._count] += self._canvas_shape

"""Fill the canvas: make many random templates, match pictures to their cells, and refine the cuts."""

import numpy as np

from lookalike_vision.arrays import Floats, Ints
from lookalike_vision.collage.matching import Costs
from lookalike_vision.collage.model import CollageOptions
from lookalike_vision.collage.templates import Templates, grid_cells, random_templates
from lookalike_vision.geometry import Box

_ROUNDS = (24, 4)
"""The templates in each round of matching and refining. The best of a round go on to the next."""
_CELLS_A_ROUND = 800
_LEAST_SHARE = 0.26
"""No cell gets less than this much of the area due to the lightest picture."""


def mosaic(costs: Costs, options: CollageOptions) -> list[Box]:
    """A box for each picture."""
    cells = options.template or _best_cells(costs, options) or grid_cells(len(costs.shares), options)
    width, height = np.array(cells).T[2:, None]
    areas = width * height
    pictures = costs.match(np.log(width / height), np.log(areas / areas.sum()))
    return [cells[cell] for cell in pictures[0].argsort().tolist()]


def _best_cells(costs: Costs, options: CollageOptions) -> list[Box] | None:
    count, shares = len(costs.shares), costs.shares
    rng = np.random.default_rng(options.seed)
    batch = max(1, min(_ROUNDS[0], _CELLS_A_ROUND // count))
    order = rng.random((batch, count)).argsort(axis=1)
    templates = random_templates(shares[order], costs.shapes[order], options, rng)
    cuts = _Cuts(templates, options)
    for survivors in (*_ROUNDS[1:], 1):
        pictures = costs.match(*cuts.cells)
        cuts.refine(*costs.errors(pictures, *cuts.cells))
        errors, prices = costs.errors(pictures, *cuts.cells)
        cuts.keep((prices * errors**2).sum(axis=1).argsort()[: max(1, survivors * batch // _ROUNDS[0])])

    best = Templates(*(part[cuts.origins] for part in templates))
    for refined in (1, 0.8, 0.5, 0):  # As drawn, the cells have exactly their due areas.
        cells = best._replace(place=best.place + refined * (cuts.places - best.place)).cells(0, options)
        if cells is None:
            return None
        areas = [cell.width * cell.height for cell in cells]
        if min(areas) >= _LEAST_SHARE * shares.min() * sum(areas):
            return cells
    return None


class _Cuts:
    """The places of the cuts of many templates, and the cells that they make.

    A cell's log width and log height are sums over the cuts above it, of log(place) where it lies before
    the cut and of log(1 - place) where it lies after. So its shape and area are two matrix products.
    """

    def __init__(self, templates: Templates, options: CollageOptions) -> None:
        self.origins: Ints = np.arange(len(templates.place))
        self._count = templates.place.shape[1] + 1
        self._canvas_shape = options.padded_shape
        cell, cut = np.arange(self._count)[:, None], np.arange(self._count - 1)
        under = (templates.first[:, None] <= cell) & (cell <= templates.last[:, None])
        # (templates, 2 n, cuts): the rows give each cell's shape, then each cell's area.
        self._under = np.concatenate((under * np.where(templates.upright, 1.0, -1.0)[:, None], under), axis=1)
        self._after = np.concatenate((cell > cut,) * 2).astype(np.float64)
        self._move(np.log(templates.place / (1 - templates.place)))

    @property
    def cells(self) -> tuple[Floats, Floats]:
        """Shapes and areas, each (templates, n)."""
        return self._logs[:, : self._count], self._logs[:, self._count :]

    def refine(self, errors: Floats, prices: Floats) -> None:
        """One Gauss-Newton step on the logits of all places."""
        slopes = self._under * ((1 - self.places)[:, None] - self._after)
        weighted = slopes.swapaxes(1, 2) * prices[:, None]
        step = np.linalg.solve(weighted @ slopes, weighted @ errors[..., None])[..., 0]
        self._move(self._logits - np.minimum(np.maximum(step, -1), 1))

    def keep(self, chosen: Ints) -> None:
        self.origins, self.places = self.origins[chosen], self.places[chosen]
        self._under, self._logits, self._logs = self._under[chosen], self._logits[chosen], self._logs[chosen]

    def _move(self, logits: Floats) -> None:
        self._logits, self.places = logits, 1 / (1 + np.exp(-logits))
        logs = self._under @ np.log(self.places)[..., None] - (self._under * self._after) @ logits[..., None]
        self._logs: Floats = logs[..., 0]
        self._logs[:, : self._count] += self._canvas_shape

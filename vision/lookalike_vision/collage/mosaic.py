"""Fill the canvas: make many random templates, match pictures to their cells, and refine the cuts."""

import numpy as np

from lookalike_vision.arrays import Floats, Ints
from lookalike_vision.collage.framing import Profiles
from lookalike_vision.collage.model import CollageOptions
from lookalike_vision.collage.templates import grid_cells, random_templates
from lookalike_vision.geometry import Box

_FRACTIONS = np.array([4, 8, 12, 16, 20, 23, 26, 28, 30]) / 32
_REACH, _STEP = 4.0, 1 / 32
_STRETCHES = np.arange(-_REACH, _REACH + _STEP / 2, _STEP)
_AREA_PRICE = 0.04
_CROP_PRICE = 0.1
_ROUNDS = (32, 8, 3)


class _Costs:
    """What it costs to give a picture a cell."""

    def __init__(self, aspects: Floats, weights: Floats, profiles: Profiles) -> None:
        self.shapes = np.log(aspects)
        self.areas = np.log(weights / weights.sum())
        lost = 1 - profiles.kept(_FRACTIONS)
        known = np.concatenate((np.log(_FRACTIONS), -np.log(_FRACTIONS[::-1])))
        lost = np.concatenate((lost[:, 0], lost[:, 1, ::-1]), axis=1) / known**2
        self.stiffness = np.array([np.interp(_STRETCHES, known, row) for row in lost]).ravel() + _CROP_PRICE
        self.offsets = np.arange(len(aspects)) * len(_STRETCHES) + _REACH / _STEP + 0.5

    def terms(self, pictures: Ints, shape: Floats, area: Floats) -> tuple[Floats, Floats, Floats]:
        stretch = shape - self.shapes[pictures]
        at = np.minimum(np.maximum(stretch, -_REACH), _REACH) / _STEP + self.offsets[pictures]
        return stretch, self.stiffness[at.astype(np.intp)], area - self.areas[pictures]

    def match(self, shape: Floats, area: Floats) -> tuple[Ints, Floats]:
        from scipy.optimize import linear_sum_assignment

        stretch, stiffness, excess = self.terms(
            np.arange(len(self.shapes)), shape[..., None], area[..., None]
        )
        costs = stiffness * stretch**2 + _AREA_PRICE * excess**2
        pictures = np.array([linear_sum_assignment(matrix)[1] for matrix in costs])
        return pictures, np.take_along_axis(costs, pictures[..., None], 2).sum(axis=(1, 2))


def mosaic(aspects: Floats, weights: Floats, profiles: Profiles, options: CollageOptions) -> list[Box]:
    """A box for each picture."""
    costs = _Costs(aspects, weights, profiles)
    count = len(aspects)
    cells = options.template or _search(costs, weights, options) or grid_cells(count, options)
    width, height = np.log(np.array(cells)[:, 2:].T)
    area = width + height - np.log(np.exp(width + height).sum())
    pictures, _ = costs.match((width - height)[None], area[None])
    return [cells[cell] for cell in pictures[0].argsort()]


def _search(costs: _Costs, weights: Floats, options: CollageOptions) -> list[Box] | None:
    count = len(weights)
    rng = np.random.default_rng(options.seed)
    order = rng.random((max(1, min(32, 1000 // count)), count)).argsort(axis=1)
    templates = random_templates(weights[order], costs.shapes[order], options, rng)
    cell, cut = np.arange(count)[:, None], np.arange(count - 1)
    before = (templates.first[:, None] <= cell) & (cell <= cut)
    after = (cut < cell) & (cell <= templates.last[:, None])
    place = templates.place[:, None]
    logs = before * np.log(place) + after * np.log1p(-place)
    shape = (logs * np.where(templates.upright, 1, -1)[:, None]).sum(axis=2)
    _, total = costs.match(shape + np.log(options.inner.width / options.inner.height), logs.sum(axis=2))
    return templates.cells(int(total.argmin()), options)

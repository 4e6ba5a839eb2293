"""What it costs to give a picture a cell, and the cheapest way to give each picture one.

A shape is a log aspect, an area is a log share of all cells, and a stretch is a cell's shape less its
picture's: below zero the picture loses width, and above zero height.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.crops.importance import worth_of
from lookalike_vision.geometry import Size
from lookalike_vision.scene import Scene


def _interpolation(wanted: Floats, known: Floats) -> Floats:
    return np.array([np.interp(wanted, known, row) for row in np.eye(len(known))])


_CELLS = 32
_WINDOWS = np.array([8, 16, 21, 25, 28, 30])
"""The crops whose loss is measured, in cells of a side. The rest are interpolated."""
_MEASURED = np.concatenate((np.log(_WINDOWS / _CELLS), -np.log(_WINDOWS[::-1] / _CELLS)))
_REACH, _STEP = 1.5, 1 / 32
_STRETCHES = np.arange(-_REACH, _REACH + _STEP / 2, _STEP)
_INTERPOLATION = _interpolation(_STRETCHES, _MEASURED)

# Prices are in shares of one picture's worth.
_CROP_PRICE = 0.2
"""For each squared stretch, whatever is lost: the photographer chose the frame."""
_FACE_PRICE = 0.5
"""For a crop too small for all faces and ``_FACE_ROOM`` of the side."""
_FACE_ROOM = 0.04
_AREA_PRICE = 0.04
"""For each squared error in area at equal weights, where sizes may vary freely."""
_ORDER_FACTOR = 30
"""How fast that price grows with the spread of the log weights, which the sizes must then show."""


class Costs:
    """Two priced squares for each picture: of its stretch, and of its cell's error in area.

    The price of the first follows the picture's scene, so that the product is the worth lost by the crop.
    Squares let the cuts be refined by least squares.
    """

    def __init__(self, sizes: Sequence[Size], scenes: Sequence[Scene], weights: Floats) -> None:
        self.shapes: Floats = np.log([width / height for width, height in sizes])
        self.shares: Floats = weights / weights.sum()
        self._areas = np.log(self.shares)
        self._area_prices = self.shares * (len(sizes) * _AREA_PRICE * (1 + _ORDER_FACTOR * self._areas.std()))

        prices = (_losses(sizes, scenes) / _MEASURED**2) @ _INTERPOLATION + _CROP_PRICE
        spans = np.array([_face_spans(scene) for scene in scenes]) + _FACE_ROOM
        cuts_face = np.where(_STRETCHES < 0, spans[:, :1], spans[:, 1:]) > np.exp(-np.abs(_STRETCHES))
        self._stretch_prices = (prices + cuts_face * (_FACE_PRICE / (_STRETCHES**2 + 0.05))).ravel()
        self._unstretched = np.arange(len(sizes)) * len(_STRETCHES) + _REACH / _STEP + 0.5

    def errors(self, pictures: Ints, shapes: Floats, areas: Floats) -> tuple[Floats, Floats]:
        """The errors and their prices, each (templates, 2 n), for arguments of (templates, n)."""
        errors, prices = self._terms(pictures, shapes, areas)
        return np.concatenate(errors, axis=1), np.concatenate(prices, axis=1)

    def match(self, shapes: Floats, areas: Floats) -> Ints:
        """The picture for each cell. All are (templates, n)."""
        from scipy.optimize import linear_sum_assignment

        errors, prices = self._terms(slice(None), shapes[..., None], areas[..., None])
        costs = prices[0] * errors[0] ** 2 + prices[1] * errors[1] ** 2
        return np.array([linear_sum_assignment(matrix)[1] for matrix in costs])

    def _terms(
        self, pictures: Ints | slice, shapes: Floats, areas: Floats
    ) -> tuple[list[Floats], list[Floats]]:
        stretch, excess = shapes - self.shapes[pictures], areas - self._areas[pictures]
        at = np.minimum(np.maximum(stretch, -_REACH), _REACH) / _STEP + self._unstretched[pictures]
        area_prices = self._area_prices[pictures] * (1 + excess**2)
        return [stretch, excess], [self._stretch_prices.take(at.astype(np.intp)), area_prices]


def _losses(sizes: Sequence[Size], scenes: Sequence[Scene]) -> Floats:
    """(n, stretches): the share of each picture's worth outside its best crop at each of ``_MEASURED``."""
    profiles = []
    for size, scene in zip(sizes, scenes, strict=True):
        worth = worth_of(scene, size)
        for axis in (0, 1):
            total = worth.running_total(axis, (0, size[1 - axis]))
            profiles.append(total @ _resampling(len(total)))
    totals = np.array(profiles).T.copy()
    kept = np.array([(totals[window:] - totals[:-window]).max(axis=0) for window in _WINDOWS]) / totals[-1]
    lost: Floats = 1 - np.concatenate((kept[:, ::2], kept[::-1, 1::2])).T
    return lost


@cache
def _resampling(edges: int) -> Floats:
    """The matrix that takes a running total at so many edges to one of ``_CELLS`` cells."""
    return _interpolation(np.linspace(0, edges - 1, _CELLS + 1), np.arange(edges, dtype=np.float64))


def _face_spans(scene: Scene) -> tuple[float, float]:
    """The shares of the width and of the height that hold all faces."""
    if not len(scene.faces):
        return 0, 0
    lefts, tops, rights, bottoms = scene.faces.T.tolist()
    return max(rights) - min(lefts), max(bottoms) - min(tops)

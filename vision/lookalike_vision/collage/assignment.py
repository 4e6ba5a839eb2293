"""The cost of giving a picture a cell, and the cheapest assignment of pictures to cells.

Areas are logs of shares of the canvas. A stretch is the log of a cell's aspect ratio over its picture's:
below zero the picture loses width, and above zero height.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.crops.importance import importance_of
from lookalike_vision.geometry import Size
from lookalike_vision.scene import Scene


def _interpolation(wanted: Floats, known: Floats) -> Floats:
    return np.array([np.interp(wanted, known, row) for row in np.eye(len(known))])


_PROFILE_BINS = 32
_CROP_LENGTHS = np.array([8, 16, 21, 25, 28, 30])
"""The crops whose loss is measured, in bins of a side. The others are interpolated."""
_MEASURED = np.concatenate(
    (np.log(_CROP_LENGTHS / _PROFILE_BINS), -np.log(_CROP_LENGTHS[::-1] / _PROFILE_BINS))
)
_MOST_STRETCH, _STEP = 1.5, 1 / 32
_STRETCHES = np.arange(-_MOST_STRETCH, _MOST_STRETCH + _STEP / 2, _STEP)
_INTERPOLATION = _interpolation(_STRETCHES, _MEASURED)

# Penalties are in shares of one picture's importance.
_CROP_PENALTY = 0.2
"""Per squared stretch, even if nothing important is lost, since the photographer chose the frame."""
_FACE_PENALTY = 0.5
"""For a crop that is too small to hold the focus or all faces with a margin, which is a share of the side."""
_FACE_MARGIN = 0.04
_AREA_PENALTY = 0.04
"""Per squared error in area. It is low, since the sizes of equally weighted pictures may vary."""
_SPREAD_FACTOR = 30
"""How fast that penalty grows with the spread of the log weights, so that sizes show the weights."""


class Costs:
    """A picture's cost in a cell: its squared stretch and its squared error in area, each times a penalty.

    The first penalty is taken from the scene, so that its term is the importance that the crop loses.
    With squared errors, the cuts can be refined by least squares.
    """

    def __init__(self, sizes: Sequence[Size], scenes: Sequence[Scene], weights: Floats) -> None:
        self.log_aspects: Floats = np.log([width / height for width, height in sizes])
        self.shares: Floats = weights / weights.sum()
        self._areas = np.log(self.shares)
        self._area_penalties = self.shares * (
            len(sizes) * _AREA_PENALTY * (1 + _SPREAD_FACTOR * self._areas.std())
        )

        penalties = (_losses(sizes, scenes) / _MEASURED**2) @ _INTERPOLATION + _CROP_PENALTY
        spans = np.array(list(map(_held_spans, scenes, sizes))) + _FACE_MARGIN
        cuts_face = np.where(_STRETCHES < 0, spans[:, :1], spans[:, 1:]) > np.exp(-np.abs(_STRETCHES))
        self._stretch_penalties = (penalties + cuts_face * (_FACE_PENALTY / (_STRETCHES**2 + 0.05))).ravel()
        self._unstretched = np.arange(len(sizes)) * len(_STRETCHES) + _MOST_STRETCH / _STEP + 0.5

    def errors(self, pictures: Ints, log_aspects: Floats, areas: Floats) -> tuple[Floats, Floats]:
        """The errors and their penalties, each (templates, 2 n), for arguments of (templates, n)."""
        errors, penalties = self._terms(pictures, log_aspects, areas)
        return np.concatenate(errors, axis=1), np.concatenate(penalties, axis=1)

    def assign(self, log_aspects: Floats, areas: Floats) -> Ints:
        """The picture for each cell. All are (templates, n)."""
        from scipy.optimize import linear_sum_assignment

        errors, penalties = self._terms(slice(None), log_aspects[..., None], areas[..., None])
        costs = penalties[0] * errors[0] ** 2 + penalties[1] * errors[1] ** 2
        return np.array([linear_sum_assignment(matrix)[1] for matrix in costs])

    def _terms(
        self, pictures: Ints | slice, log_aspects: Floats, areas: Floats
    ) -> tuple[list[Floats], list[Floats]]:
        stretch, excess = log_aspects - self.log_aspects[pictures], areas - self._areas[pictures]
        at = (
            np.minimum(np.maximum(stretch, -_MOST_STRETCH), _MOST_STRETCH) / _STEP
            + self._unstretched[pictures]
        )
        area_penalties = self._area_penalties[pictures] * (1 + excess**2)
        return [stretch, excess], [self._stretch_penalties.take(at.astype(np.intp)), area_penalties]


def _losses(sizes: Sequence[Size], scenes: Sequence[Scene]) -> Floats:
    """(n, stretches): each picture's share of importance outside its best crop at each of ``_MEASURED``."""
    profiles = []
    for size, scene in zip(sizes, scenes, strict=True):
        importance = importance_of(scene, size)
        for axis in (0, 1):
            total = importance.cumulative(axis, (0, size[1 - axis]))
            profiles.append(total @ _resampling(len(total)))
    totals = np.array(profiles).T.copy()
    kept = np.array([(totals[n:] - totals[:-n]).max(axis=0) for n in _CROP_LENGTHS]) / totals[-1]
    lost: Floats = 1 - np.concatenate((kept[:, ::2], kept[::-1, 1::2])).T
    return lost


@cache
def _resampling(edges: int) -> Floats:
    """The matrix that resamples a cumulative sum at so many edges to ``_PROFILE_BINS`` bins."""
    return _interpolation(np.linspace(0, edges - 1, _PROFILE_BINS + 1), np.arange(edges, dtype=np.float64))


def _held_spans(scene: Scene, size: Size) -> tuple[float, float]:
    """The shares of the width and of the height that hold the focus, or else all faces."""
    if scene.focus:
        return scene.focus.width / size.width, scene.focus.height / size.height
    if not len(scene.faces):
        return 0, 0
    lefts, tops, rights, bottoms = scene.faces.T.tolist()
    return max(rights) - min(lefts), max(bottoms) - min(tops)

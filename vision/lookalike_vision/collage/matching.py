"""What it costs to give a picture a cell, and the cheapest way to give each picture one.

A cell is described by its shape (log aspect) and its area (log share of all cells).
"""

import numpy as np

from lookalike_vision.arrays import Floats, Ints
from lookalike_vision.collage.framing import Profiles

_FRACTIONS = np.array([8, 16, 20, 24, 27, 30]) / 32
"""The crops, as shares of a side, whose loss is measured. The rest are interpolated."""
_REACH, _STEP = 1.5, 1 / 32
_STRETCHES = np.arange(-_REACH, _REACH + _STEP / 2, _STEP)
_MEASURED = np.concatenate((np.log(_FRACTIONS), -np.log(_FRACTIONS[::-1])))
_INTERPOLATION = np.array([np.interp(_STRETCHES, _MEASURED, row) for row in np.eye(len(_MEASURED))])

_AREA_PRICE = 0.03
_CROP_PRICE = 0.1
_FACE_PRICE = 0.5


class Costs:
    """Two weighted squares for each picture: of the cell's error in shape, and of its error in area.

    The weight of the first follows the picture's scene, so that the product is the share of the scene
    lost by the crop. Squares let the cuts be refined by least squares.
    """

    def __init__(self, shapes: Floats, weights: Floats, profiles: Profiles) -> None:
        self.shapes = shapes
        self.areas = np.log(weights / weights.sum())
        lost = 1 - profiles.kept(_FRACTIONS)
        stiffness = (np.hstack((lost[:, 0], lost[:, 1, ::-1])) / _MEASURED**2) @ _INTERPOLATION
        face_spans = np.where(_STRETCHES < 0, profiles.face_spans[:, :1], profiles.face_spans[:, 1:])
        cuts_face = face_spans > np.exp(-np.abs(_STRETCHES))
        self._stiffness = (
            stiffness + cuts_face * (_FACE_PRICE / (_STRETCHES**2 + 0.05)) + _CROP_PRICE
        ).ravel()
        self._unstretched = np.arange(len(shapes)) * len(_STRETCHES) + _REACH / _STEP + 0.5

    def errors(self, pictures: Ints, shapes: Floats, areas: Floats) -> tuple[Floats, Floats]:
        """The errors and their weights, each (templates, 2 n), for arguments of (templates, n)."""
        stretch, excess = shapes - self.shapes[pictures], areas - self.areas[pictures]
        weights = self._stiffness_at(stretch, self._unstretched[pictures]), _area_stiffness(excess)
        return np.concatenate((stretch, excess), axis=1), np.concatenate(weights, axis=1)

    def match(self, shapes: Floats, areas: Floats) -> Ints:
        """The picture for each cell. All are (templates, n)."""
        from scipy.optimize import linear_sum_assignment

        stretch, excess = shapes[..., None] - self.shapes, areas[..., None] - self.areas
        costs = (
            self._stiffness_at(stretch, self._unstretched) * stretch**2 + _area_stiffness(excess) * excess**2
        )
        return np.array([linear_sum_assignment(matrix)[1] for matrix in costs])

    def _stiffness_at(self, stretch: Floats, unstretched: Floats) -> Floats:
        at = np.minimum(np.maximum(stretch, -_REACH), _REACH) / _STEP + unstretched
        return self._stiffness[at.astype(np.intp)]


def _area_stiffness(excess: Floats) -> Floats:
    """Sizes may vary, but a cell far from its due is dear."""
    return _AREA_PRICE * (1 + excess * excess)

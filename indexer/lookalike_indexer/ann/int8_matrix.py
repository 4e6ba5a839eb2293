"""Matrix products in 8-bit integers. One query's time goes into reading the matrix, not into arithmetic."""

import cv2
import numpy as np
import simsimd

from lookalike_core.arrays import Floats, Ints

_LEAST = 1e-30
_STEP = np.float32(1 / 127)


class Int8Matrix:
    """Its products are within about 1% of the true ones, far less than a 4-bit product code loses."""

    def __init__(self, rows: Floats) -> None:
        levels, scales = quantised(rows)
        self._levels, self._scales = np.ascontiguousarray(levels), np.reshape(scales, (1, -1))

    def products(self, vectors: Floats) -> Floats:
        """float32 (vectors, rows): the dot product of each vector with each row."""
        levels, scales = quantised(vectors)
        products: Floats = int8_dots(levels, self._levels) * self._scales
        products *= scales
        return products


def int8_dots(vectors: Ints, rows: Ints) -> Floats:
    """float32 (vectors, rows)."""
    # Not with out=, which in SimSIMD 6.5 drops a reference to None and in the end crashes Python 3.11.
    return np.asarray(simsimd.cdist(vectors, rows, "dot", out_dtype="float32"))


def quantised(vectors: Floats) -> tuple[Ints, Floats | np.float32]:
    """int8 (vectors, length) levels, and (vectors, 1) scales for them. One vector's scale is a number."""
    scales: Floats | np.float32
    if len(vectors) == 1:  # In a third of the time.
        scales = _STEP * max(cv2.norm(vectors, cv2.NORM_INF), _LEAST)
    else:
        scales = np.maximum.reduce(np.abs(vectors), axis=1, keepdims=True, initial=_LEAST) * _STEP
    return np.rint(vectors / scales).astype(np.int8), scales

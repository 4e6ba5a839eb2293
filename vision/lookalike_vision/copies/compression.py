"""How much error a file's compression can have left in its pixels."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_vision.decoding import FileInfo

BLOCK = 8
_COSINES = cv2.dct(np.eye(BLOCK, dtype=np.float32), flags=cv2.DCT_ROWS).T
"""(frequency, pixel): JPEG's basis along one side of a block."""
BASIS: Floats = np.kron(_COSINES, _COSINES).T.copy()
"""(pixel, term): ``blocks @ BASIS`` gives the terms that JPEG rounds."""
_UNCLIPPING_ROUNDS = 6
_MOST_CLIPPED = 48
"""How many levels a ripple can reach beyond black or white."""
_ROWS, _COLUMNS = np.divmod(np.arange(BLOCK**2), BLOCK)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

Table = tuple[int, ...]
"""The 64 quantization steps of a JPEG block, row by row. Empty where nothing was quantized."""

_UNKNOWN: Table = tuple(30 + 8 * (down + across) for down, across in np.ndindex(BLOCK, BLOCK))
"""Other lossy formats do not state their steps, so they are allowed those of a JPEG of quality 25."""


class QuantizationError(NamedTuple):
    """In 8-bit levels."""

    bias: float
    """The most by which a whole flat area can be off."""
    deviation: float
    """The standard deviation in a busy area."""


def tables(info: FileInfo) -> tuple[Table, Table]:
    """Those of brightness and of colour."""
    if info.quantization:
        return info.quantization[0], info.quantization[-1]
    return ((), ()) if info.lossless and not info.palette else (_UNKNOWN, _UNKNOWN)


@lru_cache(maxsize=4_096)
def error_after_blur(table: Table, blur: float) -> QuantizationError:
    """What is left of a table's rounding errors after a Gaussian blur of ``blur`` of the file's pixels."""
    if not table:
        return QuantizationError(0, 0)
    variances = np.square(table, dtype=np.float32).reshape(BLOCK, BLOCK) / 12
    passed = _energy_passed(min(64.0, round(blur, 1)))
    return QuantizationError(table[0] / (2 * BLOCK), math.sqrt(passed @ variances @ passed) / BLOCK)


@cache
def _energy_passed(blur: float) -> Floats:
    """For each of the cosines, the share of its energy that the blur leaves."""
    places = np.arange(BLOCK)
    variance = 2 * max(blur, 0.3) ** 2  # The blur's correlation with itself is a wider Gaussian.
    correlation = np.exp(-((places[:, None] - places) ** 2) / (2 * variance)) / math.sqrt(
        2 * math.pi * variance
    )
    passed: Floats = np.einsum("ui,ij,uj->u", _COSINES, correlation, _COSINES)
    return passed


def to_blocks(plane: Pixels) -> Pixels:
    """(blocks, 64), row by row. The last row and column fill the grid, as encoders have it."""
    height, width = plane.shape
    padded = cv2.copyMakeBorder(plane, 0, -height % BLOCK, 0, -width % BLOCK, cv2.BORDER_REPLICATE)
    return _swapped(padded, len(padded) // BLOCK, BLOCK).reshape(-1, BLOCK**2)


def _swapped(values: Pixels, rows: int, middle: int) -> Pixels:
    """Swap the middle axes of (rows, middle, -1, 8). Moving 8 values as one item is much quicker."""
    runs = values.reshape(-1, BLOCK).view(f"V{BLOCK * values.itemsize}")
    return runs.reshape(rows, middle, -1).swapaxes(1, 2).copy().view(values.dtype)


def beyond_rounding(difference: Floats, jpeg: Pixels, table: Table) -> Floats:
    """The part of a difference that a JPEG's rounding can't have caused.

    A JPEG moves each term of each block by at most half a step. So unlike a general allowance for noise, this
    leaves nothing of a true copy's errors, and most of a real change.

    Args:
        difference: float32, the JPEG's brightness minus the other picture's.
        jpeg: The JPEG's RGB pixels. Both arrays lie as the file is stored, before any turn.
        table: Its quantization steps.
    """
    reach = np.array(table, np.float32) / 2

    def unexplained(blocks: Floats) -> Floats:
        terms = blocks @ BASIS
        terms -= np.minimum(np.maximum(terms, -reach), reach)  # Quicker than clip.
        return terms @ BASIS.T

    blocks = to_blocks(difference)
    rest = unexplained(blocks)
    # The decoder cuts off ripples beyond black and white, as around print, and beyond the picture's edge.
    # Where something is left over, look for the hidden values that leave the least.
    if len(doubtful := np.flatnonzero(np.vecdot(rest, rest) > BLOCK**2)):
        below, above = _hidden_range(jpeg, doubtful)
        doubtful = doubtful[hiding := (below + above).any(axis=1)]
        guess, left = blocks[doubtful], rest[doubtful]
        lowest, highest = guess - below[hiding], guess + above[hiding]
        for _ in range(_UNCLIPPING_ROUNDS):
            guess = np.minimum(np.maximum(guess - 1.8 * left, lowest), highest)
            left = unexplained(guess)
        rest[doubtful] = left
    height, width = difference.shape
    rows = math.ceil(height / BLOCK)
    return _swapped(rest, rows, len(rest) // rows).reshape(rows * BLOCK, -1)[:height, :width]


def _hidden_range(jpeg: Pixels, places: Ints) -> tuple[Floats, Floats]:
    """For some of ``to_blocks``, how far below and above the decoded brightness the file's own may lie."""
    height, width = jpeg.shape[:2]
    down, across = np.divmod(places, math.ceil(width / BLOCK))
    rows, columns = (BLOCK * down[:, None] + _ROWS), (BLOCK * across[:, None] + _COLUMNS)
    colors = jpeg.reshape(-1, 3).take(rows * width + columns, axis=0, mode="clip")
    outside = (rows >= height) | (columns >= width)
    below, above = (np.maximum((colors == end) @ _LUMA, outside) * _MOST_CLIPPED for end in (0, 255))
    return below, above

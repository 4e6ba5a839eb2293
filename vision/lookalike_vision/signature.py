"""A picture in 64 bytes that resizing and recompression hardly change, and mirroring changes only in sign.

They hold the coarsest terms of its cosine transform, as a perceptual hash does, but with 8 bits for each
and with its colours. One bit a term can't tell a copy from the next shot of a burst.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from lookalike_vision.arrays import Flags, Floats
from lookalike_vision.features import ImageContext

BYTES = 64

_SIDE = 24
_SHAPES = 54
_BLANK = 1.5
"""Contrast of fewer grey levels than this counts as noise, and is not scaled up."""
_COPY_DISTANCE = 0.12

_TERMS = sorted(np.ndindex(_SIDE, _SIDE), key=lambda term: math.hypot(*term))
"""(down, across) frequencies, coarsest first."""
_DOWN, _ACROSS = np.array(_TERMS[1 : _SHAPES + 1]).T
_WAVES = np.cos(np.pi * np.outer(np.arange(10), np.arange(_SIDE) + 0.5) / _SIDE)


def _basis(terms: Sequence[tuple[int, ...]]) -> Floats:
    return np.array([np.outer(_WAVES[y], _WAVES[x]).ravel() / _SIDE**2 for y, x in terms], np.float32)


# Finer terms are weaker in photos. Raised to the strength of the coarse ones, they all tell pictures apart.
_SHAPE_BASIS = _basis(_TERMS[1 : _SHAPES + 1]) * np.hypot(_DOWN, _ACROSS, dtype=np.float32)[:, None]
_COLOR_BASIS = _basis(_TERMS[:3])
_LUMA_CHROMA = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)

# The bytes: the shapes, the contrast, and the three coarsest terms of brightness and of each colour axis.
_SCALES = np.array([*[1 / 127] * _SHAPES, 1 / 80, 1 / 100, 0, 0, *[1 / 60] * 6], np.float32)
MIRRORED: Flags = np.array([*_ACROSS, 0, *[across for _, across in _TERMS[:3]] * 3]) % 2 == 1
"""The coordinates of a point whose signs a mirror turns."""
_SIGNS = np.where(MIRRORED, -1, 1).astype(np.float32)


def signature(context: ImageContext) -> bytes:
    pixels, alpha = context.picture.pixels, context.picture.alpha
    if alpha is not None and pixels.min() >= 250:  # A white logo shows only in its outline.
        pixels = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    # A linear halving is an exact average, and several times as quick as INTER_AREA.
    if max(pixels.shape) > 10 * _SIDE and min(pixels.shape) > 1:  # A longer step would skip lines of print.
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5)
    for side in (4 * _SIDE, 2 * _SIDE, _SIDE):
        pixels = cv2.resize(pixels, (side, side))
    planes = _LUMA_CHROMA @ pixels.reshape(-1, 3).astype(np.float32).T
    shapes, colors = _SHAPE_BASIS @ planes[0], planes @ _COLOR_BASIS.T
    contrast = math.sqrt(shapes @ shapes + _BLANK**2)
    colors[0, 0] -= 127.5
    numbers = np.concatenate([shapes * (127 / contrast), [16 * math.log(contrast / _BLANK)], colors.ravel()])
    return np.asarray(np.rint(np.minimum(numbers, 127)), np.int8).tobytes()


def points(signatures: bytes) -> Floats:
    """(signatures, BYTES), from their joined bytes. Copies lie close together, or would if mirrored."""
    return np.frombuffer(signatures, np.int8).reshape(-1, BYTES) * _SCALES


def are_close(first: Floats, second: Floats) -> Flags:
    """Whether points are those of copies. They broadcast along all but the last axis."""
    apart, mirrored = first - second, first - second * _SIGNS
    squares = np.minimum(np.vecdot(apart, apart), np.vecdot(mirrored, mirrored))
    close: Flags = squares <= _COPY_DISTANCE**2
    return close


def are_copies(first: bytes, second: bytes) -> bool:
    return bool(are_close(points(first), points(second))[0])


class Distinct:
    """The pictures that a search has let through, to collapse their copies."""

    def __init__(self) -> None:
        self._points = points(b"")

    def admit(self, signature: bytes) -> bool:
        """False for a copy of a picture that was admitted before."""
        point = points(signature)
        if are_close(self._points, point).any():
            return False
        self._points = np.concatenate([self._points, point])
        return True

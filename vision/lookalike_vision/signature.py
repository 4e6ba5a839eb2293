"""A picture in 64 bytes that resizing and recompression hardly change. It proposes pairs of copies.

The bytes are the coarsest terms of the picture's cosine transform, as in a perceptual hash, but with 8 bits
for each and with its colours. Turning or mirroring the picture only reorders the terms and changes their
signs, so one stored signature stands for all eight orientations. It can't see a changed digit:
`copies.comparing` decides.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Floats, Pixels
from lookalike_vision.copies.orientations import ORIENTATIONS, Orientation
from lookalike_vision.features import ImageContext

BYTES = 64
SIMILAR_LAYOUT = 0.7
"""The cosine from which two layouts may be those of one picture in other tones."""

_SIDE = 24
_SHAPES = 54
_BLANK = 1.5
"""Contrast of fewer grey levels than this counts as noise, and is not scaled up."""
_NEAR = 0.2
"""A wider reach finds few more copies, and has many more shots of a burst decoded for nothing."""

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
_FIELDS: list[tuple[str, int, int]] = [
    *(("shape", down, across) for down, across in _TERMS[1 : _SHAPES + 1]),
    ("contrast", 0, 0),
    *((plane, down, across) for plane in ("luma", "blue", "red") for down, across in _TERMS[:3]),
]
# The last shape is left out of distances, since the term that a quarter turn makes of it is not stored.
_SCALES = np.array([*[1 / 127] * (_SHAPES - 1), 0, 1 / 80, 1 / 100, 0, 0, *[1 / 60] * 6], np.float32)


def _reorienting(orientation: Orientation) -> Floats:
    """The matrix that takes a picture's point to that of the picture in another orientation."""
    matrix = np.zeros((BYTES, BYTES), np.float32)
    for place in np.flatnonzero(_SCALES).tolist():
        kind, down, across = _FIELDS[place]
        if orientation.transposed:
            down, across = across, down
        sign = (-1) ** (down * orientation.flipped_down + across * orientation.flipped_across)
        matrix[place, _FIELDS.index((kind, down, across))] = sign
    return matrix


REORIENT: Floats = np.array([_reorienting(orientation) for orientation in ORIENTATIONS])
"""(orientation, BYTES, BYTES), in the order of ``ORIENTATIONS``."""


def signature(context: ImageContext) -> bytes:
    """The bytes that an index stores. Indexes hold them as they were made, so they must not change."""
    return of_pixels(context.picture.pixels, context.picture.alpha)


def of_pixels(pixels: Pixels, alpha: Pixels | None = None) -> bytes:
    """The signature of an RGB preview."""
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
    """float32 (signatures, BYTES), from their joined bytes. Copies in one orientation lie close."""
    return np.frombuffer(signatures, np.int8).reshape(-1, BYTES) * _SCALES


def mean_chromas(signatures: Sequence[bytes]) -> Floats:
    """(signatures, 2): ``chroma_of`` each picture's mean colour, rounded. An empty signature gives zeros."""
    numbers = np.frombuffer(b"".join(one or bytes(BYTES) for one in signatures), np.int8).reshape(-1, BYTES)
    return numbers[:, [_FIELDS.index((plane, 0, 0)) for plane in ("blue", "red")]].astype(np.float32)


def chroma_of(colors: Floats) -> Floats:
    """(..., 2) Cb and Cr, which are 0 for grey, from (..., 3) RGB levels of 0 to 255."""
    return colors @ _LUMA_CHROMA[1:].T


def are_near(first: Floats, second: Floats) -> Flags:
    """For each two points, whether they may be those of copies in the same orientation."""
    apart = first - second
    near: Flags = np.vecdot(apart, apart) <= _NEAR**2
    return near


def near_in_orientations(point: Floats, others: Floats) -> Flags:
    """(others, orientation): whether each may be a copy of the first picture in that orientation."""
    squares = np.vecdot(others, others)[:, None] + point @ point - 2 * others @ (point @ REORIENT).T
    near: Flags = squares <= _NEAR**2
    return near


def shapes(signatures: bytes) -> Floats:
    """float32 (signatures, BYTES) of unit length: the part of their points that no change of tone moves."""
    vectors = points(signatures)
    vectors[:, _SHAPES:] = 0
    lengths: Floats = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return vectors / (lengths + np.float32(1e-6))


def layout_similarities(signature: bytes, others: Floats) -> Floats:
    """(orientation, others): the cosines between a signature's ``shapes`` and those of others."""
    cosines: Floats = (shapes(signature)[0] @ REORIENT) @ others.T
    return cosines

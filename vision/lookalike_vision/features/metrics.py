"""Distances between vectors, each with the compact code that its vectors are stored in."""

from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np
import zstandard

from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.errors import InvalidInputError


class Metric(Protocol):
    """Vectors are float32. ``codes`` are results of ``pack``, all for vectors of one length."""

    margin: float
    """How much longer a shortlist must be because ``embed`` only comes near the distances."""

    def pack(self, vector: Floats) -> bytes: ...

    def unpack(self, codes: Sequence[bytes], dimensions: int) -> Floats:
        """(codes, dimensions): the vectors, as far as the codes keep them."""

    def accept(self, vector: Floats) -> Floats:
        """A caller's own vector, checked and scaled as stored ones are."""

    def distances(self, codes: Sequence[bytes], queries: Floats) -> Floats:
        """(codes, queries), from (queries, dimensions)."""

    def embed(self, vectors: Floats) -> Floats:
        """Points whose squared distances are about twice the vectors' distances. It may be ``vectors``."""


class Cosine:
    """One minus the cosine: 0 to 2. A code is two float32s, a scale and an offset, and 4 bits a number.

    The 16 levels crowd round the median, where most of a histogram's bins are. Evenly spaced ones cost
    0.01 of mean average precision.
    """

    margin = 1.0

    _LEVELS = np.copysign((np.abs(np.arange(-5, 11)) / 10) ** 1.4, np.arange(-5, 11)).astype(np.float32)
    _PAIRS = np.column_stack([np.repeat(_LEVELS, 16), np.tile(_LEVELS, 16)]).view(np.float64)
    """A byte's two levels as one item, so that one look-up gives both."""
    _NEAREST = np.abs(np.arange(1024)[:, None] / 512 - 0.5 - _LEVELS).argmin(axis=1).astype(np.uint8)
    """The level for each 512th from -0.5 up."""

    def pack(self, vector: Floats) -> bytes:
        ordered = np.sort(vector)
        lowest, median, highest = ordered[0], ordered[len(vector) // 2], ordered[-1]
        scale = max(highest - median, (lowest - median) / self._LEVELS[0]) or np.float32(1)
        levels = np.zeros(len(vector) + len(vector) % 2, np.uint8)
        levels[: len(vector)] = self._NEAREST.take(((vector - median) / scale * 512 + 256.5).astype(np.intp))
        kept = self._LEVELS.take(levels[: len(vector)]) * scale + median
        header = np.array([scale, median], "<f4") / (np.sqrt(kept @ kept) or np.float32(1))
        return b"".join([header.tobytes(), (levels[::2] << 4 | levels[1::2]).tobytes()])

    def unpack(self, codes: Sequence[bytes], dimensions: int) -> Floats:
        scale, offset, vectors = self._parts(codes, dimensions)
        vectors *= scale
        vectors += offset
        return vectors

    def accept(self, vector: Floats) -> Floats:
        if not (length := cv2.norm(vector)):
            raise InvalidInputError("a vector of zeros has no direction")
        return (vector * np.float64(1 / length)).astype(np.float32)

    def distances(self, codes: Sequence[bytes], queries: Floats) -> Floats:
        scale, offset, levels = self._parts(codes, queries.shape[1])
        distances: Floats = 1 - scale * (levels @ queries.T) - offset * queries.sum(axis=1)
        distances[distances < 1e-5] = 0  # Rounding must not keep a twin from distance 0.
        return distances

    def embed(self, vectors: Floats) -> Floats:
        return vectors

    def _parts(self, codes: Sequence[bytes], dimensions: int) -> tuple[Floats, Floats, Floats]:
        """Scales and offsets as columns, and the levels."""
        table = np.frombuffer(b"".join(codes), np.uint8).reshape(len(codes), -1)
        header, levels = table[:, :8].view("<f4"), cv2.LUT(table[:, 8:], self._PAIRS).view(np.float32)
        return header[:, :1], header[:, 1:], levels[:, :dimensions]


class ChiSquared:
    """``0.5 * sum((a - b)^2 / (a + b))`` for numbers from 0 to 1. A code is compressed 8-bit roots."""

    margin = 2.5

    _SQUARES = np.square(np.arange(256, dtype=np.float32) / 255)

    def pack(self, vector: Floats) -> bytes:
        return zstandard.compress(np.rint(255 * np.sqrt(vector)).astype(np.uint8).tobytes(), 1)

    def unpack(self, codes: Sequence[bytes], dimensions: int) -> Floats:
        roots = b"".join(map(zstandard.ZstdDecompressor().decompress, codes))
        vectors: Pixels = cv2.LUT(np.frombuffer(roots, np.uint8).reshape(len(codes), -1), self._SQUARES)
        return vectors

    def accept(self, vector: Floats) -> Floats:
        if vector.min() < 0 or vector.max() > 1:
            raise InvalidInputError("a histogram's numbers must be from 0 to 1")
        return vector

    def distances(self, codes: Sequence[bytes], queries: Floats) -> Floats:
        vectors = self.unpack(codes, queries.shape[1])
        distances = np.empty((len(codes), len(queries)), np.float32)
        for column, query in enumerate(queries):
            # Where the query is 0, which is in most bins, the term is just the other number.
            filled = np.flatnonzero(query)
            own, others = query[filled], vectors.take(filled, axis=1)
            terms = np.square(others - own)
            others += own
            terms /= others
            distances[:, column] = 0.5 * (terms.sum(axis=1) + vectors @ (query == 0).astype(np.float32))
        return distances

    def embed(self, vectors: Floats) -> Floats:
        """In each bin, (a - b)^2 / (a + b) is one to two times (sqrt a - sqrt b)^2."""
        return np.sqrt(vectors)


def unit(vectors: Floats) -> Floats:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    scaled: Floats = vectors / np.maximum(np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True)), 1e-20)
    return scaled

"""Distances between vectors. A ``Metric`` pairs one with the code that its vectors are stored in."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import ClassVar

import numpy as np
import simsimd

from lookalike_core.arrays import Bytes, Floats
from lookalike_core.errors import InvalidInputError
from lookalike_vision.features.codes import CODES, Code

LARGEST_NUMBER = 1e15
"""Under the dot product and Euclidean distance. The squares of larger ones would overflow."""

_ONE, _ROUNDING = np.array(1, np.float32), np.array(1e-5, np.float32)
_CENTRED_ROUNDING = 30 * _ROUNDING
_EXACT_UP_TO = 64
_PACKED_AT_ONCE = 32
"""So many vectors stay in the processor's cache."""

Measure = Callable[[Bytes], Floats]
"""From a ``Metric.table`` to (vectors, queries) distances, or (vectors,) for one query."""


class Metric(ABC):
    """Vectors are float32. ``codes`` are one or more results of ``pack``, for vectors of one length."""

    distance: str
    suitable_codes: ClassVar[tuple[str, ...]]
    """The first is the default."""
    rows_at_once = Code.rows_at_once
    """The best size of a table to measure."""

    def __init__(self, code: str | None = None) -> None:
        self.code = code or self.suitable_codes[0]
        if self.code not in self.suitable_codes:
            raise InvalidInputError(
                f"{self.distance} distance takes the code {' or '.join(self.suitable_codes)}, not {code!r}"
            )
        self._code = CODES[self.code]
        if self.distance in ("cosine", "dot"):
            self.rows_at_once = self._code.rows_at_once

    def table(self, codes: Sequence[bytes]) -> Bytes:
        """Codes side by side in one array, ready to measure."""
        return self._code.table(codes)

    def pack(self, vector: Floats) -> bytes:
        return self.pack_many(vector[None])[0]

    def pack_many(self, vectors: Floats) -> list[bytes]:
        """A code for each of (vectors, length) finite ones."""
        parts = (
            vectors[start : start + _PACKED_AT_ONCE] for start in range(0, len(vectors), _PACKED_AT_ONCE)
        )
        return [code for part in parts for code in self._encode(part.astype(np.float32, copy=False))]

    def unpack(self, codes: Sequence[bytes], dimensions: int) -> Floats:
        """(codes, dimensions): the vectors, as far as the codes keep them."""
        return self._code.decode(self.table(codes), dimensions)

    def repack(self, code: bytes, dimensions: int) -> bytes:
        """The code of what a code holds. Rounding may make the two differ."""
        return self.pack(self.unpack([code], dimensions)[0])

    def accept(self, vector: Floats) -> Floats:
        """A caller's own vector, scaled as stored ones are.

        Raises:
            InvalidInputError: It has a number that is not finite, or that this distance can't take.
        """
        if not np.abs(vector).max() <= LARGEST_NUMBER:
            raise InvalidInputError(f"its numbers must be finite, and at most {LARGEST_NUMBER:g} in size")
        return vector

    def distances(self, codes: Sequence[bytes], queries: Floats) -> Floats:
        """(codes, queries), from (queries, dimensions)."""
        return self.measure_from(queries)(self.table(codes))

    @abstractmethod
    def measure_from(self, queries: Floats) -> Measure:
        """Prepare one query, or (queries, dimensions), once, to measure any number of tables."""

    def embed(self, vectors: Floats) -> Floats:
        """Points for a search index, which compares them by squared distance. It may return ``vectors``."""
        return vectors

    def _encode(self, vectors: Floats) -> list[bytes]:
        return self._code.encode(vectors, unit=False)


class Cosine(Metric):
    """One minus the cosine: 0 to 2. Vectors are stored with length 1."""

    distance = "cosine"
    suitable_codes = ("skewed4", "int8", "float32", "normal4")

    def _encode(self, vectors: Floats) -> list[bytes]:
        if self.code != "skewed4":  # That one scales them itself.
            lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
            vectors = (vectors / np.where(lengths > 0, lengths, 1)[:, None]).astype(np.float32)
        return self._code.encode(vectors, unit=True)

    def accept(self, vector: Floats) -> Floats:
        wide = vector.astype(np.float64)
        if not 0 < (length := math.sqrt(wide.dot(wide))) < math.inf:
            raise InvalidInputError(
                "a vector of zeros has no direction" if length == 0 else "its numbers must be finite"
            )
        return (wide / length).astype(np.float32)

    def measure_from(self, queries: Floats) -> Measure:
        prepared = self._code.prepare(queries)

        def measure(table: Bytes) -> Floats:
            distances = _ONE - self._code.products(table, prepared)
            distances[distances < _ROUNDING] = 0  # Rounding must not keep a twin from distance 0.
            return distances

        return measure


class CentredCosine(Cosine):
    """The cosine as seen from a centre, such as a collection's mean. The stored vectors are not changed.

    Embeddings of similar pictures share most of their length. Without that common part, what tells the
    pictures apart counts for more.
    """

    def __init__(self, code: str, centre: Floats) -> None:
        """``centre`` is shorter than 1."""
        super().__init__(code)
        self._centre = centre

    def measure_from(self, queries: Floats) -> Measure:
        directions, centre = self.embed(queries), self._centre
        prepared = self._code.prepare(np.vstack([centre, directions]))
        offsets, constant = directions @ centre, 1 + centre @ centre

        def measure(table: Bytes) -> Floats:
            # For a stored x of length 1, |x - centre|^2 is 1 + |centre|^2 - 2 x . centre.
            products = self._code.products(table, prepared)
            distances = _ONE - (products[:, 1:] - offsets) / np.sqrt(constant - 2 * products[:, :1])
            distances[distances < _CENTRED_ROUNDING] = 0
            return distances if queries.ndim == 2 else distances[:, 0]

        return measure

    def embed(self, vectors: Floats) -> Floats:
        return unit(vectors - self._centre)


class Dot(Metric):
    """Minus the dot product, so that less is nearer. It has no bounds."""

    distance = "dot"
    suitable_codes = ("float32", "int8")

    def measure_from(self, queries: Floats) -> Measure:
        prepared = self._code.prepare(-queries)
        return lambda table: self._code.products(table, prepared)


class Euclidean(Metric):
    """The length of the difference."""

    distance = "euclidean"
    suitable_codes = ("float32", "int8")

    def measure_from(self, queries: Floats) -> Measure:
        def from_one(vectors: Floats, query: Floats) -> Floats:
            # Expanding the square into dot products would lose small distances between long vectors.
            differences = vectors - query
            lengths: Floats = np.sqrt(np.vecdot(differences, differences))
            return lengths

        def measure(table: Bytes) -> Floats:
            vectors = self._code.decode(table, queries.shape[-1])
            if queries.ndim == 1:
                return from_one(vectors, queries)
            return np.column_stack([from_one(vectors, query) for query in queries])

        return measure


class ChiSquared(Metric):
    """``0.5 * sum((a - b)^2 / (a + b))`` for numbers from 0 to 1."""

    distance = "chi_squared"
    suitable_codes = ("root8",)

    def accept(self, vector: Floats) -> Floats:
        if not (vector.min() >= 0 and vector.max() <= 1):
            raise InvalidInputError("a histogram's numbers must be finite, and from 0 to 1")
        return vector

    def measure_from(self, queries: Floats) -> Measure:
        if queries.ndim == 2:
            each = [self.measure_from(query) for query in queries]
            return lambda table: np.column_stack([measure(table) for measure in each])
        [filled] = queries.nonzero()
        own = queries.take(filled)

        def measure(table: Bytes) -> Floats:
            # Where the query is 0, which is in most bins, the term is just the other number.
            roots = table.take(filled, axis=1)
            elsewhere = (_sums_of_squares(table) - _sums_of_squares(roots)) / 255**2
            others = self._code.decode(roots, len(filled)) if len(filled) else roots.astype(np.float32)
            differences = others - own
            others += own
            distances: Floats = 0.5 * (
                np.vecdot(differences, differences / others) + elsewhere.astype(np.float32)
            )
            return distances

        return measure

    def embed(self, vectors: Floats) -> Floats:
        """In each bin, (a - b)^2 / (a + b) is one to two times (sqrt a - sqrt b)^2."""
        return np.sqrt(vectors)


def _sums_of_squares(table: Bytes) -> Floats:
    """Exact, for each row."""
    return np.asarray(simsimd.dot(table, table)) if table.size else np.zeros(len(table))


DISTANCES: dict[str, type[Metric]] = {kind.distance: kind for kind in (Cosine, Dot, Euclidean, ChiSquared)}


@cache
def metric_for(distance: str, code: str) -> Metric:
    """The metric that an index's settings name.

    Raises:
        InvalidInputError: There is no such distance, or the code does not suit it.
    """
    if distance not in DISTANCES:
        raise InvalidInputError(f"there is no distance {distance!r}: choose from {', '.join(DISTANCES)}")
    return DISTANCES[distance](code)


def code_for(distance: str, length: int) -> str:
    """The default code for a caller's own vectors.

    Long vectors under the cosine are embeddings, whose neighbours 8 bits keep in a quarter of the room. Other
    vectors may hold measurements in different units, so they are kept exactly.
    """
    return "int8" if distance == Cosine.distance and length > _EXACT_UP_TO else "float32"


def unit(vectors: Floats) -> Floats:
    """Scaled to length 1 along the last axis. Zeros stay zeros."""
    scaled: Floats = vectors / np.maximum(np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True)), 1e-20)
    return scaled

"""Several vectors for one record, each with a box. The record is as near as its nearest part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Bytes, Floats, Ints
from lookalike_vision.features.metrics import Measure, Metric
from lookalike_vision.geometry import Box

MOST_PARTS = 256

_HEADER = 17
"""Before each part's code: a byte for its number within the record, and its box as four int32s."""
_NO_BOX = Box(0, 0, 0, 0)


class Parts(NamedTuple):
    """One record's parts. The first stands for the record wherever one vector must, as in an example."""

    vectors: Floats
    """(parts, length)."""
    boxes: Sequence[Box | None]
    """For each vector, in pixels of the upright, full-size picture."""


class BestPart(Metric):
    """Another metric's least distance to any of a record's parts.

    A code is its parts one after another, and a table has a row for each part. ``unpack`` gives each
    record's first vector, and ``pack`` makes a record of one part.
    """

    def __init__(self, each: Metric, length: int) -> None:
        self.each, self._length = each, length
        self.distance, self.code = each.distance, each.code
        self._width = _HEADER + len(each.pack(np.ones(length, np.float32)))

    def pack_parts(self, parts: Parts) -> bytes:
        boxes = np.array([box or _NO_BOX for box in parts.boxes], "<i4")
        codes = zip(boxes, self.each.pack_many(parts.vectors), strict=True)
        return b"".join(bytes([number]) + box.tobytes() + code for number, (box, code) in enumerate(codes))

    def parts(self, code: bytes) -> Parts:
        table = self.table([code])
        return Parts(self._vectors(table), _boxes(table))

    def with_scaled_boxes(self, code: bytes, factor: float) -> bytes:
        """The code for the same picture at another size."""
        table = self.table([code]).copy()
        boxes = table[:, 1:_HEADER].view("<i4")
        least = np.where(boxes > 0, (0, 0, 1, 1), 0)
        boxes[:] = np.rint(boxes * factor).clip(least, 2**30 - 1)
        return table.tobytes()

    def unpack_all(self, codes: Sequence[bytes]) -> tuple[Ints, Floats]:
        """How many parts each code has, and (parts, length) vectors for them all."""
        return np.array([len(code) // self._width for code in codes]), self._vectors(self.table(codes))

    def best_boxes(
        self, codes: Sequence[bytes], queries: Floats, weights: Floats, first_factor: float
    ) -> list[Box | None]:
        """For each code, the box of the part with the least weighted sum of distances to some queries.

        The sum of each code's first part is multiplied by ``first_factor``.
        """
        table = self.table(codes)
        distances = self.each.measure_from(queries)(_without_headers(table)) @ weights
        is_first = table[:, 0] == 0
        distances[is_first] *= first_factor
        return _boxes(table[np.lexsort((distances, is_first.cumsum()))[is_first]])

    def table(self, codes: Sequence[bytes]) -> Bytes:
        return np.frombuffer(b"".join(codes), np.uint8).reshape(-1, self._width)

    def unpack(self, codes: Sequence[bytes], dimensions: int) -> Floats:
        return self.each.unpack([code[_HEADER : self._width] for code in codes], dimensions)

    def repack(self, code: bytes, dimensions: int) -> bytes:
        return self.pack_parts(self.parts(code))

    def accept(self, vector: Floats) -> Floats:
        return self.each.accept(vector)

    def measure_from(self, queries: Floats) -> Measure:
        measure = self.each.measure_from(queries)
        return lambda table: np.minimum.reduceat(
            measure(_without_headers(table)), np.flatnonzero(table[:, 0] == 0)
        )

    def embed(self, vectors: Floats) -> Floats:
        return self.each.embed(vectors)

    def _encode(self, vectors: Floats) -> list[bytes]:
        return [bytes(_HEADER) + code for code in self.each.pack_many(vectors)]

    def _vectors(self, table: Bytes) -> Floats:
        return self.each.unpack([row.tobytes() for row in table[:, _HEADER:]], self._length)


def _without_headers(table: Bytes) -> Bytes:
    return np.ascontiguousarray(table[:, _HEADER:])


def _boxes(table: Bytes) -> list[Box | None]:
    return [Box(*box) if box[2] else None for box in table[:, 1:_HEADER].view("<i4").tolist()]

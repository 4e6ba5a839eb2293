"""What a search reads of stored rows, whether they are in LMDB or in Milvus."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_core.errors import NotFoundError
from lookalike_indexer.records import Record
from lookalike_indexer.schema import learned_map
from lookalike_indexer.schema.settings import Settings
from lookalike_vision.features.parts import Parts


class RowReader(Protocol):
    """Look-ups of rows, with no walk over the whole index. ``Reader`` documents each."""

    @property
    def settings(self) -> Settings: ...
    @property
    def next_row(self) -> int: ...

    @property
    def has_products(self) -> bool:
        """False only if no product has several photos."""
        return True

    @property
    def may_repeat_ids(self) -> bool:
        """Whether two rows may stand for one hit, as a product's photos do."""
        return self.has_products

    def find(self, id: str) -> int | None: ...
    def rows_with_content(self, content_hash: bytes) -> Ints: ...
    def records_of(self, rows: Iterable[int]) -> list[tuple[int, Record]]: ...
    def packed_records(self, keys: list[bytes]) -> list[tuple[bytes, bytes]]: ...
    def code(self, name: str, row: int) -> bytes: ...
    def values(self, name: str, keys: list[bytes]) -> list[tuple[bytes, bytes]]: ...
    def cached(self, key: bytes) -> bytes | None: ...
    def packed_map(self, name: str) -> bytes: ...

    def map_of(self, name: str) -> learned_map.LearnedMap:
        """What makes a derived feature from its inputs."""
        return learned_map.cached(self.settings.columns[name].fingerprint, lambda: self.packed_map(name))

    def spaced_rows(self, count: int) -> Ints:
        """Up to so many row numbers, evenly spread. Some may have been deleted."""
        return np.unique(np.linspace(0, max(self.next_row - 1, 0), count, dtype=int))

    def row_of(self, id: str) -> int:
        if (row := self.find(id)) is None:
            raise NotFoundError(f"no picture has the id {id!r}")
        return row

    def parts(self, row: int) -> dict[str, Parts]:
        """For the features with parts that a row has, all of them. ``vectors`` gives only the first."""
        metrics = self.settings.with_parts.items()
        return {name: metric.parts(code) for name, metric in metrics if (code := self.code(name, row))}

    def vector_arrays(self, ids: Sequence[str], features: Sequence[str]) -> dict[str, Floats]:
        """(ids, length) for each feature, with NaN where a record lacks it."""
        rows, arrays = [self.row_of(id) for id in ids], {}
        for name in features:
            spec, codes = self.settings.specs[name], [self.code(name, row) for row in rows]
            arrays[name] = np.full((len(rows), spec.length), np.nan, np.float32)
            if held := [place for place, code in enumerate(codes) if code]:
                arrays[name][held] = spec.metric.unpack([codes[place] for place in held], spec.length)
        return arrays

    def vectors(self, row: int) -> dict[str, Floats]:
        """A row's vectors, as far as their codes keep them, for the features that it has."""
        return {
            name: spec.metric.unpack([code], spec.length)[0]
            for name, spec in self.settings.specs.items()
            if (code := self.code(name, row))
        }

"""Evaluates filters against an index."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.storage.reader import Reader

_Selector = TypeVar("_Selector", covariant=True)

_MOST_KEPT_ROWS = 10_000


class _Index(Protocol[_Selector]):
    def allow(self, passing: Flags, /) -> _Selector: ...


@dataclass(frozen=True, eq=False)
class FilterMatches:
    """The records that pass a filter."""

    passing: Flags
    """For each row number."""
    _by_index: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.passing))

    def allowed_in(self, index: _Index[_Selector]) -> _Selector:
        """The same rows as a FAISS selector for one index file."""
        if index not in self._by_index:
            self._by_index[index] = index.allow(self.passing)
        selector: _Selector = self._by_index[index]
        return selector

    def rows(self, start: int = 0) -> Ints:
        """Those from ``start`` on, ascending. Don't change the array."""
        if start or self.count > _MOST_KEPT_ROWS:
            return np.flatnonzero(self.passing[start:]) + start
        return self._rows

    @cached_property
    def _rows(self) -> Ints:
        return np.flatnonzero(self.passing)


def matches_of(reader: Reader, where: Filter | str) -> FilterMatches:
    """Evaluate a filter, leaving out deleted rows."""
    return FilterMatches(checked_filter(where).evaluate(reader) & live_rows(reader))


def passing_rows(reader: Reader, where: Filter | str | None) -> Flags | None:
    """For each row number, whether it passes. None without a filter."""
    return None if where is None else matches_of(reader, where).passing


def live_rows(reader: Reader) -> Flags:
    """For each row number, whether it holds a record."""
    live = np.zeros(reader.next_row, np.bool_)
    live[reader.rows()] = True
    return live

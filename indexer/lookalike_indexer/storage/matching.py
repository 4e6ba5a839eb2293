"""Evaluates filters against an index, and caches the results."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from cachetools import LRUCache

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
    parsed = checked_filter(where)
    passing = np.zeros(reader.next_row, np.bool_)
    passing[reader.rows()] = True
    return FilterMatches(passing & parsed.evaluate(reader))


class RecentMatches:
    """An LRU cache of ``matches_of``, valid until the next commit. Safe to share between threads."""

    def __init__(self) -> None:
        self._recent = LRUCache[tuple[int, Filter | str], FilterMatches](16)
        self._last: tuple[tuple[int, Filter | str], FilterMatches] | None = None
        self._lock = threading.Lock()

    def of(self, reader: Reader, where: Filter | str) -> FilterMatches:
        key = reader.generation, where
        if (last := self._last) and last[0] == key:  # Hashing a filter takes longer than knowing it again.
            return last[1]
        with self._lock:
            matches = self._recent.get(key)
        if matches is None:
            matches = matches_of(reader, where)
            with self._lock:
                self._recent[key] = matches
        self._last = key, matches
        return matches

"""Keeps what filters need in memory: the results of recent ones, and the fields that they read most.

A range on a field with many values has about one LMDB key for each row that passes it. From memory, a filter
that was never seen before takes a hundredth of that time.
"""

import threading
import weakref
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from cachetools import LRUCache

from lookalike_core import forking
from lookalike_core.arrays import Flags
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.terms import PAST
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.search.code_cache import budget
from lookalike_indexer.search.field_postings import FieldPostings, SortedPostings
from lookalike_indexer.storage.layout import field_terms
from lookalike_indexer.storage.matching import FilterMatches, live_rows
from lookalike_indexer.storage.reader import Reader

_RECENT_FILTERS = 16
_BYTES_PER_POSTING, _BYTES_PER_TERM = 17, 50
"""Beside the term's own."""
_MOST_NEWER, _FEW_ROWS = 1 / 8, 1_000
"""Once this share of the rows was written since a field was read, it is quicker to read it again."""


@dataclass(frozen=True, eq=False)
class _Commit:
    """What is in memory for one commit."""

    generation: int
    edits: int
    live: Flags
    """For each row number, whether it holds a record."""
    fields: dict[bytes, FieldPostings] = field(default_factory=dict)
    """By what their terms start with."""
    recent: LRUCache[Filter | str, FilterMatches] = field(default_factory=lambda: LRUCache(_RECENT_FILTERS))


class FilterCache:
    """One collection's. Safe to share between threads."""

    def __init__(self, *, follows_commits: bool) -> None:
        """Without ``follows_commits``, all is read anew after a commit."""
        self._follows_commits = follows_commits
        self._commit: _Commit | None = None
        self._last: tuple[int, Filter | str, FilterMatches] | None = None
        self._rows_read = Counter[bytes]()
        """For each field that is not in memory, how many postings filters have read of it."""
        self._lock = threading.Lock()
        forking.register(self)

    def after_fork(self) -> None:
        if self._lock.locked():  # Another thread was changing the recent results.
            self._commit, self._lock = None, threading.Lock()

    def of(self, reader: Reader, where: Filter | str) -> FilterMatches:
        """The same as ``matches_of``."""
        generation = reader.generation
        # Hashing a filter takes longer than knowing it again.
        if (last := self._last) and last[0] == generation and last[1] == where:
            return last[2]
        if (commit := self._commit) is None or commit.generation != generation:
            commit = self._following(commit, reader)
        with self._lock:
            matches = commit.recent.get(where)
        if matches is None:
            passing = checked_filter(where).evaluate(_CachedReader(reader, commit.fields, self._rows_read))
            matches = FilterMatches(np.logical_and(passing, commit.live, out=passing))
            with self._lock:
                commit.recent[where] = matches
        self._last = generation, where, matches
        return matches

    def _following(self, before: _Commit | None, reader: Reader) -> _Commit:
        """A reader's commit. That of a reader that is behind another is not kept."""
        is_behind = before is not None and before.generation > reader.generation
        commit = _updated(before, reader) if before and self._follows_commits and not is_behind else None
        commit = commit or _Commit(reader.generation, reader.edits, live_rows(reader))
        if not is_behind:
            self._commit = commit
        return commit


def _updated(before: _Commit, reader: Reader) -> _Commit | None:
    """From the records that were written since. None if those are unknown, or too many to be worth it."""
    if (edited := reader.rows_edited_since(before.edits)) is None:
        return None
    rows = np.union1d(edited, np.arange(len(before.live), reader.next_row))
    room = max(_FEW_ROWS, _MOST_NEWER * reader.next_row) - len(rows)
    kept = {prefix: one for prefix, one in [*before.fields.items()] if len(one.newer.rows) < room}
    if not kept and len(rows) > _FEW_ROWS:
        return None
    live = np.concatenate([before.live, np.zeros(reader.next_row - len(before.live), np.bool_)])
    live[rows] = False
    pairs: dict[bytes, list[tuple[bytes, int]]] = {prefix: [] for prefix in kept}
    for part in np.array_split(rows, len(rows) // _FEW_ROWS + 1):
        for row, record in reader.records_of(part.tolist()):
            live[row] = True
            for term in field_terms(record) if kept else ():
                if (own := pairs.get(_field_of(term))) is not None:
                    own.append((term, row))
    fields = {prefix: one.updated(rows, pairs[prefix]) for prefix, one in kept.items()}
    return _Commit(reader.generation, reader.edits, live, fields)


def _field_of(term: bytes) -> bytes:
    """What all the terms of a term's field start with. It is just NUL for a term that is of no field."""
    return term[: term.find(0) + 1]


class _CachedReader(Reader):
    """The same view as another reader, but it answers from the fields in memory, and adds to them."""

    def __init__(self, reader: Reader, fields: dict[bytes, FieldPostings], rows_read: Counter[bytes]) -> None:
        super().__init__(reader._transaction, reader._tables, reader._known)
        self._fields, self._rows_read = fields, rows_read

    def mark_rows(self, flags: Flags, start: bytes, stop: bytes) -> None:
        if (held := self._fields.get(prefix := _field_of(start))) is not None:
            return held.mark_rows(flags, start, stop)
        flags[rows := self.rows_in(start, stop)] = True
        if len(prefix) > 1 and len(rows):
            self._rows_read[prefix] += len(rows)
            # By now filters have spent as long on it as reading all of it takes.
            if self._rows_read[prefix] > self.count():
                self._rows_read.pop(prefix, 0)
                self._load(prefix)

    def _load(self, prefix: bytes) -> None:
        """Keep a field, if there is room for it."""
        room = budget.room - _BYTES_PER_POSTING * self.count()
        found = self.postings_table(prefix, prefix + PAST, most_terms=room // (2 * _BYTES_PER_TERM))
        if found is not None:
            terms, counts, rows = found
            size = _BYTES_PER_POSTING * len(rows) + _BYTES_PER_TERM * len(terms) + sum(map(len, terms))
            if budget.take(size):
                loaded = SortedPostings(np.array(terms, object).repeat(counts), rows.astype(np.intp))
                weakref.finalize(loaded.rows, budget.take, -size)
                self._fields[prefix] = FieldPostings.of(loaded, self.next_row)

"""Decides a filter for the records that Milvus has returned, with the code that a folder uses."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import compress

import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.milvus.entities import Payload
from lookalike_indexer.milvus.expressions import all_of, expressions_of
from lookalike_indexer.records import metadata

_MOST_NAMED_ROWS = 50_000
"""The most rows to list in an expression. If more pass, enough are among the nearest candidates anyway."""


class TermLists:
    """``Postings`` in memory. The rows are the places of the lists that it was made from."""

    def __init__(self, lists: Sequence[Iterable[bytes]], generation: int = 0) -> None:
        self.next_row, self.generation = len(lists), generation
        self._rows: defaultdict[bytes, list[int]] = defaultdict(list)
        for row, terms in enumerate(lists):
            for term in terms:
                self._rows[term].append(row)
        self._terms = sorted(self._rows)

    def rows_in(self, start: bytes, stop: bytes) -> Ints:
        return np.array(
            [row for at in self._places(start, stop) for row in self._rows[self._terms[at]]], np.uint32
        )

    def mark_rows(self, flags: Flags, start: bytes, stop: bytes) -> None:
        flags[self.rows_in(start, stop)] = True

    def postings_in(
        self, start: bytes, stop: bytes, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, Ints]]:
        for at in self._places(start, stop)[:: -1 if reverse else 1]:
            yield self._terms[at], np.array(self._rows[self._terms[at]], np.uint32)

    def _places(self, start: bytes, stop: bytes) -> range:
        return range(bisect_left(self._terms, start), bisect_left(self._terms, stop))


class Condition:
    """A filter, with the ``sure`` and ``possible`` expressions that Milvus is given for it."""

    def __init__(self, where: Filter | str, sampled_terms: TermLists) -> None:
        self._filter = checked_filter(where)
        self.sure, self.possible = expressions_of(self._filter)
        self._filter.evaluate(sampled_terms)  # It refuses a value that the stored ones make ambiguous.
        self._rows: Flags | None = None

    def among(self, rows: Flags) -> "Condition":
        """One that also passes only the row numbers that are flagged. Its ``sure`` is of no use."""
        narrower = copy(self)
        narrower._rows = rows
        if len(named := np.flatnonzero(rows)) <= _MOST_NAMED_ROWS:
            narrower.possible = all_of([f"row in {named.tolist() or [-1]}", self.possible])
        return narrower

    def passing(self, found: Iterable[tuple[int, Payload]]) -> list[tuple[int, Payload]]:
        rows = self._rows
        found = [one for one in found if rows is None or (one[0] < len(rows) and rows[one[0]])]
        terms = TermLists([metadata.terms(payload.record.metadata) for _, payload in found])
        return list(compress(found, self._filter.evaluate(terms)))

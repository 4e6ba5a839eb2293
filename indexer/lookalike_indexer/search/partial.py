"""Ranks the records that lack some features of a blend by those that they have."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Flags, Ints
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.memo import Memo
from lookalike_indexer.schema.settings import Column
from lookalike_indexer.search import reranking
from lookalike_indexer.search.code_cache import rows_of
from lookalike_indexer.search.scorers import Scorer
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.rows import RowReader

_SAMPLE = 64


class Coverage:
    """Which rows have a value in which columns. Safe to share between threads."""

    def __init__(self) -> None:
        self._has: Memo[tuple[str, Column], Flags] = Memo()
        self._groups: Memo[tuple[int, tuple[str, ...]], dict[frozenset[str], Flags]] = Memo()

    def groups(self, reader: Reader, columns: tuple[str, ...]) -> dict[frozenset[str], Flags]:
        """The live rows by which of the columns they have. Empty if each row has all of them or none."""
        key = reader.generation, columns
        if (groups := self._groups.get(key)) is None:
            groups = self._groups.keep(
                key, {} if _are_alike(reader, columns) else self._split(reader, columns)
            )
        return groups

    def _split(self, reader: Reader, columns: tuple[str, ...]) -> dict[frozenset[str], Flags]:
        live = np.zeros(reader.next_row, np.bool_)
        live[reader.rows()] = True
        groups = {frozenset[str](): live}
        for name in columns:
            has = self._rows_with(reader, name)
            halves = (
                (held | more, rows & side)
                for held, rows in groups.items()
                for more, side in (({name}, has), (set(), ~has))
            )
            groups = {held: rows for held, rows in halves if rows.any()}
        return {held: rows for held, rows in groups.items() if held}

    def _rows_with(self, reader: Reader, name: str) -> Flags:
        """A row never gains or loses a value, so only the rows that are new since the last call are read."""
        key = name, reader.settings.columns[name]
        known = self._has.get(key, np.empty(0, np.bool_))
        if len(known) < reader.next_row:
            has = np.concatenate([known, np.zeros(reader.next_row - len(known), np.bool_)])
            has[rows_of([row for row, _ in reader.scan(name, len(known))])] = True
            known = self._has.keep(key, has)
        return known[: reader.next_row]


def sample_of(group: Flags | None) -> Ints:
    """Evenly spaced rows of a group."""
    rows = np.flatnonzero([] if group is None else group)
    return rows[:: len(rows) // _SAMPLE + 1]


def partial_scorers(
    scorer: Scorer, reader: RowReader, groups: Iterable[frozenset[str]], whole: Ints
) -> Iterator[tuple[Scorer, frozenset[str]]]:
    """For each group of rows that lacks some of a scorer's columns, a scorer without those.

    Features differ in their usual distances. So the remaining terms are scaled to be as large on average as
    all the terms are, on ``whole``: a sample of the rows that have them all.
    """
    columns = frozenset(term.column for term in scorer.terms)
    sample = reranking.measure(scorer.terms, reader, whole)
    means = {term.name: term.factor for term in scorer.terms}
    if len(sample.rows) and all(term.never_negative for term in scorer.terms):
        means = {
            name: (factor * float(sample.by_term[name].mean())) or factor for name, factor in means.items()
        }
    for held in groups:
        if held != columns:
            terms = [term for term in scorer.terms if term.column in held]
            scale = sum(means.values()) / sum(means[term.name] for term in terms)
            points = [
                replace(point, ranking=Ranking.of(reader.settings, weights))
                for point in scorer.points
                if (weights := {name: one for name, one in point.ranking.influences.items() if name in held})
            ]
            yield Scorer([replace(term, factor=term.factor * scale) for term in terms], points), held


def _are_alike(reader: Reader, columns: tuple[str, ...]) -> bool:
    """By their counts: whether every record has all the columns, or else every picture and nothing more."""
    counts = {reader.count_of(name) for name in columns}
    return counts == {reader.count()} or (
        counts == {reader.count_of(SIGNATURE)} and reader.settings.picture_columns.keys() >= set(columns)
    )

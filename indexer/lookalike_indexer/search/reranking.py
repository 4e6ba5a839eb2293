"""Step 3 of a search: exact distances from the stored codes, for candidates or for every row."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

import msgspec
import numpy as np

from lookalike_core.arrays import Bytes, Flags, Floats, Ints
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.search.code_cache import CodeCache, read_codes, read_values, rows_of
from lookalike_indexer.search.scorers import Term
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.rows import RowReader
from lookalike_vision.features.codes import Code

_ROWS_AT_ONCE = Code.rows_at_once
_BYTES_AT_ONCE = 2**21
"""Fewer rows are measured at once where each has many parts. As floats, codes take four times as much."""
_FIRST_BLOCK = 32
_MOST_CACHED = 10_000
"""A scan of more rows would fill the cache with many that no other search reads. Those that wait for a
merge are read by every search."""


class Measured(msgspec.Struct, gc=False):
    """Rows with their exact distances, in all and by each term."""

    rows: Ints
    distances: Floats
    by_term: dict[str, Floats]

    def at(self, positions: Ints) -> "Measured":
        parts = {name: part[positions] for name, part in self.by_term.items()}
        return Measured(self.rows[positions], self.distances[positions], parts)

    def order(self, within: float = math.inf) -> Ints:
        """Positions, the nearest first, up to the distance ``within``. Ties come in stored order."""
        order = np.lexsort((self.rows, self.distances))
        return order if within == math.inf else order[self.distances.take(order) <= within]


Ranked: TypeAlias = tuple[Measured, Ints]
"""A part of a ranking: measured rows, and the positions of those that belong to it, the nearest first."""


def trusted(measured: Measured, rows: Ints, late: Flags, most_late: int) -> Ints:
    """The start of the measured candidates' order that can stand for the whole collection's.

    While the nearest of them all come from early in their shortlists, it is unlikely that a nearer row was
    left out. So the result ends before the first ``late`` row beyond ``most_late``.
    """
    if len(measured.rows) < len(rows):
        late = late[np.isin(rows, measured.rows)]
    order = measured.order()
    [late_positions] = late.take(order).nonzero()
    return order[: late_positions.item(most_late)] if len(late_positions) > most_late else order


def scan(
    terms: Sequence[Term],
    reader: Reader,
    rows: Ints | None,
    *,
    start: int = 0,
    within: float = math.inf,
    cache: CodeCache | None = None,
) -> Iterator[Ranked]:
    """Lazily, the nearest first: ``rows``, or every row from ``start`` on, as far as ``within``.

    One term is measured for all rows. As the others can only add to it, it is a lower bound of the distance,
    so they are measured just for the rows whose bound is low enough to come next.
    """
    if not start and (rows is None or len(rows) > _MOST_CACHED):
        cache = None
    if rows is not None and (len(rows) <= _FIRST_BLOCK or (len(terms) == 1 and len(rows) <= _ROWS_AT_ONCE)):
        measured = measure(terms, reader, rows, cache)
        yield measured, measured.order(within)
        return
    lead = min(terms, key=lambda term: reader.count_of(term.column))
    if rows is None and cache and cache.holds(reader, lead.column):
        rows = np.arange(start, reader.next_row)
    if rows is None:
        by_lead = _measure_column(lead, reader, start)
    else:
        at_once = reader.settings.specs[lead.column].metric.rows_at_once
        by_lead = measure([lead], reader, rows, cache, at_once)
    rows, bounds = by_lead.rows, by_lead.distances
    if not all(term.never_negative or term is lead for term in terms):
        bounds = np.full(len(rows), -np.inf)
    elif within < math.inf:
        near = bounds <= within + 1e-5 * (1 + abs(within))  # Sums in another order round differently.
        rows, bounds = rows[near], bounds[near]
    waiting: list[Measured] = []
    size = _FIRST_BLOCK
    while len(rows):
        later = np.zeros(len(rows), np.bool_)
        if size < len(rows) and bounds[0] > -np.inf:
            later = bounds > np.partition(bounds, size)[size]
        measured = _joined([*waiting, measure(terms, reader, rows[~later], cache)])
        rows, bounds, size = rows[later], bounds[later], 4 * size
        order = measured.order(within)
        certain = np.count_nonzero(measured.distances[order] < bounds.min(initial=np.inf))
        yield measured, order[:certain]
        waiting = [measured.at(order[certain:])]


def merged(one: Ranked, others: Iterable[Ranked]) -> Iterator[Ranked]:
    """Lazily, a part of a ranking and a whole other ranking as one ranking."""
    for measured, order in others:
        if len(order):
            both = _joined([one[0].at(one[1]), measured.at(order)])
            positions = both.order()
            certain = np.count_nonzero(both.distances <= measured.distances[order[-1]])
            yield both, positions[:certain]
            one = both, positions[certain:]
    yield one


def measure(
    terms: Sequence[Term],
    reader: RowReader,
    rows: Ints,
    cache: CodeCache | None = None,
    at_once: int = _ROWS_AT_ONCE,
) -> Measured:
    """The exact distances of those rows that have every term's column, in their order."""
    if with_parts := reader.settings.with_parts:
        for column in with_parts.keys() & {term.column for term in terms}:
            at_once = min(at_once, _rows_that_fit(read_values(reader, column, rows[:1])[1]))
    if len(rows) > at_once:
        parts = []
        for start in range(0, len(rows), at_once):
            stop_if_abandoned()
            parts.append(measure(terms, reader, rows[start : start + at_once], cache, at_once))
        return _joined(parts)
    by_term: dict[str, Floats] = {}
    distances = None
    for term in terms:
        codes: Bytes | list[tuple[bytes, bytes]]
        if term.paired_with:
            found, values = read_values(reader, term.column, rows)
            codes = _paired(values, reader, term.paired_with, found)
        else:
            found, codes = (cache.read if cache else read_codes)(reader, term.column, rows)
        if not len(found):
            nothing = np.empty(0, np.float32)
            return Measured(found, nothing, {term.name: nothing for term in terms})
        if by_term and len(found) < len(rows):
            return measure(terms, reader, found, cache)
        rows = found
        part = by_term[term.name] = term.distances(codes)
        if term.factor != 1:
            part = part * term.factor
        distances = part if distances is None else distances + part
    assert distances is not None
    return Measured(rows, distances, by_term)


def _measure_column(term: Term, reader: Reader, start: int) -> Measured:
    """The rows from ``start`` on that have a term's column, and the term for each."""
    table = reader.settings.specs[term.column].metric.table
    rows, parts, stored = [rows_of([])], [np.empty(0, np.float32)], reader.scan(term.column, start)
    at_once = 1 if term.column in reader.settings.with_parts else _ROWS_AT_ONCE
    while found := list(islice(stored, at_once)):
        stop_if_abandoned()
        rows.append(rows_of([key for key, _ in found]))
        values = [value for _, value in found]
        codes = _paired(values, reader, term.paired_with, rows[-1]) if term.paired_with else table(values)
        parts.append(term.distances(codes))
        at_once = _rows_that_fit(values[-1:])
    return Measured(np.concatenate(rows), np.concatenate(parts) * term.factor, {})


def _rows_that_fit(example: Sequence[bytes]) -> int:
    """How many rows to measure at once, going by the value of one, if that has any."""
    return min(_ROWS_AT_ONCE, _BYTES_AT_ONCE // (1 + sum(map(len, example))) + 1)


def _paired(values: list[bytes], reader: RowReader, column: str, rows: Ints) -> list[tuple[bytes, bytes]]:
    """Each row's value with its value in another column, which is empty where the row has none."""
    return [(value, reader.code(column, row)) for value, row in zip(values, rows.tolist(), strict=True)]


def _joined(parts: Sequence[Measured]) -> Measured:
    if len(parts) == 1:
        return parts[0]
    rows, distances, by_term = zip(*map(msgspec.structs.astuple, parts), strict=True)
    each = {name: np.concatenate([part[name] for part in by_term]) for name in by_term[0]}
    return Measured(np.concatenate(rows), np.concatenate(distances), each)

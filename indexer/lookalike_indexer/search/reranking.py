"""Step 3 of a search: exact distances from the stored codes, for candidates or for every row."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from lookalike_indexer.search.candidates import Candidates
from lookalike_indexer.search.scorers import Term
from lookalike_indexer.storage.store import Reader
from lookalike_vision.arrays import Floats, Ints
from lookalike_vision.threads import stop_if_abandoned

Ranked: TypeAlias = tuple[int, float, dict[str, float]]
"""A row, its distance, and its distance by each term."""

_ROWS_AT_ONCE = 192
"""Their vectors stay in the processor's cache."""
_FIRST_BLOCK = 32

_key, _value = itemgetter(0), itemgetter(1)


class Measured(NamedTuple):
    rows: Ints
    distances: Floats
    by_term: dict[str, Floats]

    def at(self, places: Ints) -> "Measured":
        parts = {name: part[places] for name, part in self.by_term.items()}
        return Measured(self.rows[places], self.distances[places], parts)

    def order(self) -> Ints:
        """Places, the nearest first. Equal distances come in stored order."""
        return np.lexsort((self.rows, self.distances))

    def ranked(self, places: Ints) -> Iterator[Ranked]:
        rows, distances, by_term = self
        for place in places.tolist():
            yield (
                rows.item(place),
                distances.item(place),
                {name: by_term[name].item(place) for name in by_term},
            )


def rerank(
    terms: Sequence[Term], reader: Reader, candidates: Candidates, most_late: int
) -> tuple[Measured, Ints]:
    """Measure candidates, and find how far down their order can stand for the whole collection's.

    While the nearest of them all come from early in their shortlists, it is unlikely that a nearer row was
    left out. Once several come from late in them, the approximate order is too rough for this query.

    Returns:
        The candidates that still exist, and the places of the trusted ones, the nearest first. Those end
        before the first late one beyond ``most_late``.
    """
    measured, late = measure(terms, reader, candidates.rows), candidates.late
    if len(measured.rows) < len(late):
        late = late[np.isin(candidates.rows, measured.rows)]
    order = measured.order()
    [late_places] = late[order].nonzero()
    return measured, order[: late_places[most_late]] if len(late_places) > most_late else order


def scan(
    terms: Sequence[Term], reader: Reader, rows: Ints | None, *, start: int = 0, within: float = math.inf
) -> Iterator[Ranked]:
    """Lazily, the nearest first: ``rows``, or every row from ``start`` on, as far as ``within``.

    One term is measured for all rows. As the others can only add to it, it is a lower bound of the distance,
    so they are measured just for the rows whose turn may have come.
    """
    if rows is not None and len(rows) <= _ROWS_AT_ONCE:
        measured = measure(terms, reader, rows.astype(">u4"))
        order = measured.order()
        yield from measured.ranked(order[measured.distances[order] <= within])
        return
    lead = min(terms, key=lambda term: reader.count_of(term.column))
    rows, bounds = _swept(lead, reader, rows, start)
    if not all(term.never_negative or term is lead for term in terms):
        bounds = np.full(len(rows), -np.inf)
    elif within < math.inf:
        near = bounds <= within + 1e-5 * abs(within)  # Sums in another order round differently.
        rows, bounds = rows[near], bounds[near]
    waiting: list[Measured] = []
    size = _FIRST_BLOCK
    while len(rows):
        later = np.zeros(len(rows), np.bool_)
        if size < len(rows) and bounds[0] > -np.inf:
            later = bounds > np.partition(bounds, size)[size]
        measured = _joined([*waiting, measure(terms, reader, rows[~later])])
        rows, bounds, size = rows[later], bounds[later], 4 * size
        order = measured.order()
        order = order[measured.distances[order] <= within]
        certain = np.count_nonzero(measured.distances[order] < bounds.min(initial=np.inf))
        yield from measured.ranked(order[:certain])
        waiting = [measured.at(order[certain:])]


def measure(terms: Sequence[Term], reader: Reader, rows: Ints) -> Measured:
    """The exact distances of those big-endian rows that have every term's column, in their order."""
    if len(rows) > _ROWS_AT_ONCE:
        parts = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            stop_if_abandoned()
            parts.append(measure(terms, reader, rows[start : start + _ROWS_AT_ONCE]))
        return _joined(parts)
    keys = rows.view("V4").tolist()
    by_term, distances = {}, None
    for term in terms:
        found = reader.values(term.column, keys)
        if not found:
            nothing = np.empty(0, np.float32)
            return Measured(rows[:0], nothing, {one.name: nothing for one in terms})
        if len(found) < len(keys):
            return measure(terms, reader, _rows_of(found))
        part = by_term[term.name] = term.distances(list(map(_value, found)))
        if term.factor != 1:
            part = part * term.factor
        distances = part if distances is None else distances + part
    assert distances is not None
    return Measured(rows, distances, by_term)


def _swept(term: Term, reader: Reader, rows: Ints | None, start: int) -> tuple[Ints, Floats]:
    """The rows that have a term's column, and the term for each."""
    if rows is not None:
        return measure([term], reader, rows.astype(">u4"))[:2]
    keys, parts, stored = [], [np.empty(0, np.float32)], reader.scan(term.column, start)
    while found := list(islice(stored, _ROWS_AT_ONCE)):
        stop_if_abandoned()
        keys.append(b"".join(map(_key, found)))
        parts.append(term.distances(list(map(_value, found))))
    return np.frombuffer(b"".join(keys), ">u4"), np.concatenate(parts) * term.factor


def _rows_of(found: list[tuple[bytes, bytes]]) -> Ints:
    return np.frombuffer(b"".join(map(_key, found)), ">u4")


def _joined(parts: Sequence[Measured]) -> Measured:
    if len(parts) == 1:
        return parts[0]
    rows, distances, by_term = zip(*parts, strict=True)
    each = {name: np.concatenate([part[name] for part in by_term]) for name in by_term[0]}
    return Measured(np.concatenate(rows, dtype=">u4"), np.concatenate(distances), each)

"""The fields of an index, and the commonest values or the range of one, from the inverted index."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Protocol, cast

import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_core.limits import require_between
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.filters.terms import PAST, Postings
from lookalike_indexer.records import Record, metadata
from lookalike_indexer.records.metadata import Scalar, ValueType

DEFAULT_VALUES = 20
MOST_VALUES = 1_000


class Field(NamedTuple):
    name: str
    """In lower case."""
    type: ValueType
    records: int
    """How many records have the field with this type."""


class ValueCount(NamedTuple):
    value: Scalar
    records: int


class Facet(NamedTuple):
    field: str
    records: int
    """How many of the counted records have the field."""
    values: list[ValueCount]
    """The commonest first. Each item of a list counts by itself."""
    more: bool
    """Whether the field has further values."""
    min: Scalar | None
    """The least number or, in a field with no numbers, the earliest date."""
    max: Scalar | None


class _Records(Postings, Protocol):
    def record(self, row: int) -> Record: ...
    def product_rows(self) -> Ints | None: ...


def fields(reader: Postings) -> list[Field]:
    """Every field, by name. One whose records disagree about its type comes once for each type."""
    counts: Counter[bytes] = Counter()
    for term, rows in reader.postings_in(metadata.TYPE_TERMS, metadata.TYPE_TERMS + PAST):
        counts[term] += len(rows)
    parts = (term.removeprefix(metadata.TYPE_TERMS).decode().split("\0") for term in counts)
    return [
        Field(name, cast(ValueType, type), count)
        for (name, type, _), count in zip(parts, counts.values(), strict=True)
    ]


def facet(reader: _Records, field: str, passing: Flags | None = None, limit: int = DEFAULT_VALUES) -> Facet:
    """Summarise one field. A product counts once, as in a search, if any of its passing photos does.

    Numbers and dates get their range. They are counted by value too if they have at most ``limit`` values,
    as ratings and sizes do.

    Args:
        reader: The index.
        field: The field's name, in any case.
        passing: For each row number, whether to count it. By default all are counted.
        limit: The most values to return.

    Raises:
        InvalidInputError: The name is not one that a field can have, or the limit is out of range.
    """
    metadata.check_field(field)
    require_between("the number of values in a facet", limit, 1, MOST_VALUES)
    passing = np.ones(reader.next_row, np.bool_) if passing is None else passing
    holders = reader.rows_in(start := metadata.type_prefix(field), start + PAST)
    text, *ordered = (
        metadata.kind_prefix(field, kind) for kind in (metadata.TEXT, metadata.NUMBER, metadata.DATE)
    )
    counted = heapq.nlargest(limit + 1, _counts(reader, text, passing), itemgetter(1))
    more, ends = False, None
    for prefix in ordered:
        ascending = _counts(reader, prefix, passing)
        if first := [one for _, one in zip(range(limit + 1), ascending, strict=False)]:
            ends = ends or (first[0], next(_counts(reader, prefix, passing, reverse=True)))
            more |= len(first) > limit
            counted += first if len(first) <= limit else []
    counted.sort(key=itemgetter(1), reverse=True)
    least, most = (_value(reader, field, term, row) for term, _, row in ends) if ends else (None, None)
    return Facet(
        metadata.field_key(field),
        _count([holders], passing, reader.product_rows()),
        [ValueCount(_value(reader, field, term, row), count) for term, count, row in counted[:limit]],
        more or len(counted) > limit,
        least,
        most,
    )


def _counts(
    reader: _Records, prefix: bytes, passing: Flags, *, reverse: bool = False
) -> Iterator[tuple[bytes, int, int]]:
    """In order, each term with the prefix that passing rows have, how many do, and one row that has it."""
    blocks, owners = reader.postings_in(prefix, prefix + PAST, reverse=reverse), reader.product_rows()
    for place, (term, group) in enumerate(groupby(blocks, itemgetter(0))):
        if place % 4096 == 0:
            stop_if_abandoned()
        if count := _count(parts := [rows for _, rows in group], passing, owners):
            yield term, count, parts[-1].item(0)


def _count(parts: list[Ints], passing: Flags, owners: Ints | None) -> int:
    """How many of some rows pass, with those of one owner counted once."""
    rows = np.concatenate(parts) if parts[1:] else parts[0]
    if len(rows) == 1:  # Unique values have one row each, for which an array operation is slow.
        return int(passing.item(rows.item()))
    if owners is None:
        return int(np.count_nonzero(passing[rows]))
    return len(np.unique(owners[rows[passing[rows]]]))


def _value(reader: _Records, field: str, term: bytes, row: int) -> Scalar:
    """The value behind a term, from a record, since a term keeps neither its type nor the whole of a text."""
    return next(
        item
        for name, value in reader.record(row).metadata.items()
        for item in (value if isinstance(value, list) else [value])
        if metadata.term(name, item) == term
    )

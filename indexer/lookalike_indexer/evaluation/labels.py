"""A metadata field's values as labels. Records that share a label are each other's right answers."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_core.errors import InvalidInputError
from lookalike_indexer import filters
from lookalike_indexer.filters import facets
from lookalike_indexer.filters.terms import PAST, Postings, has_term
from lookalike_indexer.records import metadata
from lookalike_indexer.storage.reader import Reader

ID = "id"
_KINDS = sorted({*metadata.KINDS.values()})


@dataclass(frozen=True)
class Labels:
    """Pairs of a row and a label, sorted by label and row. Each item of a list is a label."""

    rows: Ints
    numbers: Ints
    """For each of ``rows``, its label's place in ``terms``."""
    terms: list[bytes]
    """Each label's ``metadata.term``, ascending."""
    are_ids: bool = False
    """Whether they are the records' ids, which the index has no terms for."""

    @cached_property
    def sizes(self) -> Ints:
        """How many rows have each label."""
        return np.bincount(self.numbers, minlength=len(self.terms))

    def rows_with(self, number: int) -> Ints:
        start, stop = self.numbers.searchsorted([number, number + 1])
        return self.rows[start:stop]

    def having(self, numbers: Iterable[int]) -> filters.Filter:
        """The records with any of the labels."""
        if self.are_ids:
            return _Rows(tuple(row for one in numbers for row in self.rows_with(one).tolist()))
        return filters.any_of(*(filters.with_terms(self.terms[one]) for one in numbers))

    def of_row(self, row: int) -> list[int]:
        rows, numbers = self._by_row
        start, stop = rows.searchsorted([row, row + 1])
        return list(numbers[start:stop].tolist())

    def have(self, rows: Ints, numbers: Iterable[int]) -> Flags:
        """For each of the rows, whether it has any of the labels."""
        found = np.zeros(len(rows), np.bool_)
        for holders in map(self.rows_with, numbers):
            found |= holders.take(holders.searchsorted(rows), mode="clip") == rows
        return found

    def name(self, number: int) -> str:
        """A label as it is shown. A folder goes without the parents that all share."""
        name = label_name(self.terms[number])
        if not self.terms[number].startswith(metadata.kind_prefix("folder", metadata.TEXT)):
            return name
        shared = os.path.commonprefix([label_name(self.terms[0]), label_name(self.terms[-1])])  # noqa: RUF071
        return name[shared.rfind(os.sep) + 1 :]

    @cached_property
    def _by_row(self) -> tuple[Ints, Ints]:
        order = self.rows.argsort(kind="stable")
        return self.rows[order], self.numbers[order]

    def one_each(self) -> tuple[Ints, Ints]:
        """The rows, ascending, and one label for each: of several, the rarest that another row shares."""
        sizes = self.sizes[self.numbers]
        order = np.lexsort((sizes, sizes == 1))
        rows, first = np.unique(self.rows[order], return_index=True)
        return rows, self.numbers[order[first]]

    def require_shared(self, field: str) -> None:
        """Raises ``InvalidInputError`` unless there are both right and wrong answers."""
        if self.sizes.max() == 1:
            raise InvalidInputError(
                f"no two records share a value of {field!r}, so none has a right answer:"
                " choose a field that several pictures of one thing have in common"
            )
        if self.sizes.min() == len(np.unique(self.rows)):
            raise InvalidInputError(
                f"all records have the same {field!r}, so no answer is wrong:"
                " choose a field that tells different things apart"
            )


@dataclass(frozen=True)
class _Rows(filters.Filter):
    rows: tuple[int, ...]

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(())

    def evaluate(self, postings: Postings) -> Flags:
        passing = np.zeros(postings.next_row, np.bool_)
        passing[list(self.rows)] = True
        return passing


def label_name(term: bytes) -> str:
    """The value of a ``metadata.term``, as people read it."""
    kind, value = term[(start := term.index(b"\0")) : start + 2], term[start + 2 :]
    if kind == metadata.TEXT:
        return value[:-1].decode(errors="backslashreplace")
    number = metadata.number_in(value)
    return datetime.fromtimestamp(number, UTC).isoformat() if kind == metadata.DATE else f"{number:.16g}"


def labelled(field: str) -> filters.Filter:
    """The records that have a label."""
    kinds = (filters.with_terms(metadata.kind_prefix(field, kind)) for kind in _KINDS)
    return filters.any_of(*kinds) & ~filters.equals(field, "")


def read_labels(postings: Reader, field: str, passing: Flags | None = None) -> Labels:
    """Read a field from the inverted index, with no record. Blank text is no label.

    Unless a field has that name, ``id`` labels each record by its id, and a further photo by its product's.

    Args:
        postings: The index.
        field: The field's name, in any case.
        passing: For each row number, whether to read it. By default all are read.

    Raises:
        InvalidInputError: No record has a value in the field.
    """
    metadata.check_field(field)
    if metadata.field_key(field) == ID and not has_term(postings, metadata.type_prefix(ID)):
        ids = sorted(
            (metadata.term(ID, record.product or record.id), row)
            for row, record in postings.records()
            if passing is None or passing[row]
        )
        if ids:
            distinct, numbers = np.unique(np.array([term for term, _ in ids], object), return_inverse=True)
            return Labels(np.array([row for _, row in ids]), numbers, distinct.tolist(), are_ids=True)
    blank, terms, lists = metadata.term(field, ""), [], []
    for kind in _KINDS:
        start = metadata.kind_prefix(field, kind)
        for term, blocks in groupby(postings.postings_in(start, start + PAST), itemgetter(0)):
            rows = np.concatenate([rows for _, rows in blocks])
            if term != blank and len(rows := rows if passing is None else rows[passing[rows]]):
                terms.append(term)
                lists.append(rows)
    if not terms:
        names = ", ".join(dict.fromkeys(one.name for one in facets.fields(postings))) or "none"
        which = "record" if passing is None else "record that passes the filter"
        raise InvalidInputError(f"no {which} has a value of {field!r}. The index's fields are: {names}")
    numbers = np.repeat(np.arange(len(terms)), [len(rows) for rows in lists])
    return Labels(np.concatenate(lists).astype(np.int64), numbers, terms)

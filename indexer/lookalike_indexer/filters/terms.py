"""What filters need of the inverted index, and the ways in which they walk it."""

from collections.abc import Iterator
from typing import Protocol

from lookalike_core.arrays import Flags, Ints

PAST = b"\xff" * 9
"""Sorts after whatever can follow a term's start: UTF-8, or a number, and then a block of rows."""


class Postings(Protocol):
    """One moment's sorted terms, each with the rows that have it. Storage's ``Reader`` is one."""

    @property
    def next_row(self) -> int:
        """Above every row."""

    def rows_in(self, start: bytes, stop: bytes) -> Ints:
        """The rows of all terms from ``start`` up to ``stop``."""

    def mark_rows(self, flags: Flags, start: bytes, stop: bytes) -> None:
        """Set the flags of those rows."""

    def postings_in(
        self, start: bytes, stop: bytes, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, Ints]]:
        """Those terms in order, each with some of its rows. A term comes again until all have come."""


def has_term(postings: Postings, start: bytes) -> bool:
    """Whether any term starts so."""
    return next(postings.postings_in(start, start + PAST), None) is not None


def distinct_terms(postings: Postings, start: bytes) -> Iterator[bytes]:
    """Each term that starts so, once. It skips over their rows."""
    stop = start + PAST
    while found := next(postings.postings_in(start, stop), None):
        yield found[0]
        start = found[0] + PAST

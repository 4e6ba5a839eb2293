"""Lists records in the order in which they were added, each once, whatever is written meanwhile.

A new picture or vector moves a record to a new row, so rows give no stable order. A record's *position* does:
it is the row that the record was added in. A listing also ends before the records that were added after its
start.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from lookalike_core.arrays import Flags
from lookalike_core.limits import require_between
from lookalike_indexer.records import Record
from lookalike_indexer.storage.layout import FIRST_ROWS
from lookalike_indexer.storage.reader import Reader

_ROWS_AT_ONCE = 4_096


class Span(NamedTuple):
    """The positions that a listing has yet to give."""

    start: int
    stop: int

    @classmethod
    def of(cls, token: int, next_row: int) -> "Span":
        """From the number that ``token`` gave, or from 0 for the whole of an index with this next row."""
        require_between("the start of the page", token, 0, 2**64 - 1)
        return cls(token % 2**32, token >> 32 or next_row)

    def token(self, start: int) -> int:
        """One number for the rest of the listing, from the position ``start``."""
        return self.stop << 32 | start


def position_of(row: int, record: Record) -> int:
    """The row that a record was added in, given the row that it has now."""
    return row if record.first_row is None else record.first_row


def listed(reader: Reader, span: Span, passing: Flags | None) -> Iterator[tuple[int, Record]]:
    """Lazily, the positions in a span with their records. ``passing`` has a flag for each row."""

    def moved() -> Iterator[tuple[int, int]]:
        for term, rows in reader.postings_in(*(FIRST_ROWS + edge.to_bytes(4) for edge in span)):
            if passing is None or passing[rows[0]]:
                yield int.from_bytes(term[-4:]), int(rows[0])

    def in_place() -> Iterator[tuple[int, int]]:
        for start in range(span.start, min(span.stop, reader.next_row), _ROWS_AT_ONCE):
            stop = min(start + _ROWS_AT_ONCE, span.stop)
            rows = reader.rows_between(start, stop)
            yield from ((row, row) for row in (rows if passing is None else rows[passing[rows]]).tolist())

    for position, row in heapq.merge(moved(), in_place()):
        if (record := reader.record(row)).first_row in (None, position):
            yield position, record

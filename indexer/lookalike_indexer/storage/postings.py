"""For each term, the rows that have it.

A key is a term and a block of 256 rows; its value lists the rows. So a common term is read in a few large
pieces, a change rewrites one small one, and a span of terms is one run of keys.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile

import lmdb
import numpy as np

from lookalike_vision.arrays import Ints

_BLOCK_BITS = 8
_ROW = np.dtype("<u4")


def rows_in(cursor: "lmdb.Cursor[bytes]", start: bytes, stop: bytes) -> Ints:
    """The rows of the terms from ``start`` up to ``stop``."""
    entries = takewhile(lambda entry: entry[0] < stop, cursor) if cursor.set_range(start) else ()
    return np.frombuffer(b"".join([rows for _, rows in entries]), _ROW)


def entries(
    cursor: "lmdb.Cursor[bytes]", start: bytes, stop: bytes, *, reverse: bool
) -> Iterator[tuple[bytes, Ints]]:
    """Lazily, the term and the rows of each key from ``start`` up to ``stop``."""
    if reverse:
        found = cursor.prev() if cursor.set_range(stop) else cursor.last()
    else:
        found = cursor.set_range(start)
    for key, rows in (cursor.iterprev() if reverse else cursor.iternext()) if found else ():
        if not start <= key < stop:
            return
        yield key[:-3], np.frombuffer(rows, _ROW)


def pairs(cursor: "lmdb.Cursor[bytes]") -> Iterator[tuple[bytes, int]]:
    """Every term with each of its rows."""
    return ((key[:-3], row) for key, rows in cursor for row in np.frombuffer(rows, _ROW).tolist())


def drop(cursor: "lmdb.Cursor[bytes]", start: bytes) -> None:
    """Forget every term that starts so."""
    if cursor.set_range(start):
        while cursor.key().startswith(start):
            cursor.delete()


class Changes:
    """Gathered over a transaction, so that each key is written once."""

    def __init__(self) -> None:
        self._present: defaultdict[bytes, dict[int, bool]] = defaultdict(dict)

    def __len__(self) -> int:
        return len(self._present)

    def set(self, row: int, terms: Iterable[bytes], *, present: bool) -> None:
        block = (row >> _BLOCK_BITS).to_bytes(3)
        for term in terms:
            self._present[term + block][row] = present

    def write(self, cursor: "lmdb.Cursor[bytes]") -> None:
        for key, changes in sorted(self._present.items()):
            before = np.frombuffer(stored, _ROW).tolist() if (stored := cursor.get(key)) else ()
            rows = [row for row in before if row not in changes]
            rows += [row for row, present in changes.items() if present]
            if rows:
                cursor.put(key, np.array(sorted(rows), _ROW).tobytes())
            elif stored:
                cursor.delete()
        self._present.clear()

"""For each term, the rows that have it.

A key is a term and a block of 256 rows; its value lists the rows. So a common term is read in a few large
pieces, a change rewrites one small one, and a span of terms is one run of keys.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import compress, takewhile
from typing import NamedTuple

import lmdb
import numpy as np

from lookalike_core.arrays import Ints

_BLOCK_BITS = 8
_ROW = np.dtype("<u4")
_pack_one = struct.Struct("<I").pack


class Table(NamedTuple):
    """Terms in order, how many rows each has, and those rows one term after another."""

    terms: list[bytes]
    sizes: Ints
    rows: Ints


def block_of(row: int) -> bytes:
    """What follows a term in the key that lists this row."""
    return (row >> _BLOCK_BITS).to_bytes(3)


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


def table(cursor: "lmdb.Cursor[bytes]", start: bytes, stop: bytes, most_terms: int) -> Table | None:
    """The terms from ``start`` up to ``stop``, or None if there are more than ``most_terms``."""
    terms: list[bytes] = []
    starts, joined, last = [], bytearray(), None
    for key, rows in cursor if cursor.set_range(start) else ():
        if key[:-3] != last:
            if key >= stop:
                break
            if len(terms) >= most_terms:
                return None
            terms.append(last := key[:-3])
            starts.append(len(joined))
        joined += rows
    return Table(terms, np.diff([*starts, len(joined)]) // _ROW.itemsize, np.frombuffer(joined, _ROW))


def pairs(cursor: "lmdb.Cursor[bytes]") -> Iterator[tuple[bytes, int]]:
    """Every term with each of its rows."""
    return ((key[:-3], row) for key, rows in cursor for row in np.frombuffer(rows, _ROW).tolist())


def drop(cursor: "lmdb.Cursor[bytes]", start: bytes) -> None:
    """Delete every term with this prefix."""
    if cursor.set_range(start):
        while cursor.key().startswith(start):
            cursor.delete()


class Changes:
    """Rows to add to and remove from terms, gathered so that each key is written once."""

    def __init__(self) -> None:
        self._present: defaultdict[bytes, dict[int, bool]] = defaultdict(dict)

    def set(self, row: int, terms: Iterable[bytes], *, present: bool) -> int:
        """Returns how many keys now wait to be written."""
        block, waiting = block_of(row), self._present
        for term in terms:
            waiting[term + block][row] = present
        return len(waiting)

    def write(self, cursor: "lmdb.Cursor[bytes]") -> None:
        keys = sorted(self._present)
        stored, blocks = dict(cursor.getmulti(keys)), []
        for key in keys:
            changes = self._present[key]
            if key in stored:
                changes = dict.fromkeys(np.frombuffer(stored[key], _ROW).tolist(), True) | changes
            if len(changes) == 1 and True in changes.values():  # As for most ids, hashes and prices.
                blocks.append((key, _pack_one(*changes)))
            elif rows := sorted(compress(changes, changes.values())):
                blocks.append((key, _packer(len(rows))(*rows)))
            elif key in stored and cursor.set_key(key):
                cursor.delete()
        cursor.putmulti(blocks)
        self._present.clear()


@cache
def _packer(count: int) -> Callable[..., bytes]:
    """Packs ``count`` rows. Most blocks hold only a few, for which ``struct`` is far quicker than NumPy."""
    return struct.Struct(f"<{count}I").pack

"""Keeps the codes that searches have read from LMDB in arrays, from which they are read ten times as fast.

A row's codes never change: a record with other vectors gets a new row. So no commit outdates the arrays,
though they go on holding deleted rows.
"""

import threading
import weakref
from functools import cache

import numpy as np

from lookalike_core import forking
from lookalike_core.arrays import Bytes, Ints
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.rows import RowReader

MOST_BYTES = 2**30
"""For all the collections of a process together."""

_SHARE_OF_MEMORY = 1 / 16
_READS_BEFORE_CACHING = 2_000
"""A process that searches only a few times would pay for the array's pages and gain nothing."""
_ROOM_TO_GROW = 1.1


class _Budget:
    """Counts the bytes of all the caches of codes and of fields in this process against their limit."""

    def __init__(self) -> None:
        self.limit, self.taken = MOST_BYTES, 0
        self.after_fork()
        forking.register(self)

    def after_fork(self) -> None:
        self._lock = threading.RLock()  # The garbage collector may free an array while it is held.

    @property
    def room(self) -> int:
        return int(min(self.limit, _share_of_memory())) - self.taken

    def take(self, size: int) -> bool:
        """Whether there was room. A negative size gives some back."""
        with self._lock:
            fits = size <= 0 or size <= self.room
            self.taken += size if fits else 0
        return fits


budget = _Budget()


def bytes_in_use() -> int:
    return budget.taken


def set_limit(size: int) -> None:
    """Let this process's caches take at most ``size`` bytes from now on."""
    budget.limit = size


class _Column:
    """One feature's codes, in the order in which they were first read.

    At their rows' places they would each touch a new page of memory, which stalls the first searches.
    """

    def __init__(self, settings: Settings, rows: int, width: int) -> None:
        self.settings = settings
        self.table = np.empty((rows + 1, width), np.uint8)
        self.places = np.zeros(rows, np.uint32)
        """For each row, where in ``table`` it is, or 0."""
        self._used, self.adding = 1, threading.Lock()

    def add(self, rows: Ints, table: Bytes) -> None:
        with self.adding:
            rows, first = np.unique(rows, return_index=True)
            is_new = self.places[rows] == 0
            start, self._used = self._used, self._used + int(np.count_nonzero(is_new))
            self.table[start : self._used] = table[first[is_new]]
            self.places[rows[is_new]] = np.arange(start, self._used)


class CodeCache:
    """One collection's arrays. A feature gets one only if all its rows fit. Safe to share between threads."""

    def __init__(self) -> None:
        self._columns: dict[str, _Column] = {}
        self._reads: dict[str, int] = {}
        forking.register(self)

    def after_fork(self) -> None:
        """An array that another thread was adding to would stay locked, and half written."""
        self._columns = {name: one for name, one in self._columns.items() if not one.adding.locked()}

    def holds(self, reader: RowReader, name: str) -> _Column | None:
        """A feature's array, if it has one with room for all of a reader's rows."""
        column = self._columns.get(name)
        if column is None or column.settings is not reader.settings or len(column.places) < reader.next_row:
            return None
        return column

    def read(self, reader: RowReader, name: str, rows: Ints) -> tuple[Ints, Bytes]:
        """As ``read_codes``, but it may give deleted rows too."""
        if (column := self.holds(reader, name)) is None:
            rows, table = read_codes(reader, name, rows)
            self._note_uncached_read(reader, name, table)
            return rows, table
        if np.count_nonzero(places := column.places.take(rows)) < len(rows):
            found, table = read_codes(reader, name, rows[places == 0])
            if len(found):
                column.add(found, table)
            places = column.places.take(rows)
            rows, places = rows[places != 0], places[places != 0]
        return rows, column.table.take(places, 0)

    def _note_uncached_read(self, reader: RowReader, name: str, table: Bytes) -> None:
        """After enough uncached reads, give the feature an array if there is room."""
        self._reads[name] = reads = self._reads.get(name, 0) + len(table)
        # Parts vary in number, and take far longer to measure than to read.
        if reads < _READS_BEFORE_CACHING or not len(table) or name in reader.settings.with_parts:
            return
        self._reads[name] = 0
        self._columns.pop(name, None)
        rows, width = int(_ROOM_TO_GROW * reader.next_row), table.shape[1]
        if budget.take(size := rows * (width + 4)):
            self._columns[name] = column = _Column(reader.settings, rows, width)
            weakref.finalize(column, budget.take, -size)


def read_codes(reader: RowReader, name: str, rows: Ints) -> tuple[Ints, Bytes]:
    """Those of the rows that have a feature, in their order, and a ``Metric.table`` of their codes."""
    rows, codes = read_values(reader, name, rows)
    return rows, reader.settings.specs[name].metric.table(codes) if codes else np.empty((0, 0), np.uint8)


def read_values(reader: RowReader, column: str, rows: Ints) -> tuple[Ints, list[bytes]]:
    """Those of the rows that have a value in a column, in their order, and the values."""
    found = reader.values(column, keys_of(rows))
    if len(found) < len(rows):
        rows = rows_of([key for key, _ in found])
    return rows, [value for _, value in found]


def keys_of(rows: Ints) -> list[bytes]:
    """LMDB's keys for rows."""
    keys: list[bytes] = rows.astype(">u4").view("V4").tolist()
    return keys


def rows_of(keys: list[bytes]) -> Ints:
    return np.frombuffer(b"".join(keys), ">u4").astype(np.intp)


@cache
def _share_of_memory() -> float:
    from lookalike_indexer.search.machine import memory_limit  # One command starts sooner without psutil.

    return _SHARE_OF_MEMORY * memory_limit()

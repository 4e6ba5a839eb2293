"""The files whose records can't be decided until the whole scan is over."""

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from lookalike_core.errors import UnavailableError
from lookalike_indexer.building.workers import Reading
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.sources.walking import File

_PAGE = 500
_ARRIVAL = "packed, source, borrowed"

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[File, Reading]).decode


class Arrival(NamedTuple):
    """A file that has been read, and what has been decided about it."""

    file: File
    reading: Reading
    source: bytes | None = None
    """The path of the records that follow their picture to this file."""
    borrowed: Metadata | None = None
    """The metadata of an identical file that may only be offline, and so keeps its own record."""


class Backlog:
    """It spills to a temporary file, so that renaming a folder of millions takes little memory.

    Nothing in it outlives the build: after a kill, the next scan finds the same files.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._run("CREATE TABLE arrivals (path PRIMARY KEY, content, source, borrowed, is_moved, packed)")
        self._run("CREATE INDEX by_content ON arrivals (content)")
        self._run("CREATE INDEX by_source ON arrivals (source) WHERE source IS NOT NULL")

    def close(self) -> None:
        self._database.close()

    def put(self, arrival: Arrival) -> None:
        """Add a file, unless it is here already."""
        file, reading, source, borrowed = arrival
        self._run(
            "INSERT OR IGNORE INTO arrivals VALUES (?, ?, ?, ?, FALSE, ?)",
            *(
                file.path,
                reading.content_hash,
                source,
                _pack(borrowed) if borrowed else None,
                _pack((file, reading)),
            ),
        )

    def decide(self, path: bytes, *, source: bytes | None = None, borrowed: Metadata | None = None) -> None:
        statement = "UPDATE arrivals SET source = ?, borrowed = ? WHERE path = ?"
        self._run(statement, source, _pack(borrowed) if borrowed else None, path)

    def __iter__(self) -> Iterator[Arrival]:
        """In the order of the scan."""
        return (_arrival(*row) for row in self._pages(_ARRIVAL))

    def content_at(self, path: bytes) -> bytes | None:
        """The hash of a file, if it is waiting here."""
        rows = self._run("SELECT content FROM arrivals WHERE path = ?", path)
        return bytes(rows[0][0]) if rows else None

    def groups(self) -> Iterator[list[Arrival]]:
        """The files of each content. A group comes again if a file joins it meanwhile."""
        is_last = "rowid = (SELECT max(rowid) FROM arrivals AS twin WHERE twin.content = arrivals.content)"
        for (content,) in self._pages("content", is_last):
            rows = self._run(f"SELECT {_ARRIVAL} FROM arrivals WHERE content = ? ORDER BY rowid", content)
            yield [_arrival(*row) for row in rows]

    def chains(self) -> Iterator[list[Arrival]]:
        """Each move once, with those that first have to clear its path: a renumbering, or a swap."""
        for (source,) in self._pages("source", "source IS NOT NULL"):
            chain = []
            while rows := self._run(
                f"SELECT {_ARRIVAL} FROM arrivals WHERE source = ? AND NOT is_moved", source
            ):
                self._run("UPDATE arrivals SET is_moved = TRUE WHERE source = ?", source)
                chain.append(arrival := _arrival(*rows[0]))
                source = arrival.file.path
            if chain:
                yield chain

    def _pages(self, column: str, condition: str = "1") -> Iterator[list[Any]]:
        """No cursor stays open, so the table can be changed on the way. Added rows are met too."""
        query = f"SELECT rowid, {column} FROM arrivals WHERE rowid > ? AND {condition} ORDER BY rowid LIMIT ?"
        after = 0
        while rows := self._run(query, after, _PAGE):
            yield from (values for _, *values in rows)
            after = rows[-1][0]

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"the build's temporary file failed: {error}; see TMPDIR") from error


def _arrival(packed: bytes, source: bytes | None, borrowed: bytes | None) -> Arrival:
    return Arrival(*_unpack(packed), source, msgspec.msgpack.decode(borrowed) if borrowed else None)

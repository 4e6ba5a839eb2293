"""The files whose records can't be decided until the whole scan is over."""

import pickle
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from lookalike_indexer.building.workers import Reading
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.sources.walking import File
from lookalike_vision.errors import UnavailableError

_PAGE = 500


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
        self._run("CREATE TABLE arrivals (path PRIMARY KEY, content, source, is_moved DEFAULT 0, arrival)")
        self._run("CREATE INDEX by_content ON arrivals (content)")
        self._run("CREATE INDEX by_source ON arrivals (source)")

    def close(self) -> None:
        self._database.close()

    def put(self, arrival: Arrival) -> None:
        """Add a file, or replace what is known about it."""
        self._run(
            "INSERT INTO arrivals (path, content, source, arrival) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (path) DO UPDATE SET source = excluded.source, arrival = excluded.arrival",
            arrival.file.path,
            arrival.reading.content_hash,
            arrival.source,
            pickle.dumps(arrival),
        )

    def __iter__(self) -> Iterator[Arrival]:
        """In the order of the scan."""
        return (pickle.loads(packed) for (packed,) in self._pages("arrival"))

    def content_at(self, path: bytes) -> bytes | None:
        """The hash of a file, if it is waiting here."""
        rows = self._run("SELECT content FROM arrivals WHERE path = ?", path)
        return bytes(rows[0][0]) if rows else None

    def groups(self) -> Iterator[list[Arrival]]:
        """The files of each content. A group comes again if a file joins it meanwhile."""
        is_last = "rowid = (SELECT max(rowid) FROM arrivals AS twin WHERE twin.content = arrivals.content)"
        for (content,) in self._pages("content", is_last):
            rows = self._run("SELECT arrival FROM arrivals WHERE content = ? ORDER BY rowid", content)
            yield [pickle.loads(packed) for (packed,) in rows]

    def chains(self) -> Iterator[list[Arrival]]:
        """Each move once, with those that first have to clear its path: a renumbering, or a swap."""
        for (source,) in self._pages("source", "source IS NOT NULL"):
            chain = []
            while rows := self._run("SELECT arrival FROM arrivals WHERE source = ? AND NOT is_moved", source):
                self._run("UPDATE arrivals SET is_moved = 1 WHERE source = ?", source)
                chain.append(arrival := pickle.loads(rows[0][0]))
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

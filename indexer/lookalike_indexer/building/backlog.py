"""The files whose records can't be decided until the whole scan is over."""

import sqlite3
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from lookalike_core.errors import UnavailableError
from lookalike_indexer.building.workers import Reading
from lookalike_indexer.sources.walking import File

_PAGE = 500
_ARRIVAL = "packed, origin"


class Origin(NamedTuple):
    """The records that a file's picture had at a path which it has left."""

    how: Literal["move", "copy", "merge"]
    """A move takes them to the file. After a copy they stay, since their file may only be offline. A merge
    joins the record to the one of the file that its picture has overwritten."""
    path: bytes
    content_hash: bytes
    id: str
    """The id of the first of those records."""


class Arrival(NamedTuple):
    """A file that has been read, and what has been decided about it."""

    file: File
    reading: Reading
    origin: Origin | None = None


_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(tuple[File, Reading]).decode
_unpack_origin = msgspec.msgpack.Decoder(Origin).decode


class Backlog:
    """The waiting files, in a temporary SQLite database, so that moving millions takes little memory.

    Nothing in it outlives the build: after a kill, the next scan finds the same files.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._run(
            "CREATE TABLE arrivals (path PRIMARY KEY, content, signature, source, origin, is_moved, packed)"
        )
        self._run("CREATE INDEX by_content ON arrivals (content)")
        self._run("CREATE INDEX by_signature ON arrivals (signature) WHERE signature IS NOT NULL")
        self._run("CREATE INDEX by_source ON arrivals (source) WHERE source IS NOT NULL")

    def close(self) -> None:
        self._database.close()

    def put(self, arrival: Arrival, signature: bytes | None = None) -> None:
        """Add a file, unless it is here already. With a ``signature`` it may be a retagged picture."""
        file, reading, origin = arrival
        self._run(
            "INSERT OR IGNORE INTO arrivals VALUES (?, ?, ?, NULL, ?, FALSE, ?)",
            *(file.path, reading.content_hash, signature, origin and _pack(origin), _pack((file, reading))),
        )

    def decide(self, path: bytes, origin: Origin | None) -> None:
        source = origin.path if origin and origin.how == "move" else None
        statement = "UPDATE arrivals SET source = ?, origin = ? WHERE path = ?"
        self._run(statement, source, origin and _pack(origin), path)

    def __iter__(self) -> Iterator[Arrival]:
        """In the order of the scan."""
        return (_arrival(*row) for row in self._pages(_ARRIVAL))

    def with_origin(self) -> Iterator[Arrival]:
        return (_arrival(*row) for row in self._pages(_ARRIVAL, "origin IS NOT NULL"))

    def at(self, path: bytes) -> Arrival | None:
        rows = self._run(f"SELECT {_ARRIVAL} FROM arrivals WHERE path = ?", path)
        return _arrival(*rows[0]) if rows else None

    def is_source(self, path: bytes) -> bool:
        """Whether the records at a path move away."""
        return bool(self._run("SELECT 1 FROM arrivals WHERE source = ?", path))

    def groups(self, key: Literal["content", "signature"]) -> Iterator[tuple[bytes, list[Arrival]]]:
        """The files that share each value of a key. A group comes again if a file joins it meanwhile."""
        is_last = f"rowid = (SELECT max(rowid) FROM arrivals AS other WHERE other.{key} = arrivals.{key})"
        for (value,) in self._pages(key, is_last):
            rows = self._run(f"SELECT {_ARRIVAL} FROM arrivals WHERE {key} = ? ORDER BY rowid", value)
            yield value, [_arrival(*row) for row in rows]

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
        """Yields a column's values page by page, so that rows can be changed and added meanwhile."""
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


def _arrival(packed: bytes, origin: bytes | None) -> Arrival:
    return Arrival(*_unpack(packed), _unpack_origin(origin) if origin else None)

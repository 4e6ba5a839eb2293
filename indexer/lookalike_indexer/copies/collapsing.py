"""Leaves one hit for each set of copies in a search."""

from pathlib import Path

from lookalike_indexer.copies.neighbours import Neighbours
from lookalike_indexer.copies.verdicts import Checker
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.rows import RowReader
from lookalike_vision import signature


class Collapser:
    """The hits that one search has let through so far.

    It uses the verdicts that ``find_duplicates`` left in the index. New ones stay in this process's memory,
    so that a search never waits for a writer.
    """

    def __init__(self, reader: RowReader, folder: Path) -> None:
        self._reader = reader
        self._seen: set[bytes] = set()
        self._admitted = Neighbours(Checker(folder, reader.cached))

    def admit(self, row: int, record: Record) -> bool:
        """False for a copy of a picture that was admitted before."""
        if not record.has_picture:
            return True
        if record.content_hash in self._seen:
            return False
        self._seen.add(record.content_hash)
        [point] = signature.points(self._reader.code(SIGNATURE, row))
        if any(self._admitted.copies_of(record, point)):
            return False
        self._admitted.add(record, point)
        return True

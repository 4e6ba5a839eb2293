"""Leaves one hit for each set of copies in a search."""

from pathlib import Path

from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.store import Reader
from lookalike_vision.signature import Distinct


class Collapser:
    """The hits that one search has let through so far."""

    def __init__(self, reader: Reader, folder: Path) -> None:
        self._reader, self._folder = reader, folder
        self._distinct = Distinct()

    def admit(self, row: int, record: Record) -> bool:
        """False for a copy of a picture that was admitted before."""
        return self._distinct.admit(self._reader.code(SIGNATURE, row))

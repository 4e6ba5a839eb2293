"""Leaves one hit for each set of copies in a search."""

import os
from pathlib import Path

from lookalike_indexer.copies.neighbours import Neighbours
from lookalike_indexer.copies.verdicts import Checker
from lookalike_indexer.records import Record, path_text
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.rows import RowReader
from lookalike_vision import signature
from lookalike_vision.decoding import RAW_EXTENSIONS


class Collapser:
    """The hits that one search has let through so far.

    It uses the verdicts that ``find_duplicates`` left in the index. New ones stay in this process's memory,
    so that a search never waits for a writer.
    """

    def __init__(self, reader: RowReader, folder: Path) -> None:
        self._reader = reader
        self._seen: set[bytes] = set()
        self._by_name: dict[tuple[str, bool], list[tuple[Record, bytes]]] = {}
        """The hits and their signatures, by their file's stem and by whether it is a RAW."""
        self._admitted = Neighbours(Checker(folder, reader.cached))

    def admit(self, row: int, record: Record) -> bool:
        """False for a copy of a picture that was admitted before."""
        if not record.has_picture:
            return True
        if record.content_hash in self._seen:
            return False
        self._seen.add(record.content_hash)
        [point] = signature.points(code := self._reader.code(SIGNATURE, row))
        is_partner = self._completes_raw_pair(record, code)
        if not is_partner and any(self._admitted.copies_of(record, point)):
            return False
        self._admitted.add(record, point)
        return not is_partner

    def _completes_raw_pair(self, record: Record, code: bytes) -> bool:
        """Whether it and an earlier hit are a RAW and the JPEG or HEIC that the camera saved with it.

        Their pixels differ in tone and framing, so they are known by their name and capture time.
        """
        name = os.path.basename(path_text(record.path) if record.path else record.id)
        stem, ending = os.path.splitext(name.lower())
        is_raw = ending in RAW_EXTENSIONS
        self._by_name.setdefault((stem, is_raw), []).append((record, code))
        return any(
            record.taken == other.taken
            if record.taken and other.taken
            else signature.layout_similarities(code, signature.shapes(other_code)).max()
            > signature.SIMILAR_LAYOUT
            for other, other_code in self._by_name.get((stem, not is_raw), ())
        )

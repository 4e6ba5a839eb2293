"""Metadata and ids for the files of a build, from a file with a row for each."""

import os
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from lookalike_indexer.records import check_id, metadata
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.sources.walking import File
from lookalike_vision.errors import InvalidInputError


class Entry(NamedTuple):
    line: int
    name: str
    """The file or the id, as the row gives it."""
    id: str | None
    metadata: Metadata
    emptied: tuple[str, ...]

    def over(self, given: Metadata) -> Metadata:
        """The row's fields replace a record's, and its empty ones remove them. Others stay."""
        return metadata.overlaid(given, self.metadata, self.emptied)


class Catalog:
    """A row names its file by any end of its path, or else by its id."""

    def __init__(self, path: Path) -> None:
        from lookalike_indexer.metadata_files import tables  # Its parsers are slow to import.

        self._folder = os.fsencode(path.absolute().parent)
        self._entries: dict[str, Entry] = {}
        self._by_id: dict[str, Entry] = {}
        self._nameless: list[int] = []
        self._claims: dict[int, bytes] = {}
        try:
            for line, row in tables.rows_of(path.read_bytes()).items():
                field = next((field for field in tables.PATH_FIELDS if field in row), None)
                self._add(line, row, field)
        except (OSError, InvalidInputError) as error:
            raise InvalidInputError(f"{path}: {getattr(error, 'strerror', error)}") from None

    def entry(self, file: File, id: str) -> Entry | None:
        """The row for a file that would otherwise go by ``id``."""
        found = self._by_id.get(id) or self._by_path(file)
        if found and (first := self._claims.setdefault(found.line, file.path)) != file.path:
            raise InvalidInputError(
                f"line {found.line} of the metadata fits {os.fsdecode(first)} too: add the folder"
            )
        return found

    def unused(self) -> list[int]:
        """The lines that have fitted no file."""
        lines = {entry.line for entry in (*self._entries.values(), *self._by_id.values())}
        return sorted(lines.union(self._nameless) - self._claims.keys())

    def _by_path(self, file: File) -> Entry | None:
        whole = _normal(os.fsdecode(file.path))
        starts = [0, *(place + 1 for place, letter in enumerate(whole) if letter == "/")]
        for entry in filter(None, (self._entries.get(whole[start:]) for start in starts)):
            name = os.fsencode(_normal(entry.name))
            exact = [os.path.normpath(os.path.join(folder, name)) for folder in (file.root, self._folder)]
            if file.path in exact or not any(map(os.path.exists, exact)):
                return entry
        return None

    def _add(self, line: int, row: dict[str, Any], path_field: str | None) -> None:
        try:
            id = None if (given := row.pop("id", None)) in (None, "") else check_id(str(given))
            name = str(row.pop(path_field) or "") if path_field else id
            if not name or "\0" in name:  # Such as a row of units or totals.
                self._nameless.append(line)
                return
            filled = metadata.checked({field: value for field, value in row.items() if value is not None})
        except InvalidInputError as error:
            raise InvalidInputError(f"line {line}: {error}") from None
        entry = Entry(line, name, id, filled, tuple(row.keys() - filled.keys()))
        key = _normal(name) if path_field else name
        if key.startswith("../"):
            key = _normal(os.path.join(os.fsdecode(self._folder), key))
        first = (self._entries if path_field else self._by_id).setdefault(key, entry)
        if (first.id, first.metadata) != (entry.id, entry.metadata):
            raise InvalidInputError(f"lines {first.line} and {line} differ about {name}: keep one")


def _normal(path: str) -> str:
    """macOS decomposes accents in names, and Windows writes backslashes."""
    return os.path.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))

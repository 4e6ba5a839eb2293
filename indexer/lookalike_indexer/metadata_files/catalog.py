"""Metadata and ids for the files of a build, from a file with a row for each picture or product."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.records import Record, check_id, metadata, path_text
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.sources.scope import Scope
from lookalike_vision.decoding import EXTENSIONS

PRODUCT_FIELD = "product"
"""The field that ties a product's photos together, for ``group_by``."""
_LIST_SEPARATOR = re.compile(
    "(?:" + "|".join(f"(?<={re.escape(extension)})" for extension in EXTENSIONS) + r")\s*[,;|\n][\s,;|]*",
    re.IGNORECASE,
)
"""Splits a cell of several files, but only after an extension, since a name may hold a comma."""


class Entry(NamedTuple):
    """What a row says about one of its photos."""

    line: int
    name: str
    """The file or the id, as the row gives it."""
    id: str | None
    metadata: Metadata
    emptied: tuple[str, ...]
    """The fields whose cells are empty, which the row removes."""
    product: str = ""
    """The row's id, for its second and later photos."""


class BadRow(NamedTuple):
    line: int
    reason: str


class Catalog:
    """A metadata file. A row names its files by any end of their paths, or else one record by its id."""

    def __init__(self, path: str | os.PathLike[str], encoding: str | None = None) -> None:
        """Read a file of CSV or JSON Lines. A row that can't be used goes into ``bad_rows``.

        Without an ``encoding`` it is guessed, and ``guessed_encoding`` names it unless it is Unicode.

        Raises:
            InvalidInputError: The file can't be read, has no header, or has a column of unclear meaning.
        """
        from lookalike_indexer.metadata_files import tables  # Its parsers are slow to import.

        self.path, self._encoding = Path(path), encoding
        self.stamp = self.current_stamp()
        """The file's ``current_stamp`` when it was read."""
        self.bad_rows: list[BadRow] = []
        self._folder = os.fsencode(self.path.absolute().parent)
        self._by_name: dict[str, list[Entry]] = {}
        self._folded: dict[str, str] = {}
        """The keys of ``_by_name``, by their case-folded form."""
        self._by_id: dict[str, Entry] = {}
        """The rows that name no file."""
        self._photos: dict[str, list[Entry]] = {}
        """For each id in a row that names files, the entries of its photos."""
        self._ids: set[str] = set()
        """The ids of all photos in ``_photos``."""
        self._mentioned: set[str] = set()
        """What may be an id or a file's name in a row that can't be used."""
        self._nameless: list[int] = []
        """The lines that name no file, such as a row of units or a product without a photo."""
        self._claims: dict[tuple[int, str], bytes] = {}
        try:
            text, self.guessed_encoding = tables.decode(self.path.read_bytes(), encoding)
            rows, unreadable = tables.read_table(text)
        except (OSError, InvalidInputError) as error:
            raise InvalidInputError(f"{path}: {getattr(error, 'strerror', error)}") from None
        for line, (reason, cells) in unreadable.items():
            self._refuse(line, reason, cells)
        file_columns: dict[tuple[str, ...], list[str]] = {}  # Rows of JSON can differ in their keys.
        for line, row in rows.items():
            if (fields := tuple(row)) not in file_columns:
                file_columns[fields] = _file_columns(filter(tables.is_path_field, fields), tables.PATH_FIELDS)
            self._add(line, row, file_columns[fields])
        self.bad_rows.sort()
        self._tie_photos()

    @property
    def is_empty(self) -> bool:
        return not (self._by_name or self._by_id)

    def restart(self) -> None:
        """Forget which files the rows have fitted, for another build."""
        self._claims.clear()

    def release(self, paths: Scope) -> None:
        """Forget that rows have fitted these files, for a build that looks only at them."""
        self._claims = {row: path for row, path in self._claims.items() if path not in paths}

    def current_stamp(self) -> tuple[int, int, int] | None:
        """The file's size and times, or None if it is missing."""
        with suppress(OSError):
            status = self.path.stat()
            return status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    def reloaded(self) -> "Catalog":
        return Catalog(self.path, self._encoding)

    def entry_for(self, id: str, product: str) -> Entry | None:
        """The row that names no file, but this id or else the product of which the record is a photo."""
        if entry := self._by_id.get(id) or self._by_id.get(product):
            self._claims[entry.line, entry.name] = b""
        return entry

    def entries(self, path: bytes, root: bytes) -> list[Entry]:
        """The rows that name a file below ``root``.

        Raises:
            InvalidInputError: A row's name has fitted another file already.
        """
        found = self._by_path(path, root)
        for entry in found:
            if (first := self._claims.setdefault((entry.line, entry.name), path)) != path:
                raise InvalidInputError(
                    f"line {entry.line} of the metadata fits {path_text(first)} too: add the folder"
                )
        return found

    def gives(self, id: str) -> bool:
        """Whether a row gives this id to a file that it names."""
        return id in self._ids

    def mentions(self, id: str) -> bool:
        """Whether any row stands for this id. A bad row does, if one of its cells could mean it."""
        return id in self._ids or id in self._by_id or id in self._mentioned

    def lists(self, record: Record) -> bool:
        """Whether any row stands for a file's record."""
        if self.mentions(record.id) or record.product in self._by_id:
            return True
        if {record.product, *_ends(record.source_path)} & self._mentioned:
            return True
        return any(entry.id is None for entry in self._by_path(record.source_path, record.root))

    def has_row_for(self, photo: Record) -> bool:
        """Whether a product's photo has a row to itself."""
        by_path = () if self.gives(photo.id) else self._by_path(photo.source_path, photo.root)
        return photo.id in self._by_id or any(entry.id is None for entry in by_path)

    def products(self) -> Iterator[tuple[str, list[Entry]]]:
        """Each id in a row that names files, with the entries of its photos, the main one first."""
        return iter(self._photos.items())

    def names(self, entry: Entry, record: Record) -> bool:
        """Whether an entry's name is an end of a record's path."""
        return self._key(entry.name).casefold() in (end.casefold() for end in _ends(record.source_path))

    def unmatched(self) -> set[int]:
        """The lines with a file or an id that no picture has fitted."""
        return {entry.line for entry in self._unclaimed()}

    def sought_in(self, line: int) -> str:
        """A file or an id in that line which no picture has fitted. Empty if there is none."""
        return next((entry.name for entry in self._unclaimed() if entry.line == line), "")

    def _unclaimed(self) -> Iterator[Entry]:
        entries = (entry for named in (*self._by_name.values(), self._by_id.values()) for entry in named)
        return (entry for entry in entries if (entry.line, entry.name) not in self._claims)

    def unused(self) -> list[int]:
        """The ``unmatched`` lines, and those that name no file."""
        return sorted(self.unmatched().union(self._nameless))

    def _by_path(self, path: bytes, root: bytes) -> list[Entry]:
        """The rows with the longest name that fits, and other products that mean this very file."""
        found: list[Entry] = []
        for entries in filter(None, map(self._by_name.get, _ends(path))):
            name = os.fsencode(_normal(entries[0].name))
            exact = [os.path.normpath(os.path.join(folder, name)) for folder in (root, self._folder)]
            if found:
                found += entries if path in exact and found[0].id and entries[0].id else []
            elif path in exact or not any(_is_another_file(one, path) for one in exact):
                found += entries
        return found or self._in_another_case(path, root)

    def _in_another_case(self, path: bytes, root: bytes) -> list[Entry]:
        """The rows whose name differs only in letter case, unless some file is spelled as they are."""
        for key in filter(None, (self._folded.get(end.casefold()) for end in _ends(path))):
            name = os.fsencode(key)
            beside = path.rsplit(b"/", name.count(b"/") + 1)[0]
            spelled = (os.path.join(folder, name) for folder in (root, self._folder, beside))
            if os.path.exists(path) and all(
                os.path.samefile(one, path) for one in filter(os.path.exists, spelled)
            ):
                return self._by_name[key]
        return []

    def _add(self, line: int, row: dict[str, Any], file_columns: list[str]) -> None:
        cells = [row.pop(field) for field in file_columns]
        id = None if (given := row.pop("id", None)) in (None, "") else str(given)
        names = list(dict.fromkeys(name for cell in cells for name in _names(cell)))
        try:
            filled = metadata.checked({field: value for field, value in row.items() if value is not None})
            entry = Entry(line, id or "", id and check_id(id), filled, tuple(row.keys() - filled.keys()))
            if names:
                self._add_photos(entry, names)
            elif id and not cells:
                _require_same(self._by_id.setdefault(id, entry), entry)
            else:
                self._nameless.append(line)
                self._mentioned.update([id] if id else [])
        except InvalidInputError as error:
            self._refuse(line, str(error), [id or "", *names])

    def _add_photos(self, row: Entry, names: list[str]) -> None:
        """The first photo of an id has that id, and the others have it with ``#2``, ``#3`` and so on."""
        photos = self._photos.get(row.id or "", [])
        if photos and row.metadata:
            _require_same(photos[0], row)
        shared = photos[0]._replace(line=row.line) if photos else row
        known = {self._key(photo.name) for photo in photos}
        added: dict[str, Entry] = {}
        for name in names:
            if (key := self._key(name)) in known or key in added:
                continue
            number = len(photos) + len(added) + 1
            id = row.id and (row.id if number == 1 else check_id(f"{row.id}#{number}"))
            if id in self._ids:
                raise InvalidInputError(f"the id {id!r} is given twice: choose ids that differ")
            others = self._by_name.get(key)
            if others and not (id and others[0].id):
                _require_same(others[0], row._replace(name=name), "keep one, or give each an id")
            else:
                added[key] = shared._replace(name=name, id=id, product="" if id == row.id else row.id or "")
        for key, entry in added.items():
            self._by_name.setdefault(key, []).append(entry)
            self._folded.setdefault(key.casefold(), key)
            if row.id and entry.id:
                self._photos.setdefault(row.id, []).append(entry)
                self._ids.add(entry.id)

    def _tie_photos(self) -> None:
        if any(len(photos) > 1 for photos in self._photos.values()):
            for id, photos in self._photos.items():
                photos[0].metadata.setdefault(PRODUCT_FIELD, id)  # A product's entries share this dict.

    def _refuse(self, line: int, reason: str, cells: Iterable[str]) -> None:
        self.bad_rows.append(BadRow(line, reason))
        for cell in filter(None, cells):
            self._mentioned.update([cell, *map(self._key, _names(cell))])

    def _key(self, name: str) -> str:
        key = _normal(name)
        return _normal(os.path.join(os.fsdecode(self._folder), key)) if key.startswith("../") else key


def _file_columns(columns: Iterable[str], preferred: Iterable[str]) -> list[str]:
    """The columns of one family, such as ``image``, ``images`` and ``image 2``. The others are metadata."""
    families: dict[str, list[str]] = {}
    for column in columns:
        families.setdefault(column.rstrip("0123456789").rstrip(" _-").removesuffix("s"), []).append(column)
    return next((families[name] for name in (*preferred, *families) if name in families), [])


def _names(cell: object) -> list[str]:
    names = cell if isinstance(cell, list) else _LIST_SEPARATOR.split(str(cell or ""))
    return [str(name) for name in names if name and "\0" not in str(name)]


def _require_same(first: Entry, other: Entry, remedy: str = "keep one") -> None:
    if (first.id, first.metadata) != (other.id, other.metadata):
        raise InvalidInputError(f"it differs from line {first.line} about {other.name}: {remedy}")


def _is_another_file(candidate: bytes, path: bytes) -> bool:
    """Whether it exists and is not ``path``, which macOS finds under both spellings of an accent."""
    return os.path.exists(candidate) and _normal(os.fsdecode(candidate)) != _normal(os.fsdecode(path))


def _ends(path: bytes) -> Iterator[str]:
    """The whole path, and then each shorter end of it."""
    end = _normal(os.fsdecode(path))
    while end:
        yield end
        end = end.partition("/")[2]


def _normal(path: str) -> str:
    """A path with composed accents and forward slashes, unlike those of macOS and Windows."""
    return os.path.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))

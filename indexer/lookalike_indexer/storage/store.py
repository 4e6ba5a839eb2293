"""The owner of LMDB, which is the truth of an index. docs/storage.md describes the layout."""

import os
import struct
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import lmdb
import msgspec
import xxhash

from lookalike_indexer.filters import keywords
from lookalike_indexer.records import Record, metadata
from lookalike_indexer.schema.columns import RECIPES
from lookalike_indexer.schema.settings import Column, Settings
from lookalike_indexer.storage import postings
from lookalike_indexer.storage.index_files import Indexes
from lookalike_vision.arrays import Ints
from lookalike_vision.errors import NotFoundError, UnavailableError

FORMAT_VERSION = 1
DATABASE = "records.lmdb"

_MAP_BYTES = 2**40  # It can't grow under readers, and costs no disk until used.
_COLUMN_TABLES = {f"{name}.{slot}": recipe for name, recipe in RECIPES.items() for slot in (0, 1)}
_TABLES = ("meta", "records", "ids", "files", "postings", *_COLUMN_TABLES)
_EVERY_ROW = b"\0all"
_PROBE = """import lmdb, os, sys
database = lmdb.open(os.fsencode(sys.argv[1]), subdir=False, readonly=True, lib_version=0)
database.copyfd(os.open(os.devnull, os.O_WRONLY), compact=True)"""
_FILE = struct.Struct(">IQq")
_T = TypeVar("_T")

_key = xxhash.xxh3_128_digest  # Ids and paths can be longer than LMDB's keys.
_decode_record = msgspec.msgpack.Decoder(Record).decode


class _Errors(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, lmdb.Error):
            reason = os.strerror(error.code) if error.code > 0 else error.reason
            raise UnavailableError(f"the index's database failed: {reason}") from error


_ERRORS = _Errors()


class Store:
    """Get one from ``Store.at``. Safe to share between threads."""

    _open: ClassVar["WeakValueDictionary[tuple[int, int], Store]"] = WeakValueDictionary()
    _opening = threading.Lock()

    @classmethod
    def at(cls, folder: Path) -> "Store":
        """This process's one handle on the database, as LMDB demands. It closes with its last user."""
        with cls._opening:
            if not (folder / DATABASE).exists():
                (folder / DATABASE).touch()
            status = (folder / DATABASE).stat()
            key = status.st_dev, status.st_ino
            return cls._open.get(key) or cls._open.setdefault(key, cls(folder))

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with _ERRORS:
            self._env = lmdb.open(
                os.fsencode(folder / DATABASE),
                subdir=False,
                map_size=_MAP_BYTES,
                max_dbs=64,
                max_readers=1024,
                mode=0o666,
                lib_version=0,
            )
            self._env.reader_check()  # A killed reader would pin old pages for ever.
            self._refuse_cut_off()
            self._tables = self._open_tables()

    @contextmanager
    def read(self) -> Iterator["Reader"]:
        """A consistent view. Keep it short: freed pages can't be reused while it lasts."""
        with _ERRORS, self._env.begin() as transaction:
            yield Reader(transaction, self._tables)

    @contextmanager
    def write(self) -> Iterator["Writer"]:
        """All or nothing, and on disk when the block ends. Writers of all processes take turns."""
        with _ERRORS, self._env.begin(write=True) as transaction:
            writer = Writer(transaction, self._tables)
            yield writer
            writer.flush()

    def copy(self, path: Path) -> None:
        """The database at one moment, without its free pages."""
        with _ERRORS, path.open("wb") as file:
            self._env.copyfd(file.fileno(), compact=True)

    def row_chunks(self, start: int = 0, size: int = 2_000) -> Iterator[list[int]]:
        """The rows from ``start`` on, ascending, with no transaction held in between."""
        while True:
            with self.read() as reader:
                rows = reader.rows_from(start, size)
            if not rows:
                return
            yield rows
            start = rows[-1] + 1

    def _refuse_cut_off(self) -> None:
        """Touching a mapped page past the file's end kills the process, so another one tries them all.

        A sound file can be short too, where its last pages were freed before they were ever written.
        """
        needed = (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]
        if (self.folder / DATABASE).stat().st_size < needed:
            probe = subprocess.run(
                [sys.executable, "-Pc", _PROBE, self.folder / DATABASE], capture_output=True
            )
            if probe.returncode:
                raise UnavailableError(f"{self.folder / DATABASE} is cut off: restore it from a snapshot")

    def _open_tables(self) -> dict[str, Any]:
        """py-lmdb keeps a table's handle only from a write transaction, so this waits for its turn."""
        with self._env.begin(write=True) as transaction:
            tables = {name: self._env.open_db(name.encode(), transaction) for name in _TABLES}
            if (version := int(transaction.get(b"format", b"0", tables["meta"]))) > FORMAT_VERSION:
                raise UnavailableError(
                    f"{self.folder} has format {version}, newer than {FORMAT_VERSION}: upgrade Lookalike"
                )
        return tables


class Reader:
    def __init__(self, transaction: "lmdb.Transaction[bytes]", tables: Mapping[str, Any]) -> None:
        self._transaction = transaction
        self._tables = tables

    @property
    def generation(self) -> int:
        """Grows with every commit."""
        return self._transaction.id()

    @property
    def is_set_up(self) -> bool:
        return self._get("meta", b"settings") is not None

    @cached_property
    def settings(self) -> Settings:
        if (settings := self._document(b"settings", Settings)) is None:
            raise UnavailableError("the index was never set up: run `lookalike index`")
        return settings

    @property
    def next_settings(self) -> Settings | None:
        """What an unfinished rebuild is working towards."""
        return self._document(b"next_settings", Settings)

    @cached_property
    def indexes(self) -> Indexes | None:
        return self._document(b"indexes", Indexes)

    @cached_property
    def next_row(self) -> int:
        """Above every row there has ever been."""
        return int(self._get("meta", b"next_row") or 0)

    def count(self, table: str = "records") -> int:
        return self._transaction.stat(self._tables[table])["entries"]

    def count_in(self, name: str, column: Column) -> int:
        return self.count(table_of(name, column))

    def has(self, row: int) -> bool:
        return self._get("records", row.to_bytes(4)) is not None

    def find(self, id: str) -> int | None:
        """The row of an id."""
        value = self._get("ids", _id_key(id))
        return int.from_bytes(value) if value else None

    def row_of(self, id: str) -> int:
        if (row := self.find(id)) is None:
            raise NotFoundError(f"no picture has the id {id!r}")
        return row

    def find_file(self, path: bytes) -> tuple[int, int, int] | None:
        """The row of an indexed file, with the size and modification time that it had then."""
        value = self._get("files", _key(path))
        return _FILE.unpack(value) if value else None

    def record(self, row: int) -> Record:
        return _decode_record(self._transaction.get(row.to_bytes(4), b"", self._tables["records"]))

    def records(self, start: int = 0) -> Iterator[tuple[int, Record]]:
        cursor = self._cursor("records")
        if cursor.set_range(start.to_bytes(4)):
            yield from ((int.from_bytes(key), _decode_record(value)) for key, value in cursor)

    def records_of(self, rows: Iterable[int]) -> list[tuple[int, Record]]:
        """Those of the rows that still exist."""
        found = self._cursor("records").getmulti([row.to_bytes(4) for row in rows])
        return [(int.from_bytes(key), _decode_record(value)) for key, value in found]

    def rows(self) -> Ints:
        """Every record's row, ascending."""
        return self.rows_in(_EVERY_ROW, _EVERY_ROW + b"\xff" * 4)

    def rows_with_content(self, content_hash: bytes) -> Ints:
        term = _content_term(content_hash)
        return self.rows_in(term, term + b"\xff" * 4)

    def rows_in(self, start: bytes, stop: bytes) -> Ints:
        return postings.rows_in(self._cursor("postings"), start, stop)

    def column_terms(self, row: int) -> set[bytes]:
        return {
            _prefix(table) + term
            for table, recipe in _COLUMN_TABLES.items()
            if recipe.terms and (value := self._get(table, row.to_bytes(4)))
            for term in recipe.terms(value)
        }

    def postings(self) -> Iterator[tuple[bytes, int]]:
        return postings.pairs(self._cursor("postings"))

    def codes(
        self, names: Sequence[str], rows: Sequence[int], settings: Settings | None = None
    ) -> tuple[list[int], dict[str, list[bytes]]]:
        """Those of the rows that exist, in order, and what each of the columns holds for them."""
        columns = (settings or self.settings).columns
        keys = [row.to_bytes(4) for row in rows]
        codes, found = {}, []
        for name in names:
            found = self._cursor(table_of(name, columns[name])).getmulti(keys)
            codes[name] = [value for _, value in found]
        return list(rows) if len(found) == len(keys) else [int.from_bytes(key) for key, _ in found], codes

    def code(self, name: str, row: int) -> bytes:
        return self._get(table_of(name, self.settings.columns[name]), row.to_bytes(4)) or b""

    def rows_from(self, start: int, most: int) -> list[int]:
        cursor = self._cursor("records")
        keys = cursor.iternext(values=False) if cursor.set_range(start.to_bytes(4)) else ()
        return [int.from_bytes(key) for key in islice(keys, most)]

    def _document(self, key: bytes, kind: type[_T]) -> _T | None:
        stored = self._get("meta", key)
        return _parsed(stored, kind) if stored else None  # type: ignore[arg-type]

    def _get(self, table: str, key: bytes) -> bytes | None:
        return self._transaction.get(key, None, self._tables[table])

    def _cursor(self, table: str) -> "lmdb.Cursor[bytes]":
        return self._transaction.cursor(self._tables[table])


class Writer(Reader):
    def __init__(self, transaction: "lmdb.Transaction[bytes]", tables: Mapping[str, Any]) -> None:
        super().__init__(transaction, tables)
        self._postings = postings.Changes()

    def put(self, old_row: int | None, record: Record, columns: Mapping[str, bytes]) -> None:
        """Store a record in the place of ``old_row``. Only that row may have its id or its file."""
        if old_row is not None:
            if self.record(old_row).content_hash == record.content_hash:
                return self.rewrite(old_row, record)
            self.delete(old_row)
        row, self.next_row = self.next_row, self.next_row + 1
        self._put("meta", b"next_row", b"%d" % self.next_row)
        for name, column in self.settings.columns.items():
            self.put_value(name, column, row, columns[name], append=True)
        self._link(row, record, append=True)

    def rewrite(self, row: int, record: Record) -> None:
        """Change the record of an unchanged picture."""
        self._unlink(row)
        self._link(row, record, append=False)

    def delete(self, row: int) -> Record:
        record = self._unlink(row)
        self._postings.set(row, self.column_terms(row), present=False)
        for table in ("records", *_COLUMN_TABLES):
            self._transaction.delete(row.to_bytes(4), db=self._tables[table])
        return record

    def put_value(self, name: str, column: Column, row: int, value: bytes, *, append: bool = False) -> None:
        self._put(table := table_of(name, column), row.to_bytes(4), value, append=append)
        if terms := RECIPES[name].terms:
            self._postings.set(row, (_prefix(table) + term for term in terms(value)), present=True)

    def clear(self, name: str, column: Column) -> None:
        self._transaction.drop(self._tables[table_of(name, column)], delete=False)
        postings.drop(self._cursor("postings"), term_prefix(name, column))

    def save_settings(self, settings: Settings) -> None:
        self.settings = settings
        self._put("meta", b"format", b"%d" % FORMAT_VERSION)
        self._put("meta", b"settings", msgspec.json.encode(settings))
        self._put("meta", b"next_settings", b"")

    def save_next_settings(self, settings: Settings) -> None:
        self._put("meta", b"next_settings", msgspec.json.encode(settings))

    def save_indexes(self, indexes: Indexes | None) -> None:
        self.indexes = indexes
        self._put("meta", b"indexes", msgspec.json.encode(indexes) if indexes else b"")

    def require_columns(self, settings: Settings) -> None:
        """Refuse pictures that were described just before a rebuild switched over."""
        if settings.columns != self.settings.columns:
            raise UnavailableError("the index's features changed meanwhile: try again")

    def require_next_settings(self, settings: Settings) -> None:
        if self.next_settings != settings:
            raise UnavailableError("another rebuild of this index has taken over")

    def flush(self) -> None:
        self._postings.write(self._cursor("postings"))

    def _link(self, row: int, record: Record, *, append: bool) -> None:
        self._put("records", row.to_bytes(4), msgspec.msgpack.encode(record), append=append)
        self._put("ids", _id_key(record.id), row.to_bytes(4))
        if record.path:
            self._put("files", _key(record.path), _FILE.pack(row, record.file_bytes, record.modified_ns))
        self._postings.set(row, terms_of(record), present=True)

    def _unlink(self, row: int) -> Record:
        record = self.record(row)
        self._transaction.delete(_id_key(record.id), db=self._tables["ids"])
        if record.path:
            self._transaction.delete(_key(record.path), db=self._tables["files"])
        self._postings.set(row, terms_of(record), present=False)
        return record

    def _put(self, table: str, key: bytes, value: bytes, *, append: bool = False) -> None:
        if not self._transaction.put(key, value, append=append, db=self._tables[table]):
            raise UnavailableError("the index's rows are out of order: run `lookalike verify`")


def table_of(name: str, column: Column) -> str:
    return f"{name}.{column.slot}"


def term_prefix(name: str, column: Column) -> bytes:
    """What the terms of a column's values start with."""
    return _prefix(table_of(name, column))


def _prefix(table: str) -> bytes:
    return b"\0%s\0" % table.encode()


def terms_of(record: Record) -> list[bytes]:
    return [
        _EVERY_ROW,
        _content_term(record.content_hash),
        *metadata.terms(record.metadata),
        *keywords.terms(record),
    ]


def _content_term(content_hash: bytes) -> bytes:
    return b"\0hash" + content_hash


def _id_key(id: str) -> bytes:
    return _key(id.encode(errors="surrogatepass"))


@lru_cache(maxsize=16)
def _parsed(document: bytes, kind: type[_T]) -> _T:
    return msgspec.json.decode(document, type=kind)

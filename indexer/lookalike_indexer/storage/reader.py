"""A consistent view of an index's database."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress, islice
from typing import Any, TypeVar

import lmdb
import msgspec
import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_core.errors import UnavailableError
from lookalike_indexer.filters.terms import PAST, has_term
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.learned_map import LearnedMap, pulled
from lookalike_indexer.schema.settings import Column, FeatureSpec, Settings
from lookalike_indexer.storage import layout, postings
from lookalike_indexer.storage.index_files import Indexes
from lookalike_indexer.storage.rows import RowReader

_T = TypeVar("_T")

decode_record = msgspec.msgpack.Decoder(Record).decode


class Reader(RowReader):
    """Get one from ``Store.read``."""

    def __init__(
        self, transaction: "lmdb.Transaction[bytes]", tables: Mapping[str, Any], known: dict[str, Any]
    ) -> None:
        self._transaction = transaction
        self._tables = tables
        self._known = known
        """What was read from ``meta``. Readers of one generation share it."""

    @property
    def generation(self) -> int:
        """A number that grows with every commit."""
        return self._transaction.id()

    @property
    def is_set_up(self) -> bool:
        return self.meta(b"schema") is not None

    @property
    def settings(self) -> Settings:
        settings: Settings | None = self._known.get("settings")
        if settings is None:
            if (settings := self._document(b"schema", Settings)) is None:
                raise UnavailableError("the index was never set up: run `lookalike index`")
            self._known["settings"] = settings
        return settings

    @property
    def next_settings(self) -> Settings | None:
        """What an unfinished rebuild is working towards."""
        return self._document(b"next_schema", Settings)

    @property
    def indexes(self) -> Indexes | None:
        """The FAISS files. An older version's may count as absent, and are then rebuilt."""
        if "indexes" not in self._known:
            try:
                self._known["indexes"] = self._document(b"indexes", Indexes)
            except msgspec.ValidationError:
                self._known["indexes"] = None
        indexes: Indexes | None = self._known["indexes"]
        return indexes

    @property
    def next_row(self) -> int:
        """The number that the next new row gets. It is above every row there has ever been."""
        if "next_row" not in self._known:
            self._known["next_row"] = int(self.meta(b"next_row") or 0)
        row: int = self._known["next_row"]
        return row

    @property
    def edits(self) -> int:
        """A number that grows with every commit that changes or deletes a record."""
        return int(self.meta(b"edits") or 0)

    def rows_edited_since(self, edits: int) -> Ints | None:
        """The rows whose records were changed or deleted since ``edits``. None if that is no longer known."""
        if (now := self.edits) - edits > layout.KEPT_EDITS:
            return None
        rows = (self.meta(layout.edit_key(number)) or b"" for number in range(edits, now))
        return np.frombuffer(b"".join(rows), "<u4")

    def meta(self, key: bytes) -> bytes | None:
        return self._get("meta", key)

    def count(self, table: str = "records") -> int:
        return self._transaction.stat(self._tables[table])["entries"]

    def count_in(self, name: str, column: Column) -> int:
        return self.count(layout.table_of(name, column))

    def count_of(self, name: str) -> int:
        """How many rows have a value in one of the index's columns."""
        return self.count_in(name, self.settings.columns[name])

    def has(self, row: int) -> bool:
        return self._get("records", row.to_bytes(4)) is not None

    def find(self, id: str) -> int | None:
        """The row of an id."""
        value = self._get("by_id", layout.id_key(id))
        return int.from_bytes(value) if value else None

    def find_files(self, path: bytes) -> list[tuple[int, int, int]]:
        """The rows of an indexed file, ascending, each with the size and modification time it had then."""
        return list(layout.FILE_ENTRY.iter_unpack(self._get("files", layout.path_key(path)) or b""))

    def record(self, row: int) -> Record:
        return decode_record(self._transaction.get(row.to_bytes(4), b"", self._tables["records"]))

    def records(self, start: int = 0) -> Iterator[tuple[int, Record]]:
        cursor = self._cursor("records")
        if cursor.set_range(start.to_bytes(4)):
            yield from ((int.from_bytes(key), decode_record(value)) for key, value in cursor)

    def records_of(self, rows: Iterable[int]) -> list[tuple[int, Record]]:
        """Those of the rows that still exist."""
        found = self._cursor("records").getmulti([row.to_bytes(4) for row in rows])
        return [(int.from_bytes(key), decode_record(value)) for key, value in found]

    def records_at(self, paths: Sequence[bytes]) -> dict[bytes, list[tuple[int, Record]]]:
        """For those of the paths that are indexed, their rows and records, ascending."""
        files = self._cursor("files").getmulti(list({layout.path_key(path) for path in paths}))
        size = layout.FILE_ENTRY.size
        keys = [entries[at : at + 4] for _, entries in files for at in range(0, len(entries), size)]
        found: dict[bytes, list[tuple[int, Record]]] = {}
        for key, value in self.packed_records(keys):
            record = decode_record(value)
            found.setdefault(record.path or b"", []).append((int.from_bytes(key), record))
        return found

    def packed_records(self, keys: list[bytes]) -> list[tuple[bytes, bytes]]:
        """For those of the 4-byte rows that exist, the row and what ``decode_record`` reads."""
        return self._cursor("records").getmulti(keys)

    def rows(self) -> Ints:
        """Every record's row, ascending."""
        return self.rows_in(layout.EVERY_ROW, layout.EVERY_ROW + b"\xff" * 4)

    def rows_between(self, start: int, stop: int) -> Ints:
        """The rows from ``start`` up to ``stop`` that hold a record, ascending."""
        first, last = (layout.EVERY_ROW + postings.block_of(row) for row in (start, stop))
        rows = self.rows_in(first, last + b"\0")
        return rows[(rows >= start) & (rows < stop)]

    def rows_of(self, name: str) -> Ints:
        """The rows that have a value in one of the index's columns, ascending."""
        if self.count_of(name) == self.count():
            return self.rows()
        keys = self._cursor(layout.table_of(name, self.settings.columns[name])).iternext(values=False)
        return np.frombuffer(b"".join(keys), ">u4").astype(np.uint32)

    def rows_from(self, start: int, most: int) -> list[int]:
        cursor = self._cursor("records")
        keys = cursor.iternext(values=False) if cursor.set_range(start.to_bytes(4)) else ()
        return [int.from_bytes(key) for key in islice(keys, most)]

    def rows_with_content(self, content_hash: bytes) -> Ints:
        """The rows of a picture's exact copies. Records without a picture have none."""
        return self._rows_with(layout.content_term(content_hash)) if content_hash else np.empty(0, np.uint32)

    def rows_with_signature(self, signature: bytes) -> Ints:
        """The rows of the pictures that look the same at a glance."""
        table = layout.table_of(SIGNATURE, self.settings.columns[SIGNATURE])
        [term] = layout.TABLES_WITH_TERMS[table](signature)
        return self._rows_with(layout.table_prefix(table) + term)

    def rows_of_product(self, product: str) -> Ints:
        """The rows of a product's photos, apart from its main one."""
        return self._rows_with(layout.product_term(product))

    @property
    def has_products(self) -> bool:
        """Whether any product has several photos."""
        if "has_products" not in self._known:
            self._known["has_products"] = has_term(self, layout.PRODUCTS)
        return bool(self._known["has_products"])

    def product_rows(self) -> Ints | None:
        """For each row number, one row that stands for all photos of its product. None without products."""
        if self.has_products and "product_rows" not in self._known:
            owners, firsts = np.arange(self.next_row), dict[bytes, int]()
            for term, rows in self.postings_in(layout.PRODUCTS, layout.PRODUCTS + PAST):
                owners[rows] = firsts.setdefault(term.removeprefix(layout.PRODUCTS), rows.item(0))
            for key, main in self._cursor("by_id").getmulti(list(firsts)):
                owners[int.from_bytes(main)] = firsts[key]
            self._known["product_rows"] = owners
        return self._known.get("product_rows")

    def _rows_with(self, term: bytes) -> Ints:
        return self.rows_in(term, term + PAST)

    def rows_in(self, start: bytes, stop: bytes) -> Ints:
        """The rows of the terms from ``start`` up to ``stop``."""
        return postings.rows_in(self._cursor("terms"), start, stop)

    def mark_rows(self, flags: Flags, start: bytes, stop: bytes) -> None:
        flags[self.rows_in(start, stop)] = True

    def postings_in(
        self, start: bytes, stop: bytes, *, reverse: bool = False
    ) -> Iterator[tuple[bytes, Ints]]:
        """Lazily, the terms from ``start`` up to ``stop``. A term comes once for each block of its rows."""
        return postings.entries(self._cursor("terms"), start, stop, reverse=reverse)

    def postings_table(self, start: bytes, stop: bytes, most_terms: int) -> postings.Table | None:
        """All the terms from ``start`` up to ``stop`` with their rows. None if they are too many."""
        return postings.table(self._cursor("terms"), start, stop, most_terms)

    def postings(self) -> Iterator[tuple[bytes, int]]:
        return postings.pairs(self._cursor("terms"))

    def column_terms(self, row: int) -> set[bytes]:
        """The terms of a row's stored values, such as its relationships."""
        return {
            layout.table_prefix(table) + term
            for table, terms in layout.TABLES_WITH_TERMS.items()
            if table in self._tables and (value := self._get(table, row.to_bytes(4)))
            if table.rpartition(".")[0] not in self.settings.specs
            for term in terms(value)
        }

    def codes(
        self, names: Sequence[str], rows: Sequence[int], settings: Settings | None = None
    ) -> tuple[list[int], dict[str, list[bytes]]]:
        """Those of the rows that have a value in each of the columns, in order, and the values."""
        columns = (settings or self.settings).columns
        keys = [row.to_bytes(4) for row in rows]
        found = {name: self._cursor(layout.table_of(name, columns[name])).getmulti(keys) for name in names}
        if all(len(pairs) == len(keys) for pairs in found.values()):
            return list(rows), {name: [value for _, value in pairs] for name, pairs in found.items()}
        values = {name: dict(pairs) for name, pairs in found.items()}
        for held in values.values():
            keys = [key for key in keys if key in held]
        codes = {name: [held[key] for key in keys] for name, held in values.items()}
        return [int.from_bytes(key) for key in keys], codes

    def code(self, name: str, row: int) -> bytes:
        """A row's value in a column. It is empty if the row has none."""
        return self._get(layout.table_of(name, self.settings.columns[name]), row.to_bytes(4)) or b""

    def values(self, name: str, keys: list[bytes]) -> list[tuple[bytes, bytes]]:
        """For those of the 4-byte rows that have a value in a column, the row and the value."""
        return self._cursor(layout.table_of(name, self.settings.columns[name])).getmulti(keys)

    def scan(self, name: str, start: int = 0) -> Iterator[tuple[bytes, bytes]]:
        """A column's 4-byte rows and values, from the row ``start`` on."""
        cursor = self._cursor(layout.table_of(name, self.settings.columns[name]))
        return cursor.iternext() if cursor.set_range(start.to_bytes(4)) else iter(())

    def sample(self, name: str, size: int) -> list[bytes]:
        """Up to ``size`` values of a column, from seeded random rows."""
        rows = self.rows_of(name)
        chosen = np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False)
        return self.codes([name], chosen.tolist())[1][name]

    def cached(self, key: bytes) -> bytes | None:
        """What ``Store.cache`` keeps under a key."""
        return self._get("cache", key)

    def packed_map(self, name: str) -> bytes:
        """The ``LearnedMap`` of a derived feature, as it is stored."""
        return self.meta(layout.map_key(name, self.settings.columns[name])) or b""

    def derive(self, spec: FeatureSpec, made_by: LearnedMap, rows: Sequence[int]) -> list[tuple[int, bytes]]:
        """For those of the rows that have any input of a derived feature, the row and the feature's code."""
        keys = [row.to_bytes(4) for row in rows]
        places = {key: place for place, key in enumerate(keys)}
        sums, has_any = np.zeros((len(rows), spec.length), np.float32), np.zeros(len(rows), np.bool_)
        for source in map(self.settings.specs.__getitem__, spec.inputs):
            if found := self.values(source.name, keys):
                having = [places[key] for key, _ in found]
                vectors = source.metric.unpack([code for _, code in found], source.length)
                sums[having] += made_by.term(source, vectors)
                has_any[having] = True
        codes = spec.metric.pack_many(pulled(sums[has_any], made_by.prototypes))
        return list(zip(compress(rows, has_any), codes, strict=True))

    def _document(self, key: bytes, kind: type[_T]) -> _T | None:
        stored = self.meta(key)
        return _parsed(stored, kind) if stored else None  # type: ignore[arg-type]

    def _get(self, table: str, key: bytes) -> bytes | None:
        return self._transaction.get(key, None, self._tables[table])

    def _cursor(self, table: str) -> "lmdb.Cursor[bytes]":
        return self._transaction.cursor(self._tables[table])


@lru_cache(maxsize=512)
def _parsed(document: bytes, kind: type[_T]) -> _T:
    return msgspec.json.decode(document, type=kind)

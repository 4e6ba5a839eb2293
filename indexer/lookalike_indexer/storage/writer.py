"""One write transaction. It keeps records, columns, look-up tables and postings in step."""

import os
import struct
from collections.abc import Callable, Container, Mapping
from typing import Any

import lmdb
import msgspec
from msgspec.structs import replace

from lookalike_core.errors import UnavailableError
from lookalike_indexer.records import Record
from lookalike_indexer.schema import centring, spread
from lookalike_indexer.schema.settings import Column, Settings
from lookalike_indexer.storage import layout, postings
from lookalike_indexer.storage.index_files import Indexes
from lookalike_indexer.storage.reader import Reader

MOST_PENDING_POSTINGS = 50_000
DERIVED_AT_ONCE = 500

_encode = msgspec.msgpack.Encoder().encode


class FeaturesChangedError(UnavailableError):
    """A rebuild switched over between the describing of a picture and its commit."""


class Writer(Reader):
    """Get one from ``Store.write``."""

    def __init__(
        self,
        transaction: "lmdb.Transaction[bytes]",
        tables: Mapping[str, Any],
        open_table: Callable[[str], Any],
    ) -> None:
        self.tables = dict(tables)
        """Handles by name, with those of the tables that this transaction has made."""
        super().__init__(transaction, self.tables, {})
        self._open_table = open_table
        self._postings = postings.Changes()
        self._added_rows: list[int] = []
        self._changed_blocks: set[int] = set()
        self._edited_rows: set[int] = set()

    def put(self, old_row: int | None, record: Record, columns: Mapping[str, bytes]) -> int:
        """Store a record in the place of ``old_row``, and return its row: a new one unless no value changes.

        Values that ``columns`` lacks are carried over from the old row: the caller's own vectors always, and
        those computed from pixels if the picture is the same. ``flush`` makes a new row's derived values.
        """
        settings = self.settings
        if old_row is not None:
            same_picture = self.record(old_row).content_hash == record.content_hash
            carried = settings.columns if same_picture else settings.caller_features
            held = {name: code for name in carried if (code := self.code(name, old_row))}
            if same_picture and all(held.get(name) == code for name, code in columns.items() if code):
                self.rewrite(old_row, record)
                return old_row
            columns = held | {name: code for name, code in columns.items() if code}
            if record.first_row is None:
                record = replace(record, first_row=old_row)
            self.delete(old_row)
        row = self.next_row
        self._known["next_row"] = row + 1
        self._added_rows.append(row)
        for name, column in settings.columns.items():
            if code := columns.get(name, b""):
                self.put_value(name, column, row, code, append=True)
        self._link(row, record, append=True)
        return row

    def rewrite(self, row: int, record: Record) -> None:
        """Change the record of an unchanged picture."""
        self._unlink(row)
        self._link(row, record, append=False)

    def delete(self, row: int) -> Record:
        record = self._unlink(row)
        self._postings.set(row, self.column_terms(row), present=False)
        for table, handle in self._tables.items():
            if table == "records" or table not in layout.TABLES:
                self._transaction.delete(row.to_bytes(4), db=handle)
        return record

    def put_value(self, name: str, column: Column, row: int, value: bytes, *, append: bool = False) -> None:
        self._put(table := layout.table_of(name, column), row.to_bytes(4), value, append=append)
        self._changed_blocks.add(row // layout.BLOCK_ROWS)
        if table in layout.TABLES_WITH_TERMS and name not in self.settings.specs:
            self.post_value(name, column, row, value)

    def post_value(self, name: str, column: Column, row: int, value: bytes) -> None:
        """List a row under the terms of its value in a column, if that column has terms."""
        if terms := layout.TABLES_WITH_TERMS.get(table := layout.table_of(name, column)):
            self._post(row, [layout.table_prefix(table) + term for term in terms(value)], present=True)

    def retire_table(self, table: str, *, into: str | None = None) -> None:
        """Delete a table of an older format, after moving its entries ``into`` an empty one."""
        if into:
            self._cursor(into).putmulti(self._cursor(table), append=True)
        self._transaction.drop(self.tables.pop(table), delete=True)

    def clear(self, name: str, column: Column) -> None:
        """Empty a column's table."""
        self._transaction.delete(layout.map_key(name, column), db=self._tables["meta"])
        self._transaction.drop(self._ensure(layout.table_of(name, column)), delete=False)
        postings.drop(self._cursor("terms"), layout.term_prefix(name, column))

    def save_map(self, name: str, column: Column, packed: bytes) -> None:
        self.put_meta(layout.map_key(name, column), packed)

    def switch_to(self, settings: Settings) -> None:
        """Save settings, and empty the columns that they no longer have."""
        for name, column in self.settings.columns.items():
            if (kept := settings.columns.get(name)) is None or kept.slot != column.slot:
                self.clear(name, column)
        self.save_settings(settings)

    def save_settings(self, settings: Settings) -> None:
        self._known["settings"] = settings
        self.put_meta(b"format", b"%d" % layout.FORMAT_VERSION)
        self._save_schema(b"schema", settings)
        self.ensure_identity()

    def ensure_identity(self) -> None:
        """Give the index a random name, which its copies keep, and which tells it from all others."""
        if not self.meta(b"identity"):
            self.put_meta(b"identity", os.urandom(16))

    def save_next_settings(self, settings: Settings | None) -> None:
        self._save_schema(b"next_schema", settings)

    def save_indexes(self, indexes: Indexes | None) -> None:
        self._known["indexes"] = indexes
        self.put_meta(b"indexes", msgspec.json.encode(indexes) if indexes else b"")

    def put_meta(self, key: bytes, value: bytes) -> None:
        self._put("meta", key, value)

    def cache(self, entries: Mapping[bytes, bytes], keep_only: Container[bytes] | None) -> None:
        cursor = self._cursor("cache")
        if keep_only is not None:
            for key in [key for key in cursor.iternext(values=False) if key not in keep_only]:
                self._transaction.delete(key, db=self._tables["cache"])
        cursor.putmulti(entries.items())

    def require_columns(self, settings: Settings) -> None:
        """Refuse pictures that were described just before a rebuild switched over."""
        if settings.picture_columns != self.settings.picture_columns:
            raise FeaturesChangedError("the index's features changed meanwhile: try again")

    def require_next_settings(self, settings: Settings) -> None:
        if self.next_settings != settings:
            raise UnavailableError("another rebuild of this index has taken over")

    def derive_postings(self) -> None:
        """Make all postings anew from the records and their columns."""
        self._transaction.drop(self._tables["terms"], delete=False)
        for row, record in self.records():
            self._post(row, [*layout.terms_of(record), *self.column_terms(row)], present=True)

    def measure_features(self) -> None:
        """Measure the spreads and the centres of those features that have enough new vectors."""
        specs = self.settings.specs
        measured = {
            name: spread.measured(spec, self.sample(name, spread.SAMPLE), count)
            for name, spec in specs.items()
            if spread.is_due(spec, count := self.count_of(name))
        }
        measured |= {
            name: centring.measured(spec, self.sample(name, centring.SAMPLE), self.next_row)
            for name, spec in specs.items()
            if spec.centred and centring.is_due(spec, self.count_of(name), self.next_row)
        }
        if measured:
            self.save_settings(replace(self.settings, specs=specs | measured))

    def flush(self) -> None:
        """Write what was gathered in memory. ``Store.write`` calls it before the commit."""
        for start in range(0, len(self._added_rows), DERIVED_AT_ONCE):
            self._put_derived(self._added_rows[start : start + DERIVED_AT_ONCE])
        self._postings.write(self._cursor("terms"))
        # Stamps are random, since a counter would repeat itself in an index that is restored from a backup.
        for block in self._changed_blocks:
            self.put_meta(layout.stamp_key(block), os.urandom(8))
        if self._edited_rows:
            self._log_edit(self._edited_rows if len(self._edited_rows) <= layout.MOST_EDITED_ROWS else None)
        if self._added_rows:
            self.put_meta(b"next_row", b"%d" % self.next_row)
            self.measure_features()

    def _log_edit(self, rows: set[int] | None) -> None:
        """Log a commit for ``rows_edited_since``. None, for too many rows, invalidates the whole log."""
        if rows:
            self.put_meta(layout.edit_key(self.edits), struct.pack(f"<{len(rows)}I", *rows))
        self.put_meta(b"edits", b"%d" % (self.edits + (1 if rows else layout.KEPT_EDITS + 1)))

    def _put_derived(self, rows: list[int]) -> None:
        """Compute the derived features of new rows. Older rows' vectors never change."""
        for name, spec in self.settings.derived.items():
            for row, code in self.derive(spec, self.map_of(name), rows):
                self.put_value(name, self.settings.columns[name], row, code)

    def _save_schema(self, key: bytes, settings: Settings | None) -> None:
        for name, column in settings.columns.items() if settings else ():
            self._ensure(layout.table_of(name, column))
        self.put_meta(key, msgspec.json.encode(settings) if settings else b"")

    def _ensure(self, table: str) -> Any:
        if table not in self.tables:
            self.tables[table] = self._open_table(table)
        return self.tables[table]

    def _link(self, row: int, record: Record, *, append: bool) -> None:
        self._put("records", key := row.to_bytes(4), _encode(record), append=append)
        self._transaction.put(layout.id_key(record.id), key, db=self._tables["by_id"])
        if record.path:
            entry = row, record.file_bytes, record.modified_ns
            self._save_file(record.path, sorted([*self.find_files(record.path), entry]))
        self._post(row, layout.terms_of(record), present=True)

    def _unlink(self, row: int) -> Record:
        self._edited_rows.add(row)
        record = self.record(row)
        key = layout.id_key(record.id)
        # Another row may have taken the id in this transaction.
        if self._get("by_id", key) == row.to_bytes(4):
            self._transaction.delete(key, db=self._tables["by_id"])
        if record.path:
            self._save_file(record.path, [entry for entry in self.find_files(record.path) if entry[0] != row])
        self._post(row, layout.terms_of(record), present=False)
        return record

    def _save_file(self, path: bytes, entries: list[tuple[int, int, int]]) -> None:
        if entries:
            self._put(
                "files", layout.path_key(path), b"".join(layout.FILE_ENTRY.pack(*one) for one in entries)
            )
        else:
            self._transaction.delete(layout.path_key(path), db=self._tables["files"])

    def _post(self, row: int, terms: list[bytes], *, present: bool) -> None:
        self._changed_blocks.add(row // layout.BLOCK_ROWS)
        if self._postings.set(row, terms, present=present) > MOST_PENDING_POSTINGS:
            self._postings.write(self._cursor("terms"))

    def _put(self, table: str, key: bytes, value: bytes, *, append: bool = False) -> None:
        if not self._transaction.put(key, value, append=append, db=self._tables[table]):
            raise UnavailableError("the index's rows are out of order: run `lookalike verify`")

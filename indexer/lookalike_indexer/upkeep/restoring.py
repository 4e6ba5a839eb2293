"""Turns the rows of an export back into changes.

An export is what a writer read earlier. So a record that the index has changed since, or not at all, takes
only what was edited in the file. Any other record takes all the row's fields and vectors.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.describing import ComputedColumns
from lookalike_indexer.records import Record, check_id, metadata
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources.files import upload_path
from lookalike_indexer.storage.migration import upgraded_record
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.upkeep.exporting import STORED, Stored, checksum
from lookalike_indexer.writing.changes import Change, Source

_decode = msgspec.msgpack.Decoder(Stored).decode


class Restorer:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self._newer = self._other_pictures = self._without_pixels = 0
        self._products: dict[str, tuple[str, dict[str, Any]]] = {}
        """By exported id, the products that differ from the export: their id, and the fields that do."""

    def changes(
        self,
        reader: Reader,
        packed: bytes,
        id: str,
        document: Mapping[str, Any] | None,
        cells: Mapping[str, Any],
        vectors: dict[str, bytes],
    ) -> list[Change]:
        """The changes for one row.

        Args:
            reader: The index, inside the write transaction.
            packed: The row's column ``stored``.
            id: Its id, which may have been edited.
            document: Its column ``metadata``, if it has that.
            cells: Its further columns of fields. A null removes a field.
            vectors: The codes of its own vectors, as their columns have them now.
        """
        try:
            stored = _decode(packed)
        except msgspec.DecodeError as error:
            raise InvalidInputError(f"its column {STORED} is damaged: {error}") from error
        edits = _edits(stored.record, document) | dict(cells)
        exported = upgraded_record(reader, stored.record, is_alone=True)
        row = _row_now(reader, exported, stored.columns) if check_id(id) == exported.id else None
        is_its_export = row is not None
        row = row if is_its_export else reader.find(id)
        held = None if row is None else reader.record(row)
        is_behind = held is not None and is_its_export and held.revision >= exported.revision

        change = Change(held.id if held else id, vectors=self._exact(stored, vectors), alone=True)
        if held and row is not None and is_behind:
            is_newer = held.revision > exported.revision
            self._newer += is_newer or held.given != exported.given
            change.vectors = {
                name: code
                for name, code in change.vectors.items()
                # An export of format 2 can't tell whether a vector was edited.
                if not reader.code(name, row)
                or checksum(code) != stored.checksums.get(name, checksum(code) if is_newer else None)
            }
        else:
            product, since = self._products.get(exported.product, (exported.product, {}))
            change.set, change.remove = _set_and_removed(metadata.overlaid(exported.given, since))
            change.version, change.product = (exported.created_ns, exported.revision), product
        if not exported.product:
            now = (held.given if held and is_behind else exported.given) | edits
            if "product" in exported.given and (
                (since := _differences(exported.given, now)) or change.id != exported.id
            ):
                self._products[exported.id] = change.id, since

        if exported.has_picture and not (held and held.content_hash == exported.content_hash):
            is_replaceable = (
                is_its_export and not is_behind and bool(exported.path or not (held and held.kept))
            )
            if held and held.has_picture and not is_replaceable:
                self._other_pictures += not is_behind
            else:
                self._give_picture(change, exported, stored.columns)
        elif not (held or change.vectors):
            raise InvalidInputError("a record needs a picture or a vector")
        return [change, Change(change.id, *_set_and_removed(edits))] if edits else [change]

    def notices(self) -> list[str]:
        counts = {
            "records that have changed since the export took only what was edited in the file ({:,}):"
            " to have them as they were, delete them first": self._newer,
            "records that have another picture than the export's kept their own ({:,})": self._other_pictures,
            "uploaded pictures came without their pixels ({:,}), which an export does not hold: upload them"
            " again, or copy the index with `lookalike snapshot`": self._without_pixels,
        }
        return [text.format(count) for text, count in counts.items() if count]

    def _exact(self, stored: Stored, vectors: dict[str, bytes]) -> dict[str, bytes]:
        """The caller's vectors keep their exported codes unless the file has changed them."""
        codes = dict(vectors)
        for name in stored.columns.keys() & vectors.keys():
            spec, old = self._settings.specs[name], stored.columns[name]
            if len(old) == len(vectors[name]) and vectors[name] == spec.metric.repack(old, spec.length):
                codes[name] = old
        if not stored.record.has_picture:  # Such a record may have been given vectors of built-in features.
            codes |= self._picture_codes(stored.columns)
        return codes

    def _give_picture(self, change: Change, exported: Record, columns: dict[str, bytes]) -> None:
        codes = self._picture_codes(columns)
        if SIGNATURE not in codes:
            raise InvalidInputError("its picture was not described with the features of this index")
        change.picture, change.source = ComputedColumns.of(exported, codes), Source.of(exported)
        if exported.kept:
            with suppress(FileNotFoundError):
                change.upload = upload_path(self._folder, exported.content_hash).read_bytes()
            self._without_pixels += not (change.upload or exported.path)

    def _picture_codes(self, columns: dict[str, bytes]) -> dict[str, bytes]:
        return {name: code for name, code in columns.items() if name in self._settings.picture_columns}


def _row_now(reader: Reader, exported: Record, columns: Mapping[str, bytes]) -> int | None:
    """The row of the very record that was exported. An id follows its file, so it may have another now."""

    def is_it(row: int) -> bool:
        record = reader.record(row)
        if exported.created_ns or record.created_ns:
            return record.created_ns == exported.created_ns
        return record.inode == exported.inode  # All that format 2 has, and a rename keeps it.

    by_id = reader.find(exported.id)
    if by_id is not None and is_it(by_id):
        return by_id
    if exported.source_path and SIGNATURE in columns:
        for row in filter(reader.has, map(int, reader.rows_with_signature(columns[SIGNATURE]))):
            # Products that share a photo share its inode, but their ids never follow it.
            if is_it(row) and (exported.created_ns or reader.record(row).source_path != exported.source_path):
                return row
    return None if by_id is None or exported.created_ns or reader.record(by_id).created_ns else by_id


def _edits(exported: Record, document: Mapping[str, Any] | None) -> dict[str, Any]:
    """The fields that differ from what the export wrote, with None for those that were removed."""
    if document is None:
        return {}
    fields = exported.metadata
    edits = _differences(msgspec.json.decode(msgspec.json.encode(fields)), document)
    for name, value in edits.items():
        if isinstance(value, str) and not isinstance(fields.get(name), str):  # JSON has no dates.
            edits[name] = as_date(value) or value
            if isinstance(fields.get(name), datetime) and edits[name] is value:
                raise InvalidInputError(f"{value!r} in {name!r} is no date: write it like 2024-12-31")
    return edits


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    if metadata.are_same(old, new):
        return {}
    changed = (name for name in new if not metadata.are_same({name: old.get(name)}, {name: new[name]}))
    return dict.fromkeys(old.keys() - new.keys()) | {name: new[name] for name in changed}


def _set_and_removed(fields: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    given = metadata.checked({name: value for name, value in fields.items() if value is not None})
    return given, tuple(fields.keys() - given.keys())


def as_date(value: object) -> datetime | None:
    """The date that a text gives as in 2024-12-31, with or without a time, if it does."""
    with suppress(ValueError):
        return datetime.fromisoformat(value) if isinstance(value, str) and value[4:8:3] == "--" else None
    return None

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
    def __init__(self, folder: Path, settings: Settings, date_fields: set[str]) -> None:
        """``date_fields`` are those that the index holds as dates. Those of the rows are added."""
        self._folder, self._settings, self._date_fields = folder, settings, date_fields
        self._newer = self._other_pictures = self._without_pixels = 0

    def change(
        self,
        reader: Reader,
        packed: bytes,
        id: str,
        document: Mapping[str, Any] | None,
        cells: Mapping[str, Any],
        vectors: dict[str, bytes],
    ) -> Change:
        """The change for one row.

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
        edits = self._edits(stored.record, document) | dict(cells)
        exported = upgraded_record(reader, stored.record)
        row = reader.find(check_id(id))
        held = None if row is None else reader.record(row)
        is_its_export = held is not None and (held.created_ns, held.id) == (exported.created_ns, exported.id)
        is_behind = held is not None and is_its_export and held.revision >= exported.revision

        set = metadata.checked({name: value for name, value in edits.items() if value is not None})
        change = Change(id, set, tuple(edits.keys() - set.keys()), self._exact(stored, vectors))
        if held and row is not None and is_behind:
            self._newer += held.revision > exported.revision or held.given != exported.given
            change.vectors = {
                name: code
                for name, code in change.vectors.items()
                if checksum(code) != stored.checksums.get(name) or not reader.code(name, row)
            }
        else:
            change.set = metadata.overlaid(exported.given, set, change.remove)
            change.version = exported.created_ns, exported.revision
            change.alone = True  # The product's other photos have rows of their own.
            change.product = exported.product if id == exported.id else None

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
        return change

    def notices(self) -> list[str]:
        counts = {
            "records that have changed since the export took only what was edited in the file ({:,}):"
            " to have them as they were, delete them first": self._newer,
            "records that have another picture than the export's kept their own ({:,})": self._other_pictures,
            "uploaded pictures came without their pixels ({:,}), which an export does not hold: upload them"
            " again, or copy the index with `lookalike snapshot`": self._without_pixels,
        }
        return [text.format(count) for text, count in counts.items() if count]

    def _edits(self, exported: Record, document: Mapping[str, Any] | None) -> dict[str, Any]:
        """The fields that differ from what the export wrote, with None for those that were removed."""
        fields = exported.metadata
        self._date_fields.update(
            metadata.field_key(name) for name in fields if isinstance(fields[name], datetime)
        )
        written = msgspec.json.decode(msgspec.json.encode(fields))
        if document is None or metadata.are_same(document, written):
            return {}
        edits: dict[str, Any] = dict.fromkeys(written.keys() - document.keys())
        for name, value in document.items():
            if name in written and metadata.are_same({name: value}, {name: written[name]}):
                continue
            if metadata.field_key(name) in self._date_fields:  # JSON has no dates.
                if isinstance(fields.get(name), datetime) and isinstance(value, str) and not as_date(value):
                    raise InvalidInputError(f"{value!r} in {name!r} is no date: write it like 2024-12-31")
                value = as_date(value) or value
            edits[name] = value
        return edits

    def _exact(self, stored: Stored, vectors: dict[str, bytes]) -> dict[str, bytes]:
        """The caller's vectors keep their exported codes unless the file has changed them."""
        codes = dict(vectors)
        for name in stored.columns.keys() & vectors.keys():
            spec, old = self._settings.specs[name], stored.columns[name]
            if len(old) == len(vectors[name]) and vectors[name] == spec.metric.pack(
                spec.metric.unpack([old], spec.length)[0]
            ):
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


def as_date(value: object) -> datetime | None:
    """The date that a text gives in ISO 8601, if it does."""
    with suppress(ValueError):
        return datetime.fromisoformat(value) if isinstance(value, str) else None
    return None

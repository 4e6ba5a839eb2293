"""Changes to single records: uploads, metadata and deletes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from lookalike_indexer.describing import Describer
from lookalike_indexer.filters import Filter
from lookalike_indexer.records import Record, check_id, metadata
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources import files
from lookalike_indexer.storage.matching import matches_of
from lookalike_indexer.storage.store import Store
from lookalike_vision.errors import InvalidInputError


class Upload(NamedTuple):
    record: Record
    columns: dict[str, bytes]
    image: bytes
    settings: Settings


def describe(
    folder: Path, settings: Settings, image: bytes, id: str, given: Mapping[str, Any], keep: bool
) -> Upload:
    given = metadata.checked(given)
    description = Describer.of(settings, folder).describe(image)
    record = description.record(check_id(id or description.content_hash.hex()), given, kept=keep)
    return Upload(record, description.columns, image, settings)


def upsert(store: Store, uploads: Sequence[Upload]) -> list[bool]:
    created, replaced = [], []
    with store.write() as writer:
        for record, columns, image, settings in uploads:
            writer.require_columns(settings)
            if record.kept:
                files.keep_upload(store.folder, record.content_hash, image)
            if (row := writer.find(record.id)) is not None:
                replaced.append(writer.record(row))
            writer.put(row, record, columns)
            created.append(row is None)
    files.drop_uploads(store, (record.content_hash for record in replaced if record.kept))
    return created


def update_metadata(store: Store, id: str, changes: Mapping[str, Any], remove: Iterable[str]) -> Record:
    with store.write() as writer:
        record = writer.record(row := writer.row_of(id))
        record = replace(record, given=metadata.checked(metadata.overlaid(record.given, changes, remove)))
        writer.rewrite(row, record)
    return record


def delete(store: Store, ids: Sequence[str], where: Filter | str | None) -> int:
    if ids and where is not None:
        raise InvalidInputError("delete by ids or by a filter, not by both")
    with store.write() as writer:
        if where is None:
            rows = list({row for row in map(writer.find, ids) if row is not None})
        else:
            rows = matches_of(writer, where).rows().tolist()
        uploads = [record.content_hash for record in map(writer.delete, rows) if record.kept]
    files.drop_uploads(store, uploads)
    return len(rows)

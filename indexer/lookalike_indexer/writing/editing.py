"""Changes to single records: uploads, metadata and deletes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from numpy.typing import ArrayLike

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.describing import Describer
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.notices import mistaken_exception
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.records import Record, check_id, metadata
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources import files
from lookalike_indexer.storage.matching import matches_of
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_indexer.writing.vectors import pack, put_vectors, require_vectors, spec_of, without_picture
from lookalike_vision.embedded import read_tags

_DELETES_IN_A_COMMIT = 5_000
"""LMDB copies each page that a transaction changes, so one large delete could double the file."""


class Upload(NamedTuple):
    """A checked and described record, ready for ``upsert``."""

    record: Record
    columns: dict[str, bytes]
    image: bytes
    settings: Settings


def describe(
    folder: Path,
    settings: Settings,
    image: bytes | None,
    id: str,
    given: Mapping[str, Any],
    keep: bool,
    vectors: Mapping[str, ArrayLike] | None = None,
) -> Upload:
    """Check a record and compute its columns, outside any write transaction.

    Args:
        folder: The index.
        settings: Its settings.
        image: The picture's file. Without one, a record that exists keeps its picture.
        id: By default the picture's content hash.
        given: Its metadata. Without a picture and without metadata, a record that exists keeps what it has.
        keep: Whether the index keeps the file.
        vectors: The caller's own, by feature. A record that exists keeps those that are not given.

    Raises:
        InvalidInputError: The picture, id, metadata or a vector is wrong, or a required vector is missing.
    """
    codes = {name: pack(spec_of(settings, name), vector) for name, vector in (vectors or {}).items()}
    columns: dict[str, bytes] = {}
    if image is None:
        record = without_picture(id, given)
    else:
        given = metadata.checked(given)
        description = Describer.of(settings, folder).describe(image)
        id = check_id(id or description.content_hash.hex())
        record = description.record(id, given, kept=keep, embedded=read_tags(image))
        columns = description.columns
    with Store.at(folder).read() as reader:
        require_vectors(reader, reader.find(record.id), record, codes)
    return Upload(record, columns | codes, image or b"", settings)


def upsert(store: Store, uploads: Sequence[Upload]) -> list[bool]:
    """Store uploads in one commit. Returns for each whether its id was new."""
    created, replaced = [], []
    with store.write() as writer:
        for record, columns, image, settings in uploads:
            writer.require_columns(settings)
            if record.kept:
                files.keep_upload(store.folder, record.content_hash, image)
            created.append((row := writer.find(record.id)) is None)
            if not record.has_picture:
                put_vectors(writer, row, record, columns)
                continue
            if row is not None:
                replaced.append(writer.record(row))
            writer.put(row, record, columns)
    files.drop_uploads(store, (record.content_hash for record in replaced if record.kept))
    return created


def update_metadata(store: Store, id: str, changes: Mapping[str, Any], remove: Iterable[str]) -> Record:
    with store.write() as writer:
        record = writer.record(row := writer.row_of(id))
        record = replace(record, given=metadata.checked(metadata.overlaid(record.given, changes, remove)))
        writer.rewrite(row, record)
    return record


def delete(store: Store, ids: Sequence[str], where: Filter | str | None) -> int:
    """Remove records, and return how many there were. Ids go in one commit, a filter's matches in several."""
    if ids and where is not None:
        raise InvalidInputError("delete by ids or by a filter, not by both")
    if where is not None:
        return _delete_matching(store, parse_where(where) if isinstance(where, str) else where)
    with store.write() as writer:
        rows = {row for row in map(writer.find, ids) if row is not None}
        uploads = _delete_rows(writer, rows)
    files.drop_uploads(store, uploads)
    return len(rows)


def _delete_matching(store: Store, where: Filter) -> int:
    """A record goes only if it matches at that moment. Those that come after the start stay."""
    with store.read() as reader:
        left, generation = matches_of(reader, where).rows(), reader.generation
        if len(left) and (
            notice := mistaken_exception(reader, where, matches_all=len(left) == reader.count())
        ):
            raise InvalidInputError(
                f"nothing was removed, since the filter may not spare what it is meant to: {notice}"
            )
    deleted = 0
    while len(left):
        with store.write() as writer:
            if writer.generation != generation + 1:  # Someone else has written since.
                left = left[matches_of(writer, where).passing[left]]
            rows, left = left[:_DELETES_IN_A_COMMIT].tolist(), left[_DELETES_IN_A_COMMIT:]
            uploads, generation = _delete_rows(writer, rows), writer.generation
        files.drop_uploads(store, uploads)
        deleted += len(rows)
    return deleted


def _delete_rows(writer: Writer, rows: Iterable[int]) -> list[bytes]:
    """Returns the hashes of the uploaded files that they had."""
    return [record.content_hash for record in map(writer.delete, rows) if record.kept]

"""Converts a sync's records and changes to and from their messages, for both ends of the call."""

from typing import Any

from msgspec.structs import asdict

from lookalike.v1 import sync_pb2, values
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer.records import Record, metadata
from lookalike_indexer.syncing.receiving import Batch, SentChange
from lookalike_indexer.writing.changes import Change, Source
from lookalike_server import quotas
from lookalike_server.messages import filters

_NUMBERS = ("modified_ns", "depth", "stamp", "device", "inode", "gps")
_PLAIN = ("id", "new_id", "product", "inherits", "prefers_inherited", "absorbs", "delete", "alone")
"""The attributes that a change and its message have alike."""


def write_record(message: sync_pb2.ListSourcesResponse.Record, record: Record, signature: bytes) -> None:
    for name in ("id", "content_hash", "file_bytes", "width", "height", "product", "kept", "pixel_hash"):
        setattr(message, name, getattr(record, name))
    message.signature, message.synced = signature, bool(record.synced_path)
    values.fill(message.metadata, record.given)
    if record.source_path:
        _write_source(message.source, Source.of(record))


def read_record(message: sync_pb2.ListSourcesResponse.Record) -> tuple[Record, bytes]:
    """The record, and its signature."""
    source = asdict(_read_source(message.source))
    if message.synced:
        source["path"], source["synced_path"] = None, source["path"]
    record = Record(
        *(message.id, message.content_hash, message.file_bytes, message.width, message.height),
        taken=None,
        given=values.plain_metadata(message.metadata),
        kept=message.kept,
        pixel_hash=message.pixel_hash,
        product=message.product,
        **source,
    )
    return record, message.signature


def request_of(batch: Batch) -> sync_pb2.ApplyChangesRequest:
    request = sync_pb2.ApplyChangesRequest(images=batch.images)
    for group in batch.groups:
        changes = request.groups.add().changes
        for change, expected, image in group:
            plain: dict[str, Any] = {name: getattr(change, name) for name in _PLAIN}
            message = changes.add(expected_hash=expected, image=image, remove=change.remove, **plain)
            values.fill(message.set, change.set)
            if change.source:
                _write_source(message.source, change.source)
    return request


def batch_of(request: sync_pb2.ApplyChangesRequest) -> Batch:
    require_between("the number of images", len(request.images), 0, quotas.SYNCED_IMAGES)
    require_between("the number of groups", len(request.groups), 0, quotas.SYNCED_GROUPS)
    changes = sum(len(group.changes) for group in request.groups)
    require_between("the number of changes", changes, 0, quotas.SYNCED_CHANGES)
    images = list(request.images)
    return Batch(
        [[_read_change(one, len(images)) for one in group.changes] for group in request.groups], images
    )


def _read_change(message: sync_pb2.Change, images: int) -> SentChange:
    image = message.image if message.HasField("image") else None
    if image is not None and image >= images:
        raise InvalidInputError(f"the change to {message.id!r} names image {image:,} of {images:,}")
    plain: dict[str, Any] = {"id": ""}
    plain |= {field.name: value for field, value in message.ListFields() if field.name in _PLAIN}
    change = Change(
        set=metadata.checked(filters.metadata(message.set)),
        remove=tuple(message.remove),
        source=_read_source(message.source) if message.HasField("source") else None,
        **plain,
    )
    return SentChange(change, message.expected_hash, image)


def _write_source(message: sync_pb2.SourceFile, source: Source) -> None:
    message.path, message.link_target = source.path or source.synced_path or b"", source.link_target or b""
    for name in _NUMBERS:
        setattr(message, name, getattr(source, name))
    values.fill(message.embedded, source.embedded)


def _read_source(message: sync_pb2.SourceFile) -> Source:
    require_between(
        "the length of a path", len(message.path) + len(message.link_target), 0, quotas.PATH_BYTES
    )
    require_between("the depth of a file", message.depth, 0, message.path.count(b"/"))
    if b"\0" in message.path + message.link_target:
        raise InvalidInputError("a path holds a NUL character")
    return Source(
        path=message.path or None,
        link_target=message.link_target or None,
        embedded=metadata.checked(filters.metadata(message.embedded)),
        **{name: getattr(message, name) for name in _NUMBERS},
    )

"""How a record of a local file is written as a record on a server, and read back.

A server knows a synced picture only as an upload. What a build would keep about the file travels in three
metadata fields, so a sync needs no state of its own and can be run from a fresh checkout or container.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import xxhash

from lookalike_indexer.records import (
    SYNCED_FIELDS,
    SYNCED_FROM,
    SYNCED_NAME,
    SYNCED_STATE,
    Record,
    metadata,
    path_bytes,
    path_text,
)
from lookalike_indexer.records.metadata import Metadata, Value

# In letters alone, the state is one meaningless keyword, and no search for a number finds it.
_TO_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_TO_DIGITS = {letter: digit for digit, letter in _TO_LETTERS.items()}


class RemoteRecord(NamedTuple):
    id: str
    content_hash: bytes
    metadata: Mapping[str, Any]
    """Only what was set for it, without the fields that the server fills in."""

    @property
    def version(self) -> int:
        """Differs between records, and between the states that syncs have given one."""
        return xxhash.xxh3_64_intdigest(msgspec.msgpack.encode([self.id, self.metadata.get(SYNCED_STATE)]))

    @property
    def replaces(self) -> int:
        """The version of a record that is left over if a sync stopped in the middle of a move, or 0."""
        return state.replaces if (state := _state(self)) else 0


class _State(msgspec.Struct, array_like=True):
    file_bytes: int
    modified_ns: int
    depth: int
    stamp: int
    gps: bool
    device: int
    inode: int
    embedded: dict[str, int]
    """A checksum for each field that came from the file. A field that no longer fits it is the user's."""
    replaces: int
    """The ``version`` of the record that the picture had under its last id, or 0."""


def remote_metadata(record: Record, replaces: int = 0) -> Metadata:
    """What to set on the server for a file's record."""
    if not record.path:
        return record.given
    from_file = {"folder": path_text(os.path.dirname(record.path)), **record.embedded}
    from_file = metadata.overlaid(from_file, {}, removed=record.given)
    state = _State(
        *(record.file_bytes, record.modified_ns, record.depth, record.stamp),
        *(record.gps, record.device, record.inode),
        {field: _checksum(value) for field, value in from_file.items()},
        replaces,
    )
    own = {
        SYNCED_FROM: path_text(record.path),
        SYNCED_NAME: path_text(record.path[len(record.root) + 1 :]),
        SYNCED_STATE: msgspec.msgpack.encode(state).hex().translate(_TO_LETTERS),
    }
    return {**from_file, **record.given, **own}


def local_record(remote: RemoteRecord) -> Record:
    """The record that a local build would hold. It has no path unless it stands for a file here."""
    given = metadata.checked(remote.metadata)
    path, state = given.get(SYNCED_FROM), _state(remote)
    if not state or not isinstance(path, str):
        # Such as a record that the server has indexed itself, from a folder that both machines mount.
        is_file = os.path.isabs(remote.id) and os.path.isfile(path_bytes(remote.id))
        return Record(
            remote.id, remote.content_hash, 0, 0, 0, None, given, path_bytes(remote.id) if is_file else None
        )

    given = metadata.overlaid(given, {}, removed=SYNCED_FIELDS)
    if not given.keys() >= state.embedded.keys():  # A writer has removed some, so the file is read again.
        state.stamp = 0
    embedded = {
        field: given.pop(field)
        for field, checksum in state.embedded.items()
        if field in given and _checksum(given[field]) == checksum
    }
    embedded.pop("folder", None)
    place: dict[str, Any] = msgspec.structs.asdict(state) | {"embedded": embedded, "path": path_bytes(path)}
    del place["replaces"]
    return Record(remote.id, remote.content_hash, width=0, height=0, taken=None, given=given, **place)


def _state(remote: RemoteRecord) -> _State | None:
    try:
        packed = bytes.fromhex(str(remote.metadata.get(SYNCED_STATE)).translate(_TO_DIGITS))
        return msgspec.msgpack.decode(packed, type=_State)
    except ValueError:
        return None


def _checksum(value: Value) -> int:
    """The same for 4 and 4.0, since a server returns either as the other."""
    plain = float(value) if type(value) is int else value
    return xxhash.xxh32_intdigest(msgspec.msgpack.encode(plain))

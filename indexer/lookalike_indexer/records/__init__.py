"""A stored picture's record."""

import os
import re
from datetime import datetime
from typing import Any

import msgspec
import xxhash

from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.records.metadata import Metadata, overlaid
from lookalike_vision.geometry import Size

content_hash = xxhash.xxh3_128_digest

_SEPARATOR = os.fsencode(os.sep)
_ESCAPED = re.compile(rb"\\x(5c|[89a-f][0-9a-f])")
_LOOKS_ESCAPED = re.compile(rb"\\(?=x(?:5c|[89a-f][0-9a-f]))")


class Record(msgspec.Struct, array_like=True, frozen=True, gc=False, omit_defaults=True):
    """One id's picture, file and fields. It is stored as an array: add a field last, with a default."""

    id: str
    content_hash: bytes
    """Empty for a record that was stored as vectors alone."""
    file_bytes: int
    width: int
    height: int
    taken: datetime | None
    given: dict[str, Any]
    """The metadata that the user set."""
    path: bytes | None = None
    """Where this machine finds the indexed file. None for an upload."""
    modified_ns: int = 0
    kept: bool = False
    """Whether the index folder holds the uploaded file."""
    embedded: dict[str, Any] = {}
    """The fields that the file or its sidecar holds, such as a title and tags."""
    depth: int = 0
    """How many folders lie between the indexed root and the file."""
    stamp: int = 0
    """Changes whenever the file or its sidecar does. With 0, the next build reads the file."""
    gps: bool = False
    """Whether the user asked for this file's position to be read."""
    device: int = 0
    """The file system that held the file. It tells a dropped mount from a deleted folder."""
    inode: int = 0
    """It tells a renamed file from a copy of it."""
    location: bytes | None = None
    """Where the servers of a published index find an upload. None in an index folder."""
    created_ns: int = 0
    """When the record was first written. It identifies the record in an export, as its id may change."""
    revision: int = 0
    """How often its picture, fields or vectors have changed since."""
    pixel_hash: bytes = b""
    """Of the decoded preview, so it stays the same when only the file's tags change. Format 2 had none."""
    first_row: int | None = None
    """The row that it was added in, once a new picture or vector has given it another."""
    product: str = ""
    """For the second and later photos of a product, the product's id, which its main photo's record has."""
    synced_path: bytes | None = None
    """Where the file is on the machine that synced it to this index."""
    link_target: bytes | None = None
    """The real folder of the file, where a symbolic link in its path led there."""

    @property
    def has_picture(self) -> bool:
        return bool(self.content_hash)

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    @property
    def source_path(self) -> bytes:
        """The path of the file that was indexed here or synced from elsewhere. Empty for an upload."""
        return self.path or self.synced_path or b""

    @property
    def root(self) -> bytes:
        """The folder that was named when the file was indexed. Empty for an upload."""
        return self.source_path.rsplit(_SEPARATOR, self.depth + 1)[0]

    @property
    def folders(self) -> list[str]:
        """The names of the folders between the indexed root and the file, outermost first."""
        names = self.source_path.split(_SEPARATOR)[-1 - self.depth : -1]
        return [name.decode(errors="replace") for name in names]

    @property
    def metadata(self) -> Metadata:
        """What the user set, over what the file says about itself, over the fields that are filled in."""
        filled: Metadata = {}
        if self.has_picture:
            shape = "landscape" if self.width > self.height else "portrait"
            filled = {
                "width": self.width,
                "height": self.height,
                "bytes": self.file_bytes,
                "orientation": "square" if self.width == self.height else shape,
            }
        if path := self.source_path:
            filled["folder"] = path_text(path.rpartition(_SEPARATOR)[0] or _SEPARATOR)
        if self.synced_path:
            filled["synced_from"] = path_text(self.synced_path)
            filled["synced_name"] = path_text(self.synced_path[len(self.root) + 1 :])
        if self.taken:
            filled["taken"] = self.taken
        return overlaid(filled | self.embedded, self.given)


def path_text(path: bytes) -> str:
    r"""A path as valid Unicode. Bytes that are not UTF-8 become ``\xNN``, and no two paths share a text."""
    if b"\\" in path:
        path = _LOOKS_ESCAPED.sub(rb"\\x5c", path)
    return path.decode(errors="backslashreplace")


def path_bytes(text: str) -> bytes:
    """The inverse of ``path_text``."""
    return _ESCAPED.sub(lambda escape: bytes([int(escape[1], 16)]), text.encode())


def check_id(id: str) -> str:
    if id.isascii() and 0 < len(id) <= limits.ID_CHARACTERS:
        return id
    require_between("the length of an id", len(id), 1, limits.ID_CHARACTERS)
    if id.encode(errors="replace").decode() != id:
        raise InvalidInputError(f"the id {id!r} is not valid Unicode")
    return id

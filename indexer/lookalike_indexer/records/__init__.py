"""A stored picture's record."""

import os
import re
from datetime import datetime
from typing import Any

import msgspec
import xxhash

from lookalike_indexer import limits
from lookalike_indexer.records.metadata import Metadata, overlaid
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.geometry import Size
from lookalike_vision.limits import require_between

content_hash = xxhash.xxh3_128_digest

_SEPARATOR = os.fsencode(os.sep)
_LOOKS_ESCAPED = re.compile(rb"\\(?=x(?:5c|[89a-f][0-9a-f]))")


class Record(msgspec.Struct, array_like=True, frozen=True):
    id: str
    content_hash: bytes
    file_bytes: int
    width: int
    height: int
    taken: datetime | None
    given: dict[str, Any]
    """The metadata that the user set."""
    path: bytes | None = None
    """Where an indexed file is. None for an upload."""
    modified_ns: int = 0
    kept: bool = False
    """Whether the index folder holds the uploaded file."""

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    @property
    def metadata(self) -> Metadata:
        """What the user set, over the fields that are filled in."""
        shape = "landscape" if self.width > self.height else "portrait"
        filled: Metadata = {
            "width": self.width,
            "height": self.height,
            "bytes": self.file_bytes,
            "orientation": "square" if self.width == self.height else shape,
        }
        if self.path:
            filled["folder"] = path_text(self.path.rpartition(_SEPARATOR)[0] or _SEPARATOR)
        if self.taken:
            filled["taken"] = self.taken
        return overlaid(filled, self.given)


def path_text(path: bytes) -> str:
    r"""A path as valid Unicode. Bytes that are not UTF-8 become ``\xNN``, and no two paths share a text."""
    if b"\\" in path:
        path = _LOOKS_ESCAPED.sub(rb"\\x5c", path)
    return path.decode(errors="backslashreplace")


def check_id(id: str) -> str:
    require_between("the length of an id", len(id), 1, limits.ID_CHARACTERS)
    if id.encode(errors="replace").decode() != id:
        raise InvalidInputError(f"the id {id!r} is not valid Unicode")
    return id

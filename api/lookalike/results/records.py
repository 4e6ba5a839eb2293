"""Stored pictures as results."""

from functools import cached_property
from typing import Any, ClassVar

from lookalike.results.base import Drawable, Result
from lookalike.results.pictures import whole_picture
from lookalike.session import Session
from lookalike.v1 import picture_pb2, records_pb2
from lookalike.v1.values import plain_metadata
from lookalike_client.pictures import Stored


class StoredPicture(Stored, Drawable):
    """It can be passed to any call as a picture. ``image`` is the whole of it, upright and in sRGB."""

    _session: Session
    _found: Any
    """What the service gave: anything with ``width``, ``height`` and ``metadata``."""
    _received = None

    @property
    def width(self) -> int:
        """0 for a record that holds only vectors."""
        return int(self._found.width)

    @property
    def height(self) -> int:
        return int(self._found.height)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        return plain_metadata(self._found.metadata)

    def _draw(self, format: str | None, long_side: int | None) -> picture_pb2.Image:
        return whole_picture(self._session, self.id, self.width, self.height)(format, long_side)

    __repr__ = Result.__repr__


class Record(StoredPicture):
    """``content_hash`` is the file's 128-bit XXH3 in hexadecimal."""

    _FIELDS: ClassVar[tuple[str, ...]] = ("id", "width", "height", "metadata")

    def __init__(self, session: Session, message: records_pb2.Record) -> None:
        self._session, self._found = session, message
        self.id, self.content_hash = message.id, message.content_hash

"""Stored pictures as results."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from lookalike.results.base import Box, Drawable, Result
from lookalike.session import Session
from lookalike.v1 import crop_pb2, picture_pb2, records_pb2
from lookalike.v1.values import plain_metadata
from lookalike_client.pictures import Stored


def whole_picture(source: picture_pb2.Source, width: int, height: int) -> crop_pb2.CropRequest:
    """Asks for the centre crop of a picture's own shape, which leaves nothing out."""
    shape = crop_pb2.CropOptions.Shape(width=width, height=height)
    options = crop_pb2.CropOptions(shapes=[shape], method=crop_pb2.CropOptions.METHOD_CENTER)
    return crop_pb2.CropRequest(source=source, options=options)


class Part(NamedTuple):
    """One of a record's vectors for a feature, and where in its picture that is."""

    vector: list[float]
    box: Box | None


class StoredPicture(Stored, Drawable):
    """It can be passed to any call as a picture. ``image`` is the whole of it, upright and in sRGB."""

    _found: Any
    """What the service gave: anything with ``width``, ``height`` and ``metadata``."""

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

    def _drawing_request(self, long_side: int | None) -> crop_pb2.CropRequest:
        return whole_picture(picture_pb2.Source(id=self.id), self.width, self.height)

    __repr__ = Result.__repr__


class Record(StoredPicture):
    """``content_hash`` is the file's 128-bit XXH3 in hexadecimal.

    For a product's second and later photos, ``product`` is the id of its main photo. Otherwise it is empty.
    """

    _FIELDS: ClassVar[tuple[str, ...]] = ("id", "width", "height", "metadata")

    def __init__(self, session: Session, message: records_pb2.Record) -> None:
        self._session, self._found = session, message
        self.id, self.content_hash, self.product = message.id, message.content_hash, message.product

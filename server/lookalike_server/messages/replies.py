"""Results as reply messages."""

from typing import Any, TypeVar

from google.protobuf.message import Message

from lookalike import values
from lookalike.v1 import picture_pb2, records_pb2
from lookalike_indexer.records import Record
from lookalike_server import quotas
from lookalike_vision import encoding
from lookalike_vision.arrays import Pixels
from lookalike_vision.errors import ExhaustedError
from lookalike_vision.geometry import Box, Size

_Message = TypeVar("_Message", bound=Message)


class Budget:
    """Stops a reply from growing past what one message should hold."""

    def __init__(self) -> None:
        self._left = quotas.REPLY_BYTES

    def spend(self, message: _Message) -> _Message:
        self._left -= message.ByteSize()
        if self._left < 0:
            raise ExhaustedError(
                f"the reply would pass {quotas.REPLY_BYTES:,} bytes: ask for less, or use SearchStream"
            )
        return message


def record(stored: Record) -> records_pb2.Record:
    message = records_pb2.Record(
        id=stored.id, width=stored.width, height=stored.height, content_hash=stored.content_hash.hex()
    )
    values.fill(message.metadata, stored.metadata)
    return message


def encoded(pixels: Pixels, format: encoding.Format) -> picture_pb2.Image:
    return image(encoding.encode(pixels, format), format, Size(pixels.shape[1], pixels.shape[0]))


def image(data: bytes, format: encoding.Format, size: Size) -> picture_pb2.Image:
    number: Any = f"FORMAT_{format.upper()}"
    return picture_pb2.Image(data=data, format=number, width=size.width, height=size.height)


def box(place: Box) -> picture_pb2.Box:
    return picture_pb2.Box(x=place.x, y=place.y, width=place.width, height=place.height)

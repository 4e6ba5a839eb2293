"""Results as reply messages."""

from typing import Any

from lookalike.v1 import ocr_pb2, picture_pb2, records_pb2, values
from lookalike_core.arrays import Pixels
from lookalike_indexer.records import Record
from lookalike_server import memory
from lookalike_vision import encoding
from lookalike_vision.geometry import Box, Size
from lookalike_vision.ocr import Line
from lookalike_vision.shrinking import size_of


def record(stored: Record, *, own_only: bool = False) -> records_pb2.Record:
    message = records_pb2.Record(
        id=stored.id,
        width=stored.width,
        height=stored.height,
        content_hash=stored.content_hash.hex(),
        product=stored.product,
    )
    values.fill(message.metadata, stored.given if own_only else stored.metadata)
    memory.add_to_reply(message.ByteSize())
    return message


def encoded(pixels: Pixels, format: encoding.Format) -> picture_pb2.Image:
    return image(encoding.encode(pixels, format), format, size_of(pixels))


def image(data: bytes, format: encoding.Format, size: Size) -> picture_pb2.Image:
    number: Any = f"FORMAT_{format.upper()}"
    return picture_pb2.Image(data=data, format=number, width=size.width, height=size.height)


def text_line(line: Line) -> ocr_pb2.TextLine:
    return ocr_pb2.TextLine(text=line.text, box=box(line.box), score=line.score)


def box(place: Box) -> picture_pb2.Box:
    return picture_pb2.Box(x=place.x, y=place.y, width=place.width, height=place.height)


def set_box(message: picture_pb2.Box, place: Box) -> None:
    """Fill in a message's own box, in half the time that making one and copying it takes."""
    message.x, message.y, message.width, message.height = place

"""Request messages as the options of the indexer and of vision, which check their own values."""

from collections.abc import Mapping, Sized
from typing import Any, TypeVar, cast

import numpy as np
from google.protobuf.message import Message

from lookalike.v1 import collage_pb2, crop_pb2, picture_pb2, records_pb2
from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import (
    COLLAGE_PICTURES,
    KEPT_REGIONS,
    SHAPES,
    require_between,
    require_output_size,
)
from lookalike_indexer import limits
from lookalike_server import quotas
from lookalike_vision.collage import CollageOptions
from lookalike_vision.colors import parse_color
from lookalike_vision.crops import Aspect, CropOptions
from lookalike_vision.encoding import Format
from lookalike_vision.features.parts import MOST_PARTS, Parts
from lookalike_vision.geometry import Box, Size

_Many = TypeVar("_Many", bound=Sized)


def vectors(messages: Mapping[str, records_pb2.Vector]) -> dict[str, Floats]:
    """An example's: one for each feature."""
    _require_few_numbers(messages)
    for name, one in messages.items():
        if one.parts and not one.values:
            raise InvalidInputError(f"an example has one vector for {name}: give an example for each part")
    return {name: np.asarray(one.values, np.float32) for name, one in messages.items()}


def vectors_or_parts(messages: Mapping[str, records_pb2.Vector]) -> dict[str, Floats | Parts]:
    """A record's."""
    _require_few_numbers(messages)
    return {
        name: _parts(name, one) if one.parts else np.asarray(one.values, np.float32)
        for name, one in messages.items()
    }


def vector_arrays(packed: Mapping[str, bytes], rows: int) -> dict[str, Floats]:
    """(rows, length) for each feature, from little-endian float32s."""
    arrays = {}
    for name, data in at_most(limits.EXAMPLES, "vectors", packed).items():
        length = len(data) // max(4 * rows, 1)
        if 4 * rows * length != len(data):
            raise InvalidInputError(
                f"the {len(data):,} bytes for {name} are not {rows:,} vectors of float32s, one for each row"
            )
        arrays[name] = np.frombuffer(data, "<f4").reshape(rows, length)
    return arrays


def _parts(name: str, vector: records_pb2.Vector) -> Parts:
    if len({len(part.values) for part in vector.parts}) > 1:
        raise InvalidInputError(f"the vectors for {name} differ in length")
    boxes = [box(part.box) if part.HasField("box") else None for part in vector.parts]
    return Parts(np.stack([np.asarray(part.values, np.float32) for part in vector.parts]), boxes)


def _require_few_numbers(messages: Mapping[str, records_pb2.Vector]) -> None:
    numbers = 0
    for one in at_most(limits.EXAMPLES, "vectors", messages).values():
        numbers += sum(len(part.values) for part in at_most(MOST_PARTS, "parts", one.parts) or [one])
    require_between("the size in bytes of the vectors", 4 * numbers, 0, quotas.VECTOR_BYTES)


def crop_options(options: crop_pb2.CropOptions) -> CropOptions:
    return CropOptions(
        method=choice(options.Method, options.method) or "largest",
        keep=tuple(map(box, at_most(KEPT_REGIONS, "regions to keep", options.keep))),
        pad=options.pad,
        **given_fields(options, "threshold", "min_size"),
    )


def shapes(options: crop_pb2.CropOptions) -> list[tuple[Aspect | None, Size | None]]:
    """Each crop's shape and exact size."""
    parsed: list[tuple[Aspect | None, Size | None]] = []
    for shape in at_most(SHAPES, "shapes", options.shapes):
        size = Size(shape.size.width, shape.size.height) if shape.HasField("size") else None
        if size:
            require_output_size("a crop", *size)
        parsed.append(((shape.width, shape.height) if shape.width or shape.height else size, size))
    return parsed or [(None, None)]


def collage_options(options: collage_pb2.CollageOptions) -> CollageOptions:
    return CollageOptions(
        layout=choice(options.Layout, options.layout) or "mosaic",
        width=options.width,
        margin=options.margin,
        background=color(options.background),
        seed=options.seed,
        template=tuple(map(box, at_most(COLLAGE_PICTURES, "cells", options.template))) or None,
        **given_fields(options, "height", "gap", "row_height"),
    )


def image_format(number: int) -> Format | None:
    return cast(Format | None, choice(picture_pb2.Format, number))


def color(text: str) -> tuple[int, int, int]:
    return parse_color(text) if text else (255, 255, 255)


def box(message: picture_pb2.Box) -> Box:
    return Box(message.x, message.y, message.width, message.height)


def at_most(most: int, what: str, items: _Many) -> _Many:
    """Counted before they are converted, so that a refusal is quick."""
    require_between(f"the number of {what}", len(items), 0, most)
    return items


def given_fields(message: Message, *fields: str) -> dict[str, Any]:
    """The optional fields that are set, so that the others keep the defaults of the code that uses them."""
    return {field: getattr(message, field) for field in fields if message.HasField(field)}


def choice(enum: Any, number: int) -> Any:
    """An enum's value as a word, such as "mosaic" for LAYOUT_MOSAIC. None if it is unspecified."""
    if number not in enum.values():
        raise InvalidInputError(f"{number} is not one of {', '.join(enum.keys())}")
    return enum.Name(number).partition("_")[2].lower() if number else None

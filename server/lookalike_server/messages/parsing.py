"""Request messages as the options of the indexer and of vision, which check their own values."""

import base64
import math
from collections.abc import Mapping, Sized
from typing import Any, TypeVar, cast

import numpy as np
from google.protobuf.message import Message

from lookalike import values
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, metadata_pb2, picture_pb2, search_pb2
from lookalike_indexer import filters, limits
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.queries import Example, Query
from lookalike_server import quotas
from lookalike_vision.arrays import Pixels
from lookalike_vision.collage import CollageOptions
from lookalike_vision.colors import parse_color
from lookalike_vision.crops import Aspect, CropOptions
from lookalike_vision.encoding import Format
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.geometry import Box, Size
from lookalike_vision.limits import (
    COLLAGE_PICTURES,
    COLORS,
    KEPT_REGIONS,
    SHAPES,
    require_between,
    require_output_size,
)
from lookalike_vision.portraits import Output, PortraitOptions

_Many = TypeVar("_Many", bound=Sized)
_JOINS = {"all": filters.all_of, "any": filters.any_of, "none": filters.none_of}


def query(request: search_pb2.SearchRequest) -> Query:
    return Query(
        [_example(example) for example in _at_most(limits.EXAMPLES, "examples", request.examples)],
        k=request.k or 10,
        weights=dict(_at_most(limits.EXAMPLES, "weights", request.weights)),
        max_distance=request.max_distance if request.HasField("max_distance") else math.inf,
        exact=request.exact,
        where=where(request),
        exclude_ids=request.exclude_ids,
        group_by=request.group_by,
        collapse_duplicates=request.collapse_duplicates,
        colors=[
            (parse_color(one.color), _given(one, "share").get("share"))
            for one in _at_most(COLORS, "colours", request.colors)
        ],
        text=request.text,
        relation=request.relation,
        after_rows=_rows_in(request.page_token) if request.page_token else (),
    )


def page_token(rows: list[int]) -> str:
    return base64.urlsafe_b64encode(np.array(rows, "<u4").tobytes()).decode()


def where(request: Any) -> Filter | None:
    """The ``filter`` field of a request."""
    if not request.HasField("filter"):
        return None
    require_between("the size in bytes of the filter", request.filter.ByteSize(), 0, limits.FILTER_CHARACTERS)
    return _filter(request.filter, depth=0)


def metadata(fields: Mapping[str, metadata_pb2.Value]) -> dict[str, Any]:
    return {
        field: _value(value) for field, value in _at_most(limits.METADATA_BYTES, "fields", fields).items()
    }


def crop_options(options: crop_pb2.CropOptions) -> CropOptions:
    return CropOptions(
        method=_choice(options.Method, options.method) or "largest",
        keep=tuple(map(box, _at_most(KEPT_REGIONS, "regions to keep", options.keep))),
        pad=options.pad,
        **_given(options, "threshold", "min_size"),
    )


def shapes(options: crop_pb2.CropOptions) -> list[tuple[Aspect | None, Size | None]]:
    """Each crop's shape and exact size."""
    parsed: list[tuple[Aspect | None, Size | None]] = []
    for shape in _at_most(SHAPES, "shapes", options.shapes):
        size = Size(shape.size.width, shape.size.height) if shape.HasField("size") else None
        if size:
            require_output_size("a crop", *size)
        parsed.append(((shape.width, shape.height) if shape.width or shape.height else size, size))
    return parsed or [(None, None)]


def portrait_options(options: mask_pb2.MaskOptions, backdrop: Pixels | None) -> list[PortraitOptions]:
    outputs = [
        _choice(options.Output, output) for output in _at_most(len(Output), "outputs", options.outputs)
    ]
    if not all(outputs) or len(set(outputs)) < len(outputs):
        raise InvalidInputError("each output of a mask must be specified, and only once")
    shared = {"matting": options.matting, "color": color(options.color), **_given(options, "blur")}
    return [PortraitOptions(Output(output), backdrop=backdrop, **shared) for output in outputs]


def collage_options(options: collage_pb2.CollageOptions) -> CollageOptions:
    return CollageOptions(
        layout=_choice(options.Layout, options.layout) or "mosaic",
        width=options.width,
        margin=options.margin,
        background=color(options.background),
        seed=options.seed,
        template=tuple(map(box, _at_most(COLLAGE_PICTURES, "cells", options.template))) or None,
        **_given(options, "height", "gap", "row_height"),
    )


def image_format(number: int) -> Format | None:
    return cast(Format | None, _choice(picture_pb2.Format, number))


def color(text: str) -> tuple[int, int, int]:
    return parse_color(text) if text else (255, 255, 255)


def box(message: picture_pb2.Box) -> Box:
    return Box(message.x, message.y, message.width, message.height)


def _example(example: search_pb2.Example) -> Example:
    require_between("the size in bytes of the vectors", example.vectors.ByteSize(), 0, quotas.VECTOR_BYTES)
    given = _given(example, "image", "id", "weight")
    if example.HasField("vectors"):
        given["vectors"] = {name: list(vector.values) for name, vector in example.vectors.features.items()}
    return Example(region=box(example.region) if example.HasField("region") else None, **given)


def _rows_in(token: str) -> list[int]:
    try:
        return list(np.frombuffer(base64.b64decode(token, b"-_", validate=True), "<u4").tolist())
    except ValueError:
        raise InvalidInputError("the page token is not one that a search returned") from None


def _filter(message: metadata_pb2.Filter, depth: int) -> Filter:
    require_between("the depth of the filter", depth, 0, limits.FILTER_DEPTH)
    match kind := message.WhichOneof("filter"):
        case "where":
            return parse_where(message.where)
        case "equals":
            return filters.equals(message.equals.field, _value(message.equals.value))
        case "any_of":
            return filters.equals(message.any_of.field, *map(_value, message.any_of.values))
        case "range":
            bounds = _given(message.range, "above", "at_least", "below", "at_most")
            return filters.between(message.range.field, **metadata(bounds))
        case "prefix":
            return filters.starts_with(message.prefix.field, message.prefix.prefix)
        case "all" | "any" | "none":
            # An empty "all" would match, and so delete, everything.
            parts = getattr(message, kind).filters
            require_between(f"the number of filters in {kind!r}", len(parts), 1, limits.FILTER_VALUES)
            return _JOINS[kind](*(_filter(part, depth + 1) for part in parts))
    raise InvalidInputError("a filter is empty: set one of its fields, or leave it out")


def _value(value: metadata_pb2.Value) -> Any:
    require_between("the size in bytes of a value", value.ByteSize(), 0, limits.METADATA_BYTES)
    try:
        return values.plain(value)
    except (ValueError, OverflowError):
        raise InvalidInputError("a date must lie in the years 1 to 9999") from None


def _at_most(most: int, what: str, items: _Many) -> _Many:
    """Counted before they are converted, so that a refusal is quick."""
    require_between(f"the number of {what}", len(items), 0, most)
    return items


def _given(message: Message, *fields: str) -> dict[str, Any]:
    """The optional fields that are set, so that the others keep the defaults of the code that uses them."""
    return {field: getattr(message, field) for field in fields if message.HasField(field)}


def _choice(enum: Any, number: int) -> Any:
    """An enum's value as a word, such as "mosaic" for LAYOUT_MOSAIC. None if it is unspecified."""
    if number not in enum.values():
        raise InvalidInputError(f"{number} is not one of {', '.join(enum.keys())}")
    return enum.Name(number).partition("_")[2].lower() if number else None

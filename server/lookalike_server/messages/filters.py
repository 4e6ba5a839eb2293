"""Converts filters, metadata and facets between their messages and the indexer's types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lookalike.v1 import metadata_pb2, records_pb2, values
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer import filters, limits
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.facets import Facet, Field
from lookalike_indexer.filters.where import parse_where

_JOINS = {"all": filters.all_of, "any": filters.any_of, "none": filters.none_of}
_BOUNDS = ("above", "at_least", "below", "at_most")


def where(request: Any, field: str = "filter") -> Filter | None:
    """A request's filter, or None if it is not set."""
    if not request.HasField(field):
        return None
    message = getattr(request, field)
    require_between("the size in bytes of the filter", message.ByteSize(), 0, limits.FILTER_CHARACTERS)
    return _filter(message, depth=0)


def metadata(fields: Mapping[str, metadata_pb2.Value]) -> dict[str, Any]:
    """A request's metadata as plain values. Sizes are checked first, so that a refusal is quick."""
    require_between("the number of fields", len(fields), 0, limits.METADATA_BYTES)
    return {field: _value(value) for field, value in fields.items()}


class RowMetadata(Sequence[dict[str, Any]]):
    """Each row's ``metadata``, converted when it is asked for, so that a wrong value fails only its row."""

    def __init__(self, rows: Sequence[records_pb2.UpsertVectorsRequest.Row]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: Any) -> Any:
        return metadata(given) if (given := self._rows[position].metadata) else {}


def fields(found: Iterable[Field]) -> list[metadata_pb2.Field]:
    return [metadata_pb2.Field(name=one.name, type=one.type, records=one.records) for one in found]


def facet(found: Facet) -> metadata_pb2.Facet:
    message = metadata_pb2.Facet(field=found.field, records=found.records, more=found.more)
    for value, records in found.values:
        values.write(message.values.add(records=records).value, value)
    if found.min is not None:
        values.write(message.min, found.min)
        values.write(message.max, found.max)
    return message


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
            given: Any = message.range
            bounds = {name: _value(getattr(given, name)) for name in _BOUNDS if given.HasField(name)}
            return filters.between(given.field, **bounds)
        case "prefix":
            return filters.starts_with(message.prefix.field, message.prefix.prefix)
        case "near":
            return filters.near(message.near.latitude, message.near.longitude, message.near.meters)
        case "within":
            box = message.within
            return filters.within(box.south, box.west, box.north, box.east)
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

"""Converts metadata between Python's own types and ``Value`` messages, for both ends of a call."""

import math
import reprlib
from collections.abc import Collection, Mapping, Set
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import PurePath
from typing import Any, TypeAlias
from uuid import UUID

from google.protobuf.internal.containers import MessageMap

from lookalike.v1.metadata_pb2 import Value

Plain: TypeAlias = str | bool | float | date | Collection[str] | Collection[float]
"""What a field can be set to. NumPy's scalars and vectors, decimals, paths and UUIDs are taken too."""
Returned: TypeAlias = str | bool | float | datetime | list[str] | list[float]
"""What a field comes back as."""

_PLAIN_EPOCH = datetime(1970, 1, 1)
_EPOCH = _PLAIN_EPOCH.replace(tzinfo=UTC)
_EXACT_INTEGERS = 2**53
_LIST_ITEMS = 2**16
"""No more fit in a record."""
_UNCHANGED = {str, int, bool}
_NOT_LISTS = (bytes, bytearray, memoryview, Mapping)


def fill(target: "MessageMap[str, Value]", metadata: Mapping[str, Plain]) -> None:
    """Write plain values into a message's map. A time without a zone is UTC.

    Raises:
        ValueError: A value can't be stored, such as None or a dict. The message names its field.
    """
    for field, plain in metadata.items():
        try:
            value = target[field]
        except (TypeError, ValueError):
            raise ValueError(f"the field name {reprlib.repr(field)} must be text, in valid Unicode") from None
        try:
            # A search fills some hundred values, and these two kinds are most of them.
            if type(plain) is int and -_EXACT_INTEGERS <= plain <= _EXACT_INTEGERS:
                value.number = plain
            elif type(plain) is str:
                value.text = plain
            else:
                write(value, plain)
        except ValueError as error:
            raise ValueError(f"{field!r} is {reprlib.repr(plain)}, which can't be stored: {error}") from None


def write(value: Value, plain: object) -> None:
    """Write one plain value into a message.

    Raises:
        ValueError: It can't be stored. The message says what to send instead.
    """
    if isinstance(plain, str):
        value.text = plain
    elif isinstance(plain, bool):
        value.boolean = plain
    elif isinstance(plain, (int, float)):
        value.number = _number(plain)
    elif isinstance(plain, date) and plain == plain:  # pandas' missing date equals nothing.
        moment = plain if isinstance(plain, datetime) else datetime(*plain.timetuple()[:3])
        # FromDatetime takes five times as long, which a search pays for every hit.
        since, stamp = moment - (_EPOCH if moment.tzinfo else _PLAIN_EPOCH), value.date
        stamp.seconds, stamp.nanos = since.days * 86_400 + since.seconds, since.microseconds * 1_000
    elif _is_list(plain):
        _write_list(value, plain)
    else:
        write(value, _builtin(plain))


def plain(value: Value) -> Returned | None:
    """A message's value, or None if nothing is set. Whole numbers come as ``int``."""
    match value.WhichOneof("kind"):
        case "text":
            return value.text
        case "number":
            return _whole(value.number)
        case "boolean":
            return value.boolean
        case "tags":
            return list(value.tags.tags)
        case "numbers":
            return [_whole(number) for number in value.numbers.numbers]
        case "date":
            return value.date.ToDatetime(UTC)
    return None


def plain_metadata(metadata: Mapping[str, Any]) -> dict[str, Returned | None]:
    """The metadata of a hit or a record as a dict of plain values, sorted by field.

    Values that are plain already come out as they would after crossing the wire.
    """
    fields = sorted(metadata.items())
    return {field: one if type(one) in _UNCHANGED else _as_received(one) for field, one in fields}


def _as_received(value: Any) -> Any:
    if isinstance(value, Value):
        return plain(value)
    if isinstance(value, list):
        return [_as_received(item) for item in value]
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    return _whole(value) if isinstance(value, float) else value


def _is_list(given: object) -> bool:
    return (
        isinstance(given, Collection) and not isinstance(given, _NOT_LISTS) and getattr(given, "ndim", 1) == 1
    )


def _write_list(value: Value, given: Any) -> None:
    if len(given) > _LIST_ITEMS:
        raise ValueError(f"a list can have at most {_LIST_ITEMS:,} items")
    items: list[Any] = [item if isinstance(item, str | int | float) else _builtin(item) for item in given]
    if all(isinstance(item, str) for item in items):
        value.tags.SetInParent()
        value.tags.tags.extend(sorted(items) if isinstance(given, Set) else items)
    elif all(isinstance(item, int | float) and not isinstance(item, bool) for item in items):
        value.numbers.numbers.extend(map(_number, sorted(items) if isinstance(given, Set) else items))
    else:
        raise ValueError("a list must hold only text or only numbers")


def _builtin(given: Any) -> Any:
    """The built-in value that another library's stands for. NumPy is recognised without importing it."""
    kind = getattr(getattr(given, "dtype", None), "kind", None)
    if kind and getattr(given, "ndim", 0) == 0:
        if kind == "f":
            return float(str(given))  # As printed: a float32 of 0.1 is to equal 0.1.
        if kind in "biuUM":
            return (given.astype("datetime64[us]") if kind == "M" else given).item()
    elif isinstance(given, Mapping):
        raise ValueError("give each of its entries a field of its own")
    elif isinstance(given, Decimal):
        return float(given)
    elif isinstance(given, PurePath | UUID):
        return str(given)
    elif given is None:
        raise ValueError("leave the field out, or remove it")
    raise ValueError("use text, a boolean, a date, a number, or a flat list of text or of numbers")


def _number(number: float) -> float:
    if isinstance(number, int) and abs(number) > _EXACT_INTEGERS:
        raise ValueError("it has too many digits for a number, so send it as text")
    if not math.isfinite(number):
        raise ValueError("a number must be finite")
    return number


def _whole(number: float) -> float:
    return int(number) if number % 1 == 0 and abs(number) <= _EXACT_INTEGERS else number

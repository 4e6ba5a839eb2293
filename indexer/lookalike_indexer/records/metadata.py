"""Metadata values, and the sortable terms under which records are found by them."""

import math
import struct
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Any, TypeAlias

import msgspec
import xxhash

from lookalike_indexer import limits
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.limits import require_between

Scalar: TypeAlias = str | float | datetime
Value: TypeAlias = Scalar | list[str]
Metadata: TypeAlias = dict[str, Value]

_SIGN = 1 << 63


def checked(metadata: Mapping[str, Any]) -> Metadata:
    """A caller's metadata in the stored types. Dates without a zone are UTC, and booleans become text."""
    clean: Metadata = {}
    for field, value in metadata.items():
        check_field(field)
        if isinstance(value, list | tuple | set | frozenset):
            if not all(isinstance(tag, str) for tag in value):
                raise InvalidInputError(f"the tags of {field!r} must all be text")
            clean[field] = [_text(field, tag) for tag in value]
        else:
            clean[field] = scalar(field, value)
    size = len(msgspec.msgpack.encode(clean))
    require_between("the size in bytes of a record's metadata", size, 0, limits.METADATA_BYTES)
    return clean


def overlaid(under: Metadata, over: Mapping[str, Value], removed: Iterable[str] = ()) -> Metadata:
    """Fields replace, and names remove, those of the same name in any case."""
    gone = {field.lower() for field in (*over, *removed)}
    return {**{field: value for field, value in under.items() if field.lower() not in gone}, **over}


def check_field(field: str) -> None:
    size = len(_text(field, field).lower().encode())
    require_between(f"the length in bytes of the field name {field[:40]!r}", size, 1, limits.FIELD_BYTES)


def scalar(field: str, value: object) -> Scalar:
    match value:
        case bool():
            return str(value).lower()
        case str():
            return _text(field, value)
        case int() if abs(value) <= 2**53:
            return value
        case float() if math.isfinite(value):
            return float(value)
        case datetime():
            return value if value.tzinfo else value.replace(tzinfo=UTC)
        case date():
            return datetime(value.year, value.month, value.day, tzinfo=UTC)
    raise InvalidInputError(
        f"{field!r} is {value!r}, but must be text, tags, a date, or a finite number of at most 15 digits"
    )


def terms(metadata: Metadata) -> set[bytes]:
    return {
        term(field, item)
        for field, value in metadata.items()
        for item in (value if isinstance(value, list) else (value,))
    }


def term(field: str, value: Scalar) -> bytes:
    """Terms of one field and kind sort as their values do, and none is the start of another."""
    if isinstance(value, str):
        text = value.encode()
        if len(text) > limits.COMPARED_TEXT_BYTES:  # LMDB's keys are short.
            text = text[: limits.COMPARED_TEXT_BYTES] + xxhash.xxh3_128_digest(text)
        return kind_prefix(field, value) + text + b"\0"
    number = value.timestamp() if isinstance(value, datetime) else value + 0.0  # Adding turns -0 into 0.
    bits = int.from_bytes(struct.pack(">d", number))
    return kind_prefix(field, value) + (bits ^ (2**64 - 1 if bits & _SIGN else _SIGN)).to_bytes(8)


def kind_prefix(field: str, value: Scalar) -> bytes:
    """What the terms of all values of this field and kind start with. The name's case does not count."""
    kind = b"\0t" if isinstance(value, str) else b"\0d" if isinstance(value, datetime) else b"\0n"
    return field.lower().encode() + kind


def _text(field: str, text: str) -> str:
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidInputError(f"{field!r} holds a NUL character or text that is not valid Unicode")
    return text

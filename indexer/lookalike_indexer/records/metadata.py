"""Metadata values, and the sortable terms under which the inverted index lists their records."""

import math
import reprlib
import struct
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Mapping, Set
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
from pathlib import PurePath
from typing import Any, Literal, TypeAlias
from uuid import UUID

import msgspec
import numpy as np
import xxhash

from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer import limits

Scalar: TypeAlias = str | bool | float | datetime
Value: TypeAlias = Scalar | list[str] | list[float]
Metadata: TypeAlias = dict[str, Value]
ValueType: TypeAlias = Literal["text", "number", "date", "boolean", "tags", "numbers"]

TEXT, NUMBER, DATE = b"\0t", b"\0n", b"\0d"
"""A value's term is its field's key, one of these kinds, and the value in a form that sorts."""
KINDS: dict[str, bytes] = {
    "text": TEXT,
    "tags": TEXT,
    "boolean": TEXT,  # So `false` finds booleans and the text "false" alike.
    "number": NUMBER,
    "numbers": NUMBER,
    "date": DATE,
}
TYPE_TERMS = b"\0type"
"""Starts the terms that list which records have a field, and with which type of value."""

_NOT_LISTS = (str, bytes, bytearray, memoryview, Mapping)
_RECURRING_CHARACTERS = 100
"""Texts up to this length, such as brands and folders, recur in many records."""
_LARGEST_WHOLE = 2**53
"""Up to here, a float holds every whole number."""
_DOUBLE = struct.Struct(">d")
_SIGN = 1 << 63
_ALL_BITS = 2**64 - 1
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e", "'''\"\"\"")


def checked(metadata: Mapping[str, Any]) -> Metadata:
    """Convert a caller's metadata to the stored types. Dates without a zone are UTC.

    Raises:
        InvalidInputError: A value can't be stored, or the whole is too large. The message names the field.
    """
    clean: Metadata = {}
    for field, value in metadata.items():
        check_field(field)
        kind = type(value)
        if (  # Spares the usual values the slow tests below.
            (kind is str and value.isascii() and "\0" not in value)
            or kind is bool
            or ((kind is int or kind is float) and -_LARGEST_WHOLE <= value <= _LARGEST_WHOLE)
        ):
            clean[field] = value
            continue
        given = value[()] if isinstance(value, np.ndarray) else value  # An array of no axes is a scalar.
        is_list = isinstance(given, Collection) and not isinstance(given, _NOT_LISTS)
        clean[field] = _list(field, given) if is_list else scalar(field, given)
    size = len(msgspec.msgpack.encode(clean))
    require_between("the size in bytes of a record's metadata", size, 0, limits.METADATA_BYTES)
    return clean


def overlaid(under: Metadata, over: Mapping[str, Value], removed: Iterable[str] = ()) -> Metadata:
    """``under`` with the fields of ``over`` and without those in ``removed``, compared by ``field_key``."""
    if not under:
        return dict(over)
    gone = {field_key(field) for field in (*over, *removed)}
    return {**{field: value for field, value in under.items() if field_key(field) not in gone}, **over}


def are_same(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """As ``==``, by which 1 equals 1.0, except that True is no 1."""
    return one == other and all(isinstance(one[name], bool) == isinstance(other[name], bool) for name in one)


def check_field(field: object) -> None:
    """Refuse a field name that is not text, or is empty or too long."""
    if not isinstance(field, str):
        raise InvalidInputError(f"the field name {reprlib.repr(field)} must be text")
    _check_name(field)


def scalar(field: str, value: object) -> Scalar:
    """Convert one value to its stored type, or refuse it."""
    match value:
        case str():
            return _text(field, str.__str__(value))  # Plain text, also from an enum or NumPy.
        case bool() | np.bool_():
            return bool(value)
        case int() | np.integer() if (
            not isinstance(value, np.timedelta64) and abs(int(value)) <= _LARGEST_WHOLE
        ):
            return int(value)
        case float() if math.isfinite(value):
            return float(value)
        case np.floating() | Decimal() if math.isfinite(value):
            return float(str(value))  # As printed: a float32 of 0.1 is to equal 0.1.
        case np.datetime64() if not np.isnat(value):
            return scalar(field, value.astype("datetime64[us]").item())
        case datetime() if value == value:  # pandas' missing date equals nothing.
            return datetime.combine(value.date(), value.time(), value.tzinfo or UTC)
        case date() if not isinstance(value, datetime):
            return datetime(value.year, value.month, value.day, tzinfo=UTC)
        case PurePath() | UUID():
            return _text(field, str(value))
        case None:
            remedy = "leave the field out, or remove it"
        case Mapping():
            remedy = (
                f"give each of its entries a field of its own, such as '{field}.{next(iter(value), 'x')}'"
            )
        case _:
            remedy = "use text, a boolean, a date, a finite number of at most 15 digits, or a list"
    raise InvalidInputError(f"{field!r} is {reprlib.repr(value)}, which can't be stored: {remedy}")


def type_of(value: Value) -> ValueType:
    if isinstance(value, str):
        return "text"
    if isinstance(value, list):
        return "numbers" if value and not isinstance(value[0], str) else "tags"
    return "boolean" if isinstance(value, bool) else "date" if isinstance(value, datetime) else "number"


def comparable(text: str) -> str:
    """Text as filters compare it: with accents composed and curly quotes straight."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES)


@lru_cache(maxsize=1024)
def field_key(field: str) -> str:
    """The same for all spellings of a field's name."""
    return comparable(field).lower()


def group_key(value: Value) -> Hashable:
    """Equal for values that a filter can't tell apart. The order within a list does not count."""
    return frozenset(term("", item) for item in value) if isinstance(value, list) else term("", value)


def terms(metadata: Metadata) -> set[bytes]:
    """A term for each value, and one for each field with its type."""
    found: set[bytes] = set()
    for field, value in metadata.items():
        if isinstance(value, (int, float)) or (type(value) is str and len(value) <= _RECURRING_CHARACTERS):
            found.update(_recent_terms(field, value))
        elif isinstance(value, list):
            found.add(_type_term(field, type_of(value)))
            found.update(term(field, item) for item in value)
        else:
            found.update(_scalar_terms(field, value))
    return found


def _scalar_terms(field: str, value: Scalar) -> tuple[bytes, bytes]:
    return _type_term(field, type_of(value)), term(field, value)


_recent_terms = lru_cache(maxsize=8192, typed=True)(_scalar_terms)


def term(field: str, value: Scalar) -> bytes:
    """Terms of one field and kind sort as their values do, and none is the start of another."""
    if isinstance(value, (str, bool)):
        text = (comparable(value) if isinstance(value, str) else str(value).lower()).encode()
        if len(text) > limits.COMPARED_TEXT_BYTES:  # LMDB's keys are short.
            text = text[: limits.COMPARED_TEXT_BYTES] + xxhash.xxh3_128_digest(text)
        return kind_prefix(field, TEXT) + text + b"\0"
    # Adding turns -0 into 0.
    kind, number = (DATE, value.timestamp()) if isinstance(value, datetime) else (NUMBER, value + 0.0)
    bits = int.from_bytes(_DOUBLE.pack(number))
    return kind_prefix(field, kind) + (bits ^ (_ALL_BITS if bits & _SIGN else _SIGN)).to_bytes(8)


def number_in(term: bytes) -> float:
    """The value of a number's term."""
    bits = int.from_bytes(term[-8:])
    number: float = _DOUBLE.unpack((bits ^ (_SIGN if bits & _SIGN else _ALL_BITS)).to_bytes(8))[0]
    return number


@lru_cache(maxsize=1024)
def kind_prefix(field: str, kind: bytes) -> bytes:
    """What the terms of a field's ``TEXT``, ``NUMBER`` or ``DATE`` values start with."""
    return field_key(field).encode() + kind


def type_prefix(field: str) -> bytes:
    """What the terms that give a field's types start with."""
    return TYPE_TERMS + field_key(field).encode() + b"\0"


@lru_cache(maxsize=1024)
def _type_term(field: str, type: ValueType) -> bytes:
    return type_prefix(field) + type.encode() + b"\0"


def _list(field: str, values: Collection[object]) -> list[Any]:
    require_between(f"the length of the list {field!r}", len(values), 0, limits.METADATA_BYTES)
    items: list[Any] = [scalar(field, item) for item in values]
    if {type_of(item) for item in items} not in (set(), {"text"}, {"number"}):
        raise InvalidInputError(f"the list {field!r} must hold only text or only numbers")
    return sorted(items) if isinstance(values, Set) else items


@lru_cache(maxsize=1024)
def _check_name(field: str) -> None:
    size = len(field_key(_text(field, field)).encode())
    require_between(f"the length in bytes of the field name {field[:40]!r}", size, 1, limits.FIELD_BYTES)


def _text(field: str, text: str) -> str:
    if "\0" in text or not (text.isascii() or text.encode(errors="replace").decode() == text):
        raise InvalidInputError(f"{field[:40]!r} holds a NUL character or text that is not valid Unicode")
    return text

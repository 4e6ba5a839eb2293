"""Reads the values in a filter's short form as text, numbers, booleans, periods and places."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import NamedTuple

from lookalike_core.arrays import Flags
from lookalike_core.errors import InvalidInputError
from lookalike_indexer import filters
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.terms import Postings, distinct_terms, has_term
from lookalike_indexer.records import metadata
from lookalike_indexer.records.metadata import Scalar

_NUMBER = re.compile(r"[-+\u2212]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_LOOKS_NUMERIC = re.compile(r"[-+\u2212]?[$€£¥]?\.?\d")
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3}){1,4}(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(\.\d{3}){1,4}),\d{1,15}")
_THOUSANDS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3}){1,4}")
_PERIOD = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?")
_DISTANCE = re.compile(r"(\d+\.?\d*|\.\d+) ?(m|km|mi|ft)", re.IGNORECASE)
_METERS = {"m": 1, "km": 1000, "mi": 1609.344, "ft": 0.3048}
_BOUNDS = {"<": ("below", 0), ">=": ("at_least", 0), "<=": ("at_most", 1), ">": ("above", 1)}
"""For each sign the argument of ``between``, and whether it takes a period's first or last moment."""
_BOOLEANS: dict[str, list[Scalar]] = {"true": [True], "false": [False], "yes": ["true"], "no": ["false"]}
"""What else a bare word matches. The text "true" has the same term as the boolean."""
SAMPLED_VALUES = 200
"""How many of a field's values are read to tell whether a literal is ambiguous."""


class Literal(NamedTuple):
    text: str
    quoted: bool


@dataclass(frozen=True)
class _Checked(Filter):
    """The usual reading of a literal that has two. It is refused if the field's values suggest the other."""

    usual: Filter
    check: Callable[[Postings], None]

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return self.usual.term_ranges()

    def evaluate(self, postings: Postings) -> Flags:
        self.check(postings)
        return self.usual.evaluate(postings)


def condition(field: str, sign: str, values: Sequence[Literal]) -> Filter:
    """The filter for ``field sign values``, where the sign is ``=``, ``^=`` or an inequality."""
    if sign == "=":
        return filters.any_of(*(_with_point_checked(_equality(field, one), field, one) for one in values))
    if sign == "^=":
        return filters.any_of(*(filters.starts_with(field, text) for one in values for text in _items(one)))
    if len(values) > 1:
        raise InvalidInputError(
            f"'{field[:40]} {sign}' takes one value, not a list:"
            " write a number as 1234.5, and join with 'and'"
        )
    bound, end = _BOUNDS[sign]
    ranges = filters.any_of(*(filters.between(field, **{bound: one[end]}) for one in _bounds(values[0])))
    return _with_point_checked(ranges, field, values[0])


def place(name: str, arguments: Sequence[str]) -> Filter | None:
    """The filter for ``near(...)`` or ``within(...)``. None if the arguments don't fit."""
    texts = [text.strip() for text in arguments]
    degrees = [number for text in texts for number in _numbers(text)]
    if name == "within":
        return filters.within(*degrees) if len(degrees) == len(texts) == 4 else None
    if len(texts) == 3 and len(degrees) == 2 and (distance := _DISTANCE.fullmatch(texts[2])):
        return filters.near(degrees[0], degrees[1], float(distance[1]) * _METERS[distance[2].lower()])
    return None


def _equality(field: str, value: Literal) -> Filter:
    parts = []
    for text in _items(value):
        booleans = _BOOLEANS.get(text.lower(), [])
        parts.append(filters.equals(field, text, *([] if value.quoted else [*booleans, *_numbers(text)])))
        parts += [filters.between(field, at_least=first, at_most=last) for first, last in _periods(text)]
    if value.quoted or not _comma_numbers(value.text):
        return filters.any_of(*parts)
    if re.search(r",0\d", value.text):  # No list has an item such as the 000 of 1,000.
        raise _ambiguous(value.text, may_be_list=True)
    return _Checked(filters.any_of(*parts), partial(_require_list, field, value.text))


def _with_point_checked(usual: Filter, field: str, value: Literal) -> Filter:
    unclear = [text for text in _items(value) if _THOUSANDS_POINT.fullmatch(text) and text.count(".") == 1]
    if value.quoted or not unclear or _comma_numbers(value.text):
        return usual
    return _Checked(usual, partial(_require_decimal_point, field, unclear))


def _require_list(field: str, text: str, postings: Postings) -> None:
    """Refuse a list that may be one number: ``price = 19,99``, but not ``size = 38,40``."""
    has_fractions = any(number % 1 for number in _sampled_numbers(postings, field))
    for number in _comma_numbers(text):
        if (has_fractions and number % 1) or has_term(postings, metadata.term(field, number)):
            raise _ambiguous(text, may_be_list=True)


def _require_decimal_point(field: str, texts: Sequence[str], postings: Postings) -> None:
    """Refuse a point that may group thousands: ``price < 1.000``, but not ``latitude < 48.856``."""
    stored = _sampled_numbers(postings, field)
    if not stored or any(abs(number - round(number, 2)) > 1e-6 for number in stored):
        return
    for text in texts:
        thousands = int(text.replace(".", ""))
        is_in_reach = len(stored) == SAMPLED_VALUES or max(map(abs, stored)) >= abs(thousands) / 10
        if text.endswith("0") or is_in_reach:
            raise InvalidInputError(f"the point in {text!r} is ambiguous: write {thousands} or {text}0")


def _sampled_numbers(postings: Postings, field: str) -> list[float]:
    """The field's lowest distinct numbers."""
    terms = distinct_terms(postings, metadata.kind_prefix(field, metadata.NUMBER))
    return [metadata.number_in(term) for term in islice(terms, SAMPLED_VALUES)]


def _items(value: Literal) -> list[str]:
    return [value.text] if value.quoted else value.text.split(",")


def _bounds(value: Literal) -> list[tuple[Scalar, Scalar]]:
    """The first and last value of each reading of an inequality's bound."""
    text = value.text
    if value.quoted:
        return [*_periods(text), (text, text)]
    numbers = _numbers(text) or _comma_numbers(text)
    if len(numbers) > 1:
        raise _ambiguous(text, may_be_list=False)
    readings = [*_periods(text), *((number, number) for number in numbers)]
    if not readings and _LOOKS_NUMERIC.match(text):
        raise InvalidInputError(
            f"{text[:40]!r} is no number or date: write 1234.5 with no unit, 2024-12-31, or quoted text"
        )
    return readings or [(text, text)]


def _numbers(text: str) -> list[float]:
    if text.count(".") > 1 and _THOUSANDS_POINT.fullmatch(text):
        text = text.replace(".", "")
    return [float(text.replace("\u2212", "-"))] if len(text) < 100 and _NUMBER.fullmatch(text) else []


def _comma_numbers(text: str) -> list[float]:
    """What the text is if its commas group thousands, and if its comma is the decimal mark."""
    readings = [text.replace(",", "")] if _THOUSANDS_COMMA.fullmatch(text) else []
    readings += [text.replace(".", "").replace(",", ".")] if _DECIMAL_COMMA.fullmatch(text) else []
    return [float(reading) for reading in readings]


def _ambiguous(text: str, *, may_be_list: bool) -> InvalidInputError:
    spellings = " or ".join(f"{number:.15g}" for number in _comma_numbers(text))
    as_list = f" for one number, or {text.replace(',', ', ')} for a list" if may_be_list else ""
    return InvalidInputError(f"the comma in {text!r} is ambiguous: write {spellings}{as_list}")


def _periods(text: str) -> list[tuple[Scalar, Scalar]]:
    """The first and last moment of the year, month, day or instant that the text names, if it does."""
    try:
        if not (period := _PERIOD.fullmatch(text)):
            moment = datetime.fromisoformat(text)
            return [(moment, moment)]
        year, month, day = (int(part or 1) for part in period.groups())
        first = datetime(year, month, day, tzinfo=UTC)
        if period[3]:
            following = first + timedelta(days=1)
        else:
            following = (first + timedelta(days=31 if period[2] else 366)).replace(day=1)
        return [(first, following - timedelta(microseconds=1))]
    except (ValueError, OverflowError):
        return []

"""Reads the values in a filter's short form as text, numbers, booleans, periods and places."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from lookalike_indexer import filters
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.terms import Postings, distinct_terms, has_term
from lookalike_indexer.records import metadata
from lookalike_indexer.records.metadata import Scalar
from lookalike_vision.arrays import Flags
from lookalike_vision.errors import InvalidInputError

_NUMBER = re.compile(r"[-+\u2212]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_LOOKS_NUMERIC = re.compile(r"[-+\u2212]?[$€£¥]?\.?\d")
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3}){1,4}(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(\.\d{3}){1,4}),\d{1,15}")
_PERIOD = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?")
_DISTANCE = re.compile(r"(\d+\.?\d*|\.\d+) ?(m|km|mi|ft)", re.IGNORECASE)
_METERS = {"m": 1, "km": 1000, "mi": 1609.344, "ft": 0.3048}
_BOUNDS = {"<": ("below", 0), ">=": ("at_least", 0), "<=": ("at_most", 1), ">": ("above", 1)}
"""For each sign the argument of ``between``, and whether it takes a period's first or last moment."""
_SAMPLED_VALUES = 200


class Literal(NamedTuple):
    text: str
    quoted: bool


@dataclass(frozen=True)
class _ListOrNumber(Filter):
    """``size = 38,40`` is a list, but ``price = 19,99`` may be one number. The field's values tell which."""

    as_list: Filter
    field: str
    text: str

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return self.as_list.term_ranges()

    def evaluate(self, postings: Postings) -> Flags:
        stored = distinct_terms(postings, metadata.kind_prefix(self.field, metadata.NUMBER))
        has_fractions = any(metadata.number_in(term) % 1 for term in islice(stored, _SAMPLED_VALUES))
        for number in _comma_numbers(self.text):
            if (has_fractions and number % 1) or has_term(postings, metadata.term(self.field, number)):
                raise _ambiguous(self.text, may_be_list=True)
        return self.as_list.evaluate(postings)


def condition(field: str, sign: str, values: Sequence[Literal]) -> Filter:
    """The filter for ``field sign values``, where the sign is ``=``, ``^=`` or an inequality."""
    if sign == "=":
        return filters.any_of(*(_equality(field, value) for value in values))
    if sign == "^=":
        return filters.any_of(*(filters.starts_with(field, text) for one in values for text in _items(one)))
    if len(values) > 1:
        raise InvalidInputError(
            f"'{field} {sign}' takes one value, not a list: write a number as 1234.5, and join with 'and'"
        )
    bound, end = _BOUNDS[sign]
    return filters.any_of(*(filters.between(field, **{bound: one[end]}) for one in _bounds(values[0])))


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
        booleans = [text.lower() == "true"] if text.lower() in ("true", "false") else []
        parts.append(filters.equals(field, text, *([] if value.quoted else [*booleans, *_numbers(text)])))
        parts += [filters.between(field, at_least=first, at_most=last) for first, last in _periods(text)]
    if value.quoted or not _comma_numbers(value.text):
        return filters.any_of(*parts)
    if re.search(r",0\d", value.text):  # No list has an item such as the 000 of 1,000.
        raise _ambiguous(value.text, may_be_list=True)
    return _ListOrNumber(filters.any_of(*parts), field, value.text)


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

"""Reads a column of a table as numbers, dates, tags or text, however they are spelt."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from dateutil import parser

from lookalike_indexer.metadata import Value
from lookalike_vision.errors import InvalidInputError

KINDS = ("text", "number", "date", "tags")

_BLANKS = {"-", "n/a", "na", "#n/a", "null", "none", "nan"}
_CURRENCY = re.compile(r"[$€£¥]\s?|\s?[$€£¥]")
_GROUPING = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(\D|$))")
_NUMBERS = {
    point: re.compile(
        rf"[-+]?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(\{group}\d{{3}}){{1,4}}|(?=\{point}))(\{point}\d+)?([eE][-+]\d\d?)?"
    )
    for point, group in (".,", ",.")
}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?P<iso>\d{{4}}([-/.:])\d\d?\2\d\d?|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([ T]\d.*)?|(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4})( \d.*)?",
    re.IGNORECASE,
)


def typed(
    name: str, kind: str | None, cells: Mapping[int, str], *, comma_separated: bool
) -> Mapping[int, Value]:
    """Cells by line, none empty. Without a ``kind``, they are numbers or dates only if all of them are."""
    if kind == "tags" or (kind is None and name in ("tags", "keywords", "labels")):
        return {line: re.findall(r"[^,;|\s](?:[^,;|]*[^,;|\s])?", cell) for line, cell in cells.items()}
    filled = {line: cell for line, cell in cells.items() if cell.lower() not in _BLANKS}
    if filled and kind in (None, "number") and (numbers := _numbers(name, filled, comma_separated)):
        return numbers
    if filled and kind in (None, "date") and (moments := dates(name, filled)):
        return moments
    if filled and kind in ("number", "date"):
        raise InvalidInputError(f"not every cell of the column {name!r} is a {kind}")
    if all(cell.lower() in ("true", "false") for cell in cells.values()):
        return {line: cell.lower() for line, cell in cells.items()}
    return cells


def _numbers(name: str, cells: Mapping[int, str], comma_separated: bool) -> Mapping[int, Value] | None:
    """Codes with a leading zero or over 15 digits are not numbers."""
    bare = {
        line: _GROUPING.sub("", _CURRENCY.sub("", cell, 1)).replace("\u2212", "-")
        for line, cell in cells.items()
    }
    readings = [
        {line: _whole(float(cell.replace(group, "").replace(point, "."))) for line, cell in bare.items()}
        for point, group in (".,", ",.")
        if all(map(_NUMBERS[point].fullmatch, bare.values()))
    ]
    # Where commas separate the cells, the point is the decimal mark.
    return _agreed(name, cells, readings[:1] if comma_separated else readings, "1234.5, or 1.2340")


def dates(name: str, cells: Mapping[int, str]) -> Mapping[int, Value] | None:
    shapes = {line: _DATE.fullmatch(cell) for line, cell in cells.items()}
    if not all(shapes.values()):
        return None
    readings: list[Mapping[int, Value]] = []
    for day_first in (True, False):
        try:
            readings.append({line: _date(shape, day_first) for line, shape in shapes.items() if shape})
        except (ValueError, OverflowError):
            continue
    return _agreed(name, cells, readings, "2024-12-31")


def _date(shape: re.Match[str], day_first: bool) -> datetime:
    if shape["iso"]:
        return parser.parse(shape[0].replace(":", "-", 2) if shape[2] == ":" else shape[0])
    moment = parser.parse(shape[0], dayfirst=day_first)
    first = int(re.split(r"\D", shape[0])[0])
    # The parser swaps day and month where the asked order can't be. With dots the day always leads.
    if first != (moment.day if day_first else moment.month) or ("." in shape[0][:3] and not day_first):
        raise ValueError(shape[0])
    return moment


def _agreed(
    name: str, cells: Mapping[int, str], readings: Sequence[Mapping[int, Value]], remedy: str
) -> Mapping[int, Value] | None:
    for line, cell in cells.items() if len(readings) > 1 else ():
        if (first := readings[0][line]) != (second := readings[1][line]):
            raise InvalidInputError(
                f"line {line}: {cell!r} in {name!r} could be {first} or {second}: "
                f"write it like {remedy}, or name the column '{name}:text'"
            )
    return readings[0] if readings else None


def _whole(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number

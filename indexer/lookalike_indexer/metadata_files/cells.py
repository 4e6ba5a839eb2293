"""Reads a column of a table as numbers, dates, tags or text, however they are spelt."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import product

from dateutil import parser

from lookalike_indexer.records.metadata import Value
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
_CODE = re.compile(r"0\d+|\d{16,}")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?P<iso>\d{{4}}([-/.:])\d\d?\2\d\d?|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([ T]\d.*)?|(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4})( \d.*)?",
    re.IGNORECASE,
)
_DAY_NUMBER = re.compile(r"[1-7]\d{4}([.,]\d+)?")
"""What a spreadsheet saves for a date from 1927 on, in a cell that has lost its format."""
_DAY_ZERO = datetime(1899, 12, 30)
_DATE_HEADING = re.compile(
    r"(^|[ _])date($|[ _])|^(taken|created|updated|modified|published|released)([ _](at|on))?$"
)


def typed(
    name: str, kind: str | None, cells: Mapping[int, str], *, comma_separated: bool
) -> Mapping[int, Value]:
    """Cells by line, none empty. Without a ``kind``, they are numbers or dates if at least half look so.

    The others, such as "on request" among prices, stay text.
    """
    cells = {line: cell.replace("\xa0", " ") for line, cell in cells.items()}
    if kind == "tags" or (kind is None and name in ("tags", "keywords", "labels")):
        return {line: re.findall(r"[^,;|\s](?:[^,;|]*[^,;|\s])?", cell) for line, cell in cells.items()}
    filled = {line: cell for line, cell in cells.items() if cell.lower() not in _BLANKS}
    if kind == "date" or (kind is None and _DATE_HEADING.search(name)):
        filled = {line: _day(cell) if _DAY_NUMBER.fullmatch(cell) else cell for line, cell in filled.items()}
    for own, read in (("number", partial(_numbers, comma_separated=comma_separated)), ("date", _dates)):
        if kind in (None, own):
            values = read(name, filled)
            if kind and (odd := filled.keys() - values.keys()):
                raise InvalidInputError(f"line {min(odd)}: {filled[min(odd)]!r} in {name!r} is not a {kind}")
            if kind or 2 * len(values) >= len(filled) > 0:
                return {**filled, **values}
    if all(cell.lower() in ("true", "false") for cell in cells.values()):
        return {line: cell.lower() for line, cell in cells.items()}
    return cells


def quoted(name: str, cells: Mapping[int, str], *, among_numbers: bool) -> Mapping[int, Value]:
    """Those of a JSON field's strings that are dates or amounts. Whole numbers alone may well be codes."""
    numbers = _numbers(name, cells, comma_separated=True)
    if among_numbers or (len(numbers) == len(cells) and any("." in cell for cell in cells.values())):
        return numbers
    return _dates(name, cells)


def _numbers(name: str, cells: Mapping[int, str], *, comma_separated: bool) -> Mapping[int, Value]:
    """Those that are numbers. None are in a column of codes: with a leading zero, or over 15 digits."""
    plain = {line: unicodedata.normalize("NFKC", cell).replace("\u2212", "-") for line, cell in cells.items()}
    bare = {line: _GROUPING.sub("", _CURRENCY.sub("", cell, 1)) for line, cell in plain.items()}
    if any(map(_CODE.fullmatch, bare.values())):
        return {}
    readings = [
        {
            line: _whole(float(cell.replace(group, "").replace(point, ".")))
            for line, cell in bare.items()
            if _NUMBERS[point].fullmatch(cell)
        }
        for point, group in (".,", ",.")
    ]
    if comma_separated and len(readings[0]) >= len(readings[1]):  # Then the point is the decimal mark.
        return readings[0]
    return _agreed(name, cells, readings, "1234 or 1.2340")


def _dates(name: str, cells: Mapping[int, str]) -> Mapping[int, Value]:
    """Those that are dates."""
    shapes = {line: shape for line, cell in cells.items() if (shape := _DATE.fullmatch(cell))}
    readings: list[dict[int, Value]] = [{}, {}]
    for (reading, day_first), line in product(zip(readings, (True, False), strict=True), shapes):
        with suppress(ValueError, OverflowError):
            reading[line] = _date(shapes[line], day_first)
    return _agreed(name, cells, readings, "2024-12-31")


def _day(number: str) -> str:
    seconds = round(float(number.replace(",", ".")) * 86_400)
    return (_DAY_ZERO + timedelta(seconds=seconds)).isoformat()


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
) -> Mapping[int, Value]:
    """Of two readings, the one that fits more cells. If they fit equally many, they must not differ."""
    one, other = sorted(readings, key=len)
    for line, cell in cells.items() if len(one) == len(other) else ():
        if (first := one.get(line, cell)) != (second := other.get(line, cell)):
            raise InvalidInputError(
                f"line {line}: {cell!r} in {name!r} could be {first} or {second}: "
                f"write it like {remedy}, or name the column '{name}:text'"
            )
    return other


def _whole(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number

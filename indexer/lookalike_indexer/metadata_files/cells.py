"""Reads a column of a table as numbers, dates, booleans, tags or text, however they are spelt."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files import dates
from lookalike_indexer.records.metadata import Value

KINDS = ("text", "number", "date", "boolean", "tags")

_BLANKS = {"-", "n/a", "na", "#n/a", "null", "none", "nan", "0000-00-00", "0000-00-00 00:00:00"}
_BOOLEANS = {"true": True, "false": False}
_ASKED_BOOLEANS = _BOOLEANS | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
_SIGNS = "[$£¥\u0e3f\u20a0-\u20c0]"
_CURRENCY = re.compile(rf"{_SIGNS}\s?|\s?{_SIGNS}")
_CURRENCY_NAMES = (
    r"USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|INR|BRL|MXN|ZAR|KRW|SGD|HKD|AED|ILS"
    r"|(?:US|AU|CA|NZ|HK|[ACRS])\$|(?:kr|Fr|Rs)\.?|zł|Kč|Ft|lei"
)
_PRICE_MARKS = re.compile(
    rf"^(?:{_CURRENCY_NAMES}) ?|(?:[.,]--?)?(?: ?(?:{_CURRENCY_NAMES}))?$", re.IGNORECASE
)
"""As in "19.90 USD" and "19,-". They are dropped only from prices, since "EUR 38" is a shoe's size."""
_CURRENCY_MARK = re.compile(f"{_CURRENCY_NAMES}|{_SIGNS}", re.IGNORECASE)
_PRICE_HEADING = re.compile(
    r"price|cost|amount|total|msrp|rrp|preis|prix|precio|prezzo|pris|prijs|cena|pre[cç]o"
)
_GROUPING = re.compile(r"(?<=\d)[ '\u2019\xa0\u202f](?=\d{3}(\D|$))")
_ACCOUNTING_MINUS = re.compile(r"^\((\d[\d.,]*[.,]\d+)\)$|^(\d[\d.,]*[.,]\d+)-$")
"""(3.25) and 3.25- are negative. Without a fraction they may be years, as in (1984) or 2019-."""
_NUMBERS = {
    point: re.compile(
        rf"[-+]?(\d{{1,15}}|[1-9]\d{{0,2}}(\{group}\d{{3}}){{1,4}}|(?=\{point}))(\{point}\d+)?([eE][-+]\d\d?)?"
    )
    for point, group in (".,", ",.")
}
_CODE = re.compile(r"0\d+([.,]\d+)?|\d{16,}")
_SPELT_CODE = re.compile(r"\+\d+|\d+\.\d+0")
"""Under a code's heading: a phone number, or a version 1.10 that is not 1.1."""
_FRACTION = re.compile(r"[-+]?(0|[1-9]\d*)[.,]\d\d?")
_CODE_WORDS = r"sku|id|code|zip|postcode|plz|ean|upc|gtin|isbn|phone|tel|no|nr|number|ref|version"
_AMOUNT_WORDS = (
    r"price|cost|amount|total|discount|quantity|qty|count|stock|weight|width|height|length|depth|size|age"
    r"|rating|score|year|month|day|preis|prix|precio|prezzo"
)
_CODE_HEADING, _AMOUNT_HEADING = (
    re.compile(rf"(?<![a-z])({words})s?(?![a-z])") for words in (_CODE_WORDS, _AMOUNT_WORDS)
)
_MEASURE_HEADING = re.compile(r"(?<![a-z])(size|dim|dimension|measurement)s?(?![a-z])")
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
_LIST = re.compile(rf"\[(?:[\s,]*+(?:{_QUOTED}))*+\s*\]")
"""A list as pandas or JSON writes it into a cell."""


class BadCell(NamedTuple):
    """A cell that can't be read, which spoils only its own row."""

    reason: str


Column: TypeAlias = Mapping[int, Value | BadCell]
"""By line number. Blank cells are left out."""


def typed(name: str, kind: str | None, cells: Mapping[int, str], *, comma_separated: bool) -> Column:
    """Read a column's cells, given by line number and none empty.

    Without a ``kind`` they are numbers, dates or booleans if at least half look so. The others, such as
    "on request" among prices, stay text.

    Raises:
        InvalidInputError: The whole column can be read in two ways.
    """
    cells = {line: cell.replace("\xa0", " ") for line, cell in cells.items()}
    if kind == "tags" or (kind is None and name in ("tags", "keywords", "labels")):
        return {line: _tags(cell) for line, cell in cells.items()}
    filled = {line: cell for line, cell in cells.items() if not is_blank(cell)}
    surely_dates = kind == "date" or (kind is None and bool(dates.HEADING.search(name)))
    counts_days = kind == "date" if kind else dates.has_day_numbers(filled.values(), surely=surely_dates)
    days = dates.from_day_numbers(filled) if counts_days else {}
    readers: dict[str, Callable[[], Column]] = {
        "number": lambda: _numbers(name, filled, comma_separated=comma_separated, surely=bool(kind)),
        "date": lambda: _dates(name, filled | days, surely=surely_dates),
        "boolean": lambda: _booleans(filled, _ASKED_BOOLEANS if kind else _BOOLEANS),
    }
    if days:
        del readers["number"]
    if kind in readers:
        values = readers[kind]()
        return {
            line: values.get(line, BadCell(f"{cell!r} in {name!r} is not a {kind}"))
            for line, cell in filled.items()
        }
    for read in readers.values() if kind is None else ():
        if 2 * len(values := read()) >= len(filled) > 0:
            return {**filled, **values}
    return cells


def currencies(cells: Mapping[int, str], values: Column) -> dict[int, str]:
    """The currency of each amount as it was written, if a column has several. Its numbers don't say."""
    marks = {
        line: mark[0]
        for line, cell in cells.items()
        if type(values.get(line)) in (int, float) and (mark := _CURRENCY_MARK.search(cell))
    }
    return marks if len({mark.upper() for mark in marks.values()}) > 1 else {}


def field_and_kind(heading: str) -> tuple[str, str | None]:
    """Splits a heading such as ``sku:text``."""
    name, _, kind = heading.rpartition(":")
    return (name, kind) if name and kind in KINDS else (heading, None)


def is_blank(cell: str) -> bool:
    """Whether the cell stands for no value among numbers or dates, as "n/a" does."""
    return cell.lower() in _BLANKS


def quoted(name: str, cells: Mapping[int, str], *, among_numbers: bool) -> Column:
    """Read the strings of a JSON field that are dates or amounts. Quoted whole numbers may be codes."""
    numbers = _numbers(name, cells, comma_separated=True, surely=False)
    if among_numbers or (len(numbers) == len(cells) and any("." in cell for cell in cells.values())):
        return numbers
    return _dates(name, cells, surely=bool(dates.HEADING.search(name)))


def _tags(cell: str) -> list[str]:
    if _LIST.fullmatch(cell):
        return [tag for single, double in re.findall(_QUOTED, cell) if (tag := single or double)]
    return re.findall(r"[^,;|\s](?:[^,;|]*[^,;|\s])?", cell)


def _numbers(name: str, cells: Mapping[int, str], *, comma_separated: bool, surely: bool) -> Column:
    """The cells that are numbers. A column of codes has none."""
    plain = {line: unicodedata.normalize("NFKC", cell).replace("\u2212", "-") for line, cell in cells.items()}
    if surely or _PRICE_HEADING.search(name):
        plain = {line: _PRICE_MARKS.sub("", cell) for line, cell in plain.items()}
    bare = {line: _GROUPING.sub("", _CURRENCY.sub("", cell, 1)) for line, cell in plain.items()}
    bare = {line: _ACCOUNTING_MINUS.sub(r"-\1\2", cell) for line, cell in bare.items()}
    if not surely and _are_codes(name, list(bare.values())):
        return {}
    readings = [
        {
            line: _whole(float(cell.replace(group, "").replace(point, ".")))
            for line, cell in bare.items()
            if _NUMBERS[point].fullmatch(cell) and any(map(str.isdigit, cell.lower().partition("e")[0]))
        }
        for point, group in (".,", ",.")
    ]
    if comma_separated and len(readings[0]) >= len(readings[1]):  # Then the point is the decimal mark.
        return readings[0]
    return _agreed(name, cells, readings, "1234 or 1.2340")


def _are_codes(name: str, cells: Sequence[str]) -> bool:
    """Whether leading zeros, or over 15 digits, mark codes such as 007 and not a price typed as 05."""
    odd = [cell for cell in cells if _CODE.fullmatch(cell)]
    if _CODE_HEADING.search(name):
        is_amount = _AMOUNT_HEADING.search(name)
        return bool(odd) or (not is_amount and any(map(_SPELT_CODE.fullmatch, cells)))
    if not odd:
        return False
    if _AMOUNT_HEADING.search(name) or any(map(_FRACTION.fullmatch, cells)):
        return False
    return 2 * len(odd) >= len(cells) or max(map(len, odd)) > 2


def _dates(name: str, cells: Mapping[int, str], *, surely: bool) -> Column:
    """The cells that are dates."""
    if not surely and (_CODE_HEADING.search(name) or _MEASURE_HEADING.search(name)):
        return {}  # Such as an article number, or a box of 10-12-20.

    def read(cell: str, day_first: bool) -> Value | BadCell | None:
        try:
            is_version = not surely and dates.LIKE_VERSION.fullmatch(cell)
            return None if is_version else dates.read(cell, name, day_first=day_first)
        except InvalidInputError as error:
            return BadCell(f"{cell!r} in {name!r}: {error}")

    readings = []
    for day_first in (True, False):
        distinct = {cell: read(cell, day_first) for cell in set(cells.values())}
        readings.append({line: value for line, cell in cells.items() if (value := distinct[cell])})
    by_day, by_month = readings
    if by_month.keys() - by_day.keys() and by_day.keys() - by_month.keys():
        readings = [by_month | by_day, by_day | by_month]  # Both orders occur, so neither settles 01/02/2024.
    elif len(by_day) == len(by_month):
        by_month |= {line: value for line, value in by_day.items() if dates.DOTTED.match(cells[line])}
    return _agreed(name, cells, readings, "2024-12-31")


def _booleans(cells: Mapping[int, str], spellings: Mapping[str, bool]) -> Column:
    return {line: spellings[cell.lower()] for line, cell in cells.items() if cell.lower() in spellings}


def _agreed(name: str, cells: Mapping[int, str], readings: Sequence[Column], remedy: str) -> Column:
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

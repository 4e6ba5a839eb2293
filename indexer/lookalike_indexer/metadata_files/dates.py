"""Reads a table's cell as a date, in the spellings that people and spreadsheets use."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, timedelta

from dateutil import parser

from lookalike_core.errors import InvalidInputError

HEADING = re.compile(
    r"(?<![a-z])(?<![-_ (]to[-_ ])(date|datetime|datum|fecha)(?![a-z])"
    r"|^(taken|created|updated|modified|published|released|expires)([ _](at|on))?$"
)
"""Names of columns that are sure to hold dates. "Sales to date" is not one."""
LIKE_VERSION = re.compile(r"\d\d?\.\d\d?\.\d\d")
"""1.10.12 is a date only in a column that is sure to hold dates."""
DOTTED = re.compile(r"\d\d?\. ?\d")
"""No country writes the month first with dots, so 01.02.2024 is in February if its column allows."""

_MONTH, _DAY = r"(?P<month>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(st|nd|rd|th)?"
_SPELLINGS = [
    re.compile(rf"{spelling}(,?[\sT](?P<time>\d.*))?", re.IGNORECASE)
    for spelling in (
        r"(?P<year>\d{4})(?P<mark>[-/:]|\. ?)(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)\.?",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d\d|\d{4})",
        r"(?P<first>\d\d?)\. (?P<second>\d\d?)\. (?P<year>\d{4})",
        rf"{_DAY}[-. ]+{_MONTH}[-, ]+(?P<year>\d\d|\d{{4}})",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    )
]
_MONTH_NAMES = parser.parserinfo()

_PAST_HEADING = re.compile(r"taken|shot|captured|created|updated|modified|born|birth")
_FUTURE_HEADING = re.compile(r"expir|until|(^|[ _])(due|ends?)($|[ _])")

_DAY_NUMBER = re.compile(r"[1-7]\d{4}([.,]\d+)?")
"""What a spreadsheet saves for a date from 1927 on, in a cell that has lost its format."""
_DAY_ZERO = datetime(1899, 12, 30)

_NAMED_OFFSET = re.compile(r"(?i)(GMT|UTC) ?(?=[-+]\d)")
"""The "GMT" of "GMT+2" is dropped, or dateutil would reverse the sign, as POSIX does."""
_ZONE_HOURS = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10}
_ZONE_HOURS |= {"AEDT": 11, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
"""CST, IST and BST are missing because each names several zones."""


def read(cell: str, heading: str, *, day_first: bool) -> datetime | None:
    """The cell's date and time, or None if it is no date in this order of day and month.

    Raises:
        InvalidInputError: Its century or its time zone is ambiguous.
    """
    if not (found := next(filter(None, (spelling.fullmatch(cell) for spelling in _SPELLINGS)), None)):
        return None
    parts = found.groupdict()
    keys = ("day", "month") if "day" in parts else ("first", "second") if day_first else ("second", "first")
    day, month = (parts[key] for key in keys)
    try:
        # 2000 is a leap year, so any real day passes before its century is asked for.
        in_2000 = date(2000, int(month) if month.isdecimal() else _MONTH_NAMES.month(month) or 0, int(day))
        text = f"{in_2000.replace(year=_year(parts['year'], heading))} {parts['time'] or ''}"
        moment = parser.parse(_NAMED_OFFSET.sub("", text), tzinfos=_offset)
        moment.utcoffset()  # Refuses an offset of a day or more.
    except InvalidInputError:
        raise
    except (ValueError, OverflowError):
        return None
    return moment


def has_day_numbers(cells: Collection[str], *, surely: bool) -> bool:
    """Whether a column has numbers such as 45473, and they count days.

    Half of its cells must be dates. The numbers count among those only if the heading ``surely`` says so.
    """
    others = [cell for cell in cells if not _DAY_NUMBER.fullmatch(cell)]
    if not (numbers := len(cells) - len(others)):
        return False
    count = numbers * surely + sum(_is_date(cell, surely=surely) for cell in others)
    return 2 * count >= len(cells)


def from_day_numbers(cells: Mapping[int, str]) -> dict[int, str]:
    """By line, ISO dates for the cells that may hold a spreadsheet's count of days."""
    return {
        line: (_DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))).isoformat()
        for line, cell in cells.items()
        if _DAY_NUMBER.fullmatch(cell)
    }


def _is_date(cell: str, *, surely: bool) -> bool:
    """In either order of day and month. The part number 1234-56-78 only looks like one."""
    if not surely and LIKE_VERSION.fullmatch(cell):
        return False
    try:
        return any(read(cell, "", day_first=day_first) for day_first in (True, False))
    except InvalidInputError:  # Only its century or zone is open.
        return True


def _year(digits: str, heading: str) -> int:
    """Two digits stand for a year from 50 back to 10 ahead, unless the heading says past or future."""
    if len(digits) == 4:
        return int(digits)
    now = datetime.now(UTC).year
    past = now - (now - int(digits)) % 100
    if _FUTURE_HEADING.search(heading):
        return past if now - past < 20 else past + 100
    if now - past <= 50 or _PAST_HEADING.search(heading):
        return past
    if past + 100 <= now + 10:
        return past + 100
    raise InvalidInputError(f"the year could be {past} or {past + 100}: write it with four digits")


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone is None or seconds is not None:
        return seconds
    if zone not in _ZONE_HOURS:
        raise InvalidInputError(
            f"the time zone {zone} is unknown or ambiguous: write an offset such as +02:00"
        )
    return _ZONE_HOURS[zone] * 3600

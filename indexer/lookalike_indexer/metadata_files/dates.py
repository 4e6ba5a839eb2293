"""Reads a table's cell as a date, in the spellings that people and spreadsheets use."""

import re
from datetime import UTC, datetime, timedelta

from dateutil import parser

from lookalike_core.errors import InvalidInputError

HEADING = re.compile(
    r"(^|[ _])date($|[ _])|^(taken|created|updated|modified|published|released)([ _](at|on))?$"
)
"""Names of columns that are sure to hold dates."""

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?P<ordered>\d{{4}}(?P<mark>[-/.:])\d\d?(?P=mark)\d\d?|{_DAY}[-. ]+{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}})(,?[ T]\d.*)?"
    r"|(\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|(?P<like_version>\d\d?\.\d\d?\.\d\d))(,? \d.*)?",
    re.IGNORECASE,
)
_DAY_NUMBER = re.compile(r"[1-7]\d{4}([.,]\d+)?")
"""What a spreadsheet saves for a date from 1927 on, in a cell that has lost its format."""
_DAY_ZERO = datetime(1899, 12, 30)
_PAST_HEADING = re.compile(r"taken|shot|captured|created|updated|modified|born|birth")
_FUTURE_HEADING = re.compile(r"expir|until|(^|[ _])(due|ends?)($|[ _])")
_NAMED_OFFSET = re.compile(r"(?i)(GMT|UTC) ?(?=[-+]\d)")
"""dateutil would reverse the sign after these, as POSIX does."""
_ZONE_HOURS = {
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "AEST": 10,
    "AEDT": 11,
}
_ZONE_HOURS |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
"""CST, IST and BST are missing because each names several zones."""


class DateReader(parser.parserinfo):
    """Reads the cells of one column."""

    def __init__(self, heading: str, *, surely_dates: bool) -> None:
        super().__init__()
        self._surely_dates = surely_dates
        ahead = 80 if _FUTURE_HEADING.search(heading) else 0 if _PAST_HEADING.search(heading) else 10
        self._last_year = datetime.now(UTC).year + ahead

    def read(self, cell: str, *, day_first: bool) -> datetime | None:
        """None if the cell is no date in this order of day and month.

        Raises:
            InvalidInputError: Its time zone is unknown or ambiguous.
        """
        shape = _DATE.fullmatch(cell)
        if shape is None or (shape["like_version"] and not self._surely_dates):
            return None
        text = _NAMED_OFFSET.sub("", cell.replace(":", "-", 2) if shape["mark"] == ":" else cell)
        swaps = day_first and not shape["ordered"]
        try:
            moment = parser.parser(self).parse(text, dayfirst=swaps, tzinfos=_offset)
            moment.utcoffset()  # Refuses an offset of a day or more.
        except InvalidInputError:
            raise
        except (ValueError, OverflowError):
            return None
        if shape["ordered"]:
            return moment
        # The parser swaps day and month where the asked order can't be. With dots the day always leads.
        fits = int(re.split(r"\D", cell)[0]) == (moment.day if day_first else moment.month)
        return moment if fits and (day_first or "." not in cell[:3]) else None

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """A year of two digits is the latest that the heading allows."""
        return year if century_specified or year > 99 else self._last_year - (self._last_year - year) % 100


def without_day_number(cell: str) -> str:
    """A spreadsheet's day number as an ISO date. Any other cell is unchanged."""
    if not _DAY_NUMBER.fullmatch(cell):
        return cell
    return (_DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))).isoformat()


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone is None or seconds is not None:
        return seconds
    if zone not in _ZONE_HOURS:
        raise InvalidInputError(
            f"the time zone {zone} is unknown or ambiguous: write an offset such as +02:00"
        )
    return _ZONE_HOURS[zone] * 3600

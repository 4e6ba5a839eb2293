"""Splits CSV into rows, so that a stray quote spoils its own row and no other."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lookalike_core.errors import InvalidInputError

_MOST_OPEN_QUOTES = 1_000
_MOST_LINES_IN_ROW = 1_000


class Row(NamedTuple):
    line: int
    """Where it starts, from 1."""
    cells: list[str]
    open_quote: bool
    """If so, the cells are its first line cut at every separator."""


def split(lines: Sequence[str], separator: str, start: int = 0, width: int = 0) -> Iterator[Row]:
    """The rows in lines that keep their line breaks.

    Args:
        lines: The whole file.
        separator: What stands between cells.
        start: How many lines to pass over.
        width: The header's number of cells, if it is known.

    Raises:
        InvalidInputError: So many quotes are left open that the file can't be CSV.
    """
    mark = re.escape(separator)
    cell = rf'(?: *+"(?:[^"]|"")*+" *+|(?! *")[^{mark}\n]*+)'
    well_formed = re.compile(rf"{cell}(?:{mark}{cell})*+\n?").fullmatch
    open_quotes = 0
    while start < len(lines):
        cells, taken = _row_at(lines, start, separator)
        literal = lines[start].split(separator) if taken > 1 or '"' in lines[start] else None
        if literal and taken > 1:
            own = lines[start : start + taken]
            if not well_formed("".join(own)) or _are_rows(own, separator, width):
                open_quotes += 1
                if open_quotes > _MOST_OPEN_QUOTES:
                    raise InvalidInputError(f"over {_MOST_OPEN_QUOTES:,} lines leave a quote open")
                start += 1
                yield Row(start, [one.strip() for one in literal], open_quote=True)
                continue
        elif literal and len(literal) == len(cells) and not well_formed(lines[start]):
            # In `"Big" TV` the quotes are part of the text.
            cells = [one if well_formed(raw) else raw for one, raw in zip(cells, literal, strict=True)]
        yield Row(start + 1, [one.strip() for one in cells], open_quote=False)
        start += taken


def _row_at(lines: Sequence[str], start: int, separator: str) -> tuple[list[str], int]:
    """A row's cells, and how many lines it takes. A quote that never closes takes one more than there are."""
    stop = min(start + _MOST_LINES_IN_ROW, len(lines))
    source = (lines[place] if place < stop else "\n" for place in range(start, stop + 1))
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    try:
        return next(reader), reader.line_num
    except csv.Error as error:
        if reader.line_num == 1:
            raise InvalidInputError(f"line {start + 1}: {error}") from None
        return [], reader.line_num


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whether a quoted cell's lines are rows between two stray quotes: each has the header's cells.

    A real cell of several lines can have as many commas by chance, but prose has a space after them.
    """
    tight = re.compile(rf"{re.escape(separator)}(?! )")
    return width > 1 and all(len(tight.findall(line)) == width - 1 for line in lines if line.strip())

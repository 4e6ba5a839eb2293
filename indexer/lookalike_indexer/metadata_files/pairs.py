"""Reads a file of pairs of ids: CSV with two columns, or JSON Lines."""

import io
import json
import re
from collections.abc import Iterable, Iterator

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files import delimited, tables

_SAMPLED_LINES = 100
_HEADINGS = "first", "second", "query", "clicked"
"""Two of these pick the ids among more columns."""
_JSON_LINE = re.compile(r'\s*(\{\s*"|\[\s*("|\d+\s*,|\{|$))')


def read_pairs(data: bytes, encoding: str | None = None) -> list[tuple[str, str]]:
    """The pairs, with any header as the first. A row with one id, such as a search with no click, gives none.

    Raises:
        InvalidInputError: It is not text, has no pair, or has a row with more than two ids.
    """
    lines = io.StringIO(tables.decode(data, encoding)[0].removeprefix("\ufeff"), None).readlines()
    is_json = any(map(_JSON_LINE.match, lines[:_SAMPLED_LINES]))
    pairs = []
    for line, cells in _json_rows(lines) if is_json else _csv_rows(lines):
        if len(ids := [cell for cell in cells if cell]) > 2:
            raise InvalidInputError(
                f"line {line} has {len(ids)} values: keep only the two ids of each pair,"
                " or name their columns `first` and `second`"
            )
        if len(ids) == 2:
            pairs.append((ids[0], ids[1]))
    if not pairs:
        raise InvalidInputError("no line has two ids: write each pair like first,second")
    return pairs


def _csv_rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    def rows_of_several(separator: str) -> int:
        return sum(len(row.cells) > 1 for row in delimited.split(lines[:_SAMPLED_LINES], separator))

    places: list[int] = []
    for line, cells, open_quote in delimited.split(lines, max("\t;,|", key=rows_of_several)):
        if open_quote:
            raise InvalidInputError(f"line {line}: a quote is left open")
        if line == 1 and len(cells) == 3 and not cells[0]:  # pandas writes row numbers under no heading.
            places = [1, 2]
        places = places or _named(cells)
        yield line, [cells[place] for place in places if place < len(cells)] if places else cells


def _named(headings: Iterable[str]) -> list[int]:
    """The places of the two columns of ids, if the headings tell."""
    places = [place for place, heading in enumerate(headings) if heading.lower() in _HEADINGS]
    return places if len(places) == 2 else []


def _json_rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line is a list of two ids, or an object with two."""
    for line, text in enumerate(lines, 1):
        try:
            row = json.loads(text, parse_int=str) if text.strip() else []
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"line {line} is not one whole JSON list or object: {error}") from None
        cells = list(row.values()) if isinstance(row, dict) else row
        if isinstance(row, dict) and (places := _named(row)):
            cells = [cells[place] for place in places]
        if not (isinstance(cells, list) and all(isinstance(cell, str | None) for cell in cells)):
            raise InvalidInputError(f'line {line} should be a pair of ids, like ["first", "second"]')
        yield line, [cell or "" for cell in cells]

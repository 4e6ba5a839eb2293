"""Reads a file of pairs of ids: CSV with two columns, or JSON Lines."""

import io
import json
from collections.abc import Iterator

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files import delimited, tables

_SAMPLED_LINES = 100


def read_pairs(data: bytes, encoding: str | None = None) -> list[tuple[str, str]]:
    """The pairs, with any header as the first. A row with one id, such as a search with no click, gives none.

    Raises:
        InvalidInputError: It is not text, has no pair, or has a row with more than two ids.
    """
    lines = io.StringIO(tables.decode(data, encoding)[0].removeprefix("\ufeff"), None).readlines()
    is_json = "".join(lines[:_SAMPLED_LINES]).lstrip().startswith(("{", "["))
    pairs = []
    for line, cells in _json_rows(lines) if is_json else _csv_rows(lines):
        if len(ids := [cell for cell in cells if cell]) > 2:
            raise InvalidInputError(f"line {line} has {len(ids)} values: keep only the two ids of each pair")
        if len(ids) == 2:
            pairs.append((ids[0], ids[1]))
    if not pairs:
        raise InvalidInputError("no line has two ids: write each pair like first,second")
    return pairs


def _csv_rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    def rows_of_several(separator: str) -> int:
        return sum(len(row.cells) > 1 for row in delimited.split(lines[:_SAMPLED_LINES], separator))

    skipped = 0
    for line, cells, open_quote in delimited.split(lines, max("\t;,|", key=rows_of_several)):
        if open_quote:
            raise InvalidInputError(f"line {line}: a quote is left open")
        if line == 1 and len(cells) == 3 and not cells[0]:  # pandas writes row numbers under no heading.
            skipped = 1
        yield line, cells[skipped:]


def _json_rows(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each line is a list of two ids, or an object with two."""
    for line, text in enumerate(lines, 1):
        try:
            row = json.loads(text, parse_int=str) if text.strip() else []
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"line {line} is not one whole JSON list or object: {error}") from None
        cells = list(row.values()) if isinstance(row, dict) else row
        if not (isinstance(cells, list) and all(isinstance(cell, str | None) for cell in cells)):
            raise InvalidInputError(f'line {line} should be a pair of ids, like ["first", "second"]')
        yield line, [cell or "" for cell in cells]

"""Reads a metadata file, CSV or JSON Lines, as people save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import charset_normalizer

from lookalike_indexer.metadata_files import cells
from lookalike_vision.errors import InvalidInputError

PATH_FIELDS = ("path", "file", "filename", "file name", "file_name", "filepath", "file_path", "image")

_LINES_ABOVE_HEADER = 50
_JSON_ARRAY = re.compile(r"\s*\[\s*[{\]]")
_JSON_LINE = re.compile(r'\A\s*\{|^\{ *"\w', re.MULTILINE)


def rows_of(data: bytes) -> dict[int, dict[str, Any]]:
    """Each row by its line number. Field names are in lower case, and an empty cell is None."""
    decoded = charset_normalizer.from_bytes(
        data, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if decoded is None or "\0" in str(decoded):
        raise InvalidInputError("it is not text: save it as CSV or JSON Lines, in UTF-8")
    text = unicodedata.normalize("NFC", str(decoded))
    return dict(_json_rows(text) if _JSON_ARRAY.match(text) or _JSON_LINE.search(text) else _csv_rows(text))


def _json_rows(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    rows: dict[int, dict[str, Any]] = {}
    lines = [text] if _JSON_ARRAY.match(text) else io.StringIO(text, None).read().split("\n")
    for number, line in enumerate(lines, 1):
        try:
            parsed = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"line {number} is not one whole JSON object: {error}") from None
        for place, row in enumerate(parsed if isinstance(parsed, list) else [parsed], number):
            if not isinstance(row, dict):
                raise InvalidInputError(f"line {place} is not a JSON object")
            rows[place] = {name.strip().lower(): value for name, value in row.items()}
    for name in {name for row in rows.values() for name in row} - {"id", *PATH_FIELDS}:
        field, kind = _field_and_kind(name)
        column = {line: row.pop(name) for line, row in rows.items() if name in row}
        texts = {line: value for line, value in column.items() if isinstance(value, str) and value}
        if kind:
            column |= cells.typed(field, kind, texts, comma_separated=True)
        else:
            among_numbers = any(type(value) in (int, float) for value in column.values())
            column |= cells.quoted(field, texts, among_numbers=among_numbers)
        for number, value in column.items():
            rows[number][field] = value
    yield from rows.items()


def _csv_rows(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    separator, header_line, header = _header(text)
    table = {}
    for line, row in _split(text, separator):
        if line > header_line and any(row) and row != header:
            if any(row[len(header) :]) or any(
                cell and not name for name, cell in zip(header, row, strict=False) if header[0]
            ):
                raise InvalidInputError(
                    f"line {line} has a cell under no heading: put quotes around a {separator!r}"
                )
            table[line] = row
    rows: dict[int, dict[str, Any]] = {line: {} for line in table}
    names = set()
    for place, heading in enumerate(header):
        name, kind = _field_and_kind(heading.lower())
        if name in names:
            raise InvalidInputError(f"two columns are named {name!r}")
        if not name:  # Such as the row numbers that pandas writes.
            continue
        names.add(name)
        column = {line: row[place] for line, row in table.items() if place < len(row) and row[place]}
        is_key = name in ("id", *PATH_FIELDS)
        values = column if is_key else cells.typed(name, kind, column, comma_separated=separator == ",")
        for line, fields in rows.items():
            fields[name] = values.get(line)
    yield from rows.items()


def _field_and_kind(heading: str) -> tuple[str, str | None]:
    name, _, kind = heading.rpartition(":")
    return (name, kind) if name and kind in cells.KINDS else (heading, None)


def _header(text: str) -> tuple[str, int, list[str]]:
    """The separator, and the first line that names a column of files or ids. Titles may stand above it."""
    found = []
    for separator in ",;\t|":
        for line, row in _split(text, separator):
            if line > _LINES_ABOVE_HEADER:
                break
            if {"id", *PATH_FIELDS} & {cell.lower() for cell in row}:
                found.append((separator, line, row))
                break
    if not found:
        raise InvalidInputError("no line names a column 'path', 'file' or 'id'")
    return max(found, key=lambda header: len(header[2]))


def _split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InvalidInputError(f"line {reader.line_num}: {error}; is a quote left open?") from None

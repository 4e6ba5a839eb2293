"""Reads a metadata file, CSV or JSON Lines, as people save them."""

import io
import json
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import chardet

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files import cells, dates, delimited

PATH_FIELDS = ("path", "file", "filename", "file name", "file_name", "filepath", "file_path", "image")

_PATH_FIELD = re.compile(rf"({'|'.join(PATH_FIELDS)})(s|[ _]?\d+)?")
_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
_CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1257), 874, 932, 949)), "gb18030")
"""The common ones in which Excel saves CSV."""
_PRIORS = {"cp1250": 2 / 3, "cp1254": 2 / 3}
"""English with a few accents fits these about as well as Windows-1252, which is far more common."""
_NOT_TEXT = "it is not text in a known encoding: save it as CSV or JSON Lines in UTF-8, or give --encoding"
_ROWS_ABOVE_HEADER = 50
_JSON_ARRAY = re.compile(r"\s*\[\s*[{\]]")
_JSON_LINE = re.compile(r'\A\s*\{|^\{ *"\w', re.MULTILINE)
_JSON_TEXT = re.compile(r'"((?:[^"\\]|\\.)*+)"|(\d+)')
_decode_json = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name)).decode
"""Reads NaN, which Python writes for a missing number, as null."""


class UnreadableRow(NamedTuple):
    reason: str
    cells: list[str]
    """Its raw texts, as far as they can be told apart."""


class Table(NamedTuple):
    rows: dict[int, dict[str, Any]]
    """By line number. Field names are in lower case, and an empty cell is None."""
    bad: dict[int, UnreadableRow]
    """The rows that can't be read, by line number."""


def decode(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """A file's text, and the encoding if that was guessed and is not Unicode."""
    found = chardet.detect_all(
        data,
        ignore_threshold=True,
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
        max_bytes=len(data) + 1,
    )
    likeliest = max(found, key=lambda one: one["confidence"] * _PRIORS.get(one["encoding"] or "", 1))
    guess = encoding or likeliest["encoding"] or "utf-8"
    try:
        text = data.decode(guess)
    except LookupError:
        raise InvalidInputError(f"there is no encoding {guess!r}: try utf-8 or windows-1250") from None
    except UnicodeError:
        raise InvalidInputError(f"it is not text in {encoding}" if encoding else _NOT_TEXT) from None
    return text, None if encoding or guess in _UNICODE or data.isascii() else guess


def read_table(text: str) -> Table:
    """Read a file's rows, with each column's cells in their own type.

    Raises:
        InvalidInputError: The fault is the whole file's, such as no header, or a whole column's.
    """
    text = unicodedata.normalize("NFC", text).removeprefix("\ufeff")
    if "\0" in text:
        raise InvalidInputError(_NOT_TEXT)
    if _JSON_ARRAY.match(text):
        rows, bad = _json_table([text])
    else:
        lines = io.StringIO(text, None).readlines()
        rows, bad = _json_table(lines) if _JSON_LINE.search(text) else _csv_table(lines)
    for line, row in rows.items():
        if reasons := [value.reason for value in row.values() if isinstance(value, cells.BadCell)]:
            keys = [value for name, value in row.items() if _is_key(name) and value is not None]
            texts = [str(key) for value in keys for key in (value if isinstance(value, list) else [value])]
            bad[line] = UnreadableRow(reasons[0], texts)
    return Table({line: row for line, row in rows.items() if line not in bad}, dict(sorted(bad.items())))


def is_path_field(name: str) -> bool:
    """Whether a column names files: ``image``, ``images``, ``image2`` and the like."""
    return _PATH_FIELD.fullmatch(name) is not None


def _is_key(name: str) -> bool:
    return name == "id" or is_path_field(name)


def _json_table(lines: Sequence[str]) -> Table:
    rows, bad = table = Table({}, {})
    for number, line in enumerate(lines, 1):
        try:
            parsed = _decode_json(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            texts = [text or digits for text, digits in _JSON_TEXT.findall(line)]
            bad[number] = UnreadableRow(f"it is not one whole JSON object: {error}", texts)
            continue
        for place, row in enumerate(
            parsed if isinstance(parsed, list) and len(lines) == 1 else [parsed], number
        ):
            if isinstance(row, dict):
                rows[place] = {name.strip().lower(): value for name, value in row.items()}
            elif line.strip():
                bad[place] = UnreadableRow("it is not a JSON object", [])
    if bad and not rows:
        raise InvalidInputError(f"line {min(bad)}: {bad[min(bad)].reason}")
    columns: dict[str, dict[int, Any]] = {}
    for number, row in rows.items():
        for name in [name for name in row if not _is_key(name)]:
            columns.setdefault(name, {})[number] = row.pop(name)
    for name, column in columns.items():
        field, kind = cells.field_and_kind(name)
        strings = {number: value for number, value in column.items() if isinstance(value, str) and value}
        column |= _typed_json(field, kind, column, strings)
        for number, value in column.items():
            rows[number][field] = value
        _add_currencies(rows, field, strings, column)
    return table


def _typed_json(
    field: str, kind: str | None, column: dict[int, Any], strings: dict[int, str]
) -> dict[int, Any]:
    """By line, the new values for a JSON field. ``strings`` are those of its values that are text."""
    numbers = {line: str(value) for line, value in column.items() if type(value) in (int, float)}
    if kind:
        # The type in the name also holds for numbers and booleans, as it does for their cells in CSV.
        texts = strings | {line: str(value).lower() for line, value in column.items() if type(value) is bool}
        texts |= {} if kind == "number" else numbers
        return dict.fromkeys(texts) | dict(cells.typed(field, kind, texts, comma_separated=True))
    filled = {line: text for line, text in (strings | numbers).items() if not cells.is_blank(text)}
    counts_days = dates.has_day_numbers(filled.values(), surely=bool(dates.HEADING.search(field)))
    days = dates.from_day_numbers(filled) if counts_days else {}
    blanks = {line: None for line, text in strings.items() if numbers and cells.is_blank(text)}
    return blanks | dict(cells.quoted(field, strings | days, among_numbers=bool(numbers) and not days))


def _csv_table(lines: Sequence[str]) -> Table:
    separator, header, start = _header(lines)
    kept, bad = {}, {}
    for line, row, open_quote in delimited.split(lines, separator, start, len(header)):
        unheaded = (cell for name, cell in zip(header, row, strict=False) if header[0] and not name)
        if open_quote:
            bad[line] = UnreadableRow(
                'a quote is left open: close it, or write "" for one that is part of the text', row
            )
        elif any(row[len(header) :]) or any(unheaded):
            bad[line] = UnreadableRow(f"a cell is under no heading: put quotes around a {separator!r}", row)
        elif any(row) and row != header:
            kept[line] = row
    rows: dict[int, dict[str, Any]] = {line: {} for line in kept}
    names = set()
    for place, heading in enumerate(header):
        name, kind = cells.field_and_kind(heading.lower())
        if name in names:
            raise InvalidInputError(f"two columns are named {name!r}")
        if not name:  # Such as the row numbers that pandas writes.
            continue
        names.add(name)
        column = {line: row[place] for line, row in kept.items() if place < len(row) and row[place]}
        values = (
            column if _is_key(name) else cells.typed(name, kind, column, comma_separated=separator == ",")
        )
        for line, fields in rows.items():
            fields[name] = values.get(line)
        _add_currencies(rows, name, column, values)
    return Table(rows, bad)


def _add_currencies(
    rows: dict[int, dict[str, Any]], name: str, written: dict[int, str], values: cells.Column
) -> None:
    """Fill the field ``NAME_currency`` if a column has several currencies, unless the file has that field."""
    marks = cells.currencies(written, values)
    for line, fields in rows.items() if marks else ():
        fields.setdefault(f"{name}_currency", marks.get(line))


def _header(lines: Sequence[str]) -> tuple[str, list[str], int]:
    """The separator, the row that names a column of files or ids, and how many lines end with that row.

    Titles may stand above it, even one such as "Images", so a row with several headings comes first.
    """
    found = [
        (separator, row)
        for separator in ",;\t|"
        for row in islice(delimited.split(lines, separator), _ROWS_ABOVE_HEADER)
        if any(_is_key(cell.lower()) for cell in row.cells)
    ]
    if not found:
        raise InvalidInputError(
            "no line names a column 'path', 'file' or 'id': in the header, rename the column of the pictures'"
            " files to 'file', and that of the products' numbers to 'id'"
        )
    titled = [one for one in found if sum(map(bool, one[1].cells)) > 1] or found
    first = min(row.line for _, row in titled)
    separator, header = max(
        (one for one in titled if one[1].line == first), key=lambda one: len(one[1].cells)
    )
    if header.open_quote:
        raise InvalidInputError(f"line {header.line}: a quote is left open in the header")
    return separator, header.cells, header.line + sum(cell.count("\n") for cell in header.cells)

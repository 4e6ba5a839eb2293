"""Reads a Parquet file of records: which column is what, and its rows in batches."""

from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as arrow
from pyarrow import compute, parquet, types

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.upkeep.exporting import BLEND, BOXES, MAPS, SETTINGS, SETTINGS_KEY, STORED
from lookalike_vision.features.parts import Parts
from lookalike_vision.geometry import Box

_LENGTH_SAMPLE = 1_000
_READ_BUFFER = 2**20
_SHORTEST_EMBEDDING = 16
"""Beside an embedding, a shorter list is rather a box, a place or a product's sizes."""


class ParquetFile:
    """An open Parquet file of records. Importing this module needs pyarrow.

    Attributes:
        rows: How many records the file has.
        id: The name of the column of ids, in the file's own letter case.
        metadata: That of the column of metadata, if there is one.
        boxes: For each column of parts that has one, the name of its column of boxes.
        about: The file's own metadata, where an export names each feature's fingerprint.
        exported: The settings of the index that the file is a whole export of, if it is one.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        if path.is_dir():
            raise InvalidInputError(f"{path} is a folder: import its Parquet files one after another")
        if not path.is_file():
            raise NotFoundError(f"there is no file {path}")
        with self._reading():
            self._file = parquet.ParquetFile(path, buffer_size=_READ_BUFFER, pre_buffer=False)
            schema = self._file.schema_arrow
            self.rows: int = self._file.metadata.num_rows
            self.about: dict[bytes, bytes] = schema.metadata or {}
            settings = self._settings(schema.names)
        self.exported = settings if STORED in schema.names else None
        if twice := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise InvalidInputError(f"{path} has two columns named {twice[0]}")
        self._types = {field.name: field.type for field in schema}
        id, self.metadata = self._named("id"), self._named("metadata")
        if id is None:
            raise InvalidInputError(
                f"{path} needs a text column `id`. Its columns are {', '.join(schema.names)}"
            )
        if not (_is_text(self._types[id]) or types.is_integer(self._types[id])):
            raise InvalidInputError(f"the column {id} must hold text or whole numbers, not {self._types[id]}")
        self.id = id
        derived = ["__index_level_0__"]  # pandas' row numbers.
        if settings or b"ranking" in self.about:
            is_feature = BLEND in settings.specs if settings else BLEND.encode() in self.about
            derived += ["width", "height", STORED, SETTINGS, MAPS, *([] if is_feature else [BLEND])]
            derived += settings.derived if settings else ()
        self.boxes = {
            name: column
            for name in schema.names
            if self.has_parts(name) and (column := BOXES.format(name)) in self._types
        }
        derived += self.boxes.values()
        self._others = [name for name in schema.names if name not in (id, self.metadata, *derived)]

    def vector_columns(self, known: Mapping[str, object]) -> list[str]:
        """The lists of numbers that are named after a ``known`` feature, and the other lists of floats.

        Short lists count only in a file that has no others.
        """
        lists = [
            name
            for name in self._others
            if self.is_float_list(name)
            or self.has_parts(name)
            or (name in known and _is_list(kind := self._types[name]) and types.is_integer(kind.value_type))
        ]
        sure = [
            name for name in lists if name in known or (self.usual_length(name) or 0) >= _SHORTEST_EMBEDDING
        ]
        return sure or lists

    def is_float_list(self, name: str) -> bool:
        return _is_list(kind := self._types[name]) and bool(types.is_floating(kind.value_type))

    def has_parts(self, name: str) -> bool:
        """Whether a column holds lists of lists of floats."""
        kind = self._types[name]
        return _is_list(kind) and _is_list(kind.value_type) and types.is_floating(kind.value_type.value_type)

    def other_columns(self, vectors: list[str]) -> tuple[list[str], list[str]]:
        """Of the remaining columns, those that metadata fields can hold, and those that they can't."""
        left = [name for name in self._others if name not in vectors]
        fields = [name for name in left if _is_field(self._types[name])]
        return fields, [name for name in left if name not in fields]

    def usual_length(self, name: str) -> int | None:
        """The most common length among a column's first vectors, so that a bad first row decides nothing."""
        if types.is_fixed_size_list(self._types[name]) and not self.has_parts(name):
            return int(self._types[name].list_size)
        for batch in self.batches([name], _LENGTH_SAMPLE):
            column = batch[name].flatten() if self.has_parts(name) else batch[name]
            if lengths := Counter(filter(None, compute.list_value_length(column).to_pylist())):
                return int(lengths.most_common(1)[0][0])
        return None

    def batches(self, columns: list[str], size: int) -> Iterator[Any]:
        """Each batch is decoded in another thread while the one before it is used."""
        with self._reading(), ThreadPoolExecutor(1, "parquet") as thread:
            batches = self._file.iter_batches(size, columns=columns, use_threads=False)
            coming = thread.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = thread.submit(next, batches, None)
                yield batch

    def maps(self) -> dict[str, bytes]:
        """An export's packed maps, by derived feature. There are none if the row that held them is gone."""
        with self._reading():
            for batch in self._file.iter_batches(columns=[MAPS]) if MAPS in self._types else ():
                for packed in batch[MAPS].drop_null().to_pylist():
                    return msgspec.msgpack.decode(packed, type=dict[str, bytes])
        return {}

    def _settings(self, columns: list[str]) -> Settings | None:
        """An export's, from the file's metadata or else from its first row."""
        text: bytes | str | None = self.about.get(SETTINGS_KEY)
        if text is None and SETTINGS in columns:
            first = next(self._file.iter_batches(1, columns=[SETTINGS]), None)
            text = texts(first[SETTINGS])[0] if first else None
        return msgspec.json.decode(text, type=Settings) if text else None

    def _named(self, name: str) -> str | None:
        in_any_case = (one for one in self._types if one.lower() == name)
        return name if name in self._types else next(in_any_case, None)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (arrow.ArrowException, OSError, msgspec.DecodeError) as error:
            raise InvalidInputError(f"{self._path} can't be read as Parquet: {error}") from error


def texts(column: Any) -> list[str | None]:
    values: list[str | None] = column.cast(arrow.large_string()).to_pylist()
    return values


def values(column: Any) -> list[Any]:
    """A column as Python values, with None for pandas' NaN and with times to the microsecond."""
    if types.is_floating(column.type):  # By way of text, a float32 of 0.1 stays 0.1.
        narrow = types.is_float32(column.type)
        column = (column.cast(arrow.string()) if narrow else column).cast(arrow.float64())
        column = compute.if_else(compute.is_nan(column), None, column)
    elif _is_list(column.type) and types.is_float32(column.type.value_type):
        column = column.cast(arrow.list_(arrow.string())).cast(arrow.list_(arrow.float64()))
    elif types.is_timestamp(column.type):
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    found: list[Any] = (
        column.to_pylist(maps_as_pydicts="lossy") if types.is_map(column.type) else column.to_pylist()
    )
    return found


def vectors(column: Any, length: int) -> Floats | list[Floats | None]:
    """A (rows, length) array if every row has that length, or else each row's vector. Null items are NaN."""
    numbers = column.flatten().to_numpy(zero_copy_only=False)
    lengths = compute.list_value_length(column).fill_null(0).to_numpy()
    if (lengths == length).all():
        table: Floats = numbers.reshape(-1, length)
        return table
    return [row if len(row) else None for row in np.split(numbers, lengths.cumsum()[:-1])]


def parts(column: Any, boxes: Any | None, length: int) -> list[Any]:
    """For each row of a column of lists of vectors its ``Parts``, or None if it has none."""
    every, counts = vectors(column.flatten(), length), compute.list_value_length(column).fill_null(0)
    found, start = [], 0
    for count, places in zip(
        counts.to_pylist(), repeat(None) if boxes is None else values(boxes), strict=False
    ):
        own: Any = every[start : (start := start + count)]
        found.append(Parts(own, list(map(_box, places)) if places else [None] * count) if count else None)
    return found


def _box(cell: Any) -> Box | None:
    """One that is not four numbers becomes an empty box, for which its record is refused."""
    try:
        return None if cell is None else Box(*map(round, cell))
    except (TypeError, ValueError, OverflowError):
        return Box(0, 0, 0, 0)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _is_field(kind: Any) -> bool:
    if _is_list(kind):
        return any(test(kind.value_type) for test in (_is_text, types.is_integer, types.is_floating))
    tests = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_timestamp
    return _is_text(kind) or any(test(kind) for test in (*tests, types.is_date, types.is_null))

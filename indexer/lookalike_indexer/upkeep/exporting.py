"""Writes an index as Parquet, for a vector database to load or ``importing`` to read back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash

from lookalike_core.arrays import Floats
from lookalike_core.extras import require_extra
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.filters.terms import PAST
from lookalike_indexer.records import Record
from lookalike_indexer.sources.files import replacing
from lookalike_indexer.storage.layout import PRODUCTS
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store

BLEND = "vector"
"""The column of the default ranking, unless a feature has that name."""
STORED = "stored"
SETTINGS_KEY = b"lookalike"
"""The key of the index's settings in the file's metadata."""
SETTINGS = "stored_settings"
"""The column that repeats them, since pandas and DuckDB drop a file's metadata when they write it again."""
MAPS = "stored_maps"
"""The column whose first row holds the packed ``LearnedMap`` of each derived feature, if there are any."""

BOXES = "{}_boxes"
"""The column with the boxes of a feature's parts, each as x, y, width and height, or null."""

_ROWS_IN_A_GROUP = 2_000

checksum = xxhash.xxh32_intdigest


class Stored(msgspec.Struct, array_like=True):
    """The column ``stored``: what the other columns can't hold exactly."""

    record: Record
    columns: dict[str, bytes]
    """The codes of what is computed from pictures, also the scene and the signature. Also the code of any
    vector of the caller's that would not be rounded to the same code again."""
    checksums: dict[str, int] = {}
    """Of the codes of the caller's vectors. They tell whether a vector was edited in the file."""


class Exported(NamedTuple):
    records: int
    notices: list[str]


def export(store: Store, path: Path) -> Exported:
    """Write one moment's records, with each feature and the default ranking as vectors.

    Raises:
        UnavailableError: pyarrow is not installed, or the file can't be written.
    """
    require_extra("parquet", "pyarrow", "Parquet")
    import pyarrow as arrow
    from pyarrow import parquet

    with store.read() as reader, replacing(path) as file:
        rows, schema, uploads = reader.rows(), _schema(reader), 0
        # A product's further photos come last, so that an import has seen what became of their main one.
        is_further = np.isin(rows, reader.rows_in(PRODUCTS, PRODUCTS + 2 * PAST))
        rows = rows[np.argsort(is_further, kind="stable")]
        with parquet.ParquetWriter(file, schema, compression="zstd", use_dictionary=[SETTINGS]) as writer:
            for start in range(0, len(rows), _ROWS_IN_A_GROUP):
                group = reader.records_of(rows[start : start + _ROWS_IN_A_GROUP].tolist())
                uploads += sum(record.kept for _, record in group)
                columns = _columns(reader, group, schema)
                if maps := {name: reader.packed_map(name) for name in reader.settings.derived}:
                    first = None if start else msgspec.msgpack.encode(maps)
                    columns[MAPS] = [first, *[None] * (len(group) - 1)]
                writer.write_table(arrow.table(columns, schema))
    notice = f"the export has no pixels of uploads ({uploads:,}): `lookalike snapshot` copies those too"
    return Exported(len(rows), [notice] if uploads else [])


def _schema(reader: Reader) -> Any:
    import pyarrow as arrow

    settings = reader.settings
    parts = {name: [name] for name in settings.features}
    about = {name: settings.columns[name].fingerprint for name in settings.features}
    if settings.features:
        ranking = Ranking.of(settings)
        parts.setdefault(BLEND, ranking.features)
        about["ranking"] = ranking.name
    types = {
        "id": arrow.string(),
        "width": arrow.int32(),
        "height": arrow.int32(),
        "metadata": arrow.string(),
    }
    for column, names in parts.items():
        # Some readers, older pyarrow among them, fail on a null in a list of fixed size.
        complete = all(reader.count_of(name) == reader.count() for name in names)
        length = sum(settings.specs[name].length for name in names)
        types[column] = arrow.list_(arrow.float32(), length if complete else -1)
    types |= {MAPS: arrow.binary()} if settings.derived else {}
    for name in settings.with_parts:
        types[name] = arrow.list_(arrow.list_(arrow.float32()))
        types[BOXES.format(name)] = arrow.list_(arrow.list_(arrow.int32()))
    return arrow.schema(
        types | {STORED: arrow.binary(), SETTINGS: arrow.dictionary(arrow.int8(), arrow.string())},
        metadata=about | {SETTINGS_KEY.decode(): msgspec.json.encode(settings).decode()},
    )


def _columns(reader: Reader, records: list[tuple[int, Record]], schema: Any) -> dict[str, Any]:
    import pyarrow as arrow

    settings, rows = reader.settings, [row for row, _ in records]
    columns: dict[str, Any] = {
        field: [getattr(record, field) for _, record in records] for field in ("id", "width", "height")
    }
    columns["metadata"] = [msgspec.json.encode(record.metadata) for _, record in records]
    kept = {
        row: {name: code for name in settings.picture_columns if (code := reader.code(name, row))}
        for row in rows
    }
    checksums: dict[int, dict[str, int]] = {row: {} for row in rows}
    for name, spec in settings.specs.items():
        found, codes = reader.codes([name], rows)
        if metric := settings.with_parts.get(name):
            parts = dict(zip(found, map(metric.parts, codes[name]), strict=True))
            columns[name] = [list(parts[row].vectors) if row in parts else None for row in rows]
            columns[BOXES.format(name)] = [parts[row].boxes if row in parts else None for row in rows]
        else:
            vectors = spec.metric.unpack(codes[name], spec.length) if found else np.empty((0, 0), np.float32)
            columns[name] = _lists(rows, found, vectors, schema.field(name).type)
        if spec.source == "caller":
            repacked = map(metric.pack_parts, parts.values()) if metric else spec.metric.pack_many(vectors)
            for row, code, again in zip(found, codes[name], repacked, strict=True):
                checksums[row][name] = checksum(code)
                if again != code:
                    kept[row][name] = code
    columns[STORED] = [
        msgspec.msgpack.encode(Stored(record, kept[row], checksums[row])) for row, record in records
    ]
    columns[SETTINGS] = arrow.DictionaryArray.from_arrays(
        np.zeros(len(rows), np.int8), [schema.metadata[SETTINGS_KEY].decode()]
    )
    if settings.features and BLEND not in columns:
        columns[BLEND] = _lists(rows, *Ranking.of(settings).points(reader, rows), schema.field(BLEND).type)
    return columns


def _lists(rows: Sequence[int], found: Sequence[int], vectors: Floats, kind: Any) -> Any:
    """An Arrow column with the vectors of the rows in ``found``, and nulls for the others."""
    import pyarrow as arrow

    if arrow.types.is_fixed_size_list(kind):
        return arrow.FixedSizeListArray.from_arrays(vectors.ravel(), type=kind)
    present = np.isin(rows, found)
    offsets = np.concatenate([[0], np.cumsum(present) * vectors.shape[1]]).astype(np.int32)
    return arrow.ListArray.from_arrays(offsets, vectors.ravel(), kind, mask=arrow.array(~present))

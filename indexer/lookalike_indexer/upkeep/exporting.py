"""Writes a collection as Parquet, for a vector database to load."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.sources.files import replacing
from lookalike_indexer.storage.store import Store
from lookalike_vision.errors import UnavailableError
from lookalike_vision.features import FEATURES

_ROWS_IN_A_GROUP = 2_000


def export(store: Store, path: Path) -> int:
    """One moment's records, with each feature and the default ranking as vectors. Returns their number."""
    if not find_spec("pyarrow"):
        raise UnavailableError("Parquet needs the extra 'cluster': pip install '.[cluster]'")
    import pyarrow as arrow
    from pyarrow import parquet

    with store.read() as reader, replacing(path) as file:
        settings, rows = reader.settings, reader.rows()
        ranking = Ranking.of(settings)
        lengths = {name: FEATURES[name].dimensions(settings.bins) for name in settings.features}
        lengths["vector"] = sum(lengths[name] for name in ranking.features)
        schema = arrow.schema(
            {
                "id": arrow.string(),
                "width": arrow.int32(),
                "height": arrow.int32(),
                "metadata": arrow.string(),
            }
            | {name: arrow.list_(arrow.float32(), length) for name, length in lengths.items()},
            metadata={"ranking": ranking.name}
            | {name: settings.columns[name].fingerprint for name in settings.features},
        )
        with parquet.ParquetWriter(file, schema, compression="zstd", use_dictionary=False) as writer:
            for start in range(0, len(rows), _ROWS_IN_A_GROUP):
                group = rows[start : start + _ROWS_IN_A_GROUP].tolist()
                records = [record for _, record in reader.records_of(group)]
                columns: dict[str, Any] = {
                    field: [getattr(record, field) for record in records]
                    for field in ("id", "width", "height")
                }
                columns["metadata"] = [msgspec.json.encode(record.metadata) for record in records]
                codes = reader.codes(settings.features, group)[1]
                vectors = {name: ranking.unpack(name, codes[name]) for name in settings.features}
                for name, values in (vectors | {"vector": ranking.points(reader, group)[1]}).items():
                    columns[name] = arrow.FixedSizeListArray.from_arrays(values.ravel(), lengths[name])
                writer.write_table(arrow.table(columns, schema))
    return len(rows)

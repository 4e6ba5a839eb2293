"""Queries from photos that are not in the grown collections, and the recall of searches for them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

import lookalike
from benchmarks import growth
from lookalike_vision.features import FEATURES, Bins

Vectors = dict[str, np.ndarray]
DEFAULT_RANKING = ("color", "content", "salient")


def query_vectors(work: Path, count: int) -> list[Vectors]:
    """Every default feature of each photo, coded as a stored picture's are."""
    each = (growth.described(*photo) for photo in growth.photos(work)[1][:count])
    return [
        {
            name: FEATURES[name].metric.unpack([code], FEATURES[name].dimensions(Bins()))[0]
            for name, code in columns.items()
            if name in FEATURES
        }
        for columns in each
    ]


def only(queries: list[Vectors], weights: Mapping[str, float] | None) -> list[Vectors]:
    """The queries with just the vectors that a ranking uses."""
    return [{name: query[name] for name in weights or DEFAULT_RANKING} for query in queries]


def ids(database: lookalike.Database, vectors: Vectors | None = None, **options: object) -> list[str]:
    return [hit.id for hit in database.search(vectors=vectors, **options).hits]


def recall(found: Iterable[Iterable[object]], nearest: Iterable[Iterable[object]]) -> float:
    """The share of all the true neighbours that were found."""
    pairs = [(set(own), set(true)) for own, true in zip(found, nearest, strict=True)]
    return sum(len(own & true) for own, true in pairs) / sum(len(true) for _, true in pairs)


def disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*"))

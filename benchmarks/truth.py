"""Queries from photos that are not in the grown collections, and their true neighbours."""

import pickle
from pathlib import Path

import numpy as np

from benchmarks import growth
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_vision.features import FEATURES, Bins

QUERIES = {"color": 200, "salient": 200, "histogram": 100}
"""Chi-squared is slow to scan."""


def query_vectors(work: Path) -> dict[str, np.ndarray]:
    cache = work / "queries.pickle"
    if not cache.exists():
        cache.write_bytes(pickle.dumps([growth.described(*photo) for photo in growth.photos(work)[1]]))
    columns = pickle.loads(cache.read_bytes())
    return {
        name: FEATURES[name].metric.unpack([one[name] for one in columns], FEATURES[name].dimensions(Bins()))
        for name in QUERIES
    }


class Truth:
    """The exact distance from every query to every record, under each feature."""

    def __init__(
        self, collection: Collection, work: Path, features: tuple[str, ...] = tuple(QUERIES)
    ) -> None:
        self._collection = collection
        self.vectors = query_vectors(work)
        with collection.store.read() as reader:
            self.rows = reader.rows()
            self._distances = {}
            for name in features:
                cache = work / f"{collection.folder.stem}-{reader.next_row}-{name}.npy"
                if not cache.exists():
                    queries, metric = self.vectors[name][: QUERIES[name]], FEATURES[name].metric
                    chunks = np.array_split(self.rows, len(self.rows) // 200)
                    parts = [
                        metric.distances(reader.codes([name], one.tolist())[1][name], queries)
                        for one in chunks
                    ]
                    np.save(cache, np.concatenate(parts).T.copy())
                self._distances[name] = np.load(cache, mmap_mode="r")

    def cases(self, weights: dict[str, float] | None = None, allowed: np.ndarray | None = None):
        """Examples, and the rows of each one's ten nearest among ``allowed``, a flag for each row number."""
        shares = Ranking.of(self._collection.settings, weights).shares
        examples, nearest = [], []
        for place in range(min(QUERIES[name] for name, _ in shares)):
            distances = sum(self._distances[name][place] * share for name, share in shares)
            if allowed is not None:
                distances[~allowed[self.rows]] = np.inf
            best = np.argpartition(distances, 10)[:10]
            examples.append(Example(vectors={name: self.vectors[name][place] for name, _ in shares}))
            nearest.append(set(self.rows[best[np.isfinite(distances[best])]].tolist()))
        return examples, nearest


def recall(found: list[list[int]], nearest: list[set[int]]) -> float:
    return sum(len(true.intersection(rows)) for rows, true in zip(found, nearest, strict=True)) / sum(
        map(len, nearest)
    )

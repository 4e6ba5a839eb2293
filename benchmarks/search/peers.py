"""Speed at equal recall beside other vector indexes: ``python -m benchmarks.search.peers [PART...]``.

Everything runs in this process on one thread, and recall is against plain arithmetic on the vectors that the
peers are given. LOOKALIKE_PEERS can name some of the peers, such as "Qdrant,zvec", since each is slow to
build. LOOKALIKE_SIZE sets the number of pictures, or grows that many embeddings from the real ones.
"""

import json
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import lookalike
from benchmarks.harness import (
    milliseconds_each,
    print_table,
    processor_seconds,
    run_parts,
    seconds,
    work_folder,
)
from benchmarks.search.embeddings import embeddings as real_embeddings
from benchmarks.search.embeddings import grown_embeddings
from benchmarks.search.engines import ENGINES, GROUPS, Setting, Vectors, build_seconds, metadata_of, qdrant
from lookalike_indexer.ann import vector_index
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.collection import Collection
from lookalike_indexer.search import code_cache
from tests.fixtures import growth, truth

EFFORTS = (0.3, 0.5, 0.7, 1, 1.4, 2, 3)
RECALLS = (0.97, 0.98, 0.99)
QUERIES = 200

Curves = dict[str, list[tuple[float, float]]]
"""For each index, the recall and the milliseconds a query at each of its settings."""


def default() -> None:
    """The peers hold the default ranking's vectors joined end to end."""
    size, work = int(os.environ.get("LOOKALIKE_SIZE", 200_000)), work_folder()
    collection, examples = growth.grown(work, size), truth.only(truth.query_vectors(work, QUERIES), None)
    joined = _Joined(collection)
    shares = joined.ranking.shares
    points = np.array(
        [np.hstack([one[name] * math.sqrt(share) for name, share in shares]) for one in examples]
    )
    vectors = lambda: joined  # noqa: E731
    nearest = _nearest(work / f"{size}-nearest.npy", vectors, points)
    with lookalike.open(collection.folder) as database:
        ours = _ours(database, lambda id: int(id[-11:-4]))
        curves = _curves({"Lookalike": ours} | _peers(work, str(size), vectors), examples, points, nearest)
    _report(f"The default ranking, {size:,} pictures", curves, work / "recall-default.png")


def embeddings() -> None:
    stem, stored, queries = _embeddings(work := work_folder())
    nearest = _nearest(work / f"{stem}-nearest.npy", lambda: stored, queries)
    with _imported(work, stem, stored) as database, _imported(work, stem, stored) as uncached:
        # The first takes its room for codes in memory, and the second then gets none.
        database.search_many(_own(queries))
        code_cache.set_limit(0)
        ours = {
            "Lookalike": _ours(database, int),
            "Lookalike, codes from LMDB": _singly(_ours(uncached, int)),
        }
        curves = _curves(ours | _peers(work, stem, lambda: stored), _own(queries), queries, nearest)
        code_cache.set_limit(code_cache.MOST_BYTES)
    _report(f"{len(stored):,} embeddings of {stored.shape[1]} numbers", curves, work / "recall.png")
    folders = {"Lookalike": work / f"{stem}.idx", "Qdrant": work / f"{stem}-qdrant"}
    rows = [(name, build_seconds(one), truth.disk_bytes(one) / len(stored)) for name, one in folders.items()]
    print_table("Building", ["", "Processor seconds", "Bytes a record"], rows)


def filtered() -> None:
    """The same embeddings, against Qdrant with an index of the filter's field."""
    stem, stored, queries = _embeddings(work := work_folder())
    groups, curves = np.array([metadata_of(place)["group"] for place in range(len(stored))]), {}
    with _imported(work, stem, stored) as database:
        for below in (GROUPS, 5_000, 500, 10):
            nearest = _nearest(work / f"{stem}-{below}-nearest.npy", lambda: stored, queries, groups < below)
            below_if_any = below if below < GROUPS else None
            rivals = {
                "Lookalike": _ours(database, int, where=below_if_any and f"group < {below}"),
                "Qdrant": qdrant(work / f"{stem}-qdrant", lambda: stored, below_if_any),
            }
            singly = {name: _singly(settings) for name, settings in rivals.items()}
            curves |= {
                f"{below / GROUPS:.1%}: {name}": one
                for name, one in _curves(singly, _own(queries), queries, nearest).items()
            }
    _report(f"{len(stored):,} embeddings, by the share that a filter passes", curves)


def unusual() -> None:
    """Filters that this process has not seen, and one that leaves out the half in which the query lies."""
    stem, stored, queries = _embeddings(work := work_folder())
    sides, new = _sides(queries), count(1)
    wheres: dict[str, Callable[[int], str | None]] = {
        "None": lambda _: None,
        "Against the query": lambda place: f"side != {sides[place]}",
    }
    for below in (5_000, 500, 10):
        share = f"{below / GROUPS:.1%}"
        wheres[f"{share}, new"] = lambda _, below=below: f"group < {below - 1 / (1 + next(new)):.9f}"
    places = range(len(queries))
    with _imported(work, stem, stored) as database:
        searches = {
            name: lambda place, where=where: truth.ids(database, {"mine": queries[place]}, where=where(place))
            for name, where in wheres.items()
        }
        left = np.array(_sides(stored)) == "left"
        nearest = [
            _nearest(work / f"{stem}-{name}-nearest.npy", lambda: stored, queries, rows)
            for name, rows in (("left", left), ("right", ~left))
        ]
        against = [nearest[sides[place] == "left"][place].astype(str) for place in places]
        recall = truth.recall(map(searches["Against the query"], places), against)
        taken = milliseconds_each(searches, places, rounds=3)
    rows = [(name, one, one / taken["None"]) for name, one in taken.items()]
    print_table(f"{len(stored):,} embeddings, at the default effort", ["Filter", "ms", "Ratio"], rows)
    print(f"\nAgainst the query, the recall is {recall:.3f}.")


def first() -> None:
    """The searches of a new process, with the files in the system's cache and all modules imported."""
    rows = {}
    for name in ("Lookalike", "Lookalike", "Qdrant", "Qdrant"):  # The first time fills that cache.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows[name] = name, *process.submit(_first_searches, name).result()
    print_table("Milliseconds", ["", "Opening and the first search", "The next 20, each"], rows.values())


def _first_searches(name: str) -> tuple[float, float]:
    import qdrant_edge  # noqa: F401

    stem, stored, queries = _embeddings(work := work_folder())
    start = time.perf_counter()
    if name == "Qdrant":
        search = list(qdrant(work / f"{stem}-qdrant", lambda: stored))[2].one
    else:
        database = _imported(work, stem, stored)
        search = lambda query: database.search(vectors={"mine": query})  # noqa: E731
    search(queries[0])
    opening = time.perf_counter() - start
    return 1_000 * opening, 1_000 * seconds(lambda: list(map(search, queries[1:21]))) / 20


def _sides(vectors: np.ndarray) -> list[str]:
    """The halves along the first principal component."""
    return np.where(vectors[:, 0] < 0, "left", "right").tolist()


def _embeddings(work: Path) -> tuple[str, np.ndarray, np.ndarray]:
    """What the names of their files start with, the vectors to store, and the queries."""
    size = int(os.environ.get("LOOKALIKE_SIZE", 0))
    stored, queries = grown_embeddings(work, size) if size else real_embeddings(work)
    return f"embeddings-{size}" if size else "embeddings", stored, queries[-QUERIES:]


def _imported(work: Path, stem: str, stored: np.ndarray) -> lookalike.Database:
    if not (folder := work / f"{stem}.idx").exists():
        file = work / f"{stem}.parquet"
        vectors = pa.list_(pa.float32(), stored.shape[1])
        schema = pa.schema({"id": pa.string(), "metadata": pa.string(), "mine": vectors})
        with pq.ParquetWriter(file, schema, compression="none", use_dictionary=False) as writer:
            for places in np.array_split(np.arange(len(stored)), len(stored) // 20_000):
                fields = [
                    json.dumps(metadata_of(place) | {"side": side})
                    for place, side in zip(places.tolist(), _sides(stored[places]), strict=True)
                ]
                vectors = pa.FixedSizeListArray.from_arrays(stored[places].ravel(), stored.shape[1])
                writer.write_table(pa.table([places.astype(str), fields, vectors], schema=schema))
        start = processor_seconds()
        with lookalike.open(folder, create=True, features=()) as database:
            database.import_parquet(file)
        folder.with_suffix(".built").write_text(str(processor_seconds() - start))
        file.unlink()
    return lookalike.open(folder)


class _Joined:
    """The stored pictures' joined vectors by their rows, read as they are needed: a million take 13 GB."""

    def __init__(self, collection: Collection) -> None:
        self._store, self.ranking = collection.store, Ranking.of(collection.settings)
        self.shape = collection.count(), self[[0]].shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, places: slice | Sequence[int]) -> np.ndarray:
        rows = range(len(self))[places] if isinstance(places, slice) else map(int, places)
        with self._store.read() as reader:
            return self.ranking.points(reader, list(rows))[1]


def _nearest(
    cached: Path, vectors: Vectors, queries: np.ndarray, passing: np.ndarray | None = None
) -> np.ndarray:
    if not cached.exists():
        stored = vectors()
        places = np.arange(len(stored)) if passing is None else np.flatnonzero(passing)
        parts = np.array_split(places, len(places) // 5_000 + 1)
        distances = np.hstack([-queries @ stored[part].T for part in parts])
        np.save(cached, [places[np.argpartition(one, 10)[:10]] for one in distances])
    return np.load(cached)


def _ours(
    database: lookalike.Database,
    place_of: Callable[[str], int],
    where: str | None = None,
) -> list[Setting]:
    vector_index.CORES = 1  # Or a batch of ours would use more cores than the peers do.

    def one(example: truth.Vectors, effort: float) -> list[int]:
        return [place_of(hit.id) for hit in database.search(vectors=example, where=where, effort=effort).hits]

    def many(examples: list[truth.Vectors], effort: float) -> list[list[int]]:
        results = database.search_many(examples, where=where, effort=effort)
        return [[place_of(hit.id) for hit in result.hits] for result in results]

    return [Setting(partial(one, effort=effort), partial(many, effort=effort)) for effort in EFFORTS]


def _peers(work: Path, stem: str, vectors: Vectors) -> dict[str, Iterable[Setting]]:
    chosen = os.environ.get("LOOKALIKE_PEERS", ",".join(ENGINES)).split(",")
    return {name: ENGINES[name][1](work / f"{stem}-{ENGINES[name][0]}", vectors) for name in chosen}


def _singly(settings: Iterable[Setting]) -> list[Setting]:
    return [Setting(one.one) for one in settings]


def _own(queries: np.ndarray) -> list[truth.Vectors]:
    return [{"mine": query} for query in queries]


def _curves(
    rivals: dict[str, Iterable[Setting]],
    examples: list[truth.Vectors],
    points: np.ndarray,
    nearest: np.ndarray,
) -> Curves:
    """Lookalike gets the queries as ``examples``, and the peers as ``points``."""
    runs, recalls = {}, {}
    for name, settings in rivals.items():
        queries = examples if name.startswith("Lookalike") else points
        for number, (one, many) in enumerate(settings):
            runs[name, number] = singly = lambda _, one=one, queries=queries: list(map(one, queries))
            recalls[name, number] = recall = truth.recall(singly(None), nearest.tolist())
            if many:
                key = f"{name}, in a batch", number
                runs[key], recalls[key] = lambda _, many=many, queries=queries: many(queries), recall
            if recall >= max(RECALLS) and number:
                break
    curves: Curves = {}
    for key, milliseconds in milliseconds_each(runs, [None], rounds=5).items():
        curves.setdefault(key[0], []).append((recalls[key], milliseconds / len(points)))
    return curves


def time_at(curve: Sequence[tuple[float, float]], wanted: float) -> float | str:
    """The least time for a recall, between the measured settings around it."""
    enough = [point for point in curve if point[0] >= wanted]
    if not enough:
        return "not reached"
    above = min(enough, key=lambda point: point[1])
    below = max((point for point in curve if point[0] < wanted and point[1] < above[1]), default=above)
    return float(np.interp(wanted, *zip(below, above, strict=True)))


def _report(title: str, curves: Curves, plot: Path | None = None) -> None:
    rows = [(name, *(time_at(curve, wanted) for wanted in RECALLS)) for name, curve in curves.items()]
    print_table(f"{title}: milliseconds a query", ["Recall", *map(str, RECALLS)], rows)
    if plot:
        import matplotlib.pyplot as plt

        figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
        for name, curve in curves.items():
            if "batch" not in name or name.startswith("Lookalike"):
                axes.plot(*zip(*sorted(curve), strict=True), marker="o", label=name)
        axes.set(
            title=title,
            xlabel="Recall of the top ten",
            ylabel="ms a query, one thread",
            xlim=(0.94, 1),
            yscale="log",
        )
        axes.grid(alpha=0.3, which="both")
        figure.legend(loc="outside right center")
        figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    run_parts(first, default, embeddings, filtered, unusual)

"""Recall against speed beside other vector indexes: ``python -m benchmarks.peers [SIZE]``.

The peers hold the default ranking's full vectors. They return bare row numbers, and Lookalike whole records.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import faiss
import lancedb
import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa
import usearch.index

from benchmarks import growth
from benchmarks.harness import milliseconds_each, print_table, work_folder
from benchmarks.truth import Truth, recall
from lookalike_indexer.ann import vector_index
from lookalike_indexer.ann.ranking import Ranking, Target
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Query

Search = Callable[[np.ndarray], list[int]]
Vectors = Callable[[], np.ndarray]
BEAMS = (16, 24, 32, 48, 64, 96, 128, 192)
EFFORTS = (0.5, 0.7, 0.85, 1, 1.5, 2.5)
RECALLS = (0.97, 0.98, 0.99)


@cache
def graph(path: Path, vectors: Vectors) -> faiss.Index:
    if not path.exists():
        full = vectors()
        index = faiss.IndexHNSWFlat(full.shape[1], 32)
        index.add(full)
        faiss.write_index(index, str(path))
    return faiss.read_index(str(path))


def hnsw(path: Path, vectors: Vectors) -> Iterator[Search]:
    index = graph(path, vectors)
    for beam in BEAMS:
        wide = faiss.SearchParametersHNSW(efSearch=beam)
        yield lambda query, wide=wide: index.search(query[None], 10, params=wide)[1][0].tolist()


def usearch_default(path: Path, vectors: Vectors) -> Iterator[Search]:
    """With its defaults, under which it stores 16-bit numbers."""
    if not path.exists():
        full = vectors()
        index = usearch.index.Index(ndim=full.shape[1], metric="ip")
        index.add(np.arange(len(full)), full, threads=1)
        index.save(path)
    index = usearch.index.Index.restore(path)

    def search(query: np.ndarray, beam: int) -> list[int]:
        index.expansion_search = beam
        return index.search(query, 10, threads=1).keys.tolist()

    return (lambda query, beam=beam: search(query, beam) for beam in BEAMS)


def lance(path: Path, vectors: Vectors) -> Iterator[Search]:
    """With IVF_HNSW_SQ, which its manual names for the best recall and latency."""
    database = lancedb.connect(path)
    if not (path / "built").exists():
        full = vectors()
        column = pa.FixedSizeListArray.from_arrays(full.ravel(), full.shape[1])
        table = database.create_table(
            "t", pa.table({"row": np.arange(len(full)), "vector": column}), mode="overwrite"
        )
        table.create_index(metric="l2", index_type="IVF_HNSW_SQ", ef_construction=100)
        (path / "built").touch()
    table = database.open_table("t")

    def search(query: np.ndarray, beam: int) -> list[int]:
        found = table.search(query).ef(beam).refine_factor(2).select(["row", "_distance"]).limit(10)
        return found.to_arrow()["row"].to_pylist()

    return (lambda query, beam=beam: search(query, beam) for beam in (24, 48, 96))


PEERS = {"FAISS HNSW32": hnsw, "USearch": usearch_default, "LanceDB": lance}


def full_vectors(collection: Collection) -> np.ndarray:
    with collection.store.read() as reader:
        return Ranking.of(reader.settings).points(reader, reader.rows().tolist())[1]


def speed_at(curve: list[tuple[float, float]], wanted: float) -> float | str:
    """Queries a second at a recall, between the measured points around it."""
    recalls, speeds = zip(*sorted(curve), strict=True)
    return (
        float(np.exp(np.interp(wanted, recalls, np.log(speeds)))) if recalls[-1] >= wanted else "not reached"
    )


def main() -> None:
    size, work = int(sys.argv[1]) if sys.argv[1:] else 200_000, work_folder()
    collection = growth.grown(work, size)
    faiss.omp_set_num_threads(1)
    vector_index.CORES = 1  # Or a batch of ours would use more than the peers do.
    examples, nearest = Truth(collection, work, ("color", "salient")).cases()
    ranking = Ranking.of(collection.settings)
    targets = (
        Target({name: one[None] for name, one in example.vectors.items()}, np.ones(1)) for example in examples
    )
    points = np.array([ranking.point_of(target) for target in targets])
    vectors = partial(full_vectors, collection)

    rivals: dict[tuple[str, int], Callable[[int], list[int]]] = {}
    for number, effort in enumerate(EFFORTS):
        rivals["Lookalike", number] = lambda place, effort=effort: [
            hit.row for hit in collection.search(examples[place], effort=effort)
        ]
    for name, searches in PEERS.items():
        path = work / f"{size}-{name.split()[0].lower()}"
        for number, search in enumerate(searches(path, vectors)):
            rivals[name, number] = lambda place, search=search: search(points[place])

    runs = {key: lambda places, one=one: list(map(one, places)) for key, one in rivals.items()}
    for effort in EFFORTS:
        batch = [Query([example], effort=effort) for example in examples]
        runs["Lookalike, in one batch", effort] = lambda _, batch=batch: [
            [hit.row for hit in hits] for hits in collection.run_many(batch)
        ]
    for beam in BEAMS:
        wide, index = faiss.SearchParametersHNSW(efSearch=beam), graph(work / f"{size}-faiss", vectors)
        runs["FAISS HNSW32, in one batch", beam] = lambda _, wide=wide, index=index: index.search(
            points, 10, params=wide
        )[1].tolist()

    places = range(len(examples))
    curves: dict[str, list[tuple[float, float]]] = {}
    for key, milliseconds in milliseconds_each(runs, [places]).items():
        speed = 1000 * len(places) / milliseconds
        curves.setdefault(key[0], []).append((recall(runs[key](places), nearest), speed))
    rows = [(name, *(speed_at(curve, wanted) for wanted in RECALLS)) for name, curve in curves.items()]
    print_table(f"Queries a second at {size:,} pictures", ["Recall", *map(str, RECALLS)], rows)

    figure, axes = plt.subplots(figsize=(9, 4), layout="constrained")
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), marker="o", label=name)
    axes.set(
        xlabel="Recall of the top ten", ylabel="Queries a second, one thread", xlim=(0.9, 1), ylim=(0, None)
    )
    axes.set_title(f"{size:,} pictures")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    figure.savefig(work / "recall.png", dpi=100)
    print(f"\nThe plot is {work / 'recall.png'}")


if __name__ == "__main__":
    main()

"""Recall, speed and disk at growing sizes: ``python -m benchmarks.scale [SIZE...]``."""

import sys
from functools import partial

from benchmarks import growth
from benchmarks.harness import milliseconds_each, print_table, work_folder
from benchmarks.truth import Truth, recall
from lookalike_indexer.collection import Collection
from lookalike_indexer.storage.matching import matches_of

RANKINGS = {
    "default": None,
    "color=3,salient=1": {"color": 3, "salient": 1},
    "color": {"color": 1},
    "salient": {"salient": 1},
    "histogram": {"histogram": 1},
}
FILTERS = [
    *(f"group < {count}" for count in (5_000, 1_000, 500, 100, 10, 1)),
    "orientation = portrait",
    "taken >= 2020 and not folder ^= /photos/0001",
]


def scored(
    collection: Collection, truth: Truth, weights: dict[str, float] | None, where: str | None
) -> list[float]:
    with collection.store.read() as reader:
        allowed = where and matches_of(reader, where).passing
    examples, nearest = truth.cases(weights, allowed)
    search = partial(collection.search, weights=weights, where=where)
    found = [[hit.row for hit in search(example)] for example in examples]
    return [recall(found, nearest), milliseconds_each({"": search}, examples, rounds=3)[""]]


def main() -> None:
    work = work_folder()
    for size in map(int, sys.argv[1:] or (10_000, 100_000, 1_000_000)):
        collection = growth.grown(work, size)
        truth = Truth(collection, work)
        disk = sum(file.stat().st_blocks * 512 for file in collection.folder.rglob("*"))
        rows = [(name, *scored(collection, truth, weights, None)) for name, weights in RANKINGS.items()]
        print_table(
            f"{size:,} pictures, {disk / size:,.0f} bytes of disk each", ["Ranking", "Recall", "ms"], rows
        )
        rows = [
            (f"`{where}`", f"{collection.count(where) / size:.2%}", *scored(collection, truth, None, where))
            for where in FILTERS
        ]
        print_table("Filtered", ["Filter", "Matching", "Recall", "ms"], rows)


if __name__ == "__main__":
    main()

"""Recall, speed and disk at growing sizes: ``python -m benchmarks.search.scale [SIZE...]``."""

import sys
from functools import partial

import lookalike
from benchmarks.harness import milliseconds_each, print_table, work_folder
from tests.fixtures import growth, truth
from tests.fixtures.truth import QUERIES, recall_of

RANKINGS = {
    "Default": None,
    "`content=1,salient=1,color=1`": {"content": 1, "salient": 1, "color": 1},
    "`color=3,salient=1`": {"color": 3, "salient": 1},
    **{f"`{name}`": {name: 1} for name in ("content", "color", "salient", "histogram")},
}
FILTERS = [*(f"group < {count}" for count in (5_000, 500, 10)), "orientation = portrait"]


def cases() -> dict[str, dict[str, object]]:
    """The options of each search, by its name."""
    by_ranking = {name: {"by": weights} for name, weights in RANKINGS.items()}
    return by_ranking | {f"Default, where `{where}`": {"where": where} for where in FILTERS}


def times(database: lookalike.Database, queries: list[truth.Vectors]) -> dict[str, float]:
    def search(place: int, own: list[truth.Vectors], **options: object) -> None:
        truth.ids(database, own[place], **options)

    rivals = {
        name: partial(search, own=truth.only(queries, one.get("by")), **one) for name, one in cases().items()
    }
    exact = {"Default, exact scan": partial(rivals["Default"], exact=True)}
    return milliseconds_each(rivals, range(len(queries)), rounds=5) | milliseconds_each(
        exact, range(10), rounds=3
    )


def main() -> None:
    work = work_folder()
    queries = truth.query_vectors(work, QUERIES)
    for size in map(int, sys.argv[1:] or (10_000, 100_000)):
        folder = growth.grown(work, size).folder
        with lookalike.open(folder) as database:
            recalls = {name: recall_of(database, queries, **options) for name, options in cases().items()}
            rows = [(name, recalls.get(name, 1.0), taken) for name, taken in times(database, queries).items()]
        title = f"{size:,} pictures, {truth.disk_bytes(folder) / size:,.0f} bytes of disk each"
        print_table(title, ["Search", "Recall", "ms"], rows)


if __name__ == "__main__":
    main()

"""Searches while half of a collection is replaced and merged: ``python -m benchmarks.search.live [SIZE]``."""

import shutil
import statistics
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import lookalike
from benchmarks.harness import print_table, seconds, work_folder
from lookalike_client import Client, stored
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging.merge_policy import work_due
from tests.fixtures import growth, truth
from tests.fixtures.growth import some_ids
from tests.fixtures.servers import serving
from tests.fixtures.truth import QUERIES, recall_of


def is_merging(collection: Collection) -> bool:
    with collection.store.read() as reader:
        return work_due(reader) is not None


def unmerged_share(collection: Collection) -> float:
    with collection.store.read() as reader:
        return float((reader.rows() >= reader.indexes.next_row).mean())


def delete_oldest(collection: Collection, count: int) -> None:
    with collection.store.write() as writer:
        for row in writer.rows_from(0, count):
            writer.delete(row)


def state(collection: Collection, queries: list[truth.Vectors]) -> tuple[float, float]:
    """Recall, and megabytes of disk."""
    with lookalike.open(collection.folder) as database:
        return recall_of(database, queries), truth.disk_bytes(collection.folder) / 1e6


def main() -> None:
    size, work = int(sys.argv[1]) if sys.argv[1:] else 100_000, work_folder()
    sources, original = growth.photos(work)[0], growth.grown(work, size)
    queries = truth.query_vectors(work, QUERIES)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        collection = Collection(shutil.copytree(original.folder, Path(scratch) / "live.idx"))
        before = state(collection, queries)
        with serving("--index", collection.folder) as served, Client(served.address) as client:

            def timed(until, fewest: int = 20) -> tuple[float, ...]:
                """Merges catch up in steps, and quick searches outnumber slow ones, which a median hides."""
                behind = unmerged_share(collection)
                ids, taken, start = cycle(some_ids(collection, 300)), [], time.perf_counter()
                while len(taken) < fewest or not until():
                    taken += [seconds(lambda id=id: client.search(stored(id))) for id in islice(ids, 20)]
                first, mean, median = (
                    statistics.mean(taken[:20]),
                    statistics.mean(taken),
                    statistics.median(taken),
                )
                return 100 * behind, 1000 * first, 1000 * mean, 1000 * median, time.perf_counter() - start

            time.sleep(3)
            rows = [("At rest", *timed(lambda: True, 2_000))]
            growth.add_variants(collection, sources, range(size, size + size // 20))
            rows.append(("Merging 5% more", *timed(lambda: not is_merging(collection))))
            delete_oldest(collection, size // 8)
            rows.append(("Retraining, an eighth deleted", *timed(lambda: not is_merging(collection))))
            for start in range(size // 20, size // 2, size // 20):
                delete_oldest(collection, size // 24)
                growth.add_variants(collection, sources, range(size + start, size + start + size // 20))
            rows.append(("After 45% more were written", *timed(lambda: not is_merging(collection))))
            time.sleep(2)  # The merge removes the old files last.
        header = ["While", "Unmerged at first, %", "First 20, ms", "Mean", "Median", "Over seconds"]
        print_table("Searches by id through gRPC", header, rows)
        after = state(collection, queries)
        print_table("Half replaced", ["", "Recall", "Disk, MB"], [("Before", *before), ("After", *after)])


if __name__ == "__main__":
    main()

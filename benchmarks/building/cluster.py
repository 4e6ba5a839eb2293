"""A build on two Dask workers beside a local one, and how fast the driver can commit."""

import shutil
import statistics
import tempfile
from concurrent.futures import Future
from itertools import cycle
from pathlib import Path

from benchmarks.building.jpegs import camera_jpegs, small_jpegs
from benchmarks.harness import print_table, seconds
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.building.workers import Reading, Request
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.records import content_hash
from tests.fixtures.pictures import distinct_copies
from tests.fixtures.servers import dask_scheduler, dask_workers

CAMERA_FILES = 300
COMMITTED = 30_000


def build_seconds(photos: Path, index: Path, options: BuildOptions) -> float:
    shutil.rmtree(index, ignore_errors=True)
    collection = Collection.create(index)
    return seconds(lambda: collection.index(photos, options=options))


class InstantWorkers:
    """Answer at once with real descriptions, which leaves only the driver's own work."""

    size = 2

    def __init__(self, describer: Describer) -> None:
        self._descriptions = cycle([describer.describe(jpeg) for jpeg in camera_jpegs()])

    def submit(self, task: list[Request]) -> Future:
        hashes = (content_hash(request.file.path) for request in task)
        done = Future()
        done.set_result(
            [Reading(one, {}, next(self._descriptions)._replace(content_hash=one)) for one in hashes]
        )
        return done

    def crashed(self, future: Future) -> bool:
        return False

    def close(self) -> None:
        pass


class Instant(BuildOptions):
    def start_workers(self, describer: Describer, known_index: Path | None) -> InstantWorkers:
        return InstantWorkers(describer)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        photos, tiny, index = (Path(folder) / name for name in ("photos", "tiny", "idx"))
        distinct_copies(camera_jpegs(), CAMERA_FILES, photos)
        with dask_scheduler() as scheduler, dask_workers(scheduler, 2):
            ways = BuildOptions(workers=2), BuildOptions(scheduler=scheduler)
            rounds = [[build_seconds(photos, index, way) for way in ways] for _ in range(3)]
        local, cluster = (CAMERA_FILES / statistics.median(times) for times in zip(*rounds, strict=True))
        distinct_copies(small_jpegs((8, 8)), COMMITTED, tiny)
        most = COMMITTED / build_seconds(tiny, index, Instant())
    rows = [
        ("Two local workers", local, 1.0),
        ("Two Dask workers", cluster, cluster / local),
        ("The driver alone: walking and committing", most, most / local),
    ]
    print_table("Camera JPEGs", ["", "Records a second", "Of the local build"], rows)
    print(f"\nOne driver feeds about {2 * most / local:,.0f} such cores.")


if __name__ == "__main__":
    main()

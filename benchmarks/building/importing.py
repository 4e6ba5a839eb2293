"""How fast vectors are stored, and what open indexes cost: ``python -m benchmarks.building.importing``."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as arrow
from pyarrow import parquet

import lookalike
from benchmarks.harness import print_table, run_parts, seconds, work_folder
from lookalike_indexer.collection import Collection
from lookalike_indexer.upkeep.importing import import_parquet
from tests.fixtures.servers import serving

RECORDS, LENGTH = 200_000, 768


def embeddings_file(*, with_metadata: bool):
    """Seeded vectors round 1,000 centres, in a file with pyarrow's default options. It is made once."""
    path = work_folder() / f"import-{RECORDS}-{with_metadata}.parquet"
    if not path.exists():
        random = np.random.default_rng(0)
        vectors = random.standard_normal((RECORDS, LENGTH), np.float32)
        vectors += random.standard_normal((1_000, LENGTH), np.float32)[random.integers(1_000, size=RECORDS)]
        columns = {
            "id": [f"sku-{number:07}" for number in range(RECORDS)],
            "mine": arrow.FixedSizeListArray.from_arrays(vectors.ravel(), LENGTH),
        }
        if with_metadata:
            columns["metadata"] = [
                json.dumps(
                    {"brand": f"brand {number % 300}", "price": number % 997 / 4, "sale": number % 3 == 0}
                )
                for number in range(RECORDS)
            ]
        parquet.write_table(arrow.table(columns), path)
    return path


def speed() -> None:
    rows = []
    for with_metadata in (False, True):
        file, folder = embeddings_file(with_metadata=with_metadata), work_folder() / "import.idx"
        shutil.rmtree(folder, ignore_errors=True)
        start = time.perf_counter()
        assert import_parquet(folder, file).added == RECORDS
        stored = time.perf_counter() - start
        merged = stored + seconds(Collection(folder).merge)
        size = sum(path.stat().st_size for path in (folder / "records.lmdb", *folder.glob("faiss/*")))
        rows.append(
            ["three fields" if with_metadata else "none", RECORDS / stored, RECORDS / merged, size / RECORDS]
        )
        shutil.rmtree(folder)
    header = ["Metadata", "Records a second, stored", "Stored and merged", "Bytes a record"]
    print_table(f"Importing {RECORDS:,} vectors of {LENGTH} numbers", header, rows)


def remote() -> None:
    """The same arrays go to a folder and to a server in turn. Nothing is merged while a clock runs."""
    random, rows = np.random.default_rng(0), []
    fields = [{"brand": f"brand {n % 300}", "price": n % 997 / 4, "sale": n % 3 == 0} for n in range(900)]
    with tempfile.TemporaryDirectory(dir=work_folder()) as scratch:
        folders = [Collection.create(Path(scratch, name), features=()).folder for name in "ab"]
        with (
            serving("--index", folders[1]) as served,
            lookalike.open(folders[0]) as local,
            lookalike.connect(served.address) as connected,
        ):
            both, ids = {"Library": local, "gRPC": connected}, [f"sku-{n}" for n in range(len(fields))]
            for database in both.values():
                database.add_feature("mine", LENGTH)
            for name, metadata in (("none", None), ("three fields", fields)):
                taken: dict[str, list[float]] = {way: [] for way in both}
                for _ in range(15):
                    vectors = {"mine": random.standard_normal((len(ids), LENGTH), np.float32)}
                    for way, database in both.items():
                        write = partial(database.upsert_many, ids, vectors=vectors, metadata=metadata)
                        taken[way].append(1000 * seconds(write))
                        assert database.delete(*ids) == len(ids)
                library, grpc = map(statistics.median, taken.values())
                rows.append([name, library, grpc, grpc / library])
    header = ["Metadata", "Library, ms", "gRPC, ms", "Ratio"]
    print_table(f"`upsert_many` of {len(fields)} vectors of {LENGTH} numbers", header, rows)


def idle() -> None:
    folders = [work_folder() / "idle" / str(number) for number in range(100)]
    code = "import sys; from lookalike_indexer.collection import Collection; Collection.create(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, folders[0]], check=True)
    for folder in folders[1:]:
        shutil.copytree(folders[0], folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("models"))
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    collections = [Collection(folder) for folder in folders]
    assert not sum(collection.count() for collection in collections)
    cost = [(psutil.Process().memory_info().rss - before) / 1e6, time.perf_counter() - start]
    print_table("Opening and counting 100 empty indexes", ["MB more", "Seconds"], [cost])
    shutil.rmtree(folders[0].parent)


if __name__ == "__main__":
    run_parts(speed, remote, idle)

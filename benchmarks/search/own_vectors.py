"""Import and search millions of vectors: ``python -m benchmarks.search.own_vectors [SIZE...]``.

Each vector is a real photo's embedding, moved by the difference between two others'. The queries are from
other photos. For ten million, the file and the index, which are kept, take 16 GB of disk.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import lookalike
from benchmarks.harness import milliseconds_each, print_table, processor_seconds, seconds, work_folder
from benchmarks.search.embeddings import embeddings
from lookalike_vision.features.metrics import unit
from tests.fixtures import truth

LENGTH = 256
QUERIES = 200
_BATCH = 50_000
_COMMAND = str(Path(sys.executable).with_name("lookalike"))


def write_vectors(file: Path, size: int, real: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Returns the places of each query's ten nearest."""
    random, best = np.random.default_rng(0), []
    schema = pa.schema({"id": pa.string(), "mine": pa.list_(pa.float32(), LENGTH)})
    with pq.ParquetWriter(file, schema, compression="none", use_dictionary=False) as writer:
        for start in range(0, size, _BATCH):
            own, one, other = real[random.integers(len(real), size=(3, min(_BATCH, size - start)))]
            vectors = unit(own + 0.4 * (one - other))
            ids = np.arange(start, start + len(vectors)).astype(str)
            writer.write_table(
                pa.table([ids, pa.FixedSizeListArray.from_arrays(vectors.ravel(), LENGTH)], schema=schema)
            )
            cosines = queries @ vectors.T
            places = np.argpartition(cosines, -10)[:, -10:]
            best.append((np.take_along_axis(cosines, places, 1), start + places))
    cosines, places = map(np.hstack, zip(*best, strict=True))
    return np.take_along_axis(places, np.argpartition(cosines, -10)[:, -10:], 1)


def prepared(size: int, work: Path, real: np.ndarray, queries: np.ndarray) -> tuple[Path, list[list[str]]]:
    """The file to import, which is written once, and the ids of each query's ten nearest."""
    file, nearest = work / f"vectors-{size}.parquet", work / f"vectors-{size}-nearest.npy"
    if not (file.exists() and nearest.exists()):
        np.save(nearest, write_vectors(file, size, real, queries))
    return file, np.load(nearest).astype(str).tolist()


def imported(file: Path, folder: Path) -> tuple[float, float]:
    """Processor seconds until it is merged, and the most megabytes of memory, mapped files aside."""
    start, most = processor_seconds(), 0
    with psutil.Popen([_COMMAND, "import", file, "--index", folder], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                each = (one.memory_info() for one in (process, *process.children(recursive=True)))
                most = max(most, sum(one.rss - one.shared for one in each))
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit("The import failed.")
    return processor_seconds() - start, most / 1e6


def measured(size: int, work: Path, real: np.ndarray, queries: np.ndarray) -> tuple[object, ...]:
    file, nearest = prepared(size, work, real, queries)
    folder = work / f"vectors-{size}.idx"
    if not (costs := folder.with_suffix(".json")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        costs.write_text(json.dumps(imported(file, folder)))
    build, memory = json.loads(costs.read_text())
    command = [_COMMAND, "search", "--id", "0", "--index", folder]
    start_up = min(
        seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(2)
    )
    with lookalike.open(folder) as database:

        def search(query: np.ndarray) -> list[str]:
            return truth.ids(database, {"mine": query})

        recall = truth.recall(map(search, queries), nearest)
        taken = milliseconds_each({"": search}, queries, rounds=3)[""]
    return f"{size:,}", build, memory, truth.disk_bytes(folder) / 1e6, start_up, recall, taken


def main() -> None:
    work = work_folder()
    real, queries = (unit(one[:, :LENGTH]) for one in embeddings(work))
    rows = [
        measured(size, work, real, queries[:QUERIES]) for size in map(int, sys.argv[1:] or (10**6, 10**7))
    ]
    header = [
        "Vectors",
        "Import, processor s",
        "Peak memory, MB",
        "Disk, MB",
        "Command-line search, s",
        "Recall",
        "Query, ms",
    ]
    print_table(f"Vectors of {LENGTH} numbers", header, rows)


if __name__ == "__main__":
    main()

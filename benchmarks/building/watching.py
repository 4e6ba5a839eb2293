"""How soon ``index --watch`` has a change, and at what cost: ``python -m benchmarks.building.watching``."""

import json
import os
import random
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import psutil

import lookalike
from benchmarks.harness import print_table, seconds, work_folder
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.records import content_hash, path_text
from lookalike_indexer.sources.walking import walk
from lookalike_indexer.watching.sweeping import sweep
from lookalike_indexer.writing.changes import Change, Source
from lookalike_indexer.writing.commit import commit
from tests.fixtures.data import data_folder
from tests.fixtures.pictures import picture
from tests.fixtures.servers import LOOKALIKE, running

SIZES = 1_000, 100_000
IN_A_FOLDER = 100
ROUNDS = 5
_XMP = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" dc:title="{}"/></rdf:RDF>'
)


def tree(size: int) -> tuple[Path, Path]:
    """Small files and their index. To save time they differ only in their last bytes, and share vectors."""
    root, index = (work_folder() / f"watched{size}" / name for name in ("photos", "index"))
    if not index.exists():
        image = picture(0)
        for number in range(size):
            folder = root / f"{number // IN_A_FOLDER**2}" / f"{number // IN_A_FOLDER}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.jpg").write_bytes(image + b"%08d" % number)
        with closing(Collection.create(index)) as collection:
            collection.keep_faiss(False)
            described = Describer.of(collection.settings, index).describe(image + bytes(8))
            changes = (
                [
                    Change(
                        path_text(file.path),
                        picture=described._replace(
                            content_hash=content_hash(Path(os.fsdecode(file.path)).read_bytes())
                        ),
                        source=Source(path=file.path, depth=2, stamp=file.stamp, device=file.device),
                    )
                ]
                for file in walk([os.fsencode(root)])
            )
            commit(collection.store, lambda reader: changes)
    return root, index


def measure(size: int) -> list[list[object]]:
    root, index = tree(size)
    camera, rows = sorted(data_folder("camera").glob("*.jpg")), []
    command = [*LOOKALIKE, "index", root, "--index", index, "--json"]
    rows.append(
        ["A build without `--watch`", size, seconds(lambda: subprocess.run(command, capture_output=True)), ""]
    )
    with closing(Collection(index)) as collection:
        start = time.process_time()
        sweep(collection.store, [os.fsencode(root)], (), threading.Event())
        rows.append(["A sweep", size, "", 1000 * (time.process_time() - start)])
    with (
        running([*command, "--watch", "--poll", 3_600], stdout=subprocess.PIPE) as process,
        lookalike.open(index) as db,
    ):
        json.loads(process.stdout.readline())
        time.sleep(size / 30_000)  # For the first sweep.
        watcher, folder = psutil.Process(process.pid), root / "0" / "0"

        def cpu() -> float:
            return sum(sum(one.cpu_times()[:4]) for one in (watcher, *watcher.children(recursive=True)))

        def timed(name: str, change: Callable[[int, str], object]) -> None:
            waits, before = [], cpu()
            for round in range(ROUNDS):
                change(round, word := "".join(random.choices("bcdfghjklmnpqrtvwxz", k=12)))
                start = time.perf_counter()
                while not db.search(text=word).hits:
                    time.sleep(0.01)
                waits.append(time.perf_counter() - start)
                process.stdout.readline()
            rows.append([name, size, statistics.median(waits), 1000 * (cpu() - before) / ROUNDS])

        timed(
            "A new camera photo",
            lambda round, word: (folder / f"{word}.jpg").write_bytes(
                camera[round].read_bytes() + word.encode()
            ),
        )
        timed("A sidecar", lambda round, word: (folder / f"{round}.xmp").write_text(_XMP.format(word)))
        timed(
            f"A folder of {IN_A_FOLDER} renamed",
            lambda round, word: next(root.glob(f"0/*/{(round + 1) * IN_A_FOLDER}.jpg")).parent.rename(
                root / "0" / word
            ),
        )
    return rows


if __name__ == "__main__":
    header = ["Change", "Files", "Seconds until it is found", "Processor time, ms"]
    print_table("Watching", header, [row for size in SIZES for row in measure(size)])

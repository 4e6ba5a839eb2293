"""Bulk builds on every core, beside the classic loop and the cost of decoding alone."""

import io
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
from PIL import Image

from benchmarks.building.jpegs import camera_jpegs, small_jpegs
from benchmarks.harness import milliseconds_each, print_table, seconds
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_vision.embedded import read_tags
from tests.fixtures import classic
from tests.fixtures.pictures import distinct_copies
from tests.fixtures.servers import LOOKALIKE

ROUNDS = 3
MANY = (10_000, 100_000)


def run_index(photos: Path, index: Path, *options: str) -> None:
    command = [*LOOKALIKE, "index", photos, "--index", index, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def decode_reduced(file: Path) -> None:
    image = Image.open(file)
    image.draft(None, (256, 192))
    image.load()


def speeds(name: str, originals: list[bytes], count: int, options: list[str], scratch: Path) -> list[object]:
    """Milliseconds a file. "Once started" leaves out the time of a build of two files."""
    files = distinct_copies(originals, count, scratch / "all")
    distinct_copies(small_jpegs((64, 48)), 2, scratch / "two")
    sample, rounds = files[: max(len(originals), count // 10)], []
    for _ in range(ROUNDS):
        loop = seconds(lambda: classic.index(sample, io.StringIO())) / len(sample)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            floor = seconds(lambda: list(pool.map(decode_reduced, files[: count // 2]))) / (count // 2)
        start = seconds(lambda: run_index(scratch / "two", scratch / "two.idx", *options))
        whole = seconds(lambda: run_index(scratch / "all", scratch / "all.idx", *options))
        rounds.append((loop, floor, whole / count, (whole - start) / count))
        for index in scratch.glob("*.idx"):
            shutil.rmtree(index)
    loop, floor, whole, started = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    return [f"{count:,} {name}", loop, floor, whole, started, loop / whole, loop / started, started / floor]


def walk_with_stat(folder: str) -> None:
    for parent, _, names in os.walk(folder):
        for name in names:
            os.stat(f"{parent}/{name}")  # noqa: PTH116 - the barest walk


def many_files(scratch: Path) -> None:
    """Memory as the files grow tenfold, and a second run over them. They are tiny, to keep it short."""
    originals, rows = small_jpegs((32, 24)), []
    script = (
        "import sys, re; from lookalike_indexer import building, collection;"
        "index = collection.Collection.create(sys.argv[2], features=['color']); peak = [0];"
        "own = lambda: int(re.search(r'RssAnon:\\s*(\\d+)', open('/proc/self/status').read())[1]);"
        "note = lambda done: done % 500 or peak.append(own());"
        "index.index(sys.argv[1], options=building.BuildOptions(progress=note)); print(max(peak))"
    )
    for count in MANY:
        photos, index = scratch / str(count), scratch / f"{count}.idx"
        distinct_copies(originals, count, photos)
        peak = int(subprocess.check_output([sys.executable, "-c", script, photos, index])) / 1024
        collection = Collection(index)
        walk = min(seconds(lambda photos=photos: walk_with_stat(str(photos))) for _ in range(ROUNDS))
        again = min(seconds(partial(collection.index, photos)) for _ in range(ROUNDS))
        command = min(seconds(partial(run_index, photos, index)) for _ in range(ROUNDS))
        rows.append((f"{count:,}", peak, walk, again, again / walk, command))
    header = ["Files", "Driver's MB", "Bare walk, s", "Second run, s", "Ratio", "With start-up, s"]
    print_table("Many files", header, rows)


def embedded_fields() -> None:
    """What reading the tags adds to a worker's time for a file."""
    with tempfile.TemporaryDirectory() as scratch:
        collection = Collection.create(scratch)
        describe = Describer.of(collection.settings, collection.folder).describe
        rivals = {"describe": describe, "tags": partial(read_tags, gps=True)}
        rows = []
        for name, files in (("camera JPEGs", camera_jpegs()), ("640 x 480", small_jpegs())):
            times = milliseconds_each(rivals, files)
            rows.append((name, times["describe"], times["tags"], 100 * times["tags"] / times["describe"]))
    print_table("Embedded fields", ["Files", "Describing, ms", "Tags, ms", "Added, %"], rows)


def main() -> None:
    cv2.setNumThreads(1)
    cases = {
        "camera": ("camera JPEGs", camera_jpegs, 360, []),
        "color": ("640 x 480, `--features color`", small_jpegs, 6_000, ["--features", "color"]),
        "small": ("640 x 480", small_jpegs, 3_000, []),
    }
    chosen, rows = sys.argv[1:] or [*cases, "many", "tags"], []
    for name, originals, count, options in (cases[case] for case in chosen if case in cases):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(speeds(name, originals(), count, options, Path(scratch)))
    if rows:
        header = [
            "Files",
            "Classic",
            "Decoding",
            "Build",
            "Once started",
            "x classic",
            "started",
            "x decoding",
        ]
        print_table("Milliseconds a file", header, rows)
    if "many" in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            many_files(Path(scratch))
    if "tags" in chosen:
        embedded_fields()


if __name__ == "__main__":
    main()

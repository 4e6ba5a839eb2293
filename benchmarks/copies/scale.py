"""How long duplicates take among 100,000 pictures of which a tenth are copies.

The 10,000 originals are 640 x 480 mosaics of four photos. The 80,000 others are small, which saves time in
building and none in finding duplicates: only files whose signatures are near another's are ever opened.
"""

import io
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image

import lookalike
from benchmarks.copies.folders import written
from benchmarks.harness import print_table, run_parts, work_folder
from tests.fixtures.data import data_folder
from tests.fixtures.near_copies import saved

PICTURES, COPIED = 100_000, 10_000


def _copy(original: bytes, number: int, random: Random) -> bytes:
    """In turn identical, resized, recompressed, mirrored and turned."""
    if number % 5 == 0:
        return original
    pixels = np.asarray(Image.open(io.BytesIO(original)))
    scale = random.uniform(0.3, 0.9)
    changes = [
        lambda: cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
        lambda: pixels,
        lambda: cv2.flip(pixels, 1),
        lambda: cv2.rotate(pixels, random.randrange(3)),
    ]
    return saved(Image.fromarray(changes[number % 5 - 1]()), quality=random.randint(40, 95))


def _files() -> Iterator[tuple[str, bytes]]:
    random, paths = Random(0), sorted(data_folder("saliency").glob("*/images/*"))[:1_000]

    @cache
    def tile(path: Path, width: int) -> np.ndarray:
        return np.asarray(Image.open(path).convert("RGB").resize((width, width * 3 // 4)))

    for number in range(PICTURES - COPIED):
        tiles = [tile(path, 320 if number < COPIED else 32) for path in random.sample(paths, 4)]
        pixels = cv2.vconcat([cv2.hconcat(tiles[:2]), cv2.hconcat(tiles[2:])])
        name, original = f"{number // 1_000}/{number}", saved(Image.fromarray(pixels), quality=88)
        yield f"{name}-original.jpg", original
        if number < COPIED:
            yield f"{name}-copy.jpg", _copy(original, number, random)


def build() -> None:
    folder = written("duplicates-scale", _files())
    with lookalike.open(folder.with_suffix(".idx"), create=True, features=[]) as db:
        db.index(folder)


def run() -> None:
    """On a copy of the index, so that the first run finds no verdicts. Each run is a process of its own."""
    with tempfile.TemporaryDirectory(dir=work_folder()) as scratch:
        index = shutil.copytree(work_folder() / "duplicates-scale.idx", Path(scratch) / "index")
        command, rows = [sys.executable, "-m", "lookalike_cli", "duplicates", "--index", index, "--json"], []
        for name in ("First", "Second"):
            start = time.perf_counter()
            lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
            taken = time.perf_counter() - start
            pictures = [{id.rpartition("-")[0] for id in json.loads(line)["ids"]} for line in lines]
            right = sum(len(one) == 1 for one in pictures)
            rows.append([name, taken, f"{right / COPIED:.3f}", len(pictures) - right])
    print_table(f"{PICTURES:,} pictures", ["Run", "Seconds", "Recall", "Groups with a false pair"], rows)


if __name__ == "__main__":
    run_parts(build, run)

"""The folders and indexes that the benchmarks of copies make once and keep."""

import os
from collections.abc import Iterator
from pathlib import Path

import lookalike
from benchmarks.harness import work_folder
from lookalike_vision.features import DEFAULT_FEATURES
from tests.fixtures.near_copies import shared_photos

Files = Iterator[tuple[str, bytes]]


def written(name: str, files: Files) -> Path:
    """A folder of files named ``kind/number-role.extension``, all with the same time."""
    folder = work_folder() / name
    if not (done := folder.with_suffix(".done")).exists():
        for path, data in files:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
            os.utime(folder / path, (1e9, 1e9))
        done.touch()
    return folder


INDEXES = {"words": [*DEFAULT_FEATURES, "words"], "default": DEFAULT_FEATURES}


def shared_index(name: str) -> Path:
    """Of all the photos in the data, by their paths. It is built once."""
    with lookalike.open(folder := work_folder() / f"match-{name}", create=True, features=INDEXES[name]) as db:
        if db.count() < len(shared_photos()):
            db.index(*shared_photos())
    return folder

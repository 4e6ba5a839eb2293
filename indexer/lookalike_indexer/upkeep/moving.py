"""Copies of a live index, and photo folders that have moved."""

import os
import shutil
import tempfile
from pathlib import Path

from msgspec.structs import replace

from lookalike_indexer.records import path_text
from lookalike_indexer.sources import files
from lookalike_indexer.storage.store import DATABASE, Store
from lookalike_vision.errors import InvalidInputError


def snapshot(store: Store, target: Path) -> None:
    """A copy of one moment, while others go on reading and writing. It appears whole or not at all."""
    target = target.resolve()
    if os.path.lexists(target) and (target.is_file() or any(target.iterdir())):
        raise InvalidInputError(f"{target} is in the way: name a new or empty folder")
    if target.is_relative_to(store.folder.resolve()):
        raise InvalidInputError("a snapshot can't lie inside its index")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".snapshot") as scratch:
        copy = Path(scratch) / "index"
        copy.mkdir()
        # Files are written before a commit names them, so none that the copy names is missing.
        with files.removal_lock(store.folder):
            store.copy(copy / DATABASE)
            for name in ("models", "faiss", "uploads"):
                if (store.folder / name).exists():
                    shutil.copytree(store.folder / name, copy / name, ignore=shutil.ignore_patterns(".*"))
        os.sync()
        copy.replace(target)
    files.sweep_uploads(store)


def repoint(store: Store, old: str, new: str) -> int:
    """Look below ``new`` for the files that were below ``old``. Returns how many there are."""
    before, after = (os.path.join(files.absolute(folder), b"") for folder in (old, new))
    with store.write() as writer:
        rows = [row for row, record in writer.records() if record.path and record.path.startswith(before)]
        if not rows:
            raise InvalidInputError(f"no indexed file lies below {path_text(before)}")
        found = False
        for row in rows:
            record = writer.record(row)
            path = after + (record.path or b"").removeprefix(before)
            if writer.find_file(path):
                raise InvalidInputError(
                    f"{path_text(path)} is indexed already: prune the old records instead"
                )
            found = found or not files.is_gone(path)
            writer.rewrite(row, replace(record, path=path))
        if not found:
            raise InvalidInputError(f"none of the {len(rows):,} files is below {path_text(after)}")
    return len(rows)

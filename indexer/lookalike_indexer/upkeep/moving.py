"""Copies of a live index, and photo folders that have moved."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import msgspec

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.links import LinkTargets, repointed
from lookalike_indexer.records import path_text
from lookalike_indexer.sources import files
from lookalike_indexer.storage.environment import FullDiskError
from lookalike_indexer.storage.layout import DATABASE
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import commit

_SCRATCH = ".lookalike-snapshot-"
_UNDER_WAY = b"snapshots"
"""The key in ``meta`` of the scratch folders that snapshots of this index have begun."""


def snapshot(store: Store, target: Path) -> None:
    """Copy one moment of an index, while others go on reading and writing. It appears whole or not at all.

    Raises:
        InvalidInputError: The target is neither new nor an empty folder, or lies inside the index.
    """
    target = target.resolve()
    if os.path.lexists(target) and (target.is_file() or any(target.iterdir())):
        raise InvalidInputError(f"{target} is in the way: name a new or empty folder")
    if target.is_relative_to(store.folder.resolve()):
        raise InvalidInputError("a snapshot can't lie inside its index")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_folder(store, target.parent) as copy:
        # Files are written before a commit names them, so none that the copy names is missing.
        with nullcontext() if store.read_only else files.removal_lock(store.folder):
            store.copy(copy / DATABASE)
            for name in ("models", "faiss", "uploads"):
                _copy_durably(store.folder / name, copy / name)
        files.flush_to_disk(copy / DATABASE)
        files.flush_to_disk(copy)
        with suppress(FileNotFoundError):
            target.rmdir()  # Windows replaces no folder.
        copy.replace(target)
        files.flush_to_disk(target.parent)
    if not store.read_only:
        files.sweep_uploads(store)


def sweep_snapshots(store: Store) -> None:
    """Remove the partial copies that killed snapshots of this index have left, wherever they are."""
    with store.read() as reader:
        begun = _begun(reader)
    ended = {path for path in begun if _remove_if_abandoned(Path(os.fsdecode(path)))}
    if ended and not store.read_only:
        with suppress(FullDiskError), store.write() as writer:
            writer.put_meta(_UNDER_WAY, msgspec.msgpack.encode(_begun(writer) - ended))


def repoint(store: Store, old: str, new: str) -> int:
    """Look below ``new`` for the files that were below ``old``. Returns how many records have moved.

    Raises:
        InvalidInputError: No record lies below ``old``, none of the files is below ``new``, or one of them
            is indexed there already.
    """
    before, after = (os.path.join(files.absolute(folder), b"") for folder in (old, new))
    link_targets = LinkTargets()

    def decide(reader: Reader) -> Iterator[list[Change]]:
        rows = [row for row, record in reader.records() if record.path and record.path.startswith(before)]
        if not rows:
            raise InvalidInputError(f"no indexed file lies below {path_text(before)}")
        found, moving = False, set(rows)
        for row in rows:
            record = reader.record(row)
            path = after + record.source_path.removeprefix(before)
            if before == after or any(other not in moving for other, _, _ in reader.find_files(path)):
                raise InvalidInputError(
                    f"{path_text(path)} is indexed already: prune the old records instead"
                )
            found = found or not files.is_gone(path)
            yield [repointed(record, path, link_targets.of(path))]
        if not found:
            raise InvalidInputError(f"none of the {len(rows):,} files is below {path_text(after)}")

    return len(commit(store, decide))


@contextmanager
def _scratch_folder(store: Store, parent: Path) -> Iterator[Path]:
    """A new folder, with a lock beside it that is held for as long as this process works in it."""
    from filelock import FileLock

    sweep_snapshots(store)
    for left in parent.glob(f"{_SCRATCH}*"):  # An index on a read-only or full disk can't list its own.
        _remove_if_abandoned(left.with_suffix(""))
    scratch = parent / f"{_SCRATCH}{uuid.uuid4().hex}"
    try:
        with FileLock(scratch.with_suffix(".lock")):
            if not store.read_only:
                with suppress(FullDiskError), store.write() as writer:
                    writer.put_meta(
                        _UNDER_WAY, msgspec.msgpack.encode({*_begun(writer), os.fsencode(scratch)})
                    )
            scratch.mkdir()
            yield scratch
    finally:
        _remove_if_abandoned(scratch)
    sweep_snapshots(store)


def _begun(reader: Reader) -> set[bytes]:
    return msgspec.msgpack.decode(stored, type=set[bytes]) if (stored := reader.meta(_UNDER_WAY)) else set()


def _remove_if_abandoned(scratch: Path) -> bool:
    """Returns whether it is gone."""
    from filelock import FileLock

    lock = scratch.with_suffix(".lock")
    if not scratch.name.startswith(_SCRATCH) or not (os.path.lexists(scratch) or os.path.lexists(lock)):
        return True
    try:
        with FileLock(lock, blocking=False):
            if scratch.exists():
                shutil.rmtree(scratch)
        lock.unlink(missing_ok=True)
    except OSError:  # It is in use, or another user's.
        return False
    return True


def _copy_durably(source: Path, target: Path) -> None:
    """Copy a folder, if it exists, without its hidden files and without its permissions."""
    if source.is_dir():
        target.mkdir()
        for path in source.glob("[!.]*"):
            if path.is_dir():
                _copy_durably(path, target / path.name)
            else:
                files.flush_to_disk(shutil.copyfile(path, target / path.name))
        files.flush_to_disk(target)

"""Which records stand for a file of their own that exists now, with the content that was indexed."""

import os
import stat
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from lookalike_indexer.copies.verdicts import Checker
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.sources import files, remote


class _File(NamedTuple):
    identity: Hashable
    """Shared by all paths that lead to the file."""
    is_link: bool
    version: bytes
    """Changes with every write."""


def distinct_files(checker: Checker, records: Iterable[Record]) -> list[Record]:
    """Of records with the same content, one for each real file. The best to keep comes first.

    Symbolic links are left out, and of several paths to one file the most direct one stands for it. Uploads
    whose files were not kept come last: they can be identical copies, but never the one to keep.
    """
    paths: dict[Hashable, list[Record]] = {}
    linked: set[Hashable] = set()
    without_file = []
    for record in records:
        if not (record.path or record.kept):
            without_file.append(record)
        elif file := _look_up(checker, record):
            if file.is_link:
                linked.add(file.identity)
            elif _is_unchanged(checker, record, file):
                paths.setdefault(file.identity, []).append(record)
    real = {
        identity: min(some, key=_is_indirect) if some[1:] else some[0] for identity, some in paths.items()
    }

    def rank(identity: Hashable) -> tuple[bool, bool, int, int]:
        # Deleting a file that links lead to would break them.
        return identity not in linked, *age_rank(real[identity]), len(real[identity].path or b"")

    return [*(real[identity] for identity in sorted(real, key=rank)), *without_file] if real else []


def age_rank(record: Record) -> tuple[bool, int]:
    """Lower for the older file. Those without a time, such as uploads, come last."""
    has_time = record.path and not remote.is_url(record.path)
    return (False, record.modified_ns) if has_time else (True, 0)


def _look_up(checker: Checker, record: Record) -> _File | None:
    path = files.location(checker.folder, record)
    try:
        if remote.is_url(path):
            listed = remote.look_up(path)
            return _File(path, False, b"%r %r" % (listed.size, listed.version))
        is_link = stat.S_ISLNK((status := os.lstat(path)).st_mode)
        status = os.stat(path) if is_link else status
    except OSError:
        return None
    # Uploads of the same content share a file, which the index keeps until the last of them is deleted.
    # Some network drives number all of their files 0.
    identity = record.id if not record.path else (status.st_dev, status.st_ino or os.path.realpath(path))
    # Tools can set the time of modification back, but not that of the last change.
    return _File(
        identity,
        is_link,
        b"%d %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns),
    )


def _is_unchanged(checker: Checker, record: Record, file: _File) -> bool:
    """Reads the file once for each of its versions."""

    def read() -> bytes:
        files.read_picture(checker.folder, record)
        return b"same"

    key = b"file" + content_hash(b"\0".join([record.content_hash, record.path or b"", file.version]))
    return checker.result(key, read) is not None


def _is_indirect(record: Record) -> bool:
    return record.path is not None and os.path.realpath(record.path) != record.path

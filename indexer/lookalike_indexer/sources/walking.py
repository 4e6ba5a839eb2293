"""Finds the picture files below the paths that a user names."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from lookalike_indexer.records import path_text
from lookalike_indexer.sources import remote
from lookalike_indexer.storage.store import DATABASE

_SUFFIXES = tuple(
    b".jpg .jpeg .jpe .jfif .mpo .png .webp .avif .heic .heif .hif .gif .tif .tiff .bmp".split()
)
_SYSTEM_FOLDERS = {
    b"@eadir",
    b"#recycle",
    b"$recycle.bin",
    b"__macosx",
    b"system volume information",
    b"lost+found",
}
_SORTED_AT_ONCE = 10_000


class File(NamedTuple):
    path: bytes
    size: int
    modified_ns: int
    root: bytes
    """The named folder that it was found under, or its own folder if it was named itself."""


class Failure(NamedTuple):
    path: str
    reason: str

    @classmethod
    def of(cls, path: bytes, error: Exception) -> "Failure":
        return cls(path_text(path), getattr(error, "strerror", None) or str(error) or type(error).__name__)


def walk(paths: Iterable[bytes]) -> Iterator[File | Failure]:
    """Each folder is entered once. Links are followed last, so that a file goes by its real path if it can.

    Below a named folder, hidden and system entries and other indexes are passed over, and so are files
    without a picture's extension. A named file is taken whatever its name.
    """
    entered: set[tuple[int, int]] = set()
    folders: deque[tuple[bytes, bytes]] = deque()
    named_files = []
    for path in dict.fromkeys(paths):
        if remote.is_url(path):
            yield from _walk_remote(path, path)
        elif os.path.isdir(path):
            folders.append((path, path))
        else:
            named_files.append(path)
    unseen = set(named_files)
    while folders:
        folder, root = folders.popleft()
        try:
            status = os.stat(folder)
            is_index = os.path.exists(os.path.join(folder, os.fsencode(DATABASE)))
            if (status.st_dev, status.st_ino) not in entered and not is_index:
                entered.add((status.st_dev, status.st_ino))
                yield from _list(folder, root, folders, unseen)
        except OSError as error:
            yield Failure.of(folder, error)
    yield from (_file(path, os.path.dirname(path)) for path in named_files if path in unseen)


def _list(
    folder: bytes, root: bytes, folders: deque[tuple[bytes, bytes]], unseen: set[bytes]
) -> Iterator[File | Failure]:
    below: list[tuple[bytes, bytes]] = []
    with os.scandir(folder) as listing:
        while entries := sorted(islice(listing, _SORTED_AT_ONCE), key=attrgetter("name")):
            for entry in entries:
                name = entry.name.lower()
                if _is_hidden(name):
                    continue
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    if not entry.is_symlink():
                        below.append((entry.path, root))
                    elif not _holds(entry.path, root):
                        folders.append((entry.path, root))
                elif name.endswith(_SUFFIXES):
                    unseen.discard(entry.path)
                    yield _file(entry.path, root)
    folders.extendleft(reversed(below))


def _walk_remote(url: bytes, root: bytes) -> Iterator[File | Failure]:
    """By listings alone: nothing is downloaded."""
    try:
        if url == root and not (named := remote.look_up(url)).is_folder:
            yield File(url, named.size, named.version, url.rpartition(b"/")[0])
            return
        entries = remote.listing(url)
    except OSError as error:
        yield Failure.of(url, error)
        return
    for entry in sorted(entries, key=attrgetter("is_folder")):
        if _is_hidden(name := entry.url.rpartition(b"/")[2].lower()):
            continue
        if entry.is_folder:
            yield from _walk_remote(entry.url, root)
        elif name.endswith(_SUFFIXES):
            yield File(entry.url, entry.size, entry.version, root)


def _holds(link: bytes, root: bytes) -> bool:
    """A link to a folder above the named one would bring in everything beside that."""
    return os.path.realpath(root).startswith(os.path.join(os.path.realpath(link), b""))


def _is_hidden(name: bytes) -> bool:
    return name.startswith(b".") or name in _SYSTEM_FOLDERS


def _file(path: bytes, root: bytes) -> File | Failure:
    try:
        status = os.stat(path)
    except OSError as error:
        return Failure.of(path, error)
    return File(path, status.st_size, status.st_mtime_ns, root)

"""Tells whether a record's file is really gone, or may only be out of reach."""

import os
import stat
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from lookalike_indexer.records import Record
from lookalike_indexer.sources import remote
from lookalike_indexer.sources.system_folders import in_system_folder, is_hidden, is_system_folder
from lookalike_indexer.sources.walking import Failure


class State(Enum):
    PRESENT = auto()
    GONE = auto()
    """The file is missing from a folder that is plainly there, or lies in a bin or a cache."""
    DOUBTFUL = auto()
    """The file is missing, but just as it would be if its drive were offline."""
    UNREACHABLE = auto()
    """The look-up failed, so nothing is known."""


class Finding(NamedTuple):
    state: State
    place: bytes = b""
    """The folder or link that the state rests on."""
    reason: str = ""
    device: int = 0


class Presence:
    """Judges records during one build. It remembers what it has found out about folders."""

    def __init__(self, roots: Iterable[bytes], devices: Iterable[int] = ()) -> None:
        self._roots = set(roots)
        self._folders = lru_cache(maxsize=4096)(self._folder)
        self.devices = set(devices)
        """The stored device numbers of files that were found. They are mounted, perhaps under new numbers."""

    def is_below_roots(self, path: bytes) -> bool:
        while path not in self._roots:
            if b"/" not in path:
                return b"/" in self._roots and not path
            path = path.rpartition(b"/")[0]
        return True

    def of(self, record: Record) -> Finding:
        """What has become of the file of a record that has a path."""
        path = record.path or b""
        if in_system_folder(path, below=record.root):
            return Finding(State.GONE)
        parent = path.rpartition(b"/")[0] or b"/"
        try:
            if not remote.is_url(path):
                if not stat.S_ISDIR(os.stat(path).st_mode):
                    return Finding(State.PRESENT)
            elif (folder := self._folders(parent)).state is State.UNREACHABLE:
                return folder  # Or a dead server would cost a timeout for each of its objects.
            elif not remote.look_up(path).is_folder:
                return Finding(State.PRESENT)
        except (FileNotFoundError, NotADirectoryError):
            if os.path.islink(path):
                return Finding(State.DOUBTFUL, parent, "it holds links that lead nowhere")
        except OSError as error:
            return Finding(State.UNREACHABLE, parent, Failure.of(path, error).reason)

        folder = self._folders(parent)
        if folder.state is not State.PRESENT:
            return folder
        if folder.place != parent and not self.is_below_roots(path):
            return Finding(State.DOUBTFUL, parent, "it is missing")
        if record.device not in (0, folder.device) and record.device not in self.devices:
            return Finding(State.DOUBTFUL, folder.place, "the drive that held its files is not mounted there")
        return Finding(State.GONE)

    def _folder(self, folder: bytes) -> Finding:
        """The state of a folder or, if it is missing, of the nearest one above it."""
        try:
            if remote.is_s3(folder):  # It has no mounts, and a folder ends with its last object.
                remote.look_up(folder)
                is_empty, device = False, 0
            elif remote.is_url(folder):
                is_empty, device = not remote.listing(folder), 0
            else:
                with os.scandir(folder) as entries:
                    is_empty = all(is_hidden(entry.name) or is_system_folder(entry.path) for entry in entries)
                device = os.stat(folder).st_dev
        except (FileNotFoundError, NotADirectoryError):
            if os.path.islink(folder):
                return Finding(State.DOUBTFUL, folder, "it is a link that leads nowhere")
            if remote.is_url(folder) and folder.count(b"/") <= 2:
                return Finding(State.DOUBTFUL, folder, "it is missing")
            return self._folders(folder.rpartition(b"/")[0] or b"/")
        except OSError as error:
            return Finding(State.UNREACHABLE, folder, Failure.of(folder, error).reason)
        if is_empty:
            return Finding(State.DOUBTFUL, folder, "it is empty, as a dropped mount would be")
        return Finding(State.PRESENT, folder, device=device)

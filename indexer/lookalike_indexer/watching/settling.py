"""Holds changed paths back until whatever is writing them is likely to have finished."""

import os
from collections.abc import Iterable

from lookalike_indexer.storage.store import Store

_QUIET_SECONDS = 0.25
"""A path is built once it has had no event for so long."""
_FOLDER_QUIET_SECONDS, _LONGEST_WAIT_SECONDS = 1.0, 60.0
"""An indexed file that was replaced waits for its whole folder. It may be part of a renumbering, halfway
through which some pictures hide under temporary names, and would seem to have been overwritten."""


class Settling:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._paths: dict[bytes, float] = {}
        self._folders: dict[bytes, float] = {}
        """Both dicts give the time of the last change."""

    def add(self, paths: Iterable[bytes], now: float) -> None:
        for path in paths:
            self._paths[path] = self._folders[os.path.dirname(path)] = now

    def take(self, now: float) -> set[bytes]:
        """The paths that are ready. At an infinite time, all are."""
        self._folders = {one: at for one, at in self._folders.items() if now - at < _FOLDER_QUIET_SECONDS}
        ready = {path for path, at in self._paths.items() if now - at >= _QUIET_SECONDS}
        busy = [
            path
            for path in ready
            if os.path.dirname(path) in self._folders and now - self._paths[path] < _LONGEST_WAIT_SECONDS
        ]
        if busy:
            with self._store.read() as reader:
                ready.difference_update(one for one in busy if reader.find_files(one) and os.path.exists(one))
        self._paths = {path: at for path, at in self._paths.items() if path not in ready}
        return ready

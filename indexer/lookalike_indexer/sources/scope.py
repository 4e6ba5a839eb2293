"""The part of a tree that has changed."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from lookalike_indexer.sources.sidecars import is_sidecar, names_for

_Entries: TypeAlias = Iterator[os.DirEntry[bytes]]


class Scope:
    """Files and folders, each with all that lies below it. A walk within a scope passes over the rest."""

    def __init__(self, paths: Iterable[bytes]) -> None:
        self.paths = frozenset(paths)
        self._above: set[bytes] = set()
        self._sidecars = defaultdict[bytes, set[bytes]](set)
        """By folder, the lower-case names of the sidecars among the paths."""
        for path in self.paths:
            folder, _, name = path.rpartition(b"/")
            if is_sidecar(name):
                self._sidecars[folder].add(name.lower())
            while folder and folder not in self._above:
                self._above.add(folder)
                folder = folder.rpartition(b"/")[0]

    def __contains__(self, path: bytes) -> bool:
        while path and path not in self.paths:
            path = path.rpartition(b"/")[0]
        return bool(path)

    def reaches(self, path: bytes) -> bool:
        """Whether a path is in the scope or leads to it."""
        return path in self or path in self._above or path == b"/"

    def entries_of(self, folder: bytes, entries: _Entries) -> _Entries:
        """A folder's entries that are in the scope or lead to it, and pictures whose sidecars are in it."""
        if folder in self:
            return entries
        paths, above, sidecars = self.paths, self._above, self._sidecars.get(folder.rstrip(b"/"))
        return (
            one
            for one in entries
            if one.path in paths
            or one.path in above
            or (sidecars and not sidecars.isdisjoint(chain(*names_for(one.name.lower()))))
        )

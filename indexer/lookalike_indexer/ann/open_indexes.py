"""The vector indexes that a process has open, from which searches take their shortlists."""

import logging
import threading
from collections.abc import Callable, Iterator
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lookalike_core import forking
from lookalike_core.arrays import Ints
from lookalike_indexer.storage.index_files import IndexFile
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store

if TYPE_CHECKING:
    from lookalike_indexer.ann.vector_index import VectorIndex

logger = logging.getLogger(__name__)


class SearchParams(NamedTuple):
    """The parameters of a search of one index."""

    probes: int
    """How many of the nearest lists it scans."""
    pool: int
    """The most rows that it takes from them."""
    hits: int
    """How many rows are wanted in the end."""
    margin: float
    """By how many standard errors a row must lie beyond the last hit to be ruled out."""
    by_dot: bool
    """Whether the largest dot product is wanted, not the least distance."""
    has_parts: bool = False
    """Whether a row may come more than once. ``pool`` counts each time, and only the nearest is kept."""


class SupersededError(Exception):
    """A merge has replaced the files that a reader's view names. A new view has the new ones."""


class OpenIndexes:
    """Opens each index when it is first needed, and follows the merges of any process."""

    def __init__(self, store: Store, on_damage: Callable[[], None]) -> None:
        self._store = store
        self._on_damage = on_damage
        self._open: dict[str, VectorIndex | None] = {}
        self.after_fork()
        forking.register(self)

    def after_fork(self) -> None:
        self._opening = threading.Lock()

    def open(self, file: IndexFile) -> "VectorIndex | None":
        """The index in a file, or None if that is damaged.

        Raises:
            SupersededError: A merge has replaced the file.
        """
        if file.name in (opened := self._open):
            return opened[file.name]
        with self._opening:
            if file.name not in self._open:
                current = self._current_names(file)
                # Files that a merge replaced take up disk for as long as they are mapped.
                kept = {name: index for name, index in self._open.items() if name in current}
                self._open = kept | {file.name: self._load(file)}
            return self._open[file.name]

    def _load(self, file: IndexFile) -> "VectorIndex | None":
        # A small collection starts sooner without FAISS.
        from lookalike_indexer.ann.vector_index import DamagedIndexError, VectorIndex

        try:
            return VectorIndex.load(self._store.folder, file)
        except DamagedIndexError as error:
            self._current_names(file)
            logger.warning("%s; searches are exact, and slower, until it is rebuilt", error)
            self._on_damage()
            return None

    def _current_names(self, required: IndexFile) -> set[str]:
        with self._store.read() as latest:
            names = {file.name for file in latest.indexes.files.values()} if latest.indexes else set()
        if required.name not in names:
            raise SupersededError
        return names


def is_current(reader: Reader, file: IndexFile) -> bool:
    """Whether a file was made from the columns that its features have now."""
    return file.columns == tuple(reader.settings.columns.get(name) for name, _ in file.shares)


def current_files(reader: Reader) -> tuple[IndexFile, ...]:
    """The files that searches can use."""
    indexes = reader.indexes
    return tuple(file for file in indexes.files.values() if is_current(reader, file)) if indexes else ()


def problems(store: Store) -> Iterator[str]:
    """What is wrong with the vector indexes, for ``verify``."""
    from lookalike_indexer.ann.vector_index import DamagedIndexError, VectorIndex

    with store.read() as reader:
        if (indexes := reader.indexes) is None:
            return
        files = {key: file for key, file in indexes.files.items() if is_current(reader, file)}
        expected = {key: rows_with(reader, [name for name, _ in file.shares]) for key, file in files.items()}
    for key, file in files.items():
        try:
            held = VectorIndex.load(store.folder, file).rows
            if not np.isin(expected[key][expected[key] < indexes.next_row], held).all():
                yield f"the search index for {key} lacks records"
        except DamagedIndexError as error:
            with store.read() as latest:
                replaced = latest.indexes is None or latest.indexes.files.get(key) != file
            if not replaced:
                yield f"{error}: the next search or `lookalike index` rebuilds it"


def rows_with(reader: Reader, features: list[str]) -> Ints:
    """The rows that have all of the features, ascending."""
    partial = [name for name in features if reader.count_of(name) < reader.count()]
    return reduce(np.intersect1d, map(reader.rows_of, partial or features[:1]))

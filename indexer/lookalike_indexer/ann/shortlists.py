"""Candidates for a ranking: from its FAISS index, and from the rows that are newer than that."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.storage.index_files import IndexFile
from lookalike_indexer.storage.matching import Matches
from lookalike_indexer.storage.store import Reader, Store
from lookalike_vision.arrays import Floats, Ints

if TYPE_CHECKING:
    from lookalike_indexer.ann.vector_index import VectorIndex

logger = logging.getLogger(__name__)

_ROWS_A_READ = 250


class SupersededError(Exception):
    """A merge has replaced the files that a reader's view names. A new view has the new ones."""


class _Newer(NamedTuple):
    """The rows after an index's, up to ``next_row``, projected as its own are."""

    next_row: int
    rows: Ints
    points: Floats
    squares: Floats


class Shortlist:
    """Deleted rows stay in it until a merge. They drop out when their features are read."""

    def __init__(self, ranking: Ranking, index: "VectorIndex", next_row: int) -> None:
        self.ranking = ranking
        self._index = index
        nothing = np.empty((0, len(index.projection.lost_axis)), np.float32)
        self._newer = _Newer(next_row, np.empty(0, np.uint32), nothing, nothing[:, 0])
        self._catching_up = threading.Lock()

    def nearest(
        self, reader: Reader, points: Floats, count: int, effort: float, matches: Matches | None
    ) -> list[list[int]]:
        """Up to ``count`` rows for each of (queries, dimensions) points in the ranking's space."""
        queries = self._index.projection.of_queries(points)
        allowed = matches.allowed_in(self._index) if matches else None
        distances, rows = self._index.nearest(queries, count, effort, allowed)

        newer = self._caught_up(reader)
        if known := int(newer.rows.searchsorted(reader.next_row)):
            more = newer.squares[:known] - 2 * queries @ newer.points[:known].T
            more += np.square(queries).sum(axis=1, keepdims=True)
            if matches is not None:
                more[:, ~matches.passing[newer.rows[:known]]] = np.inf
            distances = np.concatenate([distances, more], axis=1)
            rows = np.concatenate([rows, newer.rows[:known][None].repeat(len(rows), axis=0)], axis=1)
            best = np.arange(len(rows))[:, None], distances.argpartition(count, axis=1)[:, :count]
            distances, rows = distances[best], rows[best]
        return [own[found].tolist() for own, found in zip(rows, distances < np.inf, strict=True)]

    def _caught_up(self, reader: Reader) -> _Newer:
        if self._newer.next_row < reader.next_row:
            with self._catching_up:
                start, *held = self._newer
                parts = [held]
                for first in range(start, reader.next_row, _ROWS_A_READ):
                    rows, points = self.ranking.points(reader, range(first, first + _ROWS_A_READ))
                    short = self._index.projection.of_stored(points)
                    parts.append([np.array(rows, np.uint32), short, np.square(short).sum(axis=1)])
                self._newer = _Newer(
                    max(start, reader.next_row), *map(np.concatenate, zip(*parts, strict=True))
                )
        return self._newer


class Shortlists:
    """Opens each index when it is first needed, and follows the merges of any process."""

    def __init__(self, store: Store, on_damage: Callable[[], None]) -> None:
        self._store = store
        self._on_damage = on_damage
        self._open: dict[str, tuple[IndexFile, Shortlist | None]] = {}
        self._opening = threading.Lock()

    def of(self, reader: Reader, ranking: Ranking) -> Shortlist | None:
        """None if the ranking has no usable index."""
        indexes, columns = reader.indexes, reader.settings.columns
        if indexes is None or (file := indexes.files.get(ranking.name)) is None:
            return None
        if any(indexes.columns.get(name) != columns[name] for name in ranking.features):
            return None
        with self._opening:
            if (held := self._open.get(ranking.name)) is None or held[0] != file:
                self._require_current(ranking, file)
                # Files that a merge replaced take up disk for as long as they are mapped.
                self._open = {
                    name: one for name, one in self._open.items() if one[0] == indexes.files.get(name)
                }
                held = self._open[ranking.name] = file, self._load(ranking, file, indexes.next_row)
        return held[1]

    def _load(self, ranking: Ranking, file: IndexFile, next_row: int) -> Shortlist | None:
        # A small collection starts sooner without FAISS.
        from lookalike_indexer.ann.vector_index import DamagedIndexError, VectorIndex

        try:
            return Shortlist(ranking, VectorIndex.load(self._store.folder, file), next_row)
        except DamagedIndexError as error:
            self._require_current(ranking, file)
            logger.warning("%s; searches are exact, and slower, until it is rebuilt", error)
            self._on_damage()
            return None

    def _require_current(self, ranking: Ranking, file: IndexFile) -> None:
        with self._store.read() as latest:
            if latest.indexes is None or latest.indexes.files.get(ranking.name) != file:
                raise SupersededError

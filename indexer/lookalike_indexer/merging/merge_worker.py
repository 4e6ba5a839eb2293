"""The merge process: makes the next vector indexes from LMDB alone, and names them in one commit."""

import math
import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock
from msgspec.structs import replace

from lookalike_core.arrays import Floats, Ints
from lookalike_core.memory import go_first_when_memory_ends
from lookalike_core.threads import CORES
from lookalike_indexer.ann.clustering import list_count, sample_size
from lookalike_indexer.ann.index_builder import IndexBuilder
from lookalike_indexer.ann.open_indexes import rows_with
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.ann.vector_index import VectorIndex
from lookalike_indexer.merging.merge_policy import needs_training, wanted_rankings, work_due
from lookalike_indexer.merging.needs import measured_needs
from lookalike_indexer.merging.recall import GOAL, Outcome, RecallTest
from lookalike_indexer.sources.files import removal_lock, sweep_uploads
from lookalike_indexer.storage.index_files import Indexes, IndexFile, Needs
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store

_PARTS_SAMPLE = 100
_PCA_SAMPLE = 8_000
_CLUSTERING_SAMPLE = 50_000
"""The fewest vectors, if there are so many."""
_VECTORS_PER_READ = 500
_VECTORS_PER_ADD = 20_000
_NOTABLE_DROP = 0.015
_NOTABLE_WIDENING = 0.2
_GROWTH_BEFORE_RETRAINING = 0.02
"""Fewer new rows would hardly be in the training sample, so searches make more effort instead."""
_NICENESS = 5
"""A background merge gets a quarter of a busy core. With less, searches would stay slow for want of it."""


def run(store: Store, *, background: bool) -> None:
    """Merge until nothing is due."""
    cores = 1 if background else CORES
    with FileLock(store.folder / "merge.lock"):
        while True:
            _drop_damaged(store)
            with store.read() as reader:
                if work_due(reader, thorough=not background) is None:
                    return _remove_unnamed(store.folder, reader.indexes)
                columns, next_row = reader.settings.columns, reader.next_row
                rankings = wanted_rankings(reader)
                threads = max(1, cores // max(1, len(rankings)))
                renewals = {one.key: _Renewal(store, reader, one, threads) for one in rankings}
            try:
                with ThreadPoolExecutor(cores) as pool:
                    files = dict(zip(renewals, pool.map(_Renewal.run, renewals.values()), strict=True))
            except (RuntimeError, ValueError):  # As FAISS and NumPy say that they have too few vectors.
                if any(one.has_lost_most_rows() for one in renewals.values()):
                    continue
                raise
            with store.write() as writer:
                if writer.settings.columns == columns:
                    writer.save_indexes(Indexes(files, next_row) if files else None)
                named = writer.indexes
            _remove_unnamed(store.folder, named)


class _Renewal:
    """Brings one ranking's index up to the rows that a reader sees."""

    def __init__(self, store: Store, reader: Reader, ranking: Ranking, threads: int) -> None:
        self._store, self._ranking, self._threads = store, ranking, threads
        self._rows = rows_with(reader, ranking.features)
        some, _ = ranking.indexed_points(reader, self._rows[:: len(self._rows) // _PARTS_SAMPLE + 1].tolist())
        self._parts = len(some) / len(set(some))
        """About how many vectors a row has. The sizes of samples and batches count vectors."""
        self._columns = tuple(reader.settings.columns[name] for name in ranking.features)
        self._retrain_at_row = reader.next_row + reader.count()
        indexes = reader.indexes
        file = indexes.files.get(ranking.key) if indexes else None
        self._file = None if needs_training(reader, ranking, file) else file
        self._newest_from = (
            indexes.next_row if indexes and file else int(self._rows[len(self._rows) * 9 // 10])
        )

    def run(self) -> IndexFile:
        if (before := self._file) is not None:
            if not len(newer := self._rows[self._rows >= self._newest_from]):
                return before
            ranking = Ranking(before.shares, self._ranking.specs)
            index = IndexBuilder.extending(VectorIndex.load(self._store.folder, before))
            file = self._filled(index, ranking, newer, before)
            del index
            test = RecallTest(self._store, ranking, file, self._newest_from)
            if not _has_drifted(file, outcome := test.outcome(file)):
                return test.tuned(file, outcome)
        file = self._trained()
        file = replace(file, needs=measured_needs(self._store, self._ranking, file))
        test = RecallTest(self._store, self._ranking, file, self._newest_from)
        outcome = test.outcome(file)
        return test.tuned(replace(file, trained_widened=outcome.widened), outcome)

    def has_lost_most_rows(self) -> bool:
        """Whether they were deleted or replaced since it began."""
        with self._store.read() as reader:
            return bool(np.isin(self._rows, reader.rows()).mean() < 0.5)

    def _trained(self) -> IndexFile:
        ranking, count = self._ranking, len(self._rows)
        shuffled = np.random.default_rng(0).permutation(self._rows)
        lists = list_count(round(count * self._parts)) if ranking.clustered else 1
        clustered_rows = self._rows_for(max(_CLUSTERING_SAMPLE, sample_size(lists)))
        _, points = self._points(ranking, shuffled[: self._rows_for(_PCA_SAMPLE)])
        projection = Projection.fit(points, ranking.short_dimensions, unit=ranking.distance == "cosine")
        del points
        sampled, sample = self._projected(ranking, projection, shuffled[:clustered_rows])
        index = IndexBuilder.trained(
            projection, sample, lists, refined=ranking.refined, threads=self._threads
        )
        for start in range(0, len(sampled), step := _VECTORS_PER_ADD):
            index.add(sampled[start : start + step], sample[start : start + step], threads=self._threads)
        del sample
        empty = IndexFile(
            name="",
            checksum="",
            refined=ranking.refined,
            shares=ranking.shares,
            columns=self._columns,
            size=0,
            trained_size=count,
            lists=index.lists,
            needs=Needs(0, 0, 0),
            dimensions=ranking.short_dimensions,
            retrain_at_row=self._retrain_at_row,
            centres=ranking.centres,
        )
        return self._filled(index, ranking, np.sort(shuffled[clustered_rows:]), empty)

    def _filled(self, index: IndexBuilder, ranking: Ranking, rows: Ints, before: IndexFile) -> IndexFile:
        """Add rows to an index, and save it."""
        for start in range(0, len(rows), step := self._rows_for(_VECTORS_PER_ADD)):
            batch = self._projected(ranking, index.projection, rows[start : start + step])
            index.add(*batch, threads=self._threads)
        name, checksum = index.save(self._store.folder)
        size = int(np.count_nonzero(np.bincount(index.rows)))
        return replace(before, name=name, checksum=checksum, size=size, parts=len(index.rows) / size)

    def _rows_for(self, vectors: int) -> int:
        return math.ceil(vectors / self._parts)

    def _projected(self, ranking: Ranking, projection: Projection, rows: Ints) -> tuple[list[int], Floats]:
        """As float16, which halves the memory that a large sample takes."""
        return self._points(ranking, rows, lambda points: projection.of_stored(points).astype(np.float16))

    def _points(
        self, ranking: Ranking, rows: Ints, convert: Callable[[Floats], Floats] = np.asarray
    ) -> tuple[list[int], Floats]:
        """Those of the rows that still exist, and their converted points. Each transaction is short."""

        def read(part: Ints) -> tuple[list[int], Floats]:
            with self._store.read() as reader:
                found, points = ranking.indexed_points(reader, part.tolist())
            return found, convert(points)

        parts = np.array_split(np.sort(rows), len(rows) // self._rows_for(_VECTORS_PER_READ) + 1)
        with ThreadPoolExecutor(self._threads) as pool:
            found, points = zip(*pool.map(read, parts), strict=True)
        return list(chain.from_iterable(found)), np.concatenate(points)


def _has_drifted(file: IndexFile, outcome: Outcome) -> bool:
    """Whether the rows added to an index have made its searches miss more, or work harder."""
    return file.size > (1 + _GROWTH_BEFORE_RETRAINING) * file.trained_size and (
        outcome.recall < min(file.recall, GOAL) - _NOTABLE_DROP
        or outcome.widened > file.trained_widened + _NOTABLE_WIDENING
    )


def _drop_damaged(store: Store) -> None:
    with store.read() as reader:
        indexes = reader.indexes
    if indexes and indexes.damage(store.folder):
        with store.write() as writer:
            writer.save_indexes(None)


def _remove_unnamed(folder: Path, indexes: Indexes | None) -> None:
    """Remove the files that LMDB does not name. Readers that have one mapped keep it until they let go."""
    named = {file.name for file in indexes.files.values()} if indexes else set()
    with removal_lock(folder):
        for path in folder.glob("faiss/*"):
            if path.is_dir():  # A killed merge's scratch.
                shutil.rmtree(path)
            elif path.stem not in named:
                with suppress(PermissionError):  # Windows keeps a mapped file. A later merge removes it.
                    path.unlink()


if __name__ == "__main__":
    go_first_when_memory_ends()
    if (in_background := "background" in sys.argv[2:]) and sys.platform != "win32":
        os.nice(_NICENESS)
    run(opened := Store.at(Path(sys.argv[1])), background=in_background)
    sweep_uploads(opened)

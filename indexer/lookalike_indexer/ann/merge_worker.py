"""The merge process: makes the next FAISS files from LMDB alone, and names them in one commit."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock
from msgspec.structs import replace

from lookalike_indexer.ann.merge_policy import work_due
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.ann.ranking import Ranking, indexed_rankings
from lookalike_indexer.ann.vector_index import VectorIndex
from lookalike_indexer.sources.files import removal_lock, sweep_uploads
from lookalike_indexer.storage.index_files import Indexes, IndexFile
from lookalike_indexer.storage.store import Store
from lookalike_vision.arrays import Floats, Ints
from lookalike_vision.threads import CORES

_PCA_SAMPLE = 8_000
_ROWS_A_READ = 250
_ROWS_AN_ADD = 50_000


def run(store: Store, *, background: bool) -> None:
    with FileLock(store.folder / "merge.lock"):
        while True:
            _drop_damaged(store)
            with store.read() as reader:
                work = work_due(reader, thorough=not background)
                if work is None:
                    return _remove_unnamed(store.folder, reader.indexes)
                settings, before, next_row, rows = (
                    reader.settings,
                    reader.indexes,
                    reader.next_row,
                    reader.rows(),
                )
            after = None
            if work != "drop":
                rankings = indexed_rankings(settings)
                if work == "train" or before is None:
                    before = Indexes({}, settings.columns, 0, 0, len(rows), next_row)
                rows = rows[rows >= before.next_row]
                with ThreadPoolExecutor(1 if background else CORES) as pool:
                    jobs = {
                        ranking.name: pool.submit(_renewed, store, ranking, before, rows)
                        for ranking in rankings
                    }
                files = {name: job.result() for name, job in jobs.items()}
                after = replace(before, files=files, next_row=next_row, size=before.size + len(rows))
            with store.write() as writer:
                if writer.settings.columns == settings.columns:
                    writer.save_indexes(after)
                named = writer.indexes
            _remove_unnamed(store.folder, named)


def _renewed(store: Store, ranking: Ranking, before: Indexes, rows: Ints) -> IndexFile:
    if ranking.name in before.files:
        index = VectorIndex.load(store.folder, before.files[ranking.name], to_extend=True)
    else:
        shuffled = np.random.default_rng(0).permutation(rows)
        sample = np.concatenate([points for _, points in _points(store, ranking, shuffled[:_PCA_SAMPLE])])
        projection = Projection.fit(sample, ranking.short_dimensions)
        _, sample = _projected(store, ranking, projection, shuffled[: VectorIndex.training_size(len(rows))])
        index = VectorIndex.train(
            projection, sample, len(rows), clustered=ranking.unclustered != ranking.features
        )
    for start in range(0, len(rows), _ROWS_AN_ADD):
        index.add(*_projected(store, ranking, index.projection, rows[start : start + _ROWS_AN_ADD]))
    return index.save(store.folder)


def _projected(
    store: Store, ranking: Ranking, projection: Projection, rows: Ints
) -> tuple[list[int], Floats]:
    parts = [(found, projection.of_stored(points)) for found, points in _points(store, ranking, rows)]
    return list(chain.from_iterable(found for found, _ in parts)), np.concatenate(
        [short for _, short in parts]
    )


def _points(store: Store, ranking: Ranking, rows: Ints) -> Iterator[tuple[list[int], Floats]]:
    ordered: Sequence[int] = np.sort(rows).tolist()
    for start in range(0, len(ordered), _ROWS_A_READ):
        with store.read() as reader:
            yield ranking.points(reader, ordered[start : start + _ROWS_A_READ])


def _drop_damaged(store: Store) -> None:
    with store.read() as reader:
        indexes = reader.indexes
    if indexes and indexes.damage(store.folder):
        with store.write() as writer:
            writer.save_indexes(None)


def _remove_unnamed(folder: Path, indexes: Indexes | None) -> None:
    """Readers that have an old file mapped keep it until they let go."""
    named = {file.name for file in indexes.files.values()} if indexes else set()
    with removal_lock(folder):
        for path in folder.glob("faiss/*"):
            if path.is_dir():  # A killed merge's scratch.
                shutil.rmtree(path)
            elif path.stem not in named:
                path.unlink()


if __name__ == "__main__":
    if in_background := "background" in sys.argv[2:]:
        os.nice(19)
    run(opened := Store.at(Path(sys.argv[1])), background=in_background)
    sweep_uploads(opened)

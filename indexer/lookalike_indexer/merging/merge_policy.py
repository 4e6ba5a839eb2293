"""Decides when the vector indexes are out of date, and has them renewed in a process of its own."""

import logging
import os
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from typing import Literal

from lookalike_core import forking
from lookalike_core.errors import UnavailableError
from lookalike_indexer.ann.open_indexes import current_files, is_current
from lookalike_indexer.ann.ranking import Ranking, indexed_rankings
from lookalike_indexer.storage.index_files import IndexFile
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store

SCANNED_BELOW = 1_000
"""A ranking that fewer rows have gets no index."""

_MOST_DELETED = 0.1
_MOST_SHARE_CHANGE = 1.5
_PAUSES = 1.0, 300.0
"""The seconds before a failed merge is tried again. They double from the first to the second."""

logger = logging.getLogger(__name__)


def work_due(reader: Reader, *, thorough: bool = False) -> Literal["train", "extend", "drop"] | None:
    """What the next merge has to do. A ``thorough`` one leaves hardly any rows outside the indexes."""
    indexes, rankings = reader.indexes, wanted_rankings(reader)
    if indexes is None:
        return "train" if rankings else None
    if any(needs_training(reader, ranking, indexes.files.get(ranking.key)) for ranking in rankings):
        return "train"
    if len(indexes.files) > len(rankings):
        return "drop"
    newer = reader.next_row - indexes.next_row
    return "extend" if newer > (100 if thorough else max(1_000, reader.count() // 200)) else None


def wanted_rankings(reader: Reader) -> list[Ranking]:
    """The rankings that have enough rows to be worth an index."""
    if reader.meta(b"no_faiss"):  # A writer that only publishes keeps no FAISS files.
        return []
    if (count := reader.count()) < SCANNED_BELOW:
        return []
    return [
        ranking
        for ranking in indexed_rankings(reader.settings)
        if count - sum(count - reader.count_of(name) for name in ranking.features) >= SCANNED_BELOW
    ]


def needs_training(reader: Reader, ranking: Ranking, file: IndexFile | None) -> bool:
    """Whether a ranking's index is missing, or was trained on other rows, weights or centres."""
    if file is None or not is_current(reader, file) or reader.next_row > file.retrain_at_row:
        return True
    count = min(map(reader.count_of, ranking.features))
    changes = (now / then for (_, now), (_, then) in zip(ranking.shares, file.shares, strict=True))
    return (
        file.dimensions != ranking.short_dimensions
        or file.centres != ranking.centres
        or count > 2 * file.trained_size + SCANNED_BELOW
        or count < (1 - _MOST_DELETED) * file.size
        or any(not 1 / _MOST_SHARE_CHANGE < change < _MOST_SHARE_CHANGE for change in changes)
    )


def measured_recall(reader: Reader) -> float | None:
    """The lowest recall that a merge measured. None if there are no indexes, so that searches are exact."""
    return min((file.recall for file in current_files(reader)), default=None)


def merge(folder: Path, *, background: bool = False) -> None:
    """Wait for a merge: on all cores, or in the background on what is left of one.

    Raises:
        UnavailableError: It failed. The records are unchanged.
    """
    command = [sys.executable, "-P", "-m", "lookalike_indexer.merging.merge_worker", str(folder)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    try:
        subprocess.run(
            command + ["background"] * background,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError) as error:
        reason = str(error)
        if isinstance(error, subprocess.CalledProcessError):
            last_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            reason = last_line or f"status {error.returncode}"
        message = f"the search index could not be renewed, but the records are safe: {reason}"
        raise UnavailableError(message) from None


class BackgroundMerges:
    """Runs one merge at a time, one more if asked meanwhile, and a failed one until it succeeds."""

    def __init__(self, store: Store) -> None:
        # The thread must not keep a database open that its users have let go.
        self._store = weakref.ref(store)
        self._closed = threading.Event()
        self.after_fork()
        forking.register(self)

    def after_fork(self) -> None:
        self._wanted = self._running = False
        self._lock = threading.Lock()

    def request(self) -> None:
        with self._lock:
            self._wanted = True
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="merge", daemon=True).start()

    def close(self) -> None:
        """Start no more merges. One that is running goes on to its end."""
        self._closed.set()

    def _run(self) -> None:
        pause = _PAUSES[0]
        while folder := self._next_folder():
            try:
                merge(folder, background=True)
                pause = _PAUSES[0]
            except UnavailableError as error:
                logger.warning("%s; trying again in %g s", error, pause)
                self._wanted = True
                self._closed.wait(pause)
                pause = min(2 * pause, _PAUSES[1])

    def _next_folder(self) -> Path | None:
        """Where to merge, or None if the thread should end."""
        with self._lock:
            wanted, self._wanted, store = self._wanted, False, self._store()
            if wanted and store and not (store.read_only or self._closed.is_set()) and store.folder.is_dir():
                return store.folder
            self._running = False
            return None

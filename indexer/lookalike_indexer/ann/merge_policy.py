"""Decides when the FAISS files are out of date, and has them renewed in a process of its own."""

import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Literal

from lookalike_indexer.ann.ranking import indexed_rankings
from lookalike_indexer.storage.store import Reader
from lookalike_vision.errors import UnavailableError

SCANNED_BELOW = 1_000
"""A smaller collection has no FAISS index."""

_MOST_DELETED = 0.1
_PAUSE_AFTER_FAILURE = 60.0

logger = logging.getLogger(__name__)


def work_due(reader: Reader, *, thorough: bool = False) -> Literal["train", "extend", "drop"] | None:
    """What the next merge has to do. A ``thorough`` one leaves hardly any rows outside the index."""
    indexes, count = reader.indexes, reader.count()
    if count < SCANNED_BELOW:
        return "drop" if indexes else None
    if (
        indexes is None
        or indexes.columns != reader.settings.columns
        or indexes.files.keys() != {ranking.name for ranking in indexed_rankings(reader.settings)}
        or reader.next_row - indexes.trained_next_row > indexes.trained_size
    ):
        return "train"
    newer = reader.next_row - indexes.next_row
    if indexes.size + newer - count > _MOST_DELETED * (indexes.size + newer):
        return "train"
    return "extend" if newer > (100 if thorough else max(1_000, count // 200)) else None


def merge(folder: Path, *, background: bool = False) -> None:
    """Wait for a merge: on all cores, or in the background on what is left of one."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "lookalike_indexer.ann.merge_worker",
        str(folder),
        *(["background"] * background),
    ]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    nothing = subprocess.DEVNULL
    ended = subprocess.run(command, stdin=nothing, stdout=nothing, stderr=subprocess.PIPE, env=environment)
    if ended.returncode:
        reason = (
            ended.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {ended.returncode}"
        )
        raise UnavailableError(f"the search index could not be renewed, but the records are safe: {reason}")


class BackgroundMerges:
    """Runs one merge at a time, and one more if it was asked for meanwhile."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._wanted = False
        self._running = threading.Lock()

    def request(self) -> None:
        self._wanted = True
        if self._running.acquire(blocking=False):
            threading.Thread(target=self._run, name="merge", daemon=True).start()

    def _run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                merge(self._folder, background=True)
        except UnavailableError as error:
            logger.warning("%s", error)
            time.sleep(_PAUSE_AFTER_FAILURE)
        finally:
            self._running.release()

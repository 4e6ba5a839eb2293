"""Finds the changes that no event has told of, by comparing a listing of the folders with their records."""

import threading
import time
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from lookalike_indexer.building import BATCH_FILES
from lookalike_indexer.building.scanning import split_unchanged
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.walking import File, walk
from lookalike_indexer.storage.store import Store

_PAUSE_FOR_A_SECOND = 20
"""Of sweeping. So a large tree is swept more rarely, and takes at most a twentieth of a core."""
_FORGET_SECONDS = 3_600
"""After this, what the sweeps keep finding is tried again, such as a file that could not be read."""


class News(NamedTuple):
    changed: AbstractSet[bytes] = frozenset()
    missing: AbstractSet[bytes] = frozenset()
    """The paths of the records whose files a sweep has missed for the first time."""
    gone: AbstractSet[bytes] = frozenset()
    """Those whose files it has missed for the second time in a row."""


class Sweeps:
    """Runs one sweep after another in a thread."""

    def __init__(
        self,
        store: Store,
        roots: list[bytes],
        exclude: Sequence[str],
        poll: float,
        tried: set[tuple[bytes, int]],
    ) -> None:
        """``poll`` is the least pause in seconds. It keeps in ``tried`` the last ``Sweep.changed``."""
        self._stop, self._thread = threading.Event(), ThreadPoolExecutor(1, "sweep")
        self._sweep, self._poll = partial(sweep, store, roots, exclude, self._stop), poll
        self._running: Future[Sweep | None] | None = None
        self._due, self._forget_at = 0.0, time.monotonic() + _FORGET_SECONDS
        self._tried, self._missing, self._gone = tried, set[bytes](), set[bytes]()

    def close(self) -> None:
        self._stop.set()
        self._thread.shutdown()

    def news(self) -> News:
        """What a sweep that has just ended adds to the one before. Call it often."""
        now = time.monotonic()
        if self._running is None and self._due <= now:
            self._running = self._thread.submit(self._sweep)
        if not (self._running and self._running.done() and (found := self._running.result())):
            return News()
        self._running, self._due = None, now + max(self._poll, _PAUSE_FOR_A_SECOND * found.seconds)
        if self._forget_at <= now:
            self._tried.clear()
            self._gone, self._forget_at = set(), now + _FORGET_SECONDS
        changed, gone = {path for path, _ in found.changed - self._tried}, found.missing & self._missing
        news = News(changed, found.missing - self._missing, gone - self._gone)
        self._tried.clear()
        self._tried.update(found.changed)
        self._missing, self._gone = found.missing, gone
        return news


class Sweep(NamedTuple):
    changed: set[tuple[bytes, int]]
    """The path and the stamp of each file that has no record, or one with another stamp."""
    missing: set[bytes]
    """The paths of the records whose files were not listed."""
    seconds: float


def sweep(store: Store, roots: list[bytes], exclude: Sequence[str], stop: threading.Event) -> Sweep | None:
    """It reads no file and writes nothing, so it can run beside a build. None if it was stopped."""
    start, changed = time.monotonic(), set[tuple[bytes, int]]()
    with store.read() as reader:
        unseen = np.zeros(reader.next_row, np.bool_)
        unseen[reader.rows()] = True
    files = (found for found in walk(roots, exclude) if isinstance(found, File))
    while chunk := list(islice(files, BATCH_FILES)):
        if stop.is_set():
            return None
        with store.read() as reader:
            seen, others = split_unchanged(reader, chunk)
            records = reader.records_at([file.path for file in others])
        for file in others:
            seen += (held := records.get(file.path, []))
            if {record.stamp for _, record in held} != {file.stamp}:
                changed.add((file.path, file.stamp))
        unseen[[row for row, _ in seen if row < len(unseen)]] = False
    missing, is_watched, rows = set[bytes](), Presence(roots).is_below_roots, np.flatnonzero(unseen)
    for at in range(0, len(rows), BATCH_FILES):
        with store.read() as reader:
            paths = [record.path for _, record in reader.records_of(rows[at : at + BATCH_FILES].tolist())]
        missing.update(path for path in paths if path and is_watched(path))
    return Sweep(changed, missing, time.monotonic() - start)

"""Finds the changes that no event has told of, by comparing a listing of the folders with their records."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from lookalike_indexer.building import BATCH_FILES
from lookalike_indexer.building.scanning import split_unchanged
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.walking import File, walk
from lookalike_indexer.storage.matching import live_rows
from lookalike_indexer.storage.store import Store

PAUSE_FACTOR = 20
"""The pause is so many times as long as a sweep, so that a large tree takes at most a twentieth of a core."""
_FORGET_SECONDS = 3_600
"""After this, what the sweeps keep finding is tried again, such as a file that could not be read."""


class News(NamedTuple):
    changed: AbstractSet[bytes] = frozenset()
    missing: AbstractSet[bytes] = frozenset()
    """The paths of the records whose files a sweep has missed for the first time."""
    gone: AbstractSet[bytes] = frozenset()
    """The paths that it has missed for the second time in a row."""
    back: AbstractSet[bytes] = frozenset()
    """The paths that were missing, and are there again."""


class Sweeps:
    """Runs one sweep after another in a thread.

    Attributes:
        devices: Those in the records whose files the last sweep found, as ``Presence.devices``.
    """

    def __init__(self, exclude: Sequence[str], poll: float) -> None:
        """``poll`` is the least pause in seconds."""
        self._exclude, self._poll, self._forget_at = exclude, poll, time.monotonic() + _FORGET_SECONDS
        self._tried: set[tuple[bytes, int]] = set()
        """The last sweep's changed files. Naming them again would retry a broken file forever."""
        self._retried: set[tuple[bytes, int]] = set()
        self._absent: set[bytes] = set()
        """What the last sweep missed, even if that was before ``running`` began."""
        self._last_seconds = math.inf
        self.devices: set[int] = set()

    @contextmanager
    def running(self, store: Store, roots: list[bytes]) -> Iterator[None]:
        """For a block that calls ``news``. The first sweep starts at once."""
        stop = threading.Event()
        self._running: Future[Sweep | None] | None = None
        self._due, self._missing, self._gone = 0.0, set[bytes](), set[bytes]()
        self._sweep: Callable[[], Sweep | None] = partial(sweep, store, roots, self._exclude, stop)
        with ThreadPoolExecutor(1, "sweep") as self._thread:
            try:
                yield
            finally:
                stop.set()

    def retry(self) -> None:
        """Have the next sweep name all changed files, also those that were named before."""
        self._tried = set()

    def retry_once(self) -> None:
        """The same, apart from those that have had their second try."""
        self._tried, self._retried = self._tried & self._retried, self._tried

    def news(self) -> News:
        """What a sweep that has just ended adds to the one before. Call it often."""
        now = time.monotonic()
        if self._running is None and self._due <= now:
            self._running = self._thread.submit(self._sweep)
        if not (self._running and self._running.done() and (found := self._running.result())):
            return News()
        # One sweep that a hung share has held up for ten minutes must not delay the next by hours.
        seconds, self._last_seconds = min(found.seconds, self._last_seconds), found.seconds
        self._running, self._due = None, now + max(self._poll, PAUSE_FACTOR * seconds)
        if self._forget_at <= now:
            self._tried, self._gone, self._forget_at = set(), set(), now + _FORGET_SECONDS
        changed, gone = {path for path, _ in found.changed - self._tried}, found.missing & self._missing
        news = News(changed, found.missing - self._missing, gone - self._gone, self._absent - found.missing)
        self._tried, self._gone, self.devices = found.changed, gone, found.devices
        self._missing = self._absent = found.missing
        return news


class Sweep(NamedTuple):
    changed: set[tuple[bytes, int]]
    """The path and the stamp of each file that has no record, or one with another stamp."""
    missing: set[bytes]
    """The paths of the records whose files were not listed."""
    devices: set[int]
    seconds: float


def sweep(store: Store, roots: list[bytes], exclude: Sequence[str], stop: threading.Event) -> Sweep | None:
    """Compare a listing with the records. It only reads, so a build may run too. None if it was stopped."""
    start, changed, devices = time.monotonic(), set[tuple[bytes, int]](), set[int]()
    with store.read() as reader:
        unseen = live_rows(reader)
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
        devices.update(record.device for _, record in seen)
        unseen[[row for row, _ in seen if row < len(unseen)]] = False
    missing, is_watched, rows = set[bytes](), Presence(roots).is_below_roots, np.flatnonzero(unseen)
    for at in range(0, len(rows), BATCH_FILES):
        with store.read() as reader:
            paths = [record.path for _, record in reader.records_of(rows[at : at + BATCH_FILES].tolist())]
        missing.update(path for path in paths if path and is_watched(path))
    return Sweep(changed, missing, devices, time.monotonic() - start)

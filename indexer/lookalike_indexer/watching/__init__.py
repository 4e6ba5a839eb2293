"""Keeps an index up to date with its folders, by running a build within the scope of each change.

Events name the changed paths at once. ``sweeping`` finds those that had none, and the files that are gone.
A record is pruned only once two sweeps in a row have missed its file. Had that only been moved, the second
sweep or an event would have found it by then, and the record would have followed it with its fields.
"""

import math
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

from lookalike_core.errors import ExhaustedError, InvalidInputError, UnavailableError
from lookalike_indexer.building import BuildOptions, Destination, Summary, build, links
from lookalike_indexer.building.workers import Workers
from lookalike_indexer.describing import Describer
from lookalike_indexer.sources import remote
from lookalike_indexer.sources.events import changed_paths
from lookalike_indexer.sources.files import file_identity
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.scope import Scope
from lookalike_indexer.watching.late_moves import LateMoves
from lookalike_indexer.watching.settling import Settling
from lookalike_indexer.watching.sweeping import Sweeps
from lookalike_indexer.watching.troubles import Troubles
from lookalike_indexer.watching.warm_workers import WarmWorkers

_CATALOG_QUIET_SECONDS = {False: 1.0, True: 5.0}
"""How long the metadata file must rest. It is longer with ``only_listed``, as half a file removes records."""
_POLL_SECONDS = {False: 4.0, True: 60.0}
"""The least pause between sweeps, by whether they list a URL."""
_RETRY_SECONDS, _REWATCH_SECONDS = 5.0, 60.0
_QUICK_RESTARTS = 5
_TICK_SECONDS = 0.1


def watch(
    opened: Callable[[], AbstractContextManager[Destination]],
    roots: list[bytes],
    options: BuildOptions,
    first: Summary,
    poll: float | None = None,
) -> Generator[Summary, None, None]:
    """Yields ``first`` once it is watching, and then the summary of each build that has something to tell.

    No error of the folders, the index or its server ends it: a summary tells of it, and it tries again.

    Args:
        opened: Gives the destination, anew after an error.
        roots: From ``checked_roots``.
        options: Those of the build that has just ended. ``progress`` is called several times a second.
        first: That build's summary.
        poll: The least seconds between sweeps.
    """
    watcher = _Watcher(roots, options, poll or _POLL_SECONDS[any(map(remote.is_url, roots))])
    waiting: Summary | None = watcher.troubles.sifted(first, None)
    with closing(watcher):
        for summary in watcher.summaries(opened):
            is_first = waiting is not None
            if waiting:
                summary, waiting = replace(waiting, problems=summary.problems), None
            summary.failed += watcher.troubles.due()
            if is_first or summary.added or summary.updated or summary.removed or summary.warnings():
                yield summary


@dataclass(frozen=True, kw_only=True)
class _WatchOptions(BuildOptions):
    warm: Callable[[Describer], Workers]

    def start_workers(self, describer: Describer, known_index: Path | None) -> Workers:
        return self.warm(describer)


class _Watcher:
    def __init__(self, roots: list[bytes], options: BuildOptions, poll: float) -> None:
        self._named = self._roots = roots
        self._sweeps, self._late_moves, self.troubles = Sweeps(options.exclude, poll), LateMoves(), Troubles()
        # Nobody is there to confirm that a drive is gone for good, and a cluster is for the first build.
        # This machine need not have a GPU because the cluster has.
        self._options = replace(
            options,
            confirm_unreachable=lambda folders: False,
            scheduler=None,
            device=None if options.scheduler and options.device == "cuda" else options.device,
            moved=self._late_moves.note_move,
        )
        self._workers: WarmWorkers | None = None
        self._problems: dict[str, str] = {}
        """The last problem of each kind that was reported, so that none is repeated."""
        self._catalog_stamp = options.catalog and options.catalog.stamp
        self._catalog_due = math.inf

    def close(self) -> None:
        if self._workers:
            self._workers.end()
        self._workers = None

    def summaries(self, opened: Callable[[], AbstractContextManager[Destination]]) -> Iterator[Summary]:
        """Yields several summaries a second, most of them empty, and reconnects after errors."""
        while True:
            try:
                with opened() as destination, ExitStack() as running:
                    running.callback(self.close)
                    self._destination = destination
                    yield from self._follow(running)
            except (UnavailableError, ExhaustedError) as error:
                self._sweeps.retry()
                for _ in range(round(_RETRY_SECONDS / _TICK_SECONDS)):
                    yield self._problem("index", f"{error}; trying again")
                    self._options.progress(0)
                    time.sleep(_TICK_SECONDS)

    def _follow(self, running: ExitStack) -> Iterator[Summary]:
        """Build each change, until the destination is stale or a remounted folder has lost its events."""
        destination, options = self._destination, self._options
        self._roots = roots = links.resolve_roots(destination, self._named)
        folders = [root for root in roots if not remote.is_url(root) and not os.path.isfile(root)]
        identities = list(map(file_identity, folders))
        with destination.store.read() as reader:
            self._warm(Describer.of(reader.settings, destination.store.folder))
        running.enter_context(self._sweeps.running(destination.store, roots))
        settling = Settling(destination.store)
        for events, problem in running.enter_context(closing(_ticks(roots))):
            options.progress(0)
            assert self._workers
            self._workers.keep_warm()
            yield self._problem("events", problem)
            now = time.monotonic()
            changed, missing, gone, back = self._sweeps.news()
            settling.add([*events, *changed], now)
            ready = settling.take(math.inf if gone else now)
            ready.update(filterfalse(os.path.exists, missing))  # One that is back may not have settled yet.
            if options.catalog:  # It may have changed while they were out of reach.
                ready |= back
            if missing or gone:  # A file may have failed for an id that is free now, or be a missing one.
                ready |= self.troubles.failed.keys()
            if ready:
                yield self._build(Scope(ready))
            presence = Presence(roots, self._sweeps.devices)
            if moved := self._late_moves.complete(destination, presence, self._options, missing, gone):
                yield Summary(updated=moved, moved=moved)
            if gone and options.prune:
                yield self._build(Scope(gone | self.troubles.failed.keys()), prune=True)
            if self._is_catalog_due(now):
                yield self._reload_catalog()
            if destination.is_stale:  # What the server refused may have rested on records that had changed.
                self._sweeps.retry_once()
                return
            if identities != list(map(file_identity, folders)):
                self._sweeps.retry()  # The paths that are still settling would be forgotten.
                return

    def _build(self, scope: Scope | None, *, prune: bool = False) -> Summary:
        scoped = replace(self._options, scope=scope, prune=prune, devices=self._sweeps.devices)
        options = _WatchOptions(**vars(scoped), warm=self._warm)
        try:
            summary = build(self._destination, [os.fsdecode(root) for root in self._roots], options)
        except InvalidInputError as error:
            return self._problem("build", str(error))
        self._problems |= {"index": "", "build": ""}
        return self.troubles.sifted(summary, scope)

    def _warm(self, describer: Describer) -> WarmWorkers:
        if not (self._workers and self._workers.suit(describer)):
            self.close()
        self._workers = self._workers or WarmWorkers(self._options, describer, self._destination.store.folder)
        return self._workers

    def _is_catalog_due(self, now: float) -> bool:
        """Whether the metadata file has changed, and has then been left alone."""
        if (catalog := self._options.catalog) and (stamp := catalog.current_stamp()) != self._catalog_stamp:
            self._catalog_stamp = stamp
            self._catalog_due = now + _CATALOG_QUIET_SECONDS[self._options.only_listed]
        return self._catalog_due <= now

    def _reload_catalog(self) -> Summary:
        """Read the metadata file again, and build everything, since its rows can name any file."""
        try:
            catalog = self._options.catalog
            self._options = replace(self._options, catalog=catalog and catalog.reloaded())
            summary = self._build(None)
        except InvalidInputError as error:
            summary = Summary(problems=[f"{error}; the rows that were read before still count"])
        self._catalog_due = math.inf
        return summary

    def _problem(self, kind: str, text: str) -> Summary:
        is_news = text and self._problems.get(kind) != text
        self._problems[kind] = text
        return Summary(problems=[text] if is_news else [])


def _ticks(roots: list[bytes]) -> Generator[tuple[Iterable[bytes], str], None, None]:
    """The paths of each moment's events, and why there can be none, if that is so."""
    failures = 0
    while True:
        try:
            with closing(changed_paths(roots)) as events:
                for paths in events:
                    failures = 0
                    yield paths, ""
        except OSError as error:
            # One odd event ends them all. They start again after a moment, and a sweep finds what was lost.
            failures += 1
            is_lasting = failures > _QUICK_RESTARTS
            problem = f"changes are found only by listing the folders, since they can't be watched: {error}"
            for _ in range(round(_REWATCH_SECONDS / _TICK_SECONDS) if is_lasting else 1):
                yield (), problem if is_lasting else ""
                time.sleep(_TICK_SECONDS)

"""Brings an index up to date with folders of pictures. A build is scan, decide, describe and commit.

``scanning`` compares the listed files with their records, ``identity`` decides which records follow which
files, ``workers`` describe pictures, and ``committing`` and ``pruning`` write. This module runs them in turn.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import get_args

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building import identity, pruning
from lookalike_indexer.building.aliases import Aliases
from lookalike_indexer.building.backlog import Arrival, Backlog
from lookalike_indexer.building.cluster import ClusterWorkers
from lookalike_indexer.building.committing import Committer
from lookalike_indexer.building.labels import Held, IdFrom, Labeller
from lookalike_indexer.building.scanning import Need, scan, split_unchanged
from lookalike_indexer.building.summary import Summary, Unreachable
from lookalike_indexer.building.workers import LocalWorkers, Reading, Request, Workers, read_files
from lookalike_indexer.describing import Describer
from lookalike_indexer.metadata_files.catalog import Catalog
from lookalike_indexer.records import path_text
from lookalike_indexer.sources import files, remote
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.walking import Failure, File, PassedOver, walk
from lookalike_indexer.storage.store import Store

__all__ = ["BuildOptions", "IdFrom", "Summary", "Unreachable", "build", "checked_roots"]

_BATCH_FILES = 1_000
_BATCH_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """How files are indexed. docs/indexing.md explains each choice."""

    id_from: IdFrom | None = None
    """By default a new file goes by its absolute path, and a known one keeps its id."""
    catalog: Catalog | None = None
    only_listed: bool = False
    """Index only the files that the catalogue lists, and remove the other records below the named paths."""
    exclude: Sequence[str] = ()
    """Shell patterns for the files and folders to leave out."""
    gps: bool | None = None
    """Whether to store the positions that files hold. By default, only of records that have asked before."""
    prune: bool = False
    """Remove the records of files that are gone from the named paths."""
    confirm: Callable[[int, int], bool] = lambda gone, total: False
    """Asked before removing more than half of the records below the named paths."""
    confirm_unreachable: Callable[[list[Unreachable]], bool] = lambda folders: False
    """Asked before pruning below empty folders and dangling links, which may be drives that are offline."""
    workers: int | None = None
    """Local processes. By default one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers take the place of local ones."""
    progress: Callable[[int], object] = lambda files_done: None

    def __post_init__(self) -> None:
        if self.id_from not in (None, *get_args(IdFrom)):
            raise InvalidInputError(f"id_from is {self.id_from!r}, but must be path, relative or stem")
        if isinstance(self.exclude, str):
            raise InvalidInputError(f"exclude takes a list of patterns, such as [{self.exclude!r}]")
        if self.only_listed and not self.catalog:
            raise InvalidInputError("--only-listed needs a metadata file: add --metadata")
        if self.only_listed and self.catalog and self.catalog.is_empty:
            raise InvalidInputError(f"{self.catalog.path} lists no pictures, so nothing is removed")

    def start_workers(self, describer: Describer, twins_in: Path | None) -> Workers:
        if self.scheduler:
            return ClusterWorkers(describer, self.scheduler)
        return LocalWorkers(describer, self.workers, twins_in)


class _Run:
    """What the steps of one build share."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]], options: BuildOptions) -> None:
        self.options = options
        self.roots = checked_roots(paths, prune=options.prune)
        self.summary = Summary()
        self.labeller = Labeller(options.id_from, options.catalog, options.only_listed)
        self.presence = Presence(self.roots)
        self.unread_sizes: set[int] = set()
        self.pruner = None
        if options.prune or options.only_listed:
            listed_in = options.catalog if options.only_listed else None
            self.pruner = pruning.Pruner(
                self.presence, options.prune, listed_in, options.confirm, options.confirm_unreachable
            )
        if options.catalog:
            options.catalog.restart()

    def files(self) -> Iterator[File]:
        """The pictures below the roots. All else that the walk meets goes into the summary."""
        passed_over = PassedOver()
        for found in walk(self.roots, self.options.exclude, passed_over):
            if isinstance(found, Failure):
                self.summary.failed.append(found)
            else:
                yield found
        self.summary.skipped = dict(passed_over.extensions.most_common())
        self.summary.excluded = passed_over.excluded

    def fail(self, file: File, failure: Failure) -> None:
        """Note a file that could not be read."""
        self.summary.failed.append(failure)
        self.unread_sizes.add(file.size)

    def finish(self) -> Summary:
        if catalog := self.options.catalog:
            self.summary.unused_rows, self.summary.bad_rows = catalog.unused(), list(catalog.bad_rows)
        return self.summary


def build(store: Store, paths: Sequence[str | os.PathLike[str]], options: BuildOptions) -> Summary:
    """Index files, folders and URLs.

    Each batch is committed as it is done, so a second run takes up where a stopped one left off.

    Raises:
        InvalidInputError: No path exists, or pruning was refused. All else has been committed by then.
        UnavailableError: The index can't be written, or the cluster can't be used.
    """
    run = _Run(paths, options)
    committer = Committer(store, run.labeller, run.presence, options.gps, run.summary)
    workers = options.start_workers(Describer.of(committer.settings, store.folder), store.folder)
    with closing(workers), closing(Backlog()) as backlog:
        _Build(store, run, committer, workers, backlog).carry_out()
    return run.finish()


def checked_roots(paths: Sequence[str | os.PathLike[str]], *, prune: bool) -> list[bytes]:
    """The paths as records hold them. Where only some are missing, the build lists those as failed.

    Raises:
        InvalidInputError: One is empty, none of them exists, or one that is to be pruned shows no picture.
    """
    if "" in paths:  # Such as a script's unset variable, which must not stand for the current folder.
        raise InvalidInputError("a path is empty: write . for the current folder")
    roots = [files.absolute(path) for path in paths]
    if roots and all(map(files.is_gone, roots)):
        raise InvalidInputError(f"there is no file or folder {path_text(roots[0])}")
    for root in roots if prune else ():
        cause = "is it mounted?"
        for found in walk([root]):
            if isinstance(found, File):
                break
            cause = f"is it mounted? ({found.reason})"
        else:
            raise InvalidInputError(f"{path_text(root)} holds no pictures, so nothing is pruned: {cause}")
    return roots


class _Build:
    def __init__(
        self, store: Store, run: _Run, committer: Committer, workers: Workers, backlog: Backlog
    ) -> None:
        self._store, self._run, self._committer = store, run, committer
        self._workers, self._backlog = workers, backlog
        self._seen = bytearray(committer.first_row)
        """For each row from before the build, whether the scan found its file unchanged."""
        self._done = self._reported = 0

    def carry_out(self) -> None:
        run = self._run
        # New pictures are stored while the scan goes on. Whatever may be part of a move waits for its end.
        for arrival, _ in self._commit(self._read(self._scan()), decided=False):
            self._backlog.put(arrival)

        identity.find_moves(self._store, self._backlog, run.presence, self._is_found)
        moves: list[Arrival] = []
        for moved in self._backlog.chains():
            moves += moved
            if len(moves) >= _BATCH_FILES:
                self._committer.move(moves)
                moves = []
        if moves:
            self._committer.move(moves)

        with closing(Backlog()) as blocked:
            failures = self._complete(self._backlog, blocked)
            if run.pruner:
                pruning.prune(self._store, run.pruner, self._is_found, run.summary, run.unread_sizes)
                if failures and run.summary.removed:  # Their ids may be free now.
                    failures = self._complete(blocked, blocked)
            run.summary.failed += failures
            self._advance(len(failures))

    def _scan(self) -> Iterator[Request]:
        """The files that have to be read. The others are counted, and relabelled where need be."""
        run, found = self._run, self._run.files()
        is_plain = not run.labeller.can_relabel and run.options.gps is None
        aliases = Aliases(self._store) if self._committer.first_row else None
        while chunk := list(islice(found, _BATCH_FILES)):
            requests, relabelled = [], []
            with self._store.read() as reader:
                unchanged, others = split_unchanged(reader, chunk) if is_plain else ([], chunk)
            others = aliases.resolve(others) if aliases and others else others
            with self._store.read() as reader:
                for file, held, need in scan(reader, others, run.labeller, run.options.gps):
                    if need is Need.NOTHING:
                        unchanged += held
                    elif need is Need.LABELLING:
                        record = held[0][1]
                        relabelled.append(Arrival(file, Reading(record.content_hash, record.embedded, None)))
                        self._mark_found(held)
                    elif isinstance(need, Failure):
                        run.summary.failed.append(need)
                    elif need is Need.LEAVING_OUT:
                        run.summary.unlisted += 1
                    else:
                        run.presence.devices.add(file.device)
                        requests.append(_request(file, held))
            run.summary.unchanged += len(unchanged)
            self._mark_found(unchanged)
            waiting = self._committer.put(relabelled, decided=False)
            for arrival, _ in waiting:
                self._backlog.put(arrival)
            self._advance(len(chunk) - len(requests) - len(waiting))
            yield from requests

    def _read(self, requests: Iterable[Request]) -> Iterator[Arrival]:
        for file, outcome in read_files(requests, self._workers):
            if isinstance(outcome, Failure):
                self._run.fail(file, outcome)
                self._advance(1)
            else:
                yield Arrival(file, outcome)

    def _complete(self, arrivals: Iterable[Arrival], blocked: Backlog) -> list[Failure]:
        """Store files once the moves are over. Returns the failures of those whose ids are taken."""
        failures = []

        def undescribed(waiting: Iterable[tuple[Arrival, Failure | None]]) -> Iterator[Request]:
            for arrival, failure in waiting:
                if failure:
                    failures.append(failure)
                    blocked.put(arrival)
                else:
                    yield Request(arrival.file)

        edited = self._read(undescribed(self._commit(arrivals, decided=True)))
        for arrival, failure in self._commit(edited, decided=True):
            failures += [failure] if failure else []
            blocked.put(arrival)
        return failures

    def _commit(
        self, arrivals: Iterable[Arrival], *, decided: bool
    ) -> Iterator[tuple[Arrival, Failure | None]]:
        """Commit in batches, and yield what ``Committer.put`` leaves waiting."""
        batch: list[Arrival] = []
        due = time.monotonic() + _BATCH_SECONDS
        for arrival in chain(arrivals, [None]):
            batch += [arrival] if arrival else []
            if arrival and len(batch) < _BATCH_FILES and time.monotonic() < due:
                if arrival.reading.description:
                    self._report(self._done + len(batch))
                continue
            waiting = self._committer.put(batch, decided=decided)
            self._advance(len(batch) - len(waiting))
            yield from waiting
            batch, due = [], time.monotonic() + _BATCH_SECONDS

    def _mark_found(self, held: Held) -> None:
        seen, first_row = self._seen, len(self._seen)
        for row, _ in held:
            if row < first_row:
                seen[row] = True
        self._run.presence.devices.update({record.device for _, record in held})

    def _is_found(self, row: int) -> bool:
        return row >= len(self._seen) or bool(self._seen[row])

    def _advance(self, files: int) -> None:
        if files:
            self._done += files
            self._report(self._done)

    def _report(self, files: int) -> None:
        """A file that was counted with its batch may yet have to wait, but progress never goes back."""
        self._reported = max(self._reported, files)
        self._run.options.progress(self._reported)


def _request(file: File, held: Held) -> Request:
    """A changed file is read again to be described after the scan. An object is downloaded only once."""
    if held and remote.is_url(file.path):
        return Request(file, known_hash=held[0][1].content_hash)
    return Request(file, describe=not held)

"""Brings an index up to date with folders of pictures. A build is scan, describe, decide and store.

``scanning`` compares the listed files with their records, ``workers`` describe pictures, ``identity`` decides
which records follow which files, and ``storing`` and ``pruning`` make the changes. This module runs them in
turn.

A new picture at a new path can't be part of a move, so it is committed during the scan. Edited files, and
files whose picture is known, wait in the ``backlog`` until the scan ends. The moves are committed first, each
swap or renumbering in one transaction, then the other files, and pruning comes last. So after a kill at any
point, the next build reaches the same result. Memory grows by a byte for each record, and with the longest
renumbering and the largest set of identical files.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

from msgspec.structs import replace

from lookalike_indexer.building import identity, links, pruning
from lookalike_indexer.building.backlog import Arrival, Backlog
from lookalike_indexer.building.destination import Destination
from lookalike_indexer.building.heirs import Heirs
from lookalike_indexer.building.labels import Held, IdFrom, Labeller
from lookalike_indexer.building.options import BuildOptions, checked_roots
from lookalike_indexer.building.products import renumber_photos
from lookalike_indexer.building.scanning import Need, scan, split_unchanged
from lookalike_indexer.building.storing import Storer
from lookalike_indexer.building.summary import Summary, Unreachable
from lookalike_indexer.building.workers import Reading, Request, Workers, read_files
from lookalike_indexer.describing import Describer
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.sources.files import is_gone
from lookalike_indexer.sources.presence import Presence
from lookalike_indexer.sources.walking import Failure, File, PassedOver, named_file, walk

__all__ = ["BuildOptions", "Destination", "IdFrom", "Summary", "Unreachable", "build", "checked_roots"]

BATCH_FILES = 1_000
BATCH_SECONDS = 2.0


def build(
    destination: Destination, paths: Sequence[str | os.PathLike[str]], options: BuildOptions
) -> Summary:
    """Index files, folders and URLs.

    Each batch is committed as it is done, so a second run takes up where a stopped one left off.

    Raises:
        InvalidInputError: No path exists, or pruning was refused. All else has been committed by then.
        UnavailableError: The index can't be written, or the cluster can't be used.
    """
    roots = links.resolve_roots(destination, checked_roots(paths, prune=options.prune))
    run = _Build(destination, roots, options)
    folder = destination.store.folder
    with closing(options.start_workers(Describer.of(run.storer.settings, folder), folder)) as workers:
        return run.carry_out(workers)


class _Build:
    def __init__(self, destination: Destination, roots: list[bytes], options: BuildOptions) -> None:
        self._destination, self._store = destination, destination.store
        self._roots, self._options = roots, options
        self._summary, self._presence = Summary(), Presence(roots, options.devices)
        self._labeller = Labeller(options.id_from, options.catalog, options.only_listed)
        self.storer = Storer(
            destination, self._labeller, self._presence, options.gps, self._summary, self._fail
        )
        self._unread_sizes: set[int] = set()
        self._seen = bytearray(self.storer.first_row)
        """For each row from before the build, whether the scan found its file unchanged."""
        self._done = 0

    def carry_out(self, workers: Workers) -> Summary:
        summary, options = self._summary, self._options
        if options.catalog and (scope := options.scope):
            if any(map(is_gone, scope.paths)):
                options.catalog.release(scope)
        elif options.catalog:
            options.catalog.restart()
            renumber_photos(self._destination, options.catalog)
        with closing(Backlog()) as backlog, closing(Backlog()) as blocked:
            # New pictures are stored while the scan goes on. Possible moves wait for its end.
            arrivals = self._read(self._scan(backlog), workers, is_counted=True)
            for arrival, _ in self._store_in_batches(arrivals, decided=False):
                self._set_aside(backlog, arrival)
            identity.find_moves(self._store, backlog, self._presence, self._is_found)
            self._move(backlog)

            # A merge comes first, since a new file at the path that it has left must not take its record.
            merges = (one for one in backlog.with_origin() if one.origin and one.origin.how == "merge")
            others = (one for one in backlog if not (one.origin and one.origin.how == "merge"))
            failures = self._complete(chain(merges, others), blocked, workers)
            failures += self._complete(self._read(self._left_behind(), workers), blocked, workers)
            if options.prune or (options.only_listed and not options.scope):
                self._prune()
                if failures and summary.removed:  # Their ids may be free now.
                    failures = self._complete(blocked, blocked, workers)
        summary.failed += failures
        with self._store.read() as reader:
            at = reader.records_at(self.storer.overwritten)
        summary.overwritten = sorted(
            record.id for path, held in at.items() if is_gone(path) for _, record in held
        )
        if (catalog := options.catalog) and not options.scope:
            summary.unused_rows, summary.bad_rows = catalog.unused(), list(catalog.bad_rows)
            summary.unused_name = catalog.sought_in(summary.unused_rows[0]) if summary.unused_rows else ""
            summary.encoding = catalog.guessed_encoding
        return summary

    def _files(self) -> Iterator[File]:
        """The pictures below the roots. All else that the walk meets goes into the summary."""
        passed_over = PassedOver()
        for found in walk(self._roots, self._options.exclude, passed_over, self._options.scope):
            if isinstance(found, Failure):
                self._summary.failed.append(found)
            else:
                yield found
        self._summary.skipped = dict(passed_over.extensions.most_common())
        self._summary.excluded = passed_over.excluded

    def _scan(self, backlog: Backlog) -> Iterator[Request]:
        """The files that have to be read. The others are counted, and relabelled where need be."""
        summary, gps, found = self._summary, self._options.gps, self._files()
        is_plain = not self._labeller.can_relabel and gps is None
        aliases = links.Aliases(self._destination) if self.storer.first_row else None
        while chunk := list(islice(found, BATCH_FILES)):
            requests, relabelled = [], []
            with self._store.read() as reader:
                unchanged, others = split_unchanged(reader, chunk) if is_plain else ([], chunk)
            others = aliases.resolve(others) if aliases and others else others
            with self._store.read() as reader:
                for file, held, need in scan(reader, others, self._labeller, gps):
                    if need is Need.NOTHING:
                        unchanged += held
                    elif need is Need.LABELLING:
                        record = held[0][1]
                        relabelled.append(Arrival(file, Reading(record.content_hash, record.embedded, None)))
                        self._mark_found(held)
                    elif isinstance(need, Failure):
                        summary.failed.append(need)
                    elif need is Need.LEAVING_OUT:
                        summary.unlisted += 1
                    else:
                        self._presence.devices.add(file.device)
                        requests.append(Request(file, held[0][1].content_hash if held else b""))
            self.storer.tally.count([record.id for _, record in unchanged], "unchanged")
            self._mark_found(unchanged)
            for arrival, _ in self.storer.put(relabelled, decided=False):
                backlog.put(arrival)
            self._advance(len(chunk) - len(requests))
            yield from requests

    def _read(
        self, requests: Iterable[Request], workers: Workers, *, is_counted: bool = False
    ) -> Iterator[Arrival]:
        for file, outcome in read_files(requests, workers):
            if isinstance(outcome, Failure):
                self._fail(file, outcome)
            else:
                yield Arrival(file, outcome)
            self._advance(is_counted)

    def _set_aside(self, backlog: Backlog, arrival: Arrival) -> None:
        """Put a file into the backlog, without its columns if the index has them already."""
        computed = arrival.reading.computed
        with self._store.read() as reader:
            if len(reader.rows_with_content(arrival.reading.content_hash)):
                arrival = Arrival(arrival.file, arrival.reading._replace(computed=None))
        backlog.put(arrival, computed and computed.columns.get(SIGNATURE))

    def _move(self, backlog: Backlog) -> None:
        moves: list[Arrival] = []
        for moved in backlog.chains():
            moves += moved
            for file, _, origin in moved:
                if origin:
                    self._options.moved(origin.path, file.path)
            if len(moves) >= BATCH_FILES:
                self.storer.move(moves)
                moves = []
        if moves:
            self.storer.move(moves)

    def _complete(self, arrivals: Iterable[Arrival], blocked: Backlog, workers: Workers) -> list[Failure]:
        """Store files once the moves are over. Returns the failures of those whose ids are taken."""
        failures = []
        origins = {}

        def undescribed() -> Iterator[Request]:
            for arrival, failure in self._store_in_batches(arrivals, decided=True):
                if failure:
                    failures.append(failure)
                    blocked.put(arrival)
                else:  # The last record with its content has taken another picture meanwhile.
                    origins[arrival.file.path] = arrival.origin
                    yield Request(arrival.file)

        described = (
            one._replace(origin=origins.pop(one.file.path)) for one in self._read(undescribed(), workers)
        )
        for arrival, failure in self._store_in_batches(described, decided=True):
            failures += [failure] if failure else []
            blocked.put(arrival)
        return failures

    def _left_behind(self) -> Iterator[Request]:
        """The unchanged files whose only records a metadata file has given to other files."""
        paths = {record.path: record.root for row, record in self.storer.left_behind if self._is_found(row)}
        for path, root in paths.items() if not self._options.only_listed else ():
            with self._store.read() as reader:
                has_records = not path or reader.find_files(path)
            if path and not has_records and isinstance(file := named_file(path), File):
                yield Request(replace(file, root=root))

    def _prune(self) -> None:
        options = self._options
        listed_in = options.catalog if options.only_listed else None
        pruner = pruning.Pruner(
            self._presence,
            options.prune,
            listed_in,
            options.confirm,
            options.confirm_unreachable,
            options.scope,
        )
        heirs = Heirs(self._store, self.storer.first_row, self._presence)
        for ids in pruning.prune(
            self._destination, pruner, self._is_found, self._summary, self._unread_sizes, heirs
        ):
            self.storer.tally.count(ids, "removed")

    def _store_in_batches(
        self, arrivals: Iterable[Arrival], *, decided: bool
    ) -> Iterator[tuple[Arrival, Failure | None]]:
        """Yields what ``Storer.put`` leaves waiting."""
        batch: list[Arrival] = []
        due = time.monotonic() + BATCH_SECONDS
        for arrival in chain(arrivals, [None]):
            batch += [arrival] if arrival else []
            if batch and (not arrival or len(batch) >= BATCH_FILES or time.monotonic() >= due):
                yield from self.storer.put(batch, decided=decided)
                self._advance(0)
                batch, due = [], time.monotonic() + BATCH_SECONDS

    def _fail(self, file: File, cause: Failure | Exception) -> None:
        self._summary.failed.append(cause if isinstance(cause, Failure) else Failure.of(file.path, cause))
        self._unread_sizes.add(file.size)

    def _mark_found(self, held: Held) -> None:
        seen, first_row = self._seen, len(self._seen)
        for row, _ in held:
            if row < first_row:
                seen[row] = True
        self._presence.devices.update({record.device for _, record in held})

    def _is_found(self, row: int) -> bool:
        return row >= len(self._seen) or bool(self._seen[row])

    def _advance(self, files: int) -> None:
        """Report progress. It follows each commit too, since the callback can raise to stop a build."""
        self._done += files
        self._options.progress(self._done)

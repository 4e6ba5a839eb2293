"""Brings an index up to date with folders of pictures."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec.structs import replace

from lookalike_indexer.building.cluster import ClusterWorkers
from lookalike_indexer.building.workers import LocalWorkers, Workers, describe_files
from lookalike_indexer.describing import Describer, Description
from lookalike_indexer.metadata_files.catalog import Catalog
from lookalike_indexer.records import Record, path_text
from lookalike_indexer.records.metadata import Metadata, overlaid
from lookalike_indexer.sources import files
from lookalike_indexer.sources.walking import Failure, File, walk
from lookalike_indexer.storage.store import Reader, Store, Writer
from lookalike_vision.errors import InvalidInputError

IdFrom: TypeAlias = Literal["path", "relative", "stem"]

_BATCH_FILES = 1_000
_BATCH_SECONDS = 2.0
_MASS_REMOVAL = 0.5, 20
"""More than this share of the records under the named paths, and more than this many."""


@dataclass
class Summary:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: list[Failure] = field(default_factory=list)

    @property
    def seen(self) -> int:
        return self.added + self.updated + self.unchanged + len(self.failed)


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    id_from: IdFrom | None = None
    """By default a new file goes by its absolute path, and a known one keeps its id."""
    catalog: Catalog | None = None
    prune: bool = False
    """Remove the records of files that are gone from the named paths."""
    confirm: Callable[[int, int], bool] = lambda gone, total: False
    """Asked before pruning more than half of the records."""
    workers: int | None = None
    """Local processes. By default one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers take the place of local ones."""
    progress: Callable[[int], object] = lambda files_done: None

    def start_workers(self, describer: Describer, twins_in: Path | None) -> Workers:
        if self.scheduler:
            return ClusterWorkers(describer, self.scheduler)
        return LocalWorkers(describer, self.workers, twins_in)


def build(store: Store, paths: Sequence[str | os.PathLike[str]], options: BuildOptions) -> Summary:
    """Each batch is committed as it is done, so a second run takes up where a stopped one left off."""
    roots = checked_roots(paths, prune=options.prune)
    run = _Build(store, options)
    run.index(walk(roots))
    if options.prune:
        run.summary.removed = _prune(store, roots, run.seen, options.confirm)
    return run.summary


def checked_roots(paths: Sequence[str | os.PathLike[str]], *, prune: bool) -> list[bytes]:
    """Where only some are missing, they are listed as failed and the build goes on."""
    roots = [files.absolute(path) for path in paths]
    if roots and all(map(files.is_gone, roots)):
        raise InvalidInputError(f"there is no file or folder {path_text(roots[0])}")
    for root in roots:
        if prune and not any(isinstance(found, File) for found in walk([root])):
            raise InvalidInputError(
                f"{path_text(root)} holds no pictures, so nothing is pruned: is it mounted?"
            )
    return roots


class _Build:
    def __init__(self, store: Store, options: BuildOptions) -> None:
        self._store, self._options = store, options
        self.summary = Summary()
        with store.read() as reader:
            self._settings = reader.settings
            self.seen = bytearray(reader.next_row)
            """For each row from before the build, whether its file was found unchanged."""

    def index(self, found: Iterator[File | Failure]) -> None:
        folder = self._store.folder
        describer = Describer.of(self._settings, folder)
        batch: list[tuple[File, Description]] = []
        due = time.monotonic() + _BATCH_SECONDS
        changed = self._changed(found)
        for file, outcome in describe_files(changed, self._options.start_workers(describer, folder)):
            if isinstance(outcome, Failure):
                self.summary.failed.append(outcome)
            else:
                batch.append((file, outcome))
            if len(batch) >= _BATCH_FILES or time.monotonic() > due:
                self._commit(batch)
                batch, due = [], time.monotonic() + _BATCH_SECONDS
            self._options.progress(self.summary.seen + len(batch))
        self._commit(batch)

    def _changed(self, found: Iterator[File | Failure]) -> Iterator[File]:
        """The files that have to be read. The others are counted, and relabelled where need be."""
        labels = self._options.id_from or self._options.catalog
        while chunk := list(islice(found, _BATCH_FILES)):
            changed, relabelled = [], []
            with self._store.read() as reader:
                for file in chunk:
                    if isinstance(file, Failure):
                        self.summary.failed.append(file)
                    elif not (known := reader.find_file(file.path)) or known[1:] != file[1:3]:
                        changed.append(file)
                    elif labels and self._needs_relabelling(reader, file, known[0]):
                        relabelled.append((file, Description.stored(reader, known[0])))
                    else:
                        self.summary.unchanged += 1
                        if known[0] < len(self.seen):
                            self.seen[known[0]] = True
            self._commit(relabelled)
            if not changed:
                self._options.progress(self.summary.seen)
            yield from changed

    def _needs_relabelling(self, reader: Reader, file: File, row: int) -> bool:
        record = reader.record(row)
        try:
            return self._labels(file, record) != (record.id, record.given)
        except InvalidInputError:  # The commit lists it as failed.
            return True

    def _labels(self, file: File, known: Record | None) -> tuple[str, Metadata]:
        """The id and the metadata that a file should have."""
        id, given = (known.id, known.given) if known else ("", {})
        if self._options.id_from or not known:
            id = _id_of(file, self._options.id_from or "path")
        if self._options.catalog and (entry := self._options.catalog.entry(file, id)):
            return entry.id or id, entry.over(given)
        return id, given

    def _commit(self, batch: Sequence[tuple[File, Description]]) -> None:
        if batch:
            with self._store.write() as writer:
                writer.require_columns(self._settings)
                for file, description in batch:
                    try:
                        self._put(writer, file, description)
                    except InvalidInputError as error:
                        self.summary.failed.append(Failure.of(file.path, error))

    def _put(self, writer: Writer, file: File, description: Description) -> None:
        row = known[0] if (known := writer.find_file(file.path)) else None
        before = None if row is None else writer.record(row)
        id, given = self._labels(file, before)
        if (holder := writer.find(id)) is not None and holder != row:
            other = writer.record(holder)
            if not other.path or not files.is_gone(other.path):
                owner = path_text(other.path) if other.path else "an uploaded picture"
                raise InvalidInputError(f"its id {id!r} belongs to {owner}: choose ids that differ")
            if row is not None:
                writer.delete(row)
            row, before, given = holder, other, overlaid(other.given, given)
        elif before is None:
            given = _inherited(writer, description) | given

        record = description.record(id, given, path=file.path, modified_ns=file.modified_ns)
        writer.put(row, record, description.columns)
        if before is None:
            self.summary.added += 1
        elif replace(before, modified_ns=record.modified_ns) == record:
            self.summary.unchanged += 1
        else:
            self.summary.updated += 1


def _id_of(file: File, id_from: IdFrom) -> str:
    if id_from == "relative":
        return path_text(file.path.removeprefix(file.root).lstrip(os.fsencode(os.sep)))
    return path_text(os.path.splitext(os.path.basename(file.path))[0] if id_from == "stem" else file.path)


def _inherited(reader: Reader, description: Description) -> Metadata:
    """A moved file keeps the metadata of its old record."""
    for _, twin in reader.records_of(reader.rows_with_content(description.content_hash)[:8].tolist()):
        if twin.given and twin.path and files.is_gone(twin.path):
            return twin.given
    return {}


def _prune(store: Store, roots: Iterable[bytes], seen: bytearray, confirm: Callable[[int, int], bool]) -> int:
    folders = tuple(os.path.join(root, b"") for root in roots)
    total, gone = 0, []
    for rows in store.row_chunks():
        with store.read() as reader:
            paths = [(row, record.path) for row, record in reader.records_of(rows) if record.path]
        inside = [(row, path) for row, path in paths if path.startswith(folders)]
        total += len(inside)
        gone += [path for row, path in inside if row < len(seen) and not seen[row] and files.is_gone(path)]
    share, count = _MASS_REMOVAL
    if len(gone) > max(share * total, count) and not confirm(len(gone), total):
        raise InvalidInputError(
            f"pruning would remove {len(gone):,} of {total:,} records, so none were: confirm it with --yes"
        )
    for start in range(0, len(gone), _BATCH_FILES):
        with store.write() as writer:
            for known in filter(None, map(writer.find_file, gone[start : start + _BATCH_FILES])):
                writer.delete(known[0])
    return len(gone)

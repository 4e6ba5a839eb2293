"""Describes stored pictures again, for the columns that their records lack."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from lookalike_core.errors import NotFoundError
from lookalike_indexer.building import BuildOptions, workers
from lookalike_indexer.describing import ComputedColumns, Describer
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources import files
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import commit

_BATCH_ROWS = 500


def fill(
    store: Store, target: Settings, names: list[str], options: BuildOptions, unread: set[int]
) -> tuple[int, dict[int, Failure]]:
    """Compute the columns that an unfinished rebuild is to serve, apart from those of the rows in ``unread``.

    Returns:
        How many pictures were described, and by row why others could not be.
    """

    def lacking() -> Iterator[tuple[int, Record]]:
        for rows in store.row_chunks():
            with store.read() as reader:
                passed_over = unread.union(reader.codes(names, rows, target)[0])
                replaced = [name for name in names if name in reader.settings.columns]
                found = [
                    (row, record)
                    for row, record in reader.records_of(row for row in rows if row not in passed_over)
                    if record.has_picture or any(reader.code(name, row) for name in replaced)
                ]
            yield from found

    done, failed = 0, dict[int, Failure]()
    described = _described(store, lacking(), Describer.of(target, store.folder, names), options, failed)
    while names and (batch := list(islice(described, _BATCH_ROWS))):
        with store.write() as writer:
            writer.require_next_settings(target)
            for row, computed in batch:
                for name, value in computed.columns.items() if writer.has(row) else ():
                    writer.put_value(name, target.columns[name], row, value)
        options.progress(done := done + len(batch))
    return done, failed


def complete(store: Store, options: BuildOptions) -> int:
    """Fill in the columns of records whose files were away in a rebuild and are back. Returns how many."""
    with store.read() as reader:
        settings = reader.settings
        incomplete = [
            (row, record)
            for row, record in reader.records_of(_incomplete_rows(reader))
            if record.kept or (record.path and not files.is_gone(record.path))
        ]
    if not incomplete:
        return 0
    done, described = 0, _described(store, incomplete, Describer.of(settings, store.folder), options, {})
    while batch := list(islice(described, _BATCH_ROWS)):

        def decide(reader: Reader, batch: list[tuple[int, ComputedColumns]] = batch) -> list[list[Change]]:
            return [[Change(reader.record(row).id, picture=one)] for row, one in batch if reader.has(row)]

        done += len(commit(store, decide, settings))
    return done


def _incomplete_rows(reader: Reader) -> list[int]:
    rows: set[int] = set()
    for name in reader.settings.picture_columns:
        if reader.count_of(name) < reader.count_of(SIGNATURE):
            rows.update(np.setdiff1d(reader.rows_of(SIGNATURE), reader.rows_of(name)).tolist())
    return sorted(rows)


def _described(
    store: Store,
    records: Iterable[tuple[int, Record]],
    describer: Describer,
    options: BuildOptions,
    failed: dict[int, Failure],
) -> Iterator[tuple[int, ComputedColumns]]:
    """The columns of the records whose files can be read and are unchanged. The others go into ``failed``."""
    waiting: deque[tuple[int, bytes]] = deque()

    def located() -> Iterator[File]:
        for row, record in records:
            try:
                path = files.location(store.folder, record)
            except NotFoundError as error:
                failed[row] = Failure(record.id, str(error))
            else:
                waiting.append((row, record.content_hash))
                yield File(path, record.file_bytes, 0, b"")

    for file, outcome in workers.describe_files(located(), options.start_workers(describer, None)):
        row, content_hash = waiting.popleft()
        if isinstance(outcome, Failure):
            failed[row] = outcome
        elif outcome.content_hash != content_hash:
            failed[row] = Failure.of(file.path, ValueError("it has changed: index it again"))
        else:
            yield row, outcome

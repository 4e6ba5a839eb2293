"""Checks that the parts of an index agree with each other."""

from collections.abc import Iterator
from itertools import islice

import msgspec
import numpy as np
import zstandard

from lookalike_core.errors import NotFoundError
from lookalike_indexer.ann import open_indexes
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SCENE, SIGNATURE
from lookalike_indexer.sources import files
from lookalike_indexer.storage.environment import DamagedDatabaseError
from lookalike_indexer.storage.layout import terms_of
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_vision.network import Network
from lookalike_vision.scene import Scene

_MOST_PROBLEMS = 100
_DECODING_ERRORS = msgspec.DecodeError, zstandard.ZstdError, ValueError
"""What the decoders of stored values raise. They are caught round a decoder and nowhere else."""


def verify(store: Store) -> list[str]:
    """The first problems of an index. Files outside its folder are not looked at.

    An error that keeps the check from running, such as a lack of memory or of permission, is raised.
    """
    problems: list[str] = []
    try:
        with store.read() as reader:
            problems.extend(islice(_problems(store, reader), _MOST_PROBLEMS))
    except DamagedDatabaseError as error:
        problems.append(str(error))
    return problems


def _problems(store: Store, reader: Reader) -> Iterator[str]:
    try:
        settings = reader.settings
    except msgspec.DecodeError as error:
        yield f"the settings are damaged: {error}"
        return
    for name, path in settings.held_models(store.folder).items():
        if not path.is_file() or Network(path).fingerprint not in path.name:
            yield f"the model {name} is missing or damaged: run `lookalike index --rebuild`"

    counts = dict.fromkeys(settings.columns, 0)
    # Sums of hashes compare the postings with the records without holding either.
    expected, row, all_read = 0, -1, True
    while rows := reader.rows_from(row + 1, 1_000):
        for row in rows:
            held = {name: code for name in counts if (code := reader.code(name, row))}
            for name in held:
                counts[name] += 1
            try:
                record, column_terms = reader.record(row), reader.column_terms(row)
            except _DECODING_ERRORS as error:
                all_read = False
                yield f"row {row:,} is damaged: {error}"
                continue
            expected += sum(hash((term, row)) for term in (*terms_of(record), *column_terms))
            for problem in _record_problems(store, reader, row, record, held):
                yield f"{record.id!r}: {problem}"
    if (ids := reader.count("by_id")) != reader.count():
        yield f"there are {reader.count():,} records, but {ids:,} entries in ids"
    for name, count in counts.items():
        if (entries := reader.count_of(name)) != count:
            yield f"{count:,} records have {name}, but there are {entries:,} entries in {name}"
    if all_read and expected != sum(hash(pair) for pair in reader.postings()):
        yield "the metadata index does not match the records"
    yield from open_indexes.problems(store)


def _record_problems(
    store: Store, reader: Reader, row: int, record: Record, held: dict[str, bytes]
) -> Iterator[str]:
    if reader.find(record.id) != row:
        yield "its id leads elsewhere"
    if record.path and (row, record.file_bytes, record.modified_ns) not in reader.find_files(record.path):
        yield "its path leads elsewhere"
    if record.has_picture and SIGNATURE not in held:
        yield f"it has no {SIGNATURE}"
    elif not (held or record.given):
        yield "it has neither a picture nor a vector"
    for name, code in held.items():
        try:
            if name == SCENE:
                Scene.from_bytes(code)
            elif spec := reader.settings.specs.get(name):
                vectors = spec.metric.unpack([code], spec.length)
                if vectors.shape != (1, spec.length) or not np.isfinite(vectors).all():
                    yield f"its {name} has the wrong length, or a number that is not finite"
        except _DECODING_ERRORS as error:
            yield f"its {name} is damaged: {error}"
    if record.kept:
        try:
            files.read_picture(store.folder, record)
        except NotFoundError as error:
            if isinstance(cause := error.__cause__, OSError) and not isinstance(cause, FileNotFoundError):
                raise cause from None
            if _still_stored(store, row):
                yield "its uploaded file is missing or damaged"


def _still_stored(store: Store, row: int) -> bool:
    with store.read() as reader:
        return reader.has(row) and reader.record(row).kept

"""Checks that the parts of an index agree with each other."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import xxhash

from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SCENE
from lookalike_indexer.sources import files
from lookalike_indexer.storage.layout import terms_of
from lookalike_indexer.storage.store import Reader, Store
from lookalike_vision.errors import NotFoundError
from lookalike_vision.features import FEATURES
from lookalike_vision.scene import Scene

_MOST_PROBLEMS = 100


def verify(store: Store) -> list[str]:
    """The first problems. Files outside the index folder are not looked at."""
    with store.read() as reader:
        try:
            return list(islice(_problems(store, reader), _MOST_PROBLEMS))
        except Exception as error:  # Damaged values fail in any of the decoders, each in its own way.
            return [f"a stored value is damaged: {error}"]


def _problems(store: Store, reader: Reader) -> Iterator[str]:
    settings = reader.settings
    for name, path in settings.model_paths(store.folder).items():
        if not path.is_file() or xxhash.xxh3_64_hexdigest(path.read_bytes()) not in path.name:
            yield f"the model {name} is missing or damaged: run `lookalike index --rebuild`"
    counts = {"ids": reader.count("ids")} | {
        name: reader.count_in(name, one) for name, one in settings.columns.items()
    }
    for name, count in counts.items():
        if count != reader.count():
            yield f"there are {reader.count():,} records, but {count:,} entries in {name}"

    # Sums of hashes compare the postings with the records without holding either.
    expected = 0
    for row, record in reader.records():
        expected += sum(hash((term, row)) for term in (*terms_of(record), *reader.column_terms(row)))
        yield from (f"{record.id!r}: {problem}" for problem in _record_problems(store, reader, row, record))
    if expected != sum(hash(pair) for pair in reader.postings()):
        yield "the metadata index does not match the records"
    yield from _faiss_problems(store)


def _record_problems(store: Store, reader: Reader, row: int, record: Record) -> Iterator[str]:
    if reader.find(record.id) != row:
        yield "its id leads elsewhere"
    if record.path and reader.find_file(record.path) != (row, record.file_bytes, record.modified_ns):
        yield "its path leads elsewhere"
    for name in reader.settings.columns:
        if not (code := reader.code(name, row)):
            yield f"it has no {name}"
        elif name == SCENE:
            Scene.from_bytes(code)
        elif name in FEATURES:
            length = FEATURES[name].dimensions(reader.settings.bins)
            if FEATURES[name].metric.unpack([code], length).shape != (1, length):
                yield f"its {name} has the wrong length"
    if record.kept:
        try:
            files.read_picture(store.folder, record)
        except NotFoundError:
            if _still_stored(store, row):
                yield "its uploaded file is missing or damaged"


def _faiss_problems(store: Store) -> Iterator[str]:
    from lookalike_indexer.ann.vector_index import DamagedIndexError, VectorIndex

    with store.read() as latest:  # A merge may have replaced the files while the records were checked.
        if (indexes := latest.indexes) is None:
            return
        rows = latest.rows()
    for name, file in indexes.files.items():
        try:
            held = VectorIndex.load(store.folder, file).rows
            if not np.isin(rows[rows < indexes.next_row], held).all():
                yield f"the search index for {name} lacks records"
        except DamagedIndexError as error:
            yield f"{error}: the next search or `lookalike index` rebuilds it"


def _still_stored(store: Store, row: int) -> bool:
    with store.read() as reader:
        return reader.has(row) and reader.record(row).kept

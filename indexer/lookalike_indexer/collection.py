"""A collection of pictures in an index folder: the library's front door."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lookalike_indexer import building, limits
from lookalike_indexer.ann import merge_policy
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.ann.shortlists import Shortlists, SupersededError
from lookalike_indexer.building import BuildOptions, Summary, configuring, editing
from lookalike_indexer.building.editing import Upload
from lookalike_indexer.copies.duplicates import Group, find_duplicates
from lookalike_indexer.filters import Filter
from lookalike_indexer.queries import Example, Hit, Query
from lookalike_indexer.records import Record
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.search.searching import Searcher
from lookalike_indexer.sources import files
from lookalike_indexer.sources.walking import Failure
from lookalike_indexer.storage.matching import RecentMatches
from lookalike_indexer.storage.store import DATABASE, Reader, Store
from lookalike_indexer.upkeep import exporting, moving
from lookalike_indexer.upkeep.verifying import verify
from lookalike_vision.arrays import Floats
from lookalike_vision.errors import LookalikeError, NotFoundError
from lookalike_vision.features import DEFAULT_FEATURES, Bins
from lookalike_vision.limits import require_between
from lookalike_vision.models import Models

StrPath = str | os.PathLike[str]


class Page(NamedTuple):
    records: list[Record]
    next_start: int | None
    """None on the last page."""


class Collection:
    """Safe to share between threads. Any number of processes can read and write one folder at once."""

    def __init__(self, folder: StrPath) -> None:
        """Open an index that exists."""
        self.folder = Path(folder).absolute()
        if not (self.folder / DATABASE).is_file():
            raise NotFoundError(f"there is no index at {folder}: make one with `lookalike index`")
        self.store = Store.at(self.folder)
        self._merges = merge_policy.BackgroundMerges(self.folder)
        self._matches = RecentMatches()
        self._searcher = Searcher(self.folder, Shortlists(self.store, self._merges.request), self._matches)
        self._generation = -1

    @classmethod
    def create(
        cls,
        folder: StrPath,
        *,
        features: Iterable[str] = DEFAULT_FEATURES,
        bins: Bins | None = None,
        models: Models | None = None,
    ) -> "Collection":
        """Open an index, first making it with these settings if it is not there yet."""
        store = configuring.create(Path(folder).absolute(), features, bins or Bins(), models or Models.find())
        return cls(store.folder)

    def index(self, *paths: StrPath, options: BuildOptions | None = None) -> Summary:
        """Add and update the pictures in files and folders."""
        summary = building.build(self.store, paths, options or BuildOptions())
        self.merge()
        return summary

    def reconfigure(
        self,
        *,
        features: Iterable[str] = (),
        bins: Bins | None = None,
        models: Models | None = None,
        options: BuildOptions | None = None,
    ) -> list[Failure]:
        """Add features, or change bins or models. Returns the pictures that keep that from happening."""
        failures = configuring.reconfigure(self.store, features, bins, models, options or BuildOptions())
        self.merge()
        return failures

    def merge(self) -> None:
        """Bring the FAISS files up to date now. Otherwise that happens in the background."""
        with self.store.read() as reader:
            due, indexes = merge_policy.work_due(reader, thorough=True), reader.indexes
        if due or (indexes and indexes.damage(self.folder)):
            merge_policy.merge(self.folder)

    def upsert(self, uploads: Sequence[Upload]) -> list[bool]:
        """Store the results of ``describe`` in one commit. Tells for each whether its id was new."""
        created = editing.upsert(self.store, uploads)
        with self.store.read() as reader:
            self._merge_if_due(reader)
        return created

    def describe(
        self,
        image: bytes,
        *,
        id: str = "",
        metadata: Mapping[str, Any] | None = None,
        keep_image: bool = True,
    ) -> Upload:
        """A picture made ready for ``upsert``. Its id is by default its content hash."""
        return editing.describe(self.folder, self.settings, image, id, metadata or {}, keep_image)

    def add(self, image: bytes, **options: Any) -> str:
        """``describe`` and ``upsert`` one picture. Returns its id."""
        upload = self.describe(image, **options)
        self.upsert([upload])
        return upload.record.id

    def update_metadata(self, id: str, set: Mapping[str, Any], *, remove: Iterable[str] = ()) -> Record:
        return editing.update_metadata(self.store, id, set, remove)

    def delete(self, *ids: str, where: Filter | str | None = None) -> int:
        """Remove records by id or by filter. Returns how many there were."""
        deleted = editing.delete(self.store, ids, where)
        with self.store.read() as reader:
            self._merge_if_due(reader)
        return deleted

    def search(self, *examples: Example | bytes | StrPath, **options: Any) -> list[Hit]:
        """The nearest records to picture files or ``Example``s. The options are those of ``Query``."""
        return self.run(Query([_example(like) for like in examples], **options))

    def run(self, query: Query) -> list[Hit]:
        [found] = self.run_many([query])
        if isinstance(found, LookalikeError):
            raise found
        return found

    def run_many(self, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        """For each query its hits, or why it failed."""
        require_between("the number of searches", len(queries), 0, limits.BATCH_SEARCHES)
        require_between("the number of hits in all", sum(one.k for one in queries), 0, limits.BATCH_HITS)
        while True:
            with suppress(SupersededError), self.store.read() as reader:
                self._merge_if_due(reader)
                return self._searcher.search(reader, queries)

    def get(self, id: str) -> Record:
        with self.store.read() as reader:
            return reader.record(reader.row_of(id))

    def vectors(self, id: str) -> dict[str, Floats]:
        with self.store.read() as reader:
            row, ranking = reader.row_of(id), Ranking.of(reader.settings)
            return {
                name: ranking.unpack(name, [reader.code(name, row)])[0] for name in reader.settings.features
            }

    def column(self, name: str, record: Record) -> bytes | None:
        """What is stored for a picture, such as its scene. None if the index lacks that, or the picture."""
        with self.store.read() as reader:
            if name in reader.settings.columns and len(rows := reader.rows_with_content(record.content_hash)):
                return reader.code(name, int(rows[0]))
        return None

    def read(self, record: Record) -> bytes:
        """The picture's file, if it is still what was indexed."""
        return files.read_picture(self.folder, record)

    def page(self, *, where: Filter | str | None = None, start: int = 0, size: int = 100) -> Page:
        """Records in the order in which they were stored."""
        require_between("the page size", size, 1, limits.PAGE_RECORDS)
        require_between("the start of the page", start, 0, 2**32 - 1)
        with self.store.read() as reader:
            if where is None:
                rows = reader.rows_from(start, size + 1)
            else:
                rows = self._matches.of(reader, where).rows(start)[: size + 1].tolist()
            records = [record for _, record in reader.records_of(rows[:size])]
        return Page(records, rows[size] if len(rows) > size else None)

    def count(self, where: Filter | str | None = None) -> int:
        with self.store.read() as reader:
            return reader.count() if where is None else self._matches.of(reader, where).count

    def duplicates(self, where: Filter | str | None = None) -> list[Group]:
        """The groups of exact and near copies."""
        with self.store.read() as reader:
            rows = None if where is None else self._matches.of(reader, where).rows()
        return find_duplicates(self.store, rows)

    def verify(self) -> list[str]:
        """What is wrong with the index, if anything."""
        return verify(self.store)

    def snapshot(self, target: StrPath) -> None:
        """Copy the index to a new folder, while it stays in use."""
        moving.snapshot(self.store, Path(target))

    def repoint(self, old: StrPath, new: StrPath) -> int:
        """Follow a photo folder that has moved. Returns how many records did."""
        return moving.repoint(self.store, os.fspath(old), os.fspath(new))

    def export(self, path: StrPath) -> int:
        """Write the records as Parquet. Returns their number."""
        return exporting.export(self.store, Path(path))

    @property
    def settings(self) -> Settings:
        with self.store.read() as reader:
            return reader.settings

    @property
    def models(self) -> Models:
        return Models(self.settings.model_paths(self.folder))

    def _merge_if_due(self, reader: Reader) -> None:
        """Whichever process made it so."""
        if reader.generation != self._generation:
            self._generation = reader.generation
            if merge_policy.work_due(reader):
                self._merges.request()


def _example(like: Example | bytes | StrPath) -> Example:
    if isinstance(like, Example):
        return like
    return Example(image=like if isinstance(like, bytes) else Path(like))

"""A collection of pictures in an index folder: the indexer's front door."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import ArrayLike

from lookalike_core.arrays import Floats
from lookalike_core.errors import LookalikeError, NotFoundError
from lookalike_indexer import building
from lookalike_indexer.ann.open_indexes import SupersededError
from lookalike_indexer.backend import Page, Where, check_batch, page_of
from lookalike_indexer.building import BuildOptions, Destination, Summary
from lookalike_indexer.configuring import declaring, filling, planning, reconfiguring
from lookalike_indexer.configuring.reconfiguring import Reconfigured
from lookalike_indexer.copies.duplicates import Duplicates, find_duplicates
from lookalike_indexer.copies.leaks import Leak, find_leaks
from lookalike_indexer.copies.matching import Matches, find_matches
from lookalike_indexer.copies.reading import Unchecked
from lookalike_indexer.filters import Filter, facets
from lookalike_indexer.filters.notices import Notices
from lookalike_indexer.merging import merge_policy
from lookalike_indexer.milvus.address import Address
from lookalike_indexer.milvus.options import ClusterOptions
from lookalike_indexer.queries import Example, Hit, Query
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.search.filter_cache import FilterCache
from lookalike_indexer.search.searching import Searcher
from lookalike_indexer.sources import files
from lookalike_indexer.storage.layout import DATABASE
from lookalike_indexer.storage.listing import Span, listed
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.syncing import receiving
from lookalike_indexer.tuning.tuner import Tuner
from lookalike_indexer.upkeep import exporting, importing, moving
from lookalike_indexer.upkeep.verifying import verify
from lookalike_indexer.writing import updates, upserts
from lookalike_indexer.writing.commit import Outcome, accepted
from lookalike_indexer.writing.upserts import Upsert, Upserted
from lookalike_vision.features import DEFAULT_FEATURES, Bins
from lookalike_vision.features.parts import Parts
from lookalike_vision.models import Models

if TYPE_CHECKING:
    from lookalike_indexer.milvus.publishing import Publisher

StrPath = str | os.PathLike[str]
_Result = TypeVar("_Result")


class Collection:
    """Safe to share between threads. Any number of processes can read and write one folder at once.

    Its errors are those of ``lookalike_core.errors``. ``lookalike.open`` offers the same index with crops,
    masks and collages, and in the same way as a server.
    """

    def __init__(self, folder: StrPath, *, probe: bool = False) -> None:
        """Open an index. Raises ``NotFoundError`` if there is none.

        With ``probe``, another process first looks for the kind of damage that would kill this one.
        """
        if not self.exists(folder):
            raise NotFoundError(f"there is no index at {folder}: make one with `lookalike index`")
        self.store = Store.at(Path(folder).absolute(), probe=probe)
        self._merges = merge_policy.BackgroundMerges(self.store)
        # A read-only store has no locks, so commits may have torn what it read earlier.
        self._matches, self._notices = FilterCache(follows_commits=not self.store.read_only), Notices()
        self._searcher = Searcher(self.store, self._matches, self._merges.request)
        self._generation = -1

    @staticmethod
    def exists(folder: StrPath) -> bool:
        return Path(folder, DATABASE).is_file()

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
        store = planning.create(Path(folder).absolute(), features, bins or Bins(), models or Models.find())
        return cls(store.folder)

    @classmethod
    def import_parquet(cls, folder: Path, file: Path, progress: Callable[[int], object]) -> Upserted:
        """Upsert a Parquet file's rows into an index, which is made if need be, and merge them."""
        done = importing.import_parquet(folder, file, progress=progress)
        cls(folder).merge()
        return done

    def close(self) -> None:
        """Stop asking for background merges. The database itself closes with the last reference to it."""
        self._merges.close()

    def check(self) -> None:
        """Raises ``UnavailableError`` if the database can't be read."""
        self.count()

    @property
    def folder(self) -> Path:
        return self.store.folder

    @property
    def settings(self) -> Settings:
        with self.store.read() as reader:
            return reader.settings

    @property
    def models(self) -> Models:
        """The index's own copies."""
        return Models(self.settings.model_paths(self.folder))

    @property
    def tuner(self) -> Tuner:
        """What changes the default ranking."""
        return Tuner(self.store, self.merge)

    def index(self, *paths: StrPath, options: BuildOptions | None = None) -> Summary:
        """Add and update the pictures in files and folders. One that fails stops no others."""
        summary = building.build(Destination(self.store), paths, options := options or BuildOptions())
        if not self.store.read_only:
            filling.complete(self.store, options)
            planning.sweep_models(self.store)
        self.merge()
        return summary

    def watch(
        self, roots: list[bytes], options: BuildOptions, first: Summary, poll: float | None = None
    ) -> Generator[Summary, None, None]:
        """After ``index``, keep up with the same paths: see ``watching.watch``."""
        from lookalike_indexer.watching import watch

        with closing(
            watch(lambda: nullcontext(Destination(self.store)), roots, options, first, poll)
        ) as built:
            yield from map(self._after_write, built)

    def reconfigure(
        self,
        *,
        features: Iterable[str] = (),
        bins: Bins | None = None,
        models: Models | None = None,
        rebuild: bool = False,
        options: BuildOptions | None = None,
    ) -> Reconfigured:
        """Add features, or change bins or models: see ``reconfiguring.reconfigure``."""
        before = self.settings
        done = reconfiguring.reconfigure(
            self.store, features, bins, models, options or BuildOptions(), rebuild=rebuild
        )
        return self._after_rebuild(before, done)

    def add_feature(
        self,
        name: str,
        length: int,
        *,
        distance: str = "cosine",
        weight: float = 0,
        required: bool = True,
        parts: bool = False,
    ) -> None:
        """Declare a feature whose vectors the caller gives: see ``declaring.declare_vectors``."""
        declaring.declare_vectors(
            self.store, name, length, distance=distance, weight=weight, required=required, parts=parts
        )

    def add_model(self, name: str, model: declaring.OwnModel) -> Reconfigured:
        """Add a feature that an ONNX model computes."""
        before = self.settings
        return self._after_rebuild(before, declaring.add_model(self.store, name, model, BuildOptions()))

    def merge(self) -> None:
        """Bring the FAISS files up to date now. Otherwise that happens in the background."""
        if self.store.read_only:
            return
        moving.sweep_snapshots(self.store)
        with self.store.read() as reader:
            due, indexes = merge_policy.work_due(reader, thorough=True), reader.indexes
        if due or (indexes and indexes.damage(self.folder)):
            merge_policy.merge(self.folder)

    def describe(
        self,
        image: bytes | None,
        *,
        id: str = "",
        metadata: Mapping[str, Any] | None = None,
        vectors: Mapping[str, ArrayLike | Parts] | None = None,
        keep_image: bool = True,
    ) -> Upsert:
        """A record made ready for ``upsert``. Its id is by default its picture's content hash."""
        return upserts.prepare(self.store, image, id, metadata or {}, keep_image, vectors or {})

    def upsert(self, described: Sequence[Upsert]) -> list[Outcome]:
        """Store the results of ``describe`` in one commit. One that is refused stops no other."""
        return self._after_write(upserts.upsert(self.store, described))

    def add(
        self,
        image: bytes | None,
        *,
        id: str = "",
        metadata: Mapping[str, Any] | None = None,
        vectors: Mapping[str, ArrayLike | Parts] | None = None,
        keep_image: bool = True,
    ) -> str:
        """``describe`` and ``upsert`` one record. Returns its id."""
        described = self.describe(image, id=id, metadata=metadata, vectors=vectors, keep_image=keep_image)
        accepted(self.upsert([described])[0])
        return described.id

    def upsert_vectors(
        self,
        ids: Sequence[str],
        vectors: Mapping[str, Any],
        metadata: Sequence[Mapping[str, Any] | None] | None = None,
    ) -> Upserted:
        """Store whole arrays of the caller's own vectors: see ``upserts.upsert_vectors``."""
        return self._after_write(upserts.upsert_vectors(self.store, ids, vectors, metadata))

    def update_metadata(self, id: str, set: Mapping[str, Any], *, remove: Iterable[str] = ()) -> Record:
        """Overwrite and remove fields. Returns the changed record, or raises ``NotFoundError``."""
        return updates.update_metadata(self.store, id, set, remove)

    def update(self, where: Filter | str, set: Mapping[str, Any], *, remove: Iterable[str] = ()) -> int:
        """The same for the records that pass a filter. Returns how many changed."""
        return updates.update_matching(self.store, where, set, remove)

    def delete(self, *ids: str, where: Where = None) -> int:
        """Remove records by id or by filter. Returns how many there were."""
        return self._after_write(updates.delete(self.store, ids, where))

    def receive(self, batch: receiving.Batch, map: receiving.Map) -> list[Outcome]:
        """Apply the changes that a sync has sent. ``map`` runs the describing of its pictures."""
        return self._after_write(receiving.receive(self.store, batch, map))

    def search(self, *examples: Example | bytes | StrPath, **options: Any) -> list[Hit]:
        """The nearest records to picture files or ``Example``s. The options are the fields of ``Query``."""
        return self.run(Query([_example(like) for like in examples], **options))

    def run(self, query: Query) -> list[Hit]:
        """A query's hits, nearest first."""
        [found] = self.run_many([query])
        if isinstance(found, LookalikeError):
            raise found
        return found

    def run_many(self, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        """For each query its hits, or why it failed."""
        check_batch(queries)
        while True:
            try:
                with self.store.read() as reader:
                    self._merge_if_due(reader)
                    return self._searcher.search(reader, queries)
            except SupersededError:
                continue

    def match(
        self, image: bytes | Path, *, where: Where = None, k: int = 10, own_id: str | None = None
    ) -> Matches:
        """The stored pictures of which this one is an edited copy, the best first."""
        return find_matches(self.store, self.run_many, image, where=where, k=k, own_id=own_id)

    def duplicates(self, where: Where = None, *, exact: bool = False) -> Duplicates:
        """The groups of copies, or with ``exact`` of identical files."""
        with self.store.read() as reader:
            rows = None if where is None else self._matches.of(reader, where).rows()
        return find_duplicates(self.store, rows, exact=exact)

    def leaks(self, first: Where, second: Where, *, one_way: bool = False) -> Iterator[Leak | Unchecked]:
        """The pairs from two sets of which one is a copy of the other, and then what could not be checked."""
        return find_leaks(self.store, self.run_many, first, second, one_way=one_way)

    def get(self, id: str) -> Record:
        """Raises ``NotFoundError`` if no record has the id."""
        with self.store.read() as reader:
            return reader.record(reader.row_of(id))

    def vectors(self, id: str) -> dict[str, Floats]:
        """A record's vectors, for the features that it has."""
        with self.store.read() as reader:
            return reader.vectors(reader.row_of(id))

    def vector_arrays(self, ids: Sequence[str], features: Sequence[str]) -> dict[str, Floats]:
        """(ids, length) for each of these features of the index, with NaN where a record lacks it."""
        with self.store.read() as reader:
            return reader.vector_arrays(ids, features)

    def parts(self, id: str) -> dict[str, Parts]:
        """All of a record's vectors with their boxes, for the features that have parts."""
        with self.store.read() as reader:
            return reader.parts(reader.row_of(id))

    def column(self, name: str, record: Record) -> bytes | None:
        """What is stored for a picture, such as its scene. None if the index lacks that, or the picture."""
        with self.store.read() as reader:
            if name in reader.settings.columns and len(rows := reader.rows_with_content(record.content_hash)):
                return reader.code(name, int(rows[0]))
        return None

    def column_of_hits(self, name: str, hits: Sequence[Hit]) -> list[bytes | None]:
        """``column`` for each hit, in one transaction."""
        keys = [hit.row.to_bytes(4) for hit in hits]
        with self.store.read() as reader:
            found = dict(reader.values(name, keys)) if name in reader.settings.columns else {}
        return [found.get(key) for key in keys]

    def signatures(self, records: Iterable[Record]) -> list[bytes]:
        """Those of the records' pictures. It is empty for a record without one, or that has been removed."""
        with self.store.read() as reader:
            rows = (reader.find(record.id) for record in records)
            return [b"" if row is None else reader.code(SIGNATURE, row) for row in rows]

    def read(self, record: Record) -> bytes:
        """The picture's file. Raises ``NotFoundError`` unless it is still what was indexed."""
        return files.read_picture(self.folder, record)

    def page(self, *, where: Where = None, start: int = 0, size: int = 100) -> Page:
        """Up to ``size`` records, in the order in which they were added. ``start`` is a ``Page.next_start``.

        The pages of one listing give each record once, and leave out those that are added after the first.
        """
        with self.store.read() as reader:
            span = Span.of(start, reader.next_row)
            passing = None if where is None else self._matches.of(reader, where).passing
            return page_of(listed(reader, span, passing), span, size)

    def count(self, where: Where = None) -> int:
        with self.store.read() as reader:
            return reader.count() if where is None else self._matches.of(reader, where).count

    def notices(self, where: Where, field: str = "") -> tuple[str, ...]:
        """Likely mistakes in a filter, or in the name of a field to group or count by."""
        if where is None and not field:
            return ()
        with self.store.read() as reader:
            return self._notices.of(reader, where, field)

    def fields(self) -> list[facets.Field]:
        """The metadata fields, with their types."""
        with self.store.read() as reader:
            return facets.fields(reader)

    def facet(self, field: str, *, where: Where = None, limit: int | None = None) -> facets.Facet:
        """A field's commonest values, or its range, among the records that pass a filter."""
        with self.store.read() as reader:
            passing = None if where is None else self._matches.of(reader, where).passing
            return facets.facet(reader, field, passing, limit or facets.DEFAULT_VALUES)

    def recall(self) -> float | None:
        """What the search index last measured of itself. None while every search is exact."""
        with self.store.read() as reader:
            return merge_policy.measured_recall(reader)

    def advice(self) -> list[str]:
        """What an index of an older version would gain, each with the command that brings it."""
        return [gain.advice for gain in reconfiguring.gains(self.settings)]

    def verify(self) -> list[str]:
        """What is wrong with the index, if anything."""
        return verify(self.store)

    def snapshot(self, target: StrPath) -> None:
        """Copy the index to a new folder, while it stays in use."""
        moving.snapshot(self.store, Path(target))

    def repoint(self, old: StrPath, new: StrPath) -> int:
        """Follow a photo folder that has moved. Returns how many records did."""
        return moving.repoint(self.store, os.fspath(old), os.fspath(new))

    def export(self, path: StrPath) -> exporting.Exported:
        """Write the records as Parquet."""
        return exporting.export(self.store, Path(path))

    def publisher(
        self, address: str, options: ClusterOptions, *, uploads: str | None = None, replace: bool = False
    ) -> "Publisher":
        """What sends the index to ``milvus://HOST:PORT/NAME``: see ``publishing.Publisher``."""
        parsed = Address.parse(address)
        from lookalike_indexer.milvus.publishing import Publisher

        return Publisher(self.store, parsed, options, uploads=uploads, replace=replace)

    def keep_faiss(self, keep: bool) -> None:
        """Build FAISS files from now on, or drop them. Without them, every search is an exact scan."""
        with self.store.write() as writer:
            writer.put_meta(b"no_faiss", b"" if keep else b"1")
        self.merge()

    def _after_rebuild(self, before: Settings, done: Reconfigured) -> Reconfigured:
        done.notices = self.tuner.follow_rebuild(before)
        if (ranking := self.settings.default_weights) != before.default_weights:
            done.ranking = ranking
        self.merge()
        return done

    def _after_write(self, result: _Result) -> _Result:
        with self.store.read() as reader:
            self._merge_if_due(reader)
        return result

    def _merge_if_due(self, reader: Reader) -> None:
        """Request a merge if one is due, also after another process's commit."""
        if reader.generation != self._generation:
            self._generation = reader.generation
            if merge_policy.work_due(reader):
                self._merges.request()


def _example(like: Example | bytes | StrPath) -> Example:
    if isinstance(like, Example):
        return like
    return Example(image=like if isinstance(like, bytes) else Path(like))

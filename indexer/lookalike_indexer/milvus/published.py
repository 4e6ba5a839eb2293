"""An index that is published in Milvus, as a server's back end."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import NoReturn, TypeVar

from cachetools import LRUCache

from lookalike_core.arrays import Floats
from lookalike_core.errors import (
    InvalidInputError,
    LookalikeError,
    NotFoundError,
    UnavailableError,
    UnreachableError,
)
from lookalike_indexer.backend import Page, Where, check_batch, page_of
from lookalike_indexer.filters import facets
from lookalike_indexer.filters.notices import Notices
from lookalike_indexer.milvus import head
from lookalike_indexer.milvus.address import Address
from lookalike_indexer.milvus.connection import Connection, MissingCollectionError
from lookalike_indexer.milvus.entities import Payload
from lookalike_indexer.milvus.filtering import Condition, TermLists
from lookalike_indexer.milvus.head import Manifest
from lookalike_indexer.milvus.keyword_blocks import KeywordBlocks
from lookalike_indexer.milvus.listing import listed
from lookalike_indexer.milvus.models import with_local_models
from lookalike_indexer.milvus.searching import NO_FOLDER, search
from lookalike_indexer.milvus.view import OUTPUTS, View, decoded, most_at_once
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SCENE
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources import files
from lookalike_indexer.storage.listing import Span
from lookalike_vision.features.parts import Parts
from lookalike_vision.models import Models

_Result = TypeVar("_Result")

_FRESH_SECONDS = 3.0
"""How long a manifest is used unchecked. A server calls ``check`` more often, so that no caller has to."""
_RECENT_SCENES = 20_000


class _Edition:
    """A manifest, and what this process derives from it."""

    def __init__(self, stamp: int, manifest: Manifest, models: Path | None) -> None:
        self.stamp, self.manifest, self._models = stamp, manifest, models

    @cached_property
    def local_settings(self) -> Settings:
        return with_local_models(self.manifest.settings, self._models)

    @cached_property
    def sampled_terms(self) -> TermLists:
        return TermLists([self.manifest.sampled_terms], self.stamp)

    def condition(self, where: Where) -> Condition | None:
        return None if where is None else Condition(where, self.sampled_terms)


class Published:
    """A ``Backend`` that needs no index folder. Safe to share between threads.

    Each call reads one edition, so none sees a mix of fingerprints. While Milvus is down, calls raise
    ``UnreachableError``.
    """

    folder = NO_FOLDER

    def __init__(self, address: Address, models: Path | None = None) -> None:
        """``models`` is for ``with_local_models``. Raises ``NotFoundError`` if nothing is published there."""
        self._connection, self._models = Connection(address, "Bounded"), models
        self._notices = Notices()
        self._scenes = LRUCache[tuple[str, bytes], bytes | None](_RECENT_SCENES)
        """Those of recent hits, by fingerprint and file, which spares crops and collages a second request."""
        self._scenes_lock, self._keywords_lock = threading.Lock(), threading.Lock()
        self._keywords: tuple[_Edition, KeywordBlocks] | None = None
        try:
            head.exists(self._connection)
            self._known, self._checked_at = self._read_edition(), time.monotonic()
        except LookalikeError as error:
            self.close()
            raise (
                NotFoundError(str(error)) if isinstance(error, MissingCollectionError) else error
            ) from None

    def close(self) -> None:
        self._connection.close()

    def check(self) -> None:
        """Raises ``UnavailableError`` unless Milvus answers, and this machine has the published models."""
        edition = self._refreshed()
        self._in_view(lambda view: view.load([0]))  # The head can answer while the records can't.
        edition.local_settings  # noqa: B018

    @property
    def settings(self) -> Settings:
        return self._edition().manifest.settings

    @property
    def models(self) -> Models:
        return Models(self._edition().local_settings.model_paths(NO_FOLDER))

    def run(self, query: Query) -> list[Hit]:
        if query.relation or query.exact:
            _refuse("be searched by relationships or exactly")

        def answer(edition: _Edition) -> list[Hit]:
            with closing(View(self._connection, edition.manifest, edition.local_settings)) as view:
                hits = search(query, view, edition.sampled_terms, partial(self._keywords_of, edition))
            self._keep_scenes(edition, [view.payloads[hit.row] for hit in hits])
            return hits

        return self._in_one_edition(answer)

    def run_many(self, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        check_batch(queries)
        results: list[list[Hit] | LookalikeError] = []
        for query in queries:
            try:
                results.append(self.run(query))
            except UnreachableError:
                raise
            except (InvalidInputError, NotFoundError, UnavailableError) as error:
                results.append(error)
        return results

    def get(self, id: str) -> Record:
        return self._in_view(lambda view: view.record(view.row_of(id)))

    def vectors(self, id: str) -> dict[str, Floats]:
        return self._in_view(lambda view: view.vectors(view.row_of(id)))

    def vector_arrays(self, ids: Sequence[str], features: Sequence[str]) -> dict[str, Floats]:
        def answer(view: View) -> dict[str, Floats]:
            view.load_ids(ids)
            return view.vector_arrays(ids, features)

        return self._in_view(answer)

    def parts(self, id: str) -> dict[str, Parts]:
        return self._in_view(lambda view: view.parts(view.row_of(id)))

    def column(self, name: str, record: Record) -> bytes | None:
        if (column := self.settings.columns.get(name)) is None:
            return None
        with self._scenes_lock:
            if name == SCENE and (key := (column.fingerprint, record.content_hash)) in self._scenes:
                return self._scenes[key]

        def answer(view: View) -> bytes | None:
            rows = view.rows_with_content(record.content_hash, 1)
            return view.code(name, int(rows[0])) if len(rows) else None

        return self._in_view(answer) or None

    def column_of_hits(self, name: str, hits: Sequence[Hit]) -> list[bytes | None]:
        return [self.column(name, hit.record) for hit in hits]

    def read(self, record: Record) -> bytes:
        return files.read_picture(NO_FOLDER, record)

    def page(self, *, where: Where = None, start: int = 0, size: int = 100) -> Page:
        span = Span.of(start, (self._edition() if start else self._refreshed()).manifest.next_row)

        def answer(edition: _Edition) -> Page:
            manifest, condition = edition.manifest, edition.condition(where)
            batch = min(size + 1, most_at_once(manifest))
            return page_of(listed(self._connection, manifest.collection, span, condition, batch), span, size)

        return self._in_one_edition(answer)

    def count(self, where: Where = None) -> int:
        def answer(edition: _Edition) -> int:
            connection, manifest = self._connection, edition.manifest
            if (condition := edition.condition(where)) is None:
                return connection.count(manifest.collection)
            undecided = f"({condition.possible}) and not ({condition.sure})"
            pages = connection.scan(manifest.collection, undecided, OUTPUTS, 0, most_at_once(manifest))
            passing = sum(len(condition.passing(decoded(page))) for page in pages)
            return connection.count(manifest.collection, condition.sure) + passing

        return self._in_one_edition(answer)

    def notices(self, where: Where, field: str = "") -> tuple[str, ...]:
        if where is None and not field:
            return ()
        return self._notices.of(self._edition().sampled_terms, where, field)

    def fields(self) -> list[facets.Field]:
        return list(self._edition().manifest.fields)

    def recall(self) -> float | None:
        return None

    def advice(self) -> list[str]:
        return []

    def match(
        self, image: bytes | Path, *, where: Where = None, k: int = 10, own_id: str | None = None
    ) -> NoReturn:
        _refuse("match edited copies")

    def duplicates(self, where: Where = None, *, exact: bool = False) -> NoReturn:
        _refuse("find duplicates")

    def leaks(self, first: Where, second: Where, *, one_way: bool = False) -> NoReturn:
        _refuse("find leaks")

    def facet(self, field: str, *, where: Where = None, limit: int | None = None) -> NoReturn:
        _refuse("count a field's values")

    def _keywords_of(self, edition: _Edition) -> KeywordBlocks:
        """An edition's keyword postings, which are fetched for its first search by keywords."""
        with self._keywords_lock:
            if self._keywords is None or self._keywords[0] is not edition:
                earlier = self._keywords[1] if self._keywords else None
                self._keywords = edition, KeywordBlocks(self._connection, edition.manifest, earlier)
            return self._keywords[1]

    def _keep_scenes(self, edition: _Edition, payloads: list[Payload]) -> None:
        if column := edition.manifest.settings.columns.get(SCENE):
            with self._scenes_lock:
                for payload in payloads:
                    self._scenes[column.fingerprint, payload.record.content_hash] = payload.columns.get(SCENE)

    def _in_view(self, answer: Callable[[View], _Result]) -> _Result:
        """For look-ups, which need no models."""
        return self._in_one_edition(
            lambda edition: answer(View(self._connection, edition.manifest, edition.manifest.settings))
        )

    def _in_one_edition(self, answer: Callable[[_Edition], _Result]) -> _Result:
        """A publisher drops an edition once the next is live. A call that this interrupts starts again."""
        edition = self._edition()
        try:
            return answer(edition)
        except UnavailableError:
            latest = self._refreshed(strong=True)
            if latest.manifest.collection == edition.manifest.collection:
                raise
        return answer(latest)

    def _edition(self) -> _Edition:
        return self._known if time.monotonic() < self._checked_at + _FRESH_SECONDS else self._refreshed()

    def _refreshed(self, *, strong: bool = False) -> _Edition:
        if head.live_stamp(self._connection, strong=strong) != self._known.stamp:
            self._known = self._read_edition()
        self._checked_at = time.monotonic()
        return self._known

    def _read_edition(self) -> _Edition:
        if (found := head.read_manifest(self._connection, head.LIVE)) is None:
            raise MissingCollectionError(
                f"{self._connection.address} is not published whole yet: let `lookalike publish` finish"
            )
        return _Edition(*found, self._models)


def _refuse(what: str) -> NoReturn:
    raise UnavailableError(
        f"a published index can't {what}, since that reads every record: use the index's folder"
    )

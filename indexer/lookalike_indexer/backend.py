"""What a server reads from an index, whether that is a folder or is published in Milvus."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

import msgspec

from lookalike_core.arrays import Floats
from lookalike_core.errors import LookalikeError
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.copies.duplicates import Duplicates
from lookalike_indexer.copies.leaks import Leak
from lookalike_indexer.copies.matching import Matches
from lookalike_indexer.copies.reading import Unchecked
from lookalike_indexer.filters import Filter, facets
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.records import Record
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.listing import Span
from lookalike_vision.features.parts import Parts
from lookalike_vision.models import Models

Where: TypeAlias = Filter | str | None

_PAGE_BYTES = 3 * 2**20
"""A page ends early once its records take this much, which keeps it within a stock client's limit."""


class Page(NamedTuple):
    records: list[Record]
    next_start: int | None
    """None on the last page."""


class Backend(Protocol):
    """``Collection`` and ``milvus.published.Published`` implement it. ``Collection`` documents each call.

    A back end that can't answer a call raises ``UnavailableError`` with the reason.
    """

    @property
    def folder(self) -> Path: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def models(self) -> Models: ...

    def run(self, query: Query) -> list[Hit]: ...
    def run_many(self, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]: ...
    def match(
        self, image: bytes | Path, *, where: Where = None, k: int = 10, own_id: str | None = None
    ) -> Matches: ...
    def duplicates(self, where: Where = None, *, exact: bool = False) -> Duplicates: ...
    def leaks(self, first: Where, second: Where, *, one_way: bool = False) -> Iterator[Leak | Unchecked]: ...

    def get(self, id: str) -> Record: ...
    def vectors(self, id: str) -> dict[str, Floats]: ...
    def vector_arrays(self, ids: Sequence[str], features: Sequence[str]) -> dict[str, Floats]: ...
    def parts(self, id: str) -> dict[str, Parts]: ...
    def column(self, name: str, record: Record) -> bytes | None: ...
    def column_of_hits(self, name: str, hits: Sequence[Hit]) -> list[bytes | None]: ...
    def read(self, record: Record) -> bytes: ...

    def page(self, *, where: Where = None, start: int = 0, size: int = 100) -> Page: ...
    def count(self, where: Where = None) -> int: ...
    def notices(self, where: Where, field: str = "") -> tuple[str, ...]: ...
    def fields(self) -> list[facets.Field]: ...
    def facet(self, field: str, *, where: Where = None, limit: int | None = None) -> facets.Facet: ...

    def recall(self) -> float | None: ...
    def advice(self) -> list[str]: ...
    def check(self) -> None: ...
    def close(self) -> None: ...


def check_batch(queries: Sequence[Query]) -> None:
    if len(queries) > 1:  # One query is within its own limits.
        require_between("the number of searches", len(queries), 0, limits.BATCH_SEARCHES)
        require_between("the number of hits in all", sum(one.k for one in queries), 0, limits.BATCH_HITS)


def page_of(listed: Iterable[tuple[int, Record]], span: Span, size: int) -> Page:
    """The page that begins a lazy series of the positions in a span, and their records."""
    require_between("the page size", size, 1, limits.PAGE_RECORDS)
    records: list[Record] = []
    taken = 0
    for position, record in listed:
        if len(records) == size or taken > _PAGE_BYTES:
            return Page(records, span.token(position))
        records.append(record)
        taken += len(msgspec.msgpack.encode(record))
    return Page(records, None)

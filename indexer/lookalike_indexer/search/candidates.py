"""Step 2 of a search: what it asks of a source of candidates. FAISS and Milvus are the two sources."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Protocol

import msgspec
import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_indexer.queries import Hit
from lookalike_indexer.records.metadata import Scalar
from lookalike_indexer.search.reranking import Ranked


class Candidates(msgspec.Struct):
    """The rows that approximate indexes put nearest, and the test of whether they hold the true hits."""

    rows: Ints
    """Without repeats. They pass the query's filter."""
    late: Flags
    """For each row, whether every index that proposed it had it in the second half of its list."""
    most_late: int
    """How many hits may be late rows. With more, the approximate order is too rough for this query."""
    fewest_trusted: int
    """If fewer rows pass that test, none of them is used."""
    unindexed: Callable[[float], Iterable[Ranked]] | None = None
    """Ranks the rows that are newer than the indexes, up to a distance. None if there are no such rows."""


class CandidateSource(Protocol):
    """One search's access to the vector indexes."""

    def nearest(self, widening: int) -> Candidates | None:
        """``widening`` times the planned number of candidates. None if ``rank_all`` is the better way."""

    def rank_all(self) -> Iterable[Ranked]:
        """The exact ranking of all rows that pass the filter."""

    def skip_groups(self, field: str, values: Sequence[Scalar], hits: Sequence[Hit]) -> bool:
        """Propose no more rows with these values of a field, except the hits. False if nothing changes."""


@lru_cache(maxsize=256)
def second_half(length: int) -> Flags:
    """``Candidates.late`` for one index's list. Don't change the array."""
    return np.arange(length) >= length // 2


def union(lists: Sequence[tuple[Ints, Flags]]) -> tuple[Ints, Flags]:
    """The ``rows`` and ``late`` of several indexes' lists together."""
    rows, late = map(np.concatenate, zip(*lists, strict=True))
    order = np.lexsort((late, rows))
    rows, first = np.unique(rows[order], return_index=True)
    return rows, late[order[first]]

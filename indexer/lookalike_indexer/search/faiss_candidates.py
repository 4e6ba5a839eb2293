"""Candidates from an index folder's FAISS files."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from math import inf
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Floats
from lookalike_indexer.queries import Hit
from lookalike_indexer.records.metadata import Scalar
from lookalike_indexer.schema.memo import Memo
from lookalike_indexer.search import reranking
from lookalike_indexer.search.candidates import Candidates, second_half, union
from lookalike_indexer.search.code_cache import CodeCache
from lookalike_indexer.search.planning import USUAL_HITS, Demand, Lookup, plan
from lookalike_indexer.search.reranking import Ranked
from lookalike_indexer.search.scorers import QueryPoint, Scorer
from lookalike_indexer.storage.index_files import IndexFile
from lookalike_indexer.storage.matching import FilterMatches
from lookalike_indexer.storage.reader import Reader

if TYPE_CHECKING:
    from lookalike_indexer.ann.vector_index import Shortlist, VectorIndex

_SPARE = 2
"""A shortlist serves up to this many times its planned candidates before FAISS is asked again."""
_NO_CANDIDATES = Candidates(np.empty(0, np.intp), np.empty(0, np.bool_), most_late=0, fewest_trusted=1)
_planned_by = attrgetter("ranking", "kind")


class _Plan(NamedTuple):
    """Without steps, every row is measured."""

    steps: tuple[tuple[Lookup, "VectorIndex", int], ...] = ()
    """Each look-up, its open index, and the position of its query point among the scorer's."""
    most_late: int = 0
    fewest_trusted: int = 0


_SCAN = _Plan()


class IndexSet:
    """The vector indexes of one commit, with a cache of the plans that searches have made for them."""

    def __init__(
        self, files: tuple[IndexFile, ...], next_row: int, open: Callable[[IndexFile], "VectorIndex | None"]
    ) -> None:
        self._files, self._open = files, open
        self.next_row = next_row
        """The indexes cover the rows below this."""
        self._plans: Memo[Hashable, _Plan] = Memo()

    def plan(self, scorer: Scorer, demand: Demand) -> _Plan:
        """Searches of the same kind get the same object."""
        key = demand, *map(_planned_by, scorer.points)
        return self._plans.get(key) or self._plans.keep(key, self._new_plan(scorer, demand))

    def _new_plan(self, scorer: Scorer, demand: Demand) -> _Plan:
        steps = []
        for position, point in enumerate(scorer.points):
            lookups = plan(point.ranking, point.kind, self._files, demand)
            opened = [(one, index, position) for one in lookups if (index := self._open(one.file))]
            if not lookups or len(opened) < len(lookups):
                return _SCAN
            steps += opened
        return _Plan(tuple(steps), max(one.most_late for one, _, _ in steps), max(demand.hits, USUAL_HITS))


class FaissCandidates:
    """A ``CandidateSource``. It may propose deleted rows."""

    __slots__ = ("_cache", "_reader", "demand", "indexes", "matches", "plan", "scorer", "shortlists")

    def __init__(
        self,
        reader: Reader,
        scorer: Scorer,
        demand: Demand,
        matches: FilterMatches | None,
        indexes: IndexSet | None,
        cache: CodeCache | None = None,
    ) -> None:
        """Without ``indexes`` the search is exact."""
        self._reader, self.indexes, self._cache = reader, indexes, cache
        self.scorer, self.demand, self.matches = scorer, demand, matches
        self.plan = indexes.plan(scorer, demand) if indexes else _SCAN
        self.shortlists: list[Shortlist] = []
        """One for each step of the plan, once they are looked up."""

    def nearest(self, widening: int) -> Candidates | None:
        if (indexes := self.indexes) is None:
            return None
        if widening > _SPARE * self.demand.widening:
            self.demand = replace(self.demand, widening=widening)
            self.plan, self.shortlists = indexes.plan(self.scorer, self.demand), []
        steps, most_late, fewest_trusted = self.plan
        if not steps:
            return None
        if not self.shortlists:
            _look_up([self])
        lists = []
        for (lookup, _, _), shortlist in zip(steps, self.shortlists, strict=True):
            if shortlist.close >= lookup.params.pool:
                return _NO_CANDIDATES
            rows = shortlist.rows[: max(lookup.length, shortlist.close) * (widening // self.demand.widening)]
            late = second_half(len(rows))
            if shortlist.unrefined_ranks is not None:
                late = late | (shortlist.unrefined_ranks[: len(rows)] >= len(shortlist.rows) // 2)
            lists.append((rows, late))
        rows, late = lists[0] if len(lists) == 1 else union(lists)
        is_behind = indexes.next_row < self._reader.next_row
        unindexed = partial(self._scan, indexes.next_row) if is_behind else None
        return Candidates(rows, late, most_late, fewest_trusted, unindexed)

    def rank_all(self) -> Iterator[Ranked]:
        return self._scan(0, inf)

    def skip_groups(self, field: str, values: Sequence[Scalar], hits: Sequence[Hit]) -> bool:
        return False  # A longer shortlist costs less than a new filter.

    def _scan(self, start: int, within: float) -> Iterator[Ranked]:
        rows = self.matches.rows(start) if self.matches else None
        return reranking.scan(
            self.scorer.terms, self._reader, rows, start=start, within=within, cache=self._cache
        )


def look_up_together(sources: Sequence[FaissCandidates]) -> None:
    """Fetch the first shortlists of a batch, in one call to FAISS for all with the same plan and filter."""
    batches: dict[Hashable, list[FaissCandidates]] = {}
    for source in sources:
        batches.setdefault((id(source.plan), source.matches), []).append(source)
    for batch in batches.values():
        _look_up(batch)


def _look_up(batch: Sequence[FaissCandidates]) -> None:
    matches = batch[0].matches
    for lookup, index, position in batch[0].plan.steps:
        vectors = index_vectors([source.scorer.points[position] for source in batch], lookup.scales)
        found = index.nearest(vectors, lookup.params, matches.allowed_in(index) if matches else None)
        for source, shortlist in zip(batch, found, strict=True):
            source.shortlists.append(shortlist)


def index_vectors(points: Sequence[QueryPoint], scales: Sequence[tuple[str, float]]) -> Floats:
    """(points, long): each point's features, scaled and joined as the index's stored vectors are."""
    first, parts = points[0], []
    for name, scale in scales:
        spec = first.ranking.specs[name]
        if not scale:
            parts.append(np.zeros((len(points), spec.length), np.float32))
            continue
        part = first.centres[name] if len(points) == 1 else np.concatenate([p.centres[name] for p in points])
        if len(scales) == 1 and (first.kind == "example" or spec.distance != "cosine"):
            return part
        parts.append(part * scale)
    vectors = np.concatenate(parts, axis=1)
    vectors *= (np.vecdot(vectors, vectors)[:, None] + 1e-30) ** -0.5
    return vectors

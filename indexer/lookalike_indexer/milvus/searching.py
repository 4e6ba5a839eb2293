"""A search of a published index: candidates from Milvus, then a folder's own re-ranking and collecting."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.errors import UnavailableError
from lookalike_indexer import filters
from lookalike_indexer.milvus import expressions, limits, spaces
from lookalike_indexer.milvus.entities import feature_token
from lookalike_indexer.milvus.filtering import Condition
from lookalike_indexer.milvus.spaces import Space
from lookalike_indexer.milvus.view import View, decoded, most_at_once
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.records import metadata
from lookalike_indexer.search import reranking, scorers
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.scorers import Scorer

NO_FOLDER = Path()
"""Stands for the index's folder. A published index names its models and uploads by whole paths."""

_CANDIDATES_FOR_A_HIT = 2
_SPARE_CANDIDATES = 16
_USUAL_CANDIDATES = 40
_PROBES = 96
_HARDER = 4
"""How many times as many lists a filter needs, or a ranking that Milvus's lists were not made for."""
_USUAL_LIKENESS = 0.9
_USUAL_ROUGHNESS = 0.15
"""Beyond this ``Space.roughness``, the candidates that are needed grow about as its cube."""
_MOST_DEPTH = 25
"""That of a search by colours, whose distance no vector field holds."""
_ALL_LISTS_BELOW = 20_000
"""With so few records, most lists hold hardly any."""
_WIDENING = 4
_MOST_LATE = 0.1
"""The share of hits from the second half of the candidates, above which more would be found beyond them."""
_MOST_SKIPPED = 100
"""More rows to leave out than this are named to Milvus, instead of being fetched and skipped."""


class _Lookup(NamedTuple):
    space: Space
    point: Floats
    is_hard: bool
    depth: int
    """How many times the usual number of candidates it takes."""


def search(query: Query, view: View, condition: Condition | None) -> list[Hit]:
    """Raises ``UnavailableError`` for a query that needs the whole index at hand."""
    for given, what in (
        (query.text, "by keywords"),
        (query.relation, "by relationships"),
        (query.exact, "exactly"),
    ):
        if given:
            raise UnavailableError(f"a published index can't be searched {what}: search the index's folder")
    view.load_ids([*(example.id for example in query.examples if example.id is not None), *query.exclude_ids])
    scorer = scorers.scorer_of(query, view, NO_FOLDER)
    assert scorer is not None
    return _Search(query, view, scorer, condition).hits()


class _Search:
    def __init__(self, query: Query, view: View, scorer: Scorer, condition: Condition | None) -> None:
        self._query, self._view, self._scorer, self._condition = query, view, scorer, condition
        self._collector = Collector(query, view, NO_FOLDER)
        self._lookups = _lookups(scorer, view.manifest.spaces)
        self._passing: set[int] = set()
        self._early: set[int] = set()
        """The candidates that came in the first half of a shortlist."""
        partial = {term.column for term in scorer.terms}.intersection(view.manifest.partial)
        self._required = [expressions.has_token(feature_token(name)) for name in sorted(partial)]
        self._required += [condition.possible] if condition else []
        self._skipped = len(self._collector.left_out)
        if self._skipped > _MOST_SKIPPED:
            self._required.append(f"row not in {sorted(self._collector.left_out)}")
            self._skipped = 0

    def hits(self) -> list[Hit]:
        query, view = self._query, self._view
        limit = math.ceil((_CANDIDATES_FOR_A_HIT * query.k + _SPARE_CANDIDATES) * max(1, query.effort**0.5))
        limit, effort, groups = limit + self._skipped, query.effort, 0
        while True:
            exhausted = all([self._look_up(lookup, limit, effort) for lookup in self._lookups])  # noqa: C419
            latest = [row for row in self._passing if view.find(view.record(row).id) == row]
            ranked = reranking.scan(self._scorer.terms, view, np.array(sorted(latest), np.uint32))
            hits, complete = self._collector.collect(ranked)
            late = sum(hit.row not in self._early for hit in hits)
            if exhausted or (complete and (late <= _MOST_LATE * max(10, len(hits)) or limit >= limits.HITS)):
                return hits
            if not complete and (seen := self._leave_out_seen_groups()) > groups:
                groups = seen
            elif limit < limits.HITS:
                limit, effort = limit * _WIDENING, effort * 2
            else:
                raise UnavailableError(
                    f"only {len(hits)} of the {limits.HITS:,} nearest records are wanted, and Milvus"
                    " returns no more: ask for fewer hits, or narrow the filter"
                )

    def _look_up(self, lookup: _Lookup, limit: int, effort: float) -> bool:
        """Add one vector field's candidates. Tells whether they are all that there are."""
        view, manifest = self._view, self._view.manifest
        limit = min(limit + (lookup.depth - 1) * _USUAL_CANDIDATES, limits.HITS)
        factor = effort * _HARDER ** (lookup.is_hard + bool(self._required))
        probes = (
            spaces.LISTS
            if manifest.records < _ALL_LISTS_BELOW
            else min(math.ceil(_PROBES * factor), spaces.LISTS)
        )
        with_payloads = limit <= most_at_once(manifest)
        while True:
            rows, found = view.connection.search(
                manifest.collection,
                lookup.space.field,
                lookup.point,
                metric=lookup.space.metric,
                probes=probes,
                limit=limit,
                expression=expressions.all_of(self._required) if self._required else "",
                outputs=["payload"] if with_payloads else ["row"],
            )
            if len(rows) == limit or probes == spaces.LISTS:
                break
            probes = spaces.LISTS  # The nearest lists held too few records that pass.
        if with_payloads:
            view.add(decoded(found | {"row": rows}))
        fetched = [(row, view.payloads[row]) for row in view.load(rows)]
        self._passing.update(
            row for row, _ in (self._condition.passing(fetched) if self._condition else fetched)
        )
        self._early.update(rows[: limit // 2])
        return len(rows) < limit

    def _leave_out_seen_groups(self) -> int:
        """With ``group_by``, ask for no more of the groups whose best is at hand. Returns their number."""
        field = metadata.field_key(self._query.group_by or "")
        types = {one.type for one in self._view.manifest.fields if one.name == field}
        if not types or not types.isdisjoint({"tags", "numbers"}):  # A list's group is not that of its items.
            return 0
        records = map(self._view.record, (self._passing & self._early) - self._collector.left_out)
        values = {
            metadata.group_key(value): value
            for record in records
            for name, value in record.metadata.items()
            if metadata.field_key(name) == field and not isinstance(value, list)
        }
        self._required.append(expressions.expressions_of(~filters.equals(field, *values.values())).possible)
        return len(values)


def _lookups(scorer: Scorer, published: tuple[Space, ...]) -> list[_Lookup]:
    found = []
    for ranking, centres, kind in scorer.targets:
        holding = [space for space in published if any(part.feature in centres for part in space.parts)]
        if not holding:
            raise UnavailableError(
                f"Milvus allows {limits.VECTOR_FIELDS} vector fields, so none holds {list(centres)}:"
                " rank by another feature too, or search the index's folder"
            )
        for space in holding:
            is_usual = kind in ("example", "examples") and space.likeness(ranking) >= _USUAL_LIKENESS
            depth = max(1, math.floor((space.roughness(ranking) / _USUAL_ROUGHNESS) ** 3))
            depth = _MOST_DEPTH if kind == "palette" else min(depth, _MOST_DEPTH)
            found.append(
                _Lookup(space, space.query_point(ranking, centres), not is_usual or depth > 1, depth)
            )
    return found

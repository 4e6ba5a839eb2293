"""Candidates from Milvus, for the same search that a folder runs."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Flags, Floats
from lookalike_core.errors import UnavailableError
from lookalike_indexer import filters
from lookalike_indexer.milvus import expressions, limits, options
from lookalike_indexer.milvus.connection import Entity
from lookalike_indexer.milvus.entities import feature_token
from lookalike_indexer.milvus.filtering import Condition
from lookalike_indexer.milvus.spaces import Space
from lookalike_indexer.milvus.view import OUTPUTS, View, decoded, most_at_once
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.records.metadata import Scalar
from lookalike_indexer.search import planning, reranking
from lookalike_indexer.search.candidates import Candidates, second_half, union
from lookalike_indexer.search.planning import USUAL_HITS, Demand, QueryKind
from lookalike_indexer.search.reranking import Ranked
from lookalike_indexer.search.scorers import QueryPoint, Scorer

_CANDIDATES: dict[QueryKind, int] = {
    "example": 31,
    "examples": 47,
    "sentence": 250,
    "examples and sentence": 620,
    "palette": 940,
}
"""How many rows to measure exactly, for ten hits."""
_HITS_PER_LATE_HIT = 10
_HARDER = 4
"""Multiplies the effort under a filter, and again for a ranking that the stored vectors follow badly."""
_USUAL_AGREEMENT = 0.9
_USUAL_ERROR = 0.15
"""Beyond this ``Space.relative_error``, the candidates that are needed grow about as its cube."""
_MOST_DEPTH = 30
_THOROUGH_BELOW = 20_000
"""With fewer records, most IVF lists are nearly empty, so a search probes them all."""
_PARTS_PER_ROW = 2
"""Among the nearest parts, about so many belong to one record."""
_MOST_SKIPPED = 100
"""More rows to leave out than this are named in the expression, instead of being fetched and skipped."""


class _Lookup(NamedTuple):
    """A search of one vector field."""

    space: Space
    vector: Floats
    kind: QueryKind
    depth: int
    """For a ranking that the field holds only roughly: the least multiple of the usual candidates."""
    is_hard: bool


class MilvusCandidates:
    """A ``CandidateSource``. The rows that it proposes are in the view."""

    def __init__(
        self,
        view: View,
        query: Query,
        scorer: Scorer,
        left_out: set[int],
        condition: Condition | None,
        lacking: frozenset[str],
    ) -> None:
        """It proposes records that have the scorer's features, and none of those in ``lacking``."""
        self._by_product = view.has_products and not query.each_photo
        self._view, self._terms, self._condition = view, scorer.terms, condition
        self._lookups = [
            one for point in scorer.points for one in _lookups(point, view.manifest.spaces, lacking)
        ]
        partial = {term.column for term in scorer.terms}.intersection(view.manifest.partial)
        self._required = [expressions.has_token(feature_token(name)) for name in sorted(partial)]
        self._required += [f"not {expressions.has_token(feature_token(name))}" for name in sorted(lacking)]
        self._required += [condition.possible] if condition else []
        if named := len(left_out) > _MOST_SKIPPED:
            self._required.append(f"row not in {sorted(left_out)}")
        self._demand = Demand(query.k, 0 if named else len(left_out), query.effort, None, view.next_row)
        self._skipped_groups: list[str] = []
        self._kept: list[int] = []
        """The hits of the skipped groups. Once ``nearest`` has returned None, all rows that pass."""
        self._at_limit = False
        """Whether the last search took the most candidates there can be."""

    def nearest(self, widening: int) -> Candidates | None:
        demand = replace(self._demand, widening=widening)
        if self._at_limit:
            raise UnavailableError(
                f"too few of the {limits.HITS:,} nearest records are wanted, and Milvus returns no more:"
                " ask for fewer hits, or narrow the filter"
            )
        lists, lengths = [(np.array(self._kept, np.intp), np.zeros(len(self._kept), np.bool_))], []
        for lookup in self._lookups:
            usual = _CANDIDATES[lookup.kind]
            fewest = lookup.depth * planning.candidate_count(usual, replace(demand, hits=USUAL_HITS))
            length = min(max(planning.candidate_count(usual, demand), fewest), limits.HITS)
            rows, are_all = self._search(lookup, length, demand.effort * math.sqrt(widening))
            passing = self._passing(rows)
            if are_all:
                self._kept += compress(rows, passing)
                return None
            lists.append((np.array(rows, np.intp)[passing], second_half(len(rows))[passing]))
            lengths.append(length)
        candidates, late = union(lists)
        self._at_limit = min(lengths) == limits.HITS
        if self._at_limit:
            return Candidates(candidates, late, most_late=len(candidates), fewest_trusted=1)
        most_late = max(
            planning.most_late(demand, one.kind, min(lengths), _HITS_PER_LATE_HIT) for one in self._lookups
        )
        return Candidates(candidates, late, most_late, max(demand.hits, USUAL_HITS))

    def rank_all(self) -> Iterator[Ranked]:
        measured = reranking.measure(self._terms, self._view, np.unique(np.array(self._kept, np.intp)))
        yield measured, measured.order()

    def skip_groups(self, field: str, values: Sequence[Scalar], hits: Sequence[Hit]) -> bool:
        types = {one.type for one in self._view.manifest.fields if one.name == field}
        if not (values and types.isdisjoint({"tags", "numbers"})):  # A filter matches a list by its items.
            return False
        skipped = [expressions.expressions_of(~filters.equals(field, *values)).possible]
        if skipped == self._skipped_groups:
            return False
        self._skipped_groups, self._kept, self._at_limit = skipped, [hit.row for hit in hits], False
        return True

    def _search(self, lookup: _Lookup, length: int, effort: float) -> tuple[list[int], bool]:
        """One vector field's nearest rows, and whether those are all that pass the expression."""
        view, manifest = self._view, self._view.manifest
        required = self._required + self._skipped_groups
        expression = expressions.all_of(required) if required else ""
        collection = lookup.space.collection(manifest.collection)
        outputs: Sequence[str] = OUTPUTS if length <= most_at_once(manifest) else OUTPUTS[:1]
        if lookup.space.by_part:
            outputs, length = ("part", "row"), min(_PARTS_PER_ROW * length, limits.HITS)

        def nearest(effort: float) -> list[Entity]:
            parameters = {
                "metric_type": lookup.space.metric,
                "params": options.search_parameters(length, effort),
            }
            return view.connection.search(
                collection,
                expression,
                outputs,
                lookup.vector,
                length,
                anns_field=lookup.space.field,
                search_params=parameters,
            )

        effort *= _HARDER ** (lookup.is_hard + bool(required))
        found = nearest(max(effort, options.THOROUGH) if manifest.records < _THOROUGH_BELOW else effort)
        are_all = False
        if len(found) < length:  # Either few records pass, or the index has not reached them.
            passing = view.connection.count(collection, expression)
            if len(found) < passing:
                found = nearest(max(effort, options.THOROUGH))
            are_all = passing < length
        view.add(decoded(found if outputs is OUTPUTS else ()))
        return list(dict.fromkeys(entity["row"] for entity in found)), are_all

    def _passing(self, rows: list[int]) -> Flags:
        """Whether each row passes the filter exactly, and is the latest of its record."""
        view = self._view
        found = [(row, view.payloads[row]) for row in view.load(rows)]
        found = self._condition.passing(found) if self._condition else found
        if self._by_product:  # Their hits will need the main photos' records, and this takes one request.
            view.load_ids(payload.record.product for _, payload in found if payload.record.product)
        passing = {row for row, payload in found if view.find(payload.record.id) == row}
        return np.array([row in passing for row in rows], np.bool_)


def _lookups(point: QueryPoint, published: tuple[Space, ...], lacking: frozenset[str]) -> Iterator[_Lookup]:
    centres = {name: centre for name, centre in point.centres.items() if name not in lacking}
    holding = [space for space in published if any(slot.feature in centres for slot in space.slots)]
    if not holding:
        raise UnavailableError(
            f"Milvus allows {limits.VECTOR_FIELDS} vector fields, so none holds {list(centres)}:"
            " rank by another feature too, or search the index's folder"
        )
    for space in holding:
        depth = math.floor((space.relative_error(point.ranking) / _USUAL_ERROR) ** 3)
        depth = 1 if point.kind == "palette" else min(max(1, depth), _MOST_DEPTH)
        is_usual = (
            point.kind in ("example", "examples") and space.agreement(point.ranking) >= _USUAL_AGREEMENT
        )
        vector = space.query_point(point.ranking, centres)
        yield _Lookup(space, vector, point.kind, depth, is_hard=not is_usual or depth > 1)

"""Sets up a search of a published index, as ``search.searching.Searcher`` does for a folder."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from lookalike_core.arrays import Flags
from lookalike_indexer import filters
from lookalike_indexer.filters.terms import Postings
from lookalike_indexer.milvus.candidates import MilvusCandidates
from lookalike_indexer.milvus.expressions import all_of
from lookalike_indexer.milvus.filtering import Condition, TermLists
from lookalike_indexer.milvus.limits import SAFE_HITS
from lookalike_indexer.milvus.view import OUTPUTS, View, decoded, most_at_once
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.search import diversity
from lookalike_indexer.search.boosting import boosted_hits
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.partial import partial_scorers
from lookalike_indexer.search.prefilter import Prefilter
from lookalike_indexer.search.reranking import Ranked
from lookalike_indexer.search.scorers import Scorer, scorer_of
from lookalike_indexer.search.searching import find_hits
from lookalike_indexer.search.typed import spelled_out

NO_FOLDER = Path()
"""Stands for the index's folder. A published index names its models and uploads by absolute paths."""

_FIRST_FETCHED = 16


def search(query: Query, view: View, sampled_terms: TermLists, keywords: Callable[[], Postings]) -> list[Hit]:
    """``sampled_terms`` are for ``Condition``. ``keywords`` is called only by a search that has some."""
    if query.diversity:
        return diversity.varied(search(diversity.widened(query), view, sampled_terms, keywords), query, view)
    query = spelled_out(query, view.settings)
    prefilter = Prefilter(query, view.settings, NO_FOLDER)
    condition = Condition(filters.all_of() if query.where is None else query.where, sampled_terms)
    passing = prefilter.keywords.evaluate(keywords()) if prefilter.keywords else None
    view.load_ids([*(example.id for example in query.examples if example.id is not None), *query.exclude_ids])
    if (scorer := scorer_of(query, view, NO_FOLDER)) is None:
        ranked = _that_pass(prefilter.best_first(keywords(), passing), view, condition)
        return Collector(query, view, NO_FOLDER).collect(ranked)[0]

    def find(collector: Collector, among: Flags | None) -> list[Hit]:
        flags = [rows for rows in (passing, among) if rows is not None]
        if flags:
            return _nearest(query, view, scorer, collector, condition.among(np.all(flags, axis=0)))
        return _nearest(query, view, scorer, collector, None if query.where is None else condition)

    if prefilter.boost:
        return boosted_hits(query, scorer, prefilter.boost, keywords(), view, NO_FOLDER, find)
    return find(Collector(query, view, NO_FOLDER), None)


def _nearest(
    query: Query, view: View, whole: Scorer, collector: Collector, condition: Condition | None
) -> list[Hit]:
    columns = frozenset(term.column for term in whole.terms)

    def hits_of(scorer: Scorer, held: frozenset[str]) -> list[Hit]:
        source = MilvusCandidates(view, query, scorer, collector.left_out, condition, columns - held)
        return find_hits(source, scorer, collector, view)

    hits, sets = hits_of(whole, columns), view.manifest.feature_sets
    if groups := {columns.intersection(held) for held, _ in sets} - {columns, frozenset()}:
        sample = np.array([row for held, rows in sets if columns.issubset(held) for row in rows], np.intp)
        for scorer, held in partial_scorers(whole, view, groups, sample):
            hits = collector.merge(hits, hits_of(scorer, held) if scorer.points else ())
    return hits


def _that_pass(ranking: Iterable[Ranked], view: View, condition: Condition) -> Iterator[Ranked]:
    """Lazily, a ranking without the rows that fail a filter. It fetches ever larger parts of it."""
    size = _FIRST_FETCHED
    for measured, order in ranking:
        while len(order):
            part, order = order[:size], order[size:]
            size = min(4 * size, most_at_once(view.manifest), SAFE_HITS)
            expression = all_of([f"row in {measured.rows[part].tolist()}", condition.possible])
            found = view.connection.query(view.manifest.collection, expression, OUTPUTS)
            view.add(passing := condition.passing(decoded(found)))
            yield measured, part[np.isin(measured.rows[part], [row for row, _ in passing])]

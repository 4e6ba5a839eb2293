"""Sets up a search of a published index, as ``search.searching.Searcher`` does for a folder."""

from pathlib import Path

import numpy as np

from lookalike_indexer.milvus.candidates import MilvusCandidates
from lookalike_indexer.milvus.filtering import Condition
from lookalike_indexer.milvus.view import View
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.partial import partial_scorers
from lookalike_indexer.search.scorers import Scorer, scorer_of
from lookalike_indexer.search.searching import find_hits

NO_FOLDER = Path()
"""Stands for the index's folder. A published index names its models and uploads by absolute paths."""


def search(query: Query, view: View, condition: Condition | None) -> list[Hit]:
    view.load_ids([*(example.id for example in query.examples if example.id is not None), *query.exclude_ids])
    whole, collector = scorer_of(query, view, NO_FOLDER), Collector(query, view, NO_FOLDER)
    assert whole is not None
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

"""Raises the hits that have keywords, beside an example, a sentence or colours.

A record's bonus is taken off its distance. It has one of a few levels, so each level is an ordinary search
with a filter, of a folder or of Milvus, and none misses a match that lies far down the plain ranking.
"""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Flags
from lookalike_indexer.filters.keywords import Keywords
from lookalike_indexer.filters.terms import Postings
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.search import reranking
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.relevance import distinction, relevance
from lookalike_indexer.search.scorers import Scorer
from lookalike_indexer.storage.rows import RowReader

KEYWORDS = "keywords"
"""The name of the bonus, as a negative distance, among a hit's distances by feature."""

_LEVELS = 12
_LARGEST_BONUS = 4.5
"""In standard deviations of the query's distances to the stored pictures."""
_SPREAD_SAMPLE = 100


def boosted_hits(
    query: Query,
    scorer: Scorer,
    words: Keywords,
    postings: Postings,
    reader: RowReader,
    folder: Path,
    find: Callable[[Collector, Flags | None], list[Hit]],
) -> list[Hit]:
    """The hits of a query with a ``boost``.

    Args:
        find: The hits by the scorer alone, among all rows or some.
    """
    hits = find(collector := Collector(query, reader, folder), None)
    nearest = hits[0].distance if hits else -math.inf
    is_sentence = query.typed and reader.settings.text_feature
    shares = distinction(words, postings, reader) if is_sentence else relevance(words, postings) ** 2
    levels = np.round(shares[rows := np.flatnonzero(shares)] * _LEVELS)
    step = _LARGEST_BONUS / _LEVELS * _spread(scorer, reader) if levels.any() else 0
    for level in np.unique(levels[levels > 0])[::-1].tolist():
        bonus, among = level * step, np.zeros(len(shares), np.bool_)
        if len(hits) == query.k and nearest - bonus > hits[-1].distance:
            break
        among[rows[levels == level]] = True
        found = find(
            Collector(replace(query, max_distance=query.max_distance + bonus), reader, folder), among
        )
        both = sorted([*hits, *(_raised(hit, bonus) for hit in found)], key=lambda hit: -hit.distance)
        hits = collector.merge([], {(hit.row, hit.photo): hit for hit in both}.values())
    return hits


def _spread(scorer: Scorer, reader: RowReader) -> float:
    # A sentence's own spread is least where it says nothing about pictures, which is where keywords matter.
    if scorer.points[0].kind == "sentence" and (spec := reader.settings.text_feature) and spec.text:
        return spec.text.spread
    distances = reranking.measure(scorer.terms, reader, reader.spaced_rows(_SPREAD_SAMPLE)).distances
    return float(distances.std() if len(distances) else 0) or 1.0


def _raised(hit: Hit, bonus: float) -> Hit:
    parts = hit.feature_distances | {KEYWORDS: -bonus}
    return replace(hit, distance=hit.distance - bonus, feature_distances=parts)

"""Measures how many lists and candidates a search of a newly trained index needs.

Its own rows stand in for queries, but they are easier than new pictures: the nearest to a row are often its
relatives, such as the other shots of a burst. So each query is followed beyond them, until its neighbours lie
in several lists.
"""

import math
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_indexer.ann.open_indexes import SearchParams
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.ann.vector_index import Shortlist, VectorIndex
from lookalike_indexer.search import reranking, scorers
from lookalike_indexer.search.faiss_candidates import index_vectors
from lookalike_indexer.search.planning import USUAL_HITS
from lookalike_indexer.storage.index_files import IndexFile, Needs
from lookalike_indexer.storage.store import Store

MOST_CANDIDATES = 500
"""A query that needs more widens its own search."""

_QUERIES, _ROWS_PER_QUERY = (32, 128), 100
"""The fewest and the most. A small index has less to gain from a close measure."""
_THOROUGH_PROBES, _THOROUGH_LISTS_OF_ROWS = 4_000, 8
"""The search that finds the true neighbours scans so many lists, and measures so many lists' worth."""
_LISTS_OF_RELATIVES, _LISTS_OF_NEIGHBOURS = 3, 16
_FOUND_BY_PROBES, _FOUND_BY_CANDIDATES, _FOUND_BY_HALF_POOL = 0.98, 0.97, 0.97
"""The shares of the true neighbours. A search widens when its hits come late, and so finds most others."""
_LEAST_POOL_PER_CANDIDATE = 2.5


class _Truth(NamedTuple):
    """Of one query."""

    neighbours: Ints
    """Its nearest rows, as far as they lie in ``_LISTS_OF_NEIGHBOURS``."""
    ranks: Ints
    """Where the index puts the ten nearest after its relatives, among the rows that are no relatives."""
    unrefined_ranks: Ints


def measured_needs(store: Store, ranking: Ranking, file: IndexFile) -> Needs:
    index = VectorIndex.load(store.folder, file)
    list_of_row = np.zeros(int(index.rows.max()) + 1, np.uint16)
    list_of_row[index.rows] = index.lists.list_of()
    rows = np.random.default_rng(0).choice(index.rows, np.clip(file.size // _ROWS_PER_QUERY, *_QUERIES))
    list_size = len(index.rows) / file.lists if file.lists > 1 else 0
    pool = math.ceil(max(MOST_CANDIDATES, _THOROUGH_LISTS_OF_ROWS * list_size))
    thorough = SearchParams(_THOROUGH_PROBES, pool, USUAL_HITS, 1, ranking.distance == "dot", file.parts > 1)
    points, truths = [], []
    for row in rows.tolist():
        with store.read() as reader:
            found, codes = reader.codes(ranking.features, [row])
            if not found:
                continue
            scorer = scorers.of_example(ranking, {name: ranking.unpack(name, codes[name]) for name in codes})
            point = index_vectors(scorer.points, [(name, math.sqrt(share)) for name, share in ranking.shares])
            [shortlist] = index.nearest(point, thorough, None)
            # In a cluster that is too tight for the codes to order, no fixed number would do.
            if shortlist.close < pool / 2:
                measured = reranking.measure(scorer.terms, reader, shortlist.rows)
                order = measured.rows[measured.order()]
                points.append(point)
                truths.append(_truth(row, order[order != row], shortlist, list_of_row))
    if not any(len(one.ranks) for one in truths):
        return Needs(file.lists, MOST_CANDIDATES, _LEAST_POOL_PER_CANDIDATE * MOST_CANDIDATES)
    neighbours, ranks, unrefined_ranks = zip(*truths, strict=True)
    candidates = max(2 * USUAL_HITS, float(np.quantile(np.concatenate(ranks), _FOUND_BY_CANDIDATES)))
    half_pool = float(np.quantile(np.concatenate(unrefined_ranks), _FOUND_BY_HALF_POOL))
    return Needs(
        _fewest_probes(index, np.concatenate(points), neighbours, thorough),
        candidates,
        max(2 * half_pool, _LEAST_POOL_PER_CANDIDATE * candidates) * file.parts**0.35,
    )


def _truth(row: int, nearest: Ints, shortlist: Shortlist, list_of_row: Ints) -> _Truth:
    starts = np.sort(np.unique(list_of_row[nearest], return_index=True)[1])
    """Where among the nearest each further list first comes."""
    relatives = starts[_LISTS_OF_RELATIVES] if len(starts) > _LISTS_OF_RELATIVES else 0
    reach = starts[_LISTS_OF_NEIGHBOURS] if len(starts) > _LISTS_OF_NEIGHBOURS else len(nearest)
    is_other = ~np.isin(shortlist.rows, [row, *nearest[:relatives]])
    ranks = np.flatnonzero(np.isin(shortlist.rows[is_other], nearest[relatives : relatives + USUAL_HITS]))
    unrefined = shortlist.unrefined_ranks
    return _Truth(
        nearest[:reach], ranks, ranks if unrefined is None else unrefined[is_other].argsort().argsort()[ranks]
    )


def _fewest_probes(
    index: VectorIndex, points: Floats, neighbours: tuple[Ints, ...], thorough: SearchParams
) -> float:
    """By bisection, to within a tenth."""
    few, enough = 1.0, float(min(thorough.probes, len(index.lists.sizes)))
    while enough > 1.1 * few:
        middle = math.sqrt(few * enough)
        shortlists = index.nearest(points, thorough._replace(probes=round(middle)), None)
        shares = [
            np.isin(true, one.rows).mean()
            for true, one in zip(neighbours, shortlists, strict=True)
            if len(true)
        ]
        few, enough = (few, middle) if np.mean(shares) >= _FOUND_BY_PROBES else (middle, enough)
    return enough

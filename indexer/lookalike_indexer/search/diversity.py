"""Trades nearness for variety, by maximal marginal relevance (Carbonell and Goldstein, 1998)."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Floats
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.search.code_cache import read_values
from lookalike_indexer.storage.rows import RowReader

_SPARE_HITS = 50
"""How many more hits are found than are wanted. Those left over lead the next page's choice."""
_REMEMBERED = 1_000
"""How many of the latest hits of earlier pages the new ones are kept unlike."""


def widened(query: Query) -> Query:
    """The plain search whose hits ``varied`` chooses from."""
    return replace(query, k=query.k + _SPARE_HITS, diversity=0)


def varied(hits: list[Hit], query: Query, reader: RowReader) -> list[Hit]:
    """``query.k`` of some hits. Each in turn is near to the query, and far from those before it."""
    if len(hits) < 2 or not reader.settings.specs:
        return hits[: query.k]
    earlier = query.after_rows[-_REMEMBERED:]
    apart = _distances([*(hit.row for hit in hits), *earlier], len(hits), reader)
    far = np.array([hit.distance for hit in hits], np.float32)
    # Both are counted in standard deviations. gains[i, j] is the worth of hit j if only i came before it.
    gains = apart * np.float32(query.diversity / (apart.std() or 1))
    gains -= (1 - query.diversity) * (far - far[0]) / (far.std() or 1)
    np.fill_diagonal(gains, -np.inf)
    worth = gains[len(hits) :].min(axis=0, initial=np.inf)
    chosen = []
    for _ in range(min(query.k, len(hits))):
        chosen.append(hits[best := worth.argmax()])
        np.minimum(worth, gains[best], out=worth)
    return chosen


def _distances(rows: Sequence[int], count: int, reader: RowReader) -> Floats:
    """From each row to the first ``count``, by the default ranking's leading feature.

    A row that lacks the feature is taken to be at the mean distance from all others.
    """
    spec = reader.settings.specs[Ranking.of(reader.settings).by_influence[0][0]]
    found, codes = read_values(reader, spec.name, asked := np.array(rows))
    if not codes:
        return np.zeros((len(rows), count), np.float32)
    points = spec.metric.embed(spec.metric.unpack(codes, spec.length))
    squares = np.vecdot(points, points)
    between: Floats = squares[:, None] + squares - 2 * (points @ points.T)
    if len(found) < len(rows):
        has, known = np.isin(asked, found), between
        between = np.full((len(rows), len(rows)), known.mean(), np.float32)
        between[np.ix_(has, has)] = known
    return between[:, :count]

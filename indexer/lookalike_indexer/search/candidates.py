"""Step 2 of a search: the rows that the vector indexes hold to be nearest."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints
from lookalike_indexer.search.planning import Lookup
from lookalike_indexer.search.scorers import Target
from lookalike_indexer.storage.matching import Matches

if TYPE_CHECKING:
    from lookalike_indexer.ann.vector_index import Shortlist, VectorIndex


def shortlists(
    index: "VectorIndex", lookup: Lookup, targets: Sequence[Target], matches: Matches | None
) -> list["Shortlist"]:
    """One look-up's result for each of the targets of searches that have the same plan."""
    return index.nearest(
        _points(targets, lookup), lookup.reach, matches.allowed_in(index) if matches else None
    )


def first_of(
    lookups: Sequence[Lookup], found: Sequence["Shortlist"], times: int
) -> tuple[Ints, Flags] | None:
    """The start of each of a search's shortlists, ``times`` as long as needed. None if one is too short.

    Returns:
        The rows, without repeats, and whether each is late: every index that gave it had it in the second
        half of its list.
    """
    parts = []
    for lookup, (rows, rough_ranks, close) in zip(lookups, found, strict=True):
        if close >= lookup.reach.pool:
            return None
        start = rows[: max(lookup.length, close) * times]
        late = _second_half(len(start))
        if rough_ranks is not None:
            late = late | (rough_ranks[: len(start)] >= len(rows) // 2)
        parts.append((start, late))
    if len(parts) == 1:
        return parts[0]
    rows, late = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((late, rows))
    rows, first = np.unique(rows[order], return_index=True)
    return rows, late[order[first]]


@lru_cache(maxsize=256)
def _second_half(length: int) -> Flags:
    return np.arange(length) >= length // 2


def _points(targets: Sequence[Target], lookup: Lookup) -> Floats:
    """(targets, long): the places in an index's space whose neighbours are near the targets."""
    ranking, _, kind = targets[0]
    parts = []
    for name, scale in lookup.scales:
        if not scale:
            parts.append(np.zeros((len(targets), ranking.specs[name].length), np.float32))
            continue
        centres = [target.centres[name] for target in targets]
        part = centres[0] if len(centres) == 1 else np.concatenate(centres)
        if len(lookup.scales) == 1 and (kind == "example" or ranking.specs[name].distance != "cosine"):
            return part
        parts.append(part * scale)
    points = np.concatenate(parts, axis=1)
    points *= (np.vecdot(points, points)[:, None] + 1e-30) ** -0.5
    return points

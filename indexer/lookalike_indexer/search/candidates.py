"""Step 2 of a search: the rows that the vector indexes hold to be nearest."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lookalike_indexer.search.planning import Lookup
from lookalike_indexer.search.scorers import Target
from lookalike_indexer.storage.matching import Matches
from lookalike_vision.arrays import Flags, Floats, Ints

if TYPE_CHECKING:
    from lookalike_indexer.ann.vector_index import Shortlist, VectorIndex


class Candidates(NamedTuple):
    rows: Ints
    """Big-endian, without repeats."""
    late: Flags
    """Whether each only just got in: every index that gave it had it in the second half of its list."""


def shortlists(
    index: "VectorIndex", lookup: Lookup, targets: Sequence[Target], matches: Matches | None
) -> list["Shortlist"]:
    """One look-up's result for each of the targets of searches that have the same plan."""
    points = [_point(target, lookup) for target in targets]
    allowed = matches.allowed_in(index) if matches else None
    together = points[0] if len(points) == 1 else np.concatenate(points)
    return index.nearest(together, lookup.reach, allowed)


def first_of(found: Sequence[tuple[Lookup, "Shortlist"]], times: int) -> Candidates | None:
    """The start of each of a search's shortlists, ``times`` as long as needed. None if one is too short."""
    parts = []
    for lookup, (rows, rough_ranks, close) in found:
        if close >= lookup.reach.pool:
            return None
        start = rows[: max(lookup.length, close) * times]
        late = (
            np.zeros(len(start), np.bool_)
            if rough_ranks is None
            else rough_ranks[: len(start)] >= len(rows) // 2
        )
        late[len(start) // 2 :] = True
        parts.append(Candidates(start, late))
    if len(parts) == 1:
        return parts[0]
    rows, late = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((late, rows))
    rows, first = np.unique(rows[order], return_index=True)
    return Candidates(rows.astype(">u4"), late[order[first]])


def _point(target: Target, lookup: Lookup) -> Floats:
    """(1, long): the place in an index's space whose neighbours are near the target."""
    if len(lookup.scales) == 1:
        [(name, _)] = lookup.scales
        point = target.centres[name]
        if target.kind == "example" or target.ranking.specs[name].distance != "cosine":
            return point
    else:
        specs = target.ranking.specs
        parts = [
            target.centres[name] * scale if scale else np.zeros((1, specs[name].length), np.float32)
            for name, scale in lookup.scales
        ]
        point = np.concatenate(parts, axis=1)
    return point * (1 / max(float(np.vdot(point, point)) ** 0.5, 1e-20))

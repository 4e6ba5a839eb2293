"""The usual scores of retrieval: mean average precision (mAP), and the share of right first hits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookalike_core.arrays import Flags, Floats


class Scores(NamedTuple):
    """Each has a number for each query. Their means are the mAP and the share of right first hits."""

    average_precision: Floats
    first_is_right: Flags


def average_precision(right: ArrayLike, answers: ArrayLike | None = None) -> Floats:
    """The mean, over a query's right answers, of the precision at the rank of each.

    Args:
        right: (..., ranks): whether each hit is right, nearest first.
        answers: (...): how many right answers there are, where the hits don't hold them all.
    """
    flags = np.asarray(right, np.bool_)
    precisions = flags.cumsum(axis=-1) / np.arange(1, flags.shape[-1] + 1)
    count = flags.sum(axis=-1) if answers is None else np.asarray(answers)
    result: Floats = precisions.sum(axis=-1, where=flags) / count
    return result


def score_distances(distances: Floats, right: Flags, left_out: Flags | None = None) -> Scores:
    """Score full rankings. Queries that have no right answer get no score.

    Args:
        distances: (queries, records). Less is nearer, and of equals the earlier record comes first.
        right: (queries, records): whether the record is a right answer to the query.
        left_out: (queries, records): the records that can't be hits, such as the query itself.
    """
    if left_out is not None:
        distances, right = np.where(left_out, np.inf, distances), right & ~left_out
    ranked = np.take_along_axis(right, distances.argsort(axis=1, kind="stable"), axis=1)
    ranked = ranked[ranked.any(axis=1)]
    return Scores(average_precision(ranked), ranked[:, 0])


def missed_neighbours(found: Sequence[float], true: Sequence[float]) -> int:
    """How many true neighbours a search missed, from their distances. A tie with the furthest is found."""
    furthest = max(true, default=0)
    return max(0, len(true) - sum(one <= furthest + 1e-5 * abs(furthest) for one in found))

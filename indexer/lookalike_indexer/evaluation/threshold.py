"""The ``max_distance`` that best tells a thing that was found from one that is not in the collection."""

from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats


class Threshold(NamedTuple):
    max_distance: float
    missed: float
    """The share of queries that get no right hit within it, though the collection has one."""
    false_hits: float
    """The share of queries that would still get a hit if the collection had no right answer to them."""


def best_threshold(to_right: Floats, to_wrong: Floats) -> Threshold | None:
    """The distance with the least sum of squared error rates, in the middle of its gap between the queries'.

    Args:
        to_right: For each query that has a right answer, the distance to the nearest.
        to_wrong: The same for wrong answers.

    Returns:
        None if either is empty, or all distances are the same.
    """
    seen = np.unique(np.concatenate([to_right, to_wrong]))
    if not (len(to_right) and len(to_wrong) and len(seen) > 1):
        return None
    limits = (seen[:-1] + seen[1:]) / 2
    missed = 1 - np.sort(to_right).searchsorted(limits) / len(to_right)
    false_hits = np.sort(to_wrong).searchsorted(limits) / len(to_wrong)
    best = int(np.argmin(missed**2 + false_hits**2))
    # The shortest number in the middle half of the gap, so that it can be typed as it is printed.
    middle, slack = float(limits[best]), (seen[best + 1] - seen[best]) / 4
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    short = next(one for one in rounded if abs(one - middle) <= slack)
    return Threshold(short, float(missed[best]), float(false_hits[best]))

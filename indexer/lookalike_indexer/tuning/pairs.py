"""Turns pairs of records that belong together, such as a query and the hit that was clicked, into labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from lookalike_core.arrays import Ints

_ROUNDS = 5


def labels_of(pairs: Iterable[tuple[int, int]]) -> tuple[Ints, Ints]:
    """The rows that are paired with another, ascending, and a label for each.

    It is label propagation (Raghavan et al., 2007): each row in turn takes the commonest label among its
    partners. Joining all that is connected would not do, since a few stray clicks connect everything.
    """
    partners: defaultdict[int, list[int]] = defaultdict(list)
    for first, second in pairs:
        if first != second:
            partners[first].append(second)
            partners[second].append(first)
    rows = sorted(partners)
    labels = dict(zip(rows, rows, strict=True))
    generator = np.random.default_rng(0)
    for _ in range(_ROUNDS):
        for row in generator.permutation(rows).tolist():
            votes: defaultdict[int, float] = defaultdict(float)
            for partner, count in Counter(partners[row]).items():
                # A record that everybody clicks says little about any one of them.
                votes[labels[partner]] += count / len(partners[partner])
            labels[row] = max(votes, key=votes.__getitem__)
    return np.array(rows, np.int64), np.array(list(labels.values()), np.int64)

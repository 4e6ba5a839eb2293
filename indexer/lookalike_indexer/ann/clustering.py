"""The centres of an index's inverted lists, and which of them a query probes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_indexer.ann.int8_matrix import Int8Matrix

_BATCHES = 16
_DECAY = 0.8
"""The weight that a centre's earlier members keep at the next batch of k-means."""
_ALWAYS_PROBED = 8
_MOST_TIMES_USUAL = 2.5
MOST_LISTS = 2_048
"""Adding a vector compares it with every list's centre, so with more a build would outgrow its collection."""
_NUMBER_BITS, _OTHER_BITS = np.array(MOST_LISTS - 1, np.int32), np.array(-MOST_LISTS, np.int32)
_NEAR_PART = 6
"""The nearest sixth of the lists that a query probes show whether a filter excludes its neighbourhood."""


class PassingPerList(NamedTuple):
    """How the rows that pass a filter are spread over the lists."""

    passing: Ints
    """(lists,): how many each holds."""
    expected: Floats
    """(lists,): how many each would hold if the filter had nothing to do with the vectors."""

    def lists_needed(self, order: Ints, usual: int) -> int:
        """How many lists to probe, in a query's ``order``, for the recall that the ``usual`` number has.

        Where those near the query hold too few, as when the filter asks for another kind of picture, the hits
        lie far away, and are spread over many lists.
        """
        totals, expected = self.passing.take(order).cumsum(), self.expected.take(order[:usual]).cumsum()
        near = max(usual // _NEAR_PART, min(usual, _ALWAYS_PROBED)) - 1
        shortfall = max(1, (expected.item(near) + 1) / (totals.item(near) + 1))
        wanted = min(totals.item(-1), int(expected.item(-1) * shortfall))
        return max(usual, int(totals.searchsorted(wanted)) + 1)


@dataclass(frozen=True, eq=False)
class Clusters:
    centres: Floats
    """(lists, short)."""
    gaps: Floats
    """(lists,): for a typical query, how much further its nth nearest centre is than its eighth."""

    @classmethod
    def fit(cls, sample: Floats, queries: Floats, count: int, threads: int) -> "Clusters":
        """Mini-batch k-means (Sculley, 2010) in one pass over a sample, which it shuffles first.

        For the same time, searches then scan a third less than after Lloyd's rounds over a smaller sample.
        """
        shuffled = np.random.default_rng(0).permutation(len(sample))
        centres, weights = sample[shuffled[-count:]], np.ones((count, 1), np.float32)
        for positions in np.array_split(shuffled, _BATCHES):
            batch = sample[positions]
            nearest = cls(centres, np.empty(0))._nearest(batch, threads)
            order = nearest.argsort()
            filled, starts, members = np.unique(nearest[order], return_index=True, return_counts=True)
            weights *= _DECAY
            sums = centres * weights
            sums[filled] += np.add.reduceat(batch[order], starts)
            weights[filled, 0] += members
            centres = sums / weights
        distances = np.sort(cls(centres, np.empty(0))._half_squares - queries @ centres.T, axis=1)
        return cls(centres, (distances - distances[:, :_ALWAYS_PROBED][:, -1:]).mean(axis=0))

    def probed(
        self, queries: Floats, usual: int, *, evenly: bool, filtered: PassingPerList | None = None
    ) -> Ints:
        """int64 (queries, positions): lists to scan, the nearest first, padded with -1.

        Unless ``evenly``, a query between many centres gets more than the ``usual`` number, and one inside a
        cluster gets fewer. That finds as many neighbours in a third fewer codes.

        ``filtered`` tells which lists hold the rows that pass a filter.
        """
        distances = self._half_squares[None] - self._matrix.products(queries)
        # With each list's number in the last bits of its distance, one plain sort gives both in order.
        numbers = distances.view(np.int32)
        numbers &= _OTHER_BITS
        numbers |= self._numbers
        distances.sort()
        if evenly or not _ALWAYS_PROBED < usual < len(self.gaps):
            counts = [min(usual, len(self.gaps))] * len(queries)
        else:
            gap, most = self.gaps[usual], int(_MOST_TIMES_USUAL * usual)
            counts = [
                min(most, int(distances[at].searchsorted(distances[at, _ALWAYS_PROBED - 1] + gap, "right")))
                for at in range(len(queries))
            ]
        if filtered:
            counts = list(map(filtered.lists_needed, numbers & _NUMBER_BITS, counts))
        lists = (numbers[:, : max(counts)] & _NUMBER_BITS).astype(np.int64)
        if len(counts) > 1:
            lists[np.arange(lists.shape[1]) >= np.array(counts)[:, None]] = -1
        return np.where(filtered.passing.take(lists), lists, -1) if filtered else lists

    def _nearest(self, points: Floats, threads: int) -> Ints:
        """The nearest centre of each point."""
        halves, parts = self._half_squares, np.array_split(points, len(points) // 256 + 1)
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(
                [*pool.map(lambda part: (halves - part @ self.centres.T).argmin(axis=1), parts)]
            )

    @cached_property
    def _half_squares(self) -> Floats:
        halves: Floats = np.einsum("ij,ij->i", self.centres, self.centres) / 2
        return halves

    @cached_property
    def _numbers(self) -> Ints:
        return np.arange(len(self.centres), dtype=np.int32)[None]

    @cached_property
    def _matrix(self) -> Int8Matrix:
        return Int8Matrix(self.centres)

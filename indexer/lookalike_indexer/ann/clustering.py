"""The centres of an index's inverted lists, and which of them a query probes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike_indexer.ann.int8_matrix import Int8Matrix
from lookalike_vision.arrays import Floats, Ints

_BATCHES = 16
_MEMORY = 0.8
"""How much of a centre's earlier members still count at the next batch."""
_ALWAYS_PROBED = 8
_MOST_TIMES_USUAL = 2.5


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
        for places in np.array_split(shuffled, _BATCHES):
            batch = sample[places]
            nearest = cls(centres, np.empty(0))._nearest(batch, threads)
            order = nearest.argsort()
            filled, starts, members = np.unique(nearest[order], return_index=True, return_counts=True)
            weights *= _MEMORY
            sums = centres * weights
            sums[filled] += np.add.reduceat(batch[order], starts)
            weights[filled, 0] += members
            centres = sums / weights
        distances = np.sort(cls(centres, np.empty(0))._half_squares - queries @ centres.T, axis=1)
        return cls(centres, (distances - distances[:, :_ALWAYS_PROBED][:, -1:]).mean(axis=0))

    def probed(self, queries: Floats, usual: int, *, evenly: bool) -> Ints:
        """int64 (queries, places): lists to scan, the nearest first, padded with -1.

        Unless ``evenly``, a query between many centres gets more than the ``usual`` number, and one inside a
        cluster gets fewer. That finds as many neighbours in a third fewer codes.
        """
        distances = self._half_squares - self._matrix.products(queries)
        order = distances.argsort(axis=1)
        if evenly or not _ALWAYS_PROBED < usual < len(self.gaps):
            return np.ascontiguousarray(order[:, :usual])
        distances.sort(axis=1)
        most = int(_MOST_TIMES_USUAL * usual)
        limits = distances[:, _ALWAYS_PROBED - 1 : _ALWAYS_PROBED] + self.gaps.item(usual)
        return np.where(distances[:, :most] <= limits, order[:, :most], -1)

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
    def _matrix(self) -> Int8Matrix:
        return Int8Matrix(self.centres)

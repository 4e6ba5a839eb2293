"""Which vectors of one index a filter lets through."""

import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints
from lookalike_indexer.ann.inverted_lists import BLOCK, InvertedLists


class Selector:
    """It looks at a list when a query first probes that, so a new filter costs little. Thread-safe."""

    def __init__(self, lists: InvertedLists, rows: Ints, passing: Flags, share: float) -> None:
        """``rows`` has each vector's row, ``passing`` a flag for each row number, and that ``share`` pass."""
        self._lists, self._rows, self._passing, self._share = lists, rows, passing, share
        self._counts = np.append(np.full(len(lists.sizes), -1, np.int32), 0)
        """-1 until a list is looked at. The last is for the -1 that stands for no list."""
        self.bitmap = np.zeros_like(lists.everything)
        """An ``InvertedLists.bitmap``, for the lists whose ``counts`` were asked."""

    def counts(self, lists: Ints) -> Ints:
        """How many passing vectors each holds. The list -1 holds none."""
        counts = self._counts.take(lists)
        if counts.min() < 0:
            self._look_at(np.unique(lists[counts < 0]))
            counts = self._counts.take(lists)
        return counts

    def expected(self, lists: Ints) -> Floats:
        """About how many each would hold if the filter had nothing to do with the vectors."""
        expected: Floats = self._lists.sizes.take(lists) * (lists >= 0) * self._share
        return expected

    def _look_at(self, some: Ints) -> None:
        lists = self._lists
        blocks = lists.blocks_of(some)
        rows = self._rows.take(lists.numbers.reshape(-1, BLOCK).take(blocks, axis=0).ravel())
        self.bitmap[blocks] = words = lists.bitmap(self._passing.take(rows)) & lists.everything.take(blocks)
        totals = np.concatenate([[0], np.bitwise_count(words).cumsum(dtype=np.intp)])
        self._counts[some] = np.diff(totals[lists.spans.take(some).cumsum()], prepend=0)

"""One metadata field's postings in memory, where a range of its values is one slice of an array."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Bytes, Flags, Ints

_NO_BIN = 255
_COMPARED_FROM = 1 / 32
"""Setting the flags of this share of the rows one by one takes as long as comparing every row's bin."""


class SortedPostings(NamedTuple):
    """Pairs of a term and a row, in the order of the terms."""

    terms: NDArray[Any]
    """``bytes`` objects. NumPy's own byte strings would drop the NUL that ends a text's term."""
    rows: Ints

    @classmethod
    def of(cls, pairs: Sequence[tuple[bytes, int]]) -> "SortedPostings":
        table = np.array(sorted(pairs), object).reshape(-1, 2)
        return cls(table[:, 0], table[:, 1].astype(np.intp))

    def span(self, start: bytes, stop: bytes) -> tuple[int, int]:
        """The positions of the terms from ``start`` up to ``stop``."""
        return (first := bisect_left(self.terms, start)), bisect_left(self.terms, stop, first)

    def replaced(self, rows: Ints, by: "SortedPostings") -> "SortedPostings":
        """Without the pairs of ``rows``, and with those of ``by``."""
        kept = ~np.isin(self.rows, rows)
        positions = (terms := self.terms[kept]).searchsorted(by.terms)
        return SortedPostings(
            np.insert(terms, positions, by.terms), np.insert(self.rows[kept], positions, by.rows)
        )


@dataclass(frozen=True, eq=False)
class FieldPostings:
    """It never changes, so threads can share it. ``updated`` gives that of a later commit."""

    loaded: SortedPostings
    """As they were when the field was read from LMDB."""
    bins: Bytes
    """For each row, which 255th of ``loaded`` it is in. ``_NO_BIN`` if in none, or if it has changed."""
    has_lists: bool
    """Whether a row may have several terms, and so be in several bins."""
    newer: SortedPostings
    """Those of the rows that were written since."""
    is_updated: bool = False

    @classmethod
    def of(cls, loaded: SortedPostings, next_row: int) -> "FieldPostings":
        bins, count = np.full(next_row, _NO_BIN, np.uint8), len(loaded.rows)
        bins[loaded.rows] = np.arange(count) // _bin_size(count)
        return cls(loaded, bins, bool(np.count_nonzero(bins != _NO_BIN) < count), SortedPostings.of([]))

    def updated(self, rows: Ints, pairs: Sequence[tuple[bytes, int]]) -> "FieldPostings":
        """After ``rows`` were added, changed or deleted. ``pairs`` are the terms that they have now."""
        bins = self.bins
        if len(outdated := rows[rows < len(bins)]):
            (bins := bins.copy())[outdated] = _NO_BIN
        newer = self.newer.replaced(rows, SortedPostings.of(pairs))
        return FieldPostings(self.loaded, bins, self.has_lists, newer, is_updated=True)

    def mark_rows(self, flags: Flags, start: bytes, stop: bytes) -> None:
        """As ``Postings.mark_rows``."""
        first, last = self.loaded.span(start, stop)
        rows, size = self.loaded.rows[first:last], _bin_size(len(self.loaded.rows))
        if len(rows) > max(_COMPARED_FROM * len(self.bins), 2 * size) and not self.has_lists:
            low, high = -(-first // size), last // size  # The bins that lie wholly in the range.
            flags[: len(self.bins)] |= (self.bins - np.uint8(low) if low else self.bins) < high - low
            rows = np.concatenate([rows[: low * size - first], rows[high * size - first :]])
        if self.is_updated:
            rows = rows.compress(self.bins.take(rows) != _NO_BIN)
            flags[self.newer.rows[slice(*self.newer.span(start, stop))]] = True
        flags[rows] = True


def _bin_size(postings: int) -> int:
    return postings // _NO_BIN + 1

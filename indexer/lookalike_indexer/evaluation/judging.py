"""Decides which of a query's hits are right, and whether another label would suit the query better."""

from collections.abc import Sequence
from functools import cache
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Flags, Ints
from lookalike_indexer.evaluation.labels import Labels
from lookalike_indexer.evaluation.scores import average_precision
from lookalike_indexer.queries import Example, Hit
from lookalike_indexer.records import Record
from lookalike_indexer.storage.reader import Reader

_NEIGHBOURS = 10
"""How many of a query's hits have a say in whether it looks mislabelled."""

_row_of = attrgetter("row")


class Case(NamedTuple):
    """One query of an evaluation."""

    example: Example
    labels: tuple[int, ...]
    """Empty if no record has its label."""
    label: str
    row: int | None = None
    record: Record | None = None
    """With ``row``, for a stored query."""
    position: int = 0
    """For one that the caller gave, its place among those."""


class Judged(NamedTuple):
    """A query's hits as a search gives them: one for each product."""

    hits: Sequence[Hit]
    """Of single photos, nearest first."""
    kept: Ints
    """The positions in ``hits`` of those that count."""
    rows: Ints
    right: Flags
    """For each of those, its row and whether it is right."""
    answers: int
    """How many right answers the collection has."""

    def average_precision(self, depth: int) -> float:
        return float(average_precision(self.right[:depth], min(self.answers, depth)))

    def first(self, flags: Flags) -> Hit | None:
        return self.hits[self.kept[flags.argmax()]] if flags.any() else None


class Judge:
    def __init__(self, reader: Reader, labels: Labels) -> None:
        self.labels = labels
        self._products = np.full(reader.next_row + 1, -1)
        """For each row the row that stands for its product, or -1 if it has no label. The last entry is for
        all the rows that are written during the evaluation."""
        owners = reader.product_rows()
        self._products[labels.rows] = labels.rows if owners is None else owners[labels.rows]
        self._answers = cache(self._count_answers)

    def answers(self, case: Case) -> int:
        """How many hits could be right. A product with several photos is one hit."""
        products, photos = self._answers(case.labels)
        if case.row is None:
            return products
        return products - 1 or int(photos > 1)

    def judge(self, case: Case, hits: Sequence[Hit]) -> Judged:
        """``hits`` are those of a search with ``each_photo``.

        As in a search by its id, a stored query's own product is left out. But where that product is the only
        right answer, its other photos count, as they would for a new photo of it.
        """
        rows = np.fromiter(map(_row_of, hits), np.int64, len(hits))
        products = self._products.take(rows, mode="clip")
        kept = np.sort(np.unique(products, return_index=True)[1])
        kept = kept[products[kept] >= 0]
        if case.row is not None and self._answers(case.labels)[0] > 1:
            kept = kept[products[kept] != self._products[case.row]]
        return Judged(hits, kept, rows[kept], self.labels.have(rows[kept], case.labels), self.answers(case))

    def better_label(self, judged: Judged) -> tuple[int, float]:
        """The neighbours' label that suits a query best, and how much average precision it would gain by it.

        A label of a single record counts for nothing, since one near neighbour is too often chance.
        """
        rows, best = judged.rows[:_NEIGHBOURS], (0, 0.0)
        own = judged.average_precision(_NEIGHBOURS)
        for number in {one for row in rows[~judged.right[:_NEIGHBOURS]] for one in self.labels.of_row(row)}:
            if (count := self._answers((number,))[0]) > 1:
                other = average_precision(self.labels.have(rows, [number]), min(count, _NEIGHBOURS))
                best = max(best, (number, float(other) - own), key=itemgetter(1))
        return best

    def _count_answers(self, numbers: tuple[int, ...]) -> tuple[int, int]:
        """How many products, and how many photos, have any of the labels."""
        rows = np.concatenate([self.labels.rows[:0], *map(self.labels.rows_with, numbers)])
        return len(np.unique(self._products[rows])), len(np.unique(rows))

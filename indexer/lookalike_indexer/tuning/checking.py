"""Cross-validation: scores rankings on records and on labels that they were not learned from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.evaluation.scores import Scores, score_distances
from lookalike_indexer.tuning.sampling import SPLIT_FROM, chosen, places_in_label

HeldOut: TypeAlias = Literal["records", "labels"]

_FOLDS = 3
_QUERIES, _FEWEST_QUERIES = 800, 10
"""For each kind of check. Once it has the first, it takes no more folds."""
_MOST_RANKED = 3_000


class Fold(NamedTuple):
    """Places in a sample. The queries are searched for among ``held``, and are the first of those."""

    taught: Ints
    held: Ints
    queries: Ints

    def score(self, distances: Floats, labels: Ints) -> Scores:
        """From (queries, held) distances, and the labels of the whole sample."""
        right = labels[self.queries, None] == labels[self.held]
        return score_distances(distances, right, self.queries[:, None] == self.held)


def folds_of(labels: Ints) -> dict[HeldOut, list[Fold]]:
    """The checks that the labels allow. In a fold, each held record has right answers and wrong ones."""
    places, sizes = places_in_label(labels)
    parts = np.where(sizes >= SPLIT_FROM, np.minimum(sizes // 2, _FOLDS + 1), 0)
    by_record = np.where(parts, places * parts // sizes, -1)
    label_count = labels.max() + 1
    by_label = np.random.default_rng(0).permutation(label_count)[labels] % np.clip(
        label_count // 2, 1, _FOLDS
    )
    found: dict[HeldOut, list[Fold]] = {
        "records": list(_folds(labels, by_record)),
        "labels": list(_folds(labels, by_label)),
    }
    if not (found := {kind: folds for kind, folds in found.items() if _queries_in(folds) >= _FEWEST_QUERIES}):
        raise InvalidInputError("nearly all the records have one label, so a ranking can't be checked")
    return found


def _folds(labels: Ints, numbers: Ints) -> Iterator[Fold]:
    """``numbers`` has the fold in which each record is held out."""
    generator, wanted = np.random.default_rng(0), _QUERIES
    for number in range(numbers.max() + 1):
        taught, held = np.flatnonzero(numbers != number), np.flatnonzero(numbers == number)
        if len(held) > _MOST_RANKED:
            held = held[chosen(labels[held], _MOST_RANKED)]
        if wanted and len(taught) and len(np.unique(labels[held])) > 1:
            held = generator.permutation(held)
            yield Fold(taught, held, held[:wanted])
            wanted -= len(held[:wanted])


def _queries_in(folds: Sequence[Fold]) -> int:
    return sum(len(fold.queries) for fold in folds)


@dataclass(frozen=True)
class Check:
    """``TuneResponse.Check`` in ``tune.proto`` explains each attribute."""

    held_out: HeldOut
    queries: int
    map_before: float
    map_after: float
    first_before: float
    first_after: float


class Comparison(NamedTuple):
    """The scores of the same queries under two rankings."""

    before: Scores
    after: Scores

    @classmethod
    def of(cls, before: Sequence[Scores], after: Sequence[Scores]) -> "Comparison":
        """From the scores of each fold."""
        return cls(*(Scores(*map(np.concatenate, zip(*each, strict=True))) for each in (before, after)))

    @property
    def gain(self) -> float:
        """In mean average precision."""
        return float(np.mean(self.after.average_precision - self.before.average_precision))

    @property
    def error(self) -> float:
        """The standard error of ``gain``."""
        gains = self.after.average_precision - self.before.average_precision
        return float(gains.std()) / math.sqrt(len(gains))

    def check(self, held_out: HeldOut) -> Check:
        means = (float(one.mean()) for pair in zip(*self, strict=True) for one in pair)
        return Check(held_out, len(self.before.first_is_right), *means)

"""Learns a map from a sample: reduces its vectors, cross-validates some settings, and fits the best."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.evaluation.scores import Scores
from lookalike_indexer.schema.learned_map import LearnedMap, linearised, pulled
from lookalike_indexer.schema.training_set import Setting
from lookalike_indexer.tuning.checking import Check, Comparison, Fold, HeldOut, folds_of
from lookalike_indexer.tuning.discriminant import Axes, Scatter, prototypes_of
from lookalike_indexer.tuning.sampling import Sample
from lookalike_indexer.tuning.saving import TUNED

_LENGTH = 256
"""Of a tuned vector, at most. No more labels than this get prototypes."""
_COMPONENTS = 768
_PCA_NUMBERS = 2 * 10**7
_SHRINKAGES = 0.03, 0.3, 1.5
_FLOORS = 0.05, 0.4, 3
_PULLS = 0, 0.5, 1.5
_PARTS = 1, 0.5, 0.2
_KEPT_GAIN = 0.9
"""Parts keep the most of their weight that leaves this much of the gain, so small things are still found."""
_KNOWN_LABELS = 2 / 3
"""Even where the sample has every label, only this share of later searches is taken to be for one of them."""
_LOSS_AVERSION = 4
"""A loss in one check counts so many times a gain in the other."""
_LEAST_ERRORS, _LEAST_GAIN = 3, 0.002
"""To win, a gain must be so many standard errors, and so much mAP."""


TunedVectors: TypeAlias = Callable[[Ints, Ints], Floats]
"""``Incumbent.vectors``."""


class Learned(NamedTuple):
    map: LearnedMap
    setting: Setting
    beside: dict[str, float]
    """The weights of the features that stay in the ranking, where the map's is 1."""


class Reduced(NamedTuple):
    """A sample on the principal components of its inputs, which are joined end to end."""

    sample: Sample
    reduction: LearnedMap
    points: Floats

    @classmethod
    def of(cls, sample: Sample) -> "Reduced":
        return cls(sample, *_reduced(sample))

    def fit(self, setting: Setting, places: Ints | slice = slice(None)) -> LearnedMap:
        """The map that the records at some places in the sample teach."""
        points, labels = self.points[places], self.sample.labels[places]
        matrix = Axes.of(Scatter.of(points, labels), setting.shrinkage).matrix(setting.floor, _LENGTH)
        matrices: dict[str, Floats] = {name: one @ matrix for name, one in self.reduction.matrices.items()}
        return LearnedMap(
            self.reduction.means, matrices, prototypes_of(points @ matrix, labels, setting.pull)
        )


def learn(sample: Sample, incumbent: TunedVectors | None = None) -> tuple[Learned | None, list[Check]]:
    """A ranking, if it clearly beats the baseline and any tuned one, and how it did when held out."""
    reduced, folds = Reduced.of(sample), folds_of(sample.labels)
    trials = {kind: [_Trial(sample, reduced.points, fold) for fold in folds[kind]] for kind in folds}
    known = _KNOWN_LABELS * sample.coverage
    weights = {"records": known, "labels": 1 - known}

    @cache
    def compare(setting: Setting, rival: TunedVectors | None = None) -> dict[HeldOut, Comparison]:
        return {
            kind: Comparison.of(
                [one.tuned_before(rival) if rival else one.before for one in each],
                [one.after(setting) for one in each],
            )
            for kind, each in trials.items()
        }

    def merit_of(compared: Mapping[HeldOut, Comparison]) -> float:
        return sum(weights[kind] * min(one.gain, _LOSS_AVERSION * one.gain) for kind, one in compared.items())

    def merit(setting: Setting) -> float:
        return merit_of(compare(setting))

    def is_clear(compared: Mapping[HeldOut, Comparison]) -> bool:
        error = math.hypot(*(weights[kind] * one.error for kind, one in compared.items()))
        return merit_of(compared) >= max(_LEAST_ERRORS * error, _LEAST_GAIN)

    best = max((Setting(one, _FLOORS[1], 0, _PARTS[-1]) for one in _SHRINKAGES), key=merit)
    pulls = _PULLS if sample.label_count <= _LENGTH else [0]
    best = max((best._replace(floor=floor, pull=pull) for floor, pull in product(_FLOORS, pulls)), key=merit)
    if sample.parts:
        options = [best._replace(parts=one) for one in _PARTS]
        best = next((one for one in options if merit(one) >= _KEPT_GAIN * max(map(merit, options))), best)
    with_current = compare(best, incumbent) if incumbent else compare(best)
    checks = [one.check(kind) for kind, one in with_current.items()]
    if not (is_clear(compare(best)) and is_clear(with_current)):
        return None, checks
    return Learned(reduced.fit(best), best, _beside(sample, best)), checks


def _beside(sample: Sample, setting: Setting) -> dict[str, float]:
    weights = {name: sample.baseline.influences[name] for name in sample.parts}
    rest = 1 - sum(weights.values()) if len(weights) < len(sample.baseline.features) else 1
    return {name: round(setting.parts * weight / rest, 3) for name, weight in weights.items()}


def _reduced(sample: Sample) -> tuple[LearnedMap, Floats]:
    """PCA of the joined inputs, each scaled to its weight in the baseline, or to 1 if it has none."""
    specs, count = [sample.baseline.specs[name] for name in sample.inputs], len(sample.rows)
    length = sum(spec.length for spec in specs)
    some = np.random.default_rng(0).permutation(count)[: _PCA_NUMBERS // length]
    ends = np.cumsum([spec.length for spec in specs])[:-1]
    means, scales, joined = {}, {}, np.empty((len(some), length), np.float32)
    for spec, block in zip(specs, np.split(joined, ends, axis=1), strict=True):
        part = linearised(spec, sample.vectors(spec.name, some))
        variance = float(part.var(axis=0).sum(dtype=np.float64)) or 1
        means[spec.name] = part.mean(axis=0)
        scales[spec.name] = math.sqrt(sample.baseline.influences.get(spec.name, 1) / variance)
        np.multiply(part, scales[spec.name], out=block)
    basis = Projection.fit(joined, min(_COMPONENTS, length, len(some)) + 1, unit=False).basis
    blocks = np.split(basis, ends)
    reduction = LearnedMap(means, {name: one * scales[name] for name, one in zip(means, blocks, strict=True)})
    points = np.zeros((count, reduction.length), np.float32)
    for places, spec in product(np.array_split(np.arange(count), count // 500 + 1), specs):
        points[places] += reduction.term(spec, sample.vectors(spec.name, places))
    return reduction, points


class _Trial:
    """One fold, with all that does not depend on the setting."""

    def __init__(self, sample: Sample, points: Floats, fold: Fold) -> None:
        self._sample, self._points, self._fold = sample, points, fold
        self._axes = cache(partial(Axes.of, Scatter.of(points[fold.taught], sample.labels[fold.taught])))
        self._distances = {
            name: sample.distances(name, fold.queries, fold.held) for name in sample.baseline.features
        }
        self.before = self._score(sample.baseline, self._distances)

    def tuned_before(self, incumbent: TunedVectors) -> Scores:
        """The scores of the tuned ranking that the index has now."""
        stop_if_abandoned()
        fold, rows = self._fold, self._sample.rows
        held = incumbent(rows[fold.held], np.delete(rows, fold.taught))
        distances = self._distances | {TUNED: 1 - held[: len(fold.queries)] @ held.T}
        return self._score(self._sample.current, distances)

    def _score(self, ranking: Ranking, distances: Mapping[str, Floats]) -> Scores:
        blend = [share * distances[name] for name, share in ranking.shares if name in distances]
        return self._fold.score(np.sum(blend, axis=0), self._sample.labels)

    def after(self, setting: Setting) -> Scores:
        stop_if_abandoned()
        fold, labels = self._fold, self._sample.labels
        points = self._points @ self._axes(setting.shrinkage).matrix(setting.floor, _LENGTH)
        held = pulled(
            points[fold.held], prototypes_of(points[fold.taught], labels[fold.taught], setting.pull)
        )
        distances = -held[: len(fold.queries)] @ held.T
        spread = distances.std()
        for name, weight in _beside(self._sample, setting).items():
            distances += weight * spread * self._distances[name] / self._sample.baseline.specs[name].spread
        return fold.score(distances, labels)

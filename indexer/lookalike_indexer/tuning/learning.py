"""Learns a map from a sample: reduces its vectors, cross-validates some settings, and fits the best."""

import math
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.evaluation.scores import Scores
from lookalike_indexer.schema.learned_map import LearnedMap, linearised, pulled
from lookalike_indexer.tuning.checking import Check, Comparison, Fold, HeldOut, folds_of
from lookalike_indexer.tuning.discriminant import Axes, Scatter, prototypes_of
from lookalike_indexer.tuning.sampling import Sample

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


class _Setting(NamedTuple):
    """The arguments of ``Axes.of``, ``Axes.matrix`` and ``prototypes_of``."""

    shrinkage: float
    floor: float = _FLOORS[1]
    pull: float = 0
    parts: float = _PARTS[-1]
    """What the weights of the features with parts are multiplied by."""


class Learned(NamedTuple):
    map: LearnedMap
    beside: dict[str, float]
    """The weights of the features that stay in the ranking, where the map's is 1."""


def learn(sample: Sample) -> tuple[Learned | None, list[Check]]:
    """A ranking, unless it is not clearly better than the sample's baseline, and how it did when held out."""
    reduction, points = _reduced(sample)
    folds = folds_of(sample.labels)
    trials = {kind: [_Trial(sample, points, fold) for fold in folds[kind]] for kind in folds}
    known = _KNOWN_LABELS * sample.coverage
    weights = {"records": known, "labels": 1 - known}

    @cache
    def compare(setting: _Setting) -> dict[HeldOut, Comparison]:
        return {
            kind: Comparison.of([one.before for one in each], [one.after(setting) for one in each])
            for kind, each in trials.items()
        }

    def merit(setting: _Setting) -> float:
        gains = ((weights[kind], one.gain) for kind, one in compare(setting).items())
        return sum(weight * min(gain, _LOSS_AVERSION * gain) for weight, gain in gains)

    shrinkage = max(map(_Setting, _SHRINKAGES), key=merit).shrinkage
    pulls = _PULLS if sample.label_count <= _LENGTH else [0]
    best = max((_Setting(shrinkage, *one) for one in product(_FLOORS, pulls)), key=merit)
    if sample.parts:
        options = [best._replace(parts=one) for one in _PARTS]
        best = next((one for one in options if merit(one) >= _KEPT_GAIN * max(map(merit, options))), best)
    checks = [one.check(kind) for kind, one in compare(best).items()]
    error = math.hypot(*(weights[kind] * one.error for kind, one in compare(best).items()))
    if merit(best) < max(_LEAST_ERRORS * error, _LEAST_GAIN):
        return None, checks
    matrix = Axes.of(Scatter.of(points, sample.labels), shrinkage).matrix(best.floor, _LENGTH)
    matrices: dict[str, Floats] = {name: one @ matrix for name, one in reduction.matrices.items()}
    prototypes = prototypes_of(points @ matrix, sample.labels, best.pull)
    return Learned(LearnedMap(reduction.means, matrices, prototypes), _beside(sample, best)), checks


def _beside(sample: Sample, setting: _Setting) -> dict[str, float]:
    weights = {name: sample.baseline.influences[name] for name in sample.parts}
    rest = 1 - sum(weights.values()) if len(weights) < len(sample.baseline.features) else 1
    return {name: round(setting.parts * weight / rest, 3) for name, weight in weights.items()}


def _reduced(sample: Sample) -> tuple[LearnedMap, Floats]:
    """The principal components of the inputs, joined end to end, and the sample's points on them.

    Each input's variance follows its weight in the baseline. One that has none equals all the rest.
    """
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
        distances = {
            name: sample.distances(name, fold.queries, fold.held) for name in sample.baseline.features
        }
        blend = [share * distances[name] for name, share in sample.baseline.shares]
        self.before = fold.score(np.sum(blend, axis=0), sample.labels)
        self._parts = {name: distances[name] / sample.baseline.specs[name].spread for name in sample.parts}

    def after(self, setting: _Setting) -> Scores:
        stop_if_abandoned()
        fold, labels = self._fold, self._sample.labels
        points = self._points @ self._axes(setting.shrinkage).matrix(setting.floor, _LENGTH)
        held = pulled(
            points[fold.held], prototypes_of(points[fold.taught], labels[fold.taught], setting.pull)
        )
        distances = -held[: len(fold.queries)] @ held.T
        spread = distances.std()
        for name, weight in _beside(self._sample, setting).items():
            distances += weight * spread * self._parts[name]
        return fold.score(distances, labels)

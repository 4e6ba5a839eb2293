"""Learns a map from a sample: reduces its vectors, cross-validates some settings, and fits the best."""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.evaluation.scores import Scores
from lookalike_indexer.schema.learned_map import LearnedMap, linearised, pulled
from lookalike_indexer.tuning.checking import Check, Comparison, HeldOut, folds_of
from lookalike_indexer.tuning.discriminant import Axes, Scatter, prototypes_of
from lookalike_indexer.tuning.sampling import Sample

_LENGTH = 256
"""Of a tuned vector, at most. No more labels than this get prototypes."""
_COMPONENTS = 768
_PCA_NUMBERS = 2 * 10**7
_SHRINKAGES = 0.03, 0.3, 1.5
_FLOORS = 0.05, 0.4, 3
_PULLS = 0, 0.5, 1.5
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


def learn(sample: Sample) -> tuple[LearnedMap | None, list[Check]]:
    """The map, unless it is not clearly better than the sample's baseline, and how it did when held out."""
    reduction, points = _reduced(sample)
    compare = cache(_CrossValidation(sample, points).compare)
    known = _KNOWN_LABELS * sample.coverage
    weights = {"records": known, "labels": 1 - known}

    def merit(setting: _Setting) -> float:
        gains = ((weights[kind], one.gain) for kind, one in compare(setting).items())
        return sum(weight * min(gain, _LOSS_AVERSION * gain) for weight, gain in gains)

    shrinkage = max(map(_Setting, _SHRINKAGES), key=merit).shrinkage
    pulls = _PULLS if sample.label_count <= _LENGTH else [0]
    best = max((_Setting(shrinkage, *one) for one in product(_FLOORS, pulls)), key=merit)
    checks = [one.check(kind) for kind, one in compare(best).items()]
    error = math.hypot(*(weights[kind] * one.error for kind, one in compare(best).items()))
    if merit(best) < max(_LEAST_ERRORS * error, _LEAST_GAIN):
        return None, checks
    matrix = Axes.of(Scatter.of(points, sample.labels), shrinkage).matrix(best.floor, _LENGTH)
    matrices = {name: one @ matrix for name, one in reduction.matrices.items()}
    prototypes = prototypes_of(points @ matrix, sample.labels, best.pull)
    return LearnedMap(reduction.means, matrices, prototypes), checks


def _reduced(sample: Sample) -> tuple[LearnedMap, Floats]:
    """The principal components of the inputs, joined end to end, and the sample's points on them.

    Each input's variance follows its weight in the baseline. One that has none equals all the rest.
    """
    specs, count = [sample.baseline.specs[name] for name in sample.inputs], len(sample.rows)
    length = sum(spec.length for spec in specs)
    some = np.random.default_rng(0).permutation(count)[: _PCA_NUMBERS // length]
    means, scales, parts = {}, {}, []
    for spec in specs:
        part = linearised(spec, sample.vectors(spec.name, some))
        variance = float(part.var(axis=0, dtype=np.float64).sum()) or 1
        means[spec.name] = part.mean(axis=0)
        scales[spec.name] = math.sqrt(sample.baseline.influences.get(spec.name, 1) / variance)
        parts.append(part * scales[spec.name])
    basis = Projection.fit(np.hstack(parts), min(_COMPONENTS, length, len(some)) + 1, unit=False).basis
    blocks = np.split(basis, np.cumsum([spec.length for spec in specs])[:-1])
    reduction = LearnedMap(means, {name: one * scales[name] for name, one in zip(means, blocks, strict=True)})
    points = np.zeros((count, reduction.length), np.float32)
    for places, spec in product(np.array_split(np.arange(count), count // 500 + 1), specs):
        points[places] += reduction.term(spec, sample.vectors(spec.name, places))
    return reduction, points


class _CrossValidation:
    def __init__(self, sample: Sample, points: Floats) -> None:
        self._points, self._labels, self._folds = points, sample.labels, folds_of(sample.labels)
        self._before = {
            kind: [one.score(sample.baseline_distances(one.queries, one.held), sample.labels) for one in each]
            for kind, each in self._folds.items()
        }
        self._scatters = {
            kind: [Scatter.of(points[one.taught], sample.labels[one.taught]) for one in each]
            for kind, each in self._folds.items()
        }
        self._axes = cache(Axes.of)

    def compare(self, setting: _Setting) -> dict[HeldOut, Comparison]:
        """What is learned under a setting, against the baseline."""
        return {kind: Comparison.of(self._before[kind], self._scores(kind, setting)) for kind in self._folds}

    def _scores(self, kind: HeldOut, setting: _Setting) -> list[Scores]:
        scores = []
        for fold, scatter in zip(self._folds[kind], self._scatters[kind], strict=True):
            stop_if_abandoned()
            points = self._points @ self._axes(scatter, setting.shrinkage).matrix(setting.floor, _LENGTH)
            prototypes = prototypes_of(points[fold.taught], self._labels[fold.taught], setting.pull)
            held = pulled(points[fold.held], prototypes)
            scores.append(fold.score(-held[: len(fold.queries)] @ held.T, self._labels))
        return scores

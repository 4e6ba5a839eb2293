"""Learns a linear map from a sample: reduces its vectors, cross-validates settings, and fits the best."""

import math
from collections import defaultdict
from itertools import product

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.evaluation.scores import Scores
from lookalike_indexer.schema.linear_map import LinearMap, linearised
from lookalike_indexer.tuning.checking import Check, Comparison, Fold, folds_of
from lookalike_indexer.tuning.discriminant import Axes, Scatter
from lookalike_indexer.tuning.sampling import Sample
from lookalike_vision.features.metrics import unit

_LENGTH = 256
_REDUCED = 512
_PCA_NUMBERS = 2 * 10**7
_SHRINKAGES = 0.1, 1, 4
_FLOORS = 0.02, 0.2, 2


def learn(sample: Sample) -> tuple[LinearMap | None, list[Check]]:
    """The map, unless it is not clearly better than the sample's baseline, and how it did when held out."""
    reduction, points = _reduced(sample)
    folds = folds_of(sample.labels)
    before = {
        kind: [one.score(sample.baseline_distances(one.queries, one.held), sample.labels) for one in each]
        for kind, each in folds.items()
    }
    after = {kind: _scores(points, sample.labels, each) for kind, each in folds.items()}
    trials = {
        setting: {kind: Comparison.of(before[kind], after[kind][setting]) for kind in folds}
        for setting in product(_SHRINKAGES, _FLOORS)
    }
    shrinkage, floor = max(trials, key=lambda setting: sum(one.gain for one in trials[setting].values()))
    best = trials[shrinkage, floor]
    checks = [one.check(kind) for kind, one in best.items()]
    if sum(one.gain for one in best.values()) <= 3 * math.hypot(*(one.error for one in best.values())):
        return None, checks
    matrix = Axes.of(Scatter.of(points, sample.labels), shrinkage).matrix(floor, _LENGTH)
    return LinearMap(
        reduction.means, {name: one @ matrix for name, one in reduction.matrices.items()}
    ), checks


def _reduced(sample: Sample) -> tuple[LinearMap, Floats]:
    """The principal components of the inputs, joined end to end, and the sample's points on them."""
    specs, count = [sample.baseline.specs[name] for name in sample.inputs], len(sample.rows)
    length = sum(spec.length for spec in specs)
    some = np.random.default_rng(0).permutation(count)[: _PCA_NUMBERS // length]
    parts = [linearised(spec, sample.vectors(spec.name, some)) for spec in specs]
    means = {spec.name: part.mean(axis=0) for spec, part in zip(specs, parts, strict=True)}
    scales = [1 / (math.sqrt(part.var(axis=0).sum()) or 1) for part in parts]
    joined = np.hstack([part * scale for part, scale in zip(parts, scales, strict=True)])
    basis = Projection.fit(joined, min(_REDUCED, length, len(some)) + 1, unit=False).basis
    blocks = np.split(basis, np.cumsum([spec.length for spec in specs[:-1]], dtype=int))
    matrices = {spec.name: block * scale for spec, block, scale in zip(specs, blocks, scales, strict=True)}
    reduction, points = LinearMap(means, matrices), []
    for places in np.array_split(np.arange(count), count // 1_000 + 1):
        vectors = {name: sample.vectors(name, places) for name in sample.inputs}
        points.append(reduction.apply(sample.baseline.specs, vectors))
    return reduction, np.concatenate(points)


def _scores(points: Floats, labels: Ints, folds: list[Fold]) -> dict[tuple[float, float], list[Scores]]:
    """By shrinkage and floor, the scores of each fold."""
    scores = defaultdict(list)
    for fold in folds:
        scatter = Scatter.of(points[fold.taught], labels[fold.taught])
        for shrinkage in _SHRINKAGES:
            stop_if_abandoned()
            axes = Axes.of(scatter, shrinkage)
            for floor in _FLOORS:
                held = unit(points[fold.held] @ axes.matrix(floor, _LENGTH))
                scores[shrinkage, floor].append(fold.score(-held[: len(fold.queries)] @ held.T, labels))
    return scores

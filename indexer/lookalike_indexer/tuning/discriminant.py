"""Regularised linear discriminant analysis: the directions that tell labels apart."""

from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats, Ints


class Scatter(NamedTuple):
    """Two (length, length) covariances."""

    within: Floats
    """Of points about the mean of their label."""
    between: Floats
    """Of the labels' means."""

    @classmethod
    def of(cls, points: Floats, labels: Ints) -> "Scatter":
        """From centred (points, length) and a label for each."""
        order = labels.argsort(kind="stable")
        _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
        residuals = points[order]
        means = np.add.reduceat(residuals, starts) / sizes[:, None].astype(np.float32)
        residuals -= means.repeat(sizes, axis=0)
        means *= np.sqrt(sizes[:, None] / len(points), dtype=np.float32)
        return cls(residuals.T @ residuals / np.float32(max(1, len(points) - len(sizes))), means.T @ means)


class Axes(NamedTuple):
    """Directions along which the points of a label vary alike."""

    directions: Floats
    """(length, axes)."""
    ratios: Floats
    """(axes,), descending: how much more the labels' means vary along each."""

    @classmethod
    def of(cls, scatter: Scatter, shrinkage: float) -> "Axes":
        """``shrinkage`` times the mean variance is added to each, which keeps few labels from overfitting."""
        from scipy.linalg import eigh

        within, between = (one.astype(np.float64) for one in scatter)
        within += np.eye(len(within)) * (shrinkage * within.diagonal().mean() + 1e-9)
        ratios, directions = eigh(between, within)
        return cls(directions[:, ::-1].astype(np.float32), ratios[::-1].clip(0).astype(np.float32))

    def matrix(self, floor: float, length: int) -> Floats:
        """(length of the points, ``length``). Axes that tell no labels apart keep the weight ``floor``."""
        weighted: Floats = self.directions * np.sqrt(self.ratios / (self.ratios + 1) + floor)
        return weighted[:, :length]

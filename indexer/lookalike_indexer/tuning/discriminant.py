"""Regularised linear discriminant analysis: the directions that tell labels apart, and their prototypes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_indexer.schema.learned_map import Prototypes
from lookalike_vision.features.metrics import unit

_SHARPNESS = 10
"""What cosines are multiplied by before the softmax."""
_HALF_WEIGHT = 0.5
"""The ratio at which an axis has half of the most weight."""


@dataclass(frozen=True, eq=False)
class Scatter:
    """Two (length, length) covariances."""

    within: Floats
    """Of points about the mean of their label."""
    between: Floats
    """Of the labels' means."""

    @classmethod
    def of(cls, points: Floats, labels: Ints) -> "Scatter":
        """From centred (points, length) and a label for each."""
        means, places, sizes = _means(points, labels)
        residuals = points - means[places]
        means *= np.sqrt(sizes[:, None] / len(points), dtype=np.float32)
        return cls(residuals.T @ residuals / np.float32(max(1, len(points) - len(sizes))), means.T @ means)


class Axes(NamedTuple):
    """Directions that whiten the scatter within labels."""

    directions: Floats
    """(length, axes)."""
    ratios: Floats
    """(axes,), descending: the variance between labels along each, over that within them."""

    @classmethod
    def of(cls, scatter: Scatter, shrinkage: float) -> "Axes":
        """``shrinkage`` times the mean variance is added to each, which keeps few labels from overfitting."""
        from scipy.linalg import eigh

        within, between = scatter.within.astype(np.float64), scatter.between.astype(np.float64)
        within += np.eye(len(within)) * (shrinkage * within.diagonal().mean() + 1e-9)
        # Few labels span few axes. The added scatter puts the others in the order of their variance.
        ratios, directions = eigh(between + 1e-3 * scatter.within, within)
        return cls(directions[:, ::-1].astype(np.float32), ratios[::-1].clip(0).astype(np.float32))

    def matrix(self, floor: float, length: int) -> Floats:
        """The first axes, weighted. Those that tell no labels apart keep the weight ``floor``."""
        ratios = self.ratios[:length]
        weighted: Floats = self.directions[:, :length] * np.sqrt(ratios / (ratios + _HALF_WEIGHT) + floor)
        return weighted


def prototypes_of(points: Floats, labels: Ints, pull: float) -> Prototypes | None:
    """Each label's mean direction, and an anchor of length ``pull`` near that. None without a pull.

    The anchors are at right angles, as far as there is room, so that they draw similar labels apart.
    """
    if not pull:
        return None
    centres = unit(_means(unit(points), labels)[0])
    left, _, right = np.linalg.svd(centres, full_matrices=False)
    return Prototypes(_SHARPNESS * centres, pull * unit(left @ right))


def _means(points: Floats, labels: Ints) -> tuple[Floats, Ints, Ints]:
    """Each label's mean, each point's place among those, and how many points each label has."""
    _, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(points[places.argsort(kind="stable")], sizes.cumsum() - sizes)
    return sums / sizes[:, None].astype(np.float32), places, sizes

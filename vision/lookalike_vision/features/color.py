"""The five regions' counts, normalised for the best ranking."""

from functools import cache

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_vision.features.context import REGIONS
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import Cosine, unit

_POWER = 0.3
_SHARED_WITH_NEXT_HUE = 0.1
_SHARED_BY_GROUPS = 0.3


def normalised(counts: Floats) -> Floats:
    """A unit vector from (group, hue, saturation, value) counts.

    The power keeps a large plain area, such as a sky or a white backdrop, from outweighing the rest. Taking
    away what neighbouring hues, all groups and all bins have in common is a whitening that needs no training:
    without it, pictures with many colours are near everything.
    """
    groups, hues = counts.shape[:2]
    levels = _whitening(groups, hues) @ (counts**_POWER).reshape(groups * hues, -1)
    return unit(levels.ravel() - levels.sum() / levels.size)


@cache
def _whitening(groups: int, hues: int) -> Floats:
    beside = np.roll(np.eye(hues), 1, axis=1) + np.roll(np.eye(hues), -1, axis=1)
    across_hues = np.eye(hues) - _SHARED_WITH_NEXT_HUE * beside
    return np.kron(np.eye(groups) - _SHARED_BY_GROUPS / groups, across_hues).astype(np.float32)


COLOR = Feature(
    name="color",
    version=1,
    describe=lambda context: normalised(context.counts),
    dimensions=lambda bins: REGIONS * bins.total,
    metric=Cosine(),
    spread=0.15,
    weight=0.5,
    uses_bins=True,
    brings=("histogram",),
)

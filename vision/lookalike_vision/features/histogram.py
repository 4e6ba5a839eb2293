"""The classic five-region HSV histogram (Rosebrock, 2014), under chi-squared."""

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_vision.features.context import REGIONS, ImageContext
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import ChiSquared, unit


def _describe(context: ImageContext) -> Floats:
    return np.ravel(unit(context.counts.reshape(REGIONS, -1)))


HISTOGRAM = Feature(
    name="histogram",
    version=1,
    describe=_describe,
    dimensions=lambda bins: REGIONS * bins.total,
    metric=ChiSquared(),
    spread=2.9,
    weight=0,
    uses_bins=True,
)

"""Measures the mean of a feature's vectors, from which its pictures are then compared."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lookalike_indexer.schema.settings import FeatureSpec

SAMPLE = 2_048

_NEW_SHARE = 0.2
"""The mean is measured again once this share of the records is new."""
_SHRINKAGE = 2
"""So many vectors of zeros join the sample, or a collection's only picture would be its centre."""
_LONGEST = 0.95
"""Keeps the centre away from the vectors even if they are all the same."""
_TOLERANCE = 0.05
"""A smaller move is ignored, since each one makes FAISS files and a publication in Milvus out of date. It is
over twice the distance between the means of two samples."""


def is_due(spec: FeatureSpec, count: int, next_row: int) -> bool:
    """Whether a centred feature that now has ``count`` vectors should be measured again."""
    # An imported index has its settings from another, whose rows had other numbers.
    return count > 0 and abs(next_row - spec.centre_row) >= _NEW_SHARE * count


def measured(spec: FeatureSpec, codes: Sequence[bytes], next_row: int) -> FeatureSpec:
    """The feature centred on the mean of a sample of its codes."""
    mean = spec.metric.unpack(codes, spec.length).sum(axis=0) / (len(codes) + _SHRINKAGE)
    mean /= max(1, np.linalg.norm(mean) / _LONGEST)
    has_moved = not spec.centre or np.linalg.norm(mean - spec.centre_vector) > _TOLERANCE
    centre = mean.astype("<f4").tobytes() if has_moved else spec.centre
    return replace(spec, centre=centre, centre_row=next_row)

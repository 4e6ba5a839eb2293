"""Measures how widely a feature's distances vary, so that its weight in a blend means what it says."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lookalike_indexer.schema.settings import FeatureSpec

SAMPLE = 512
"""How many stored vectors are compared with each other."""

_FEWEST = 3
_SAMPLE_BYTES, _SMALLEST_SAMPLE = 2**23, 32
"""Fewer of the sample are used where codes are very long, as those with hundreds of parts are."""
_TOLERANCE = 0.05
"""A smaller change is ignored, since each one makes the FAISS index of a blend out of date."""


def is_due(spec: FeatureSpec, count: int) -> bool:
    """Whether a feature that now has ``count`` vectors should be measured again."""
    return spec.source != "built_in" and count >= max(_FEWEST, 2 * spec.spread_rows)


def measured(spec: FeatureSpec, codes: Sequence[bytes], count: int) -> FeatureSpec:
    """The feature with the standard deviation of the distances within a sample of its ``count`` codes."""
    codes = codes[: max(_SMALLEST_SAMPLE, _SAMPLE_BYTES // max(map(len, codes)))]
    distances = spec.metric.distances(codes, spec.metric.unpack(codes, spec.length))
    spread = float(distances[~np.eye(len(codes), dtype=np.bool_)].std(dtype=np.float64))
    changed = 0 < spread < np.inf and abs(spread / spec.spread - 1) > _TOLERANCE
    return replace(spec, spread=float(f"{spread:.4g}") if changed else spec.spread, spread_rows=count)

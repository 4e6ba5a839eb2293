"""What a feature is."""

from collections.abc import Callable
from dataclasses import dataclass

from lookalike_vision.arrays import Floats
from lookalike_vision.features.context import Bins, ImageContext
from lookalike_vision.features.metrics import Metric


@dataclass(frozen=True, kw_only=True)
class Feature:
    name: str
    version: int
    """Raise it when ``describe`` changes: vectors of different versions are never compared."""
    describe: Callable[[ImageContext], Floats]
    dimensions: Callable[[Bins], int]
    metric: Metric
    spread: float
    """The standard deviation of its distances between photos. Fusion divides by it, so weights compare."""
    weight: float
    """In the default ranking."""
    short_dimensions: int = 128
    """How many its search index keeps."""
    clustered: bool = True
    """Whether near vectors lie in groups. If not, its index scans every short code."""
    models: tuple[str, ...] = ()
    """The networks that it runs, by their names in ``ImageContext.models``."""
    uses_bins: bool = False
    brings: tuple[str, ...] = ()
    """What is stored with it, since it costs nothing more."""

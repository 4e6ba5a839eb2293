"""A built-in feature: how it is computed, and how a new index stores and weighs it."""

from collections.abc import Callable
from dataclasses import dataclass

from lookalike_core.arrays import Floats
from lookalike_vision.features.context import Bins, ImageContext
from lookalike_vision.features.metrics import Metric
from lookalike_vision.models import Models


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
    """Its weight in the default ranking."""
    short_dimensions: int = 128
    """How many dimensions its FAISS index keeps."""
    clustered: bool = True
    """Whether near vectors lie in groups. If not, its index scans every short code."""
    models: tuple[str, ...] = ()
    """The networks that it runs, by their names in ``ImageContext.models``."""
    uses_bins: bool = False
    brings: tuple[str, ...] = ()
    """Other columns that are stored with it, since they cost nothing more to compute."""
    runs_on: Callable[[Models], bool] = lambda models: True
    """Whether these models give what it needs. Those of an older index may not."""

"""A built-in feature: how it is computed, and how a new index stores and weighs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lookalike_core.arrays import Floats
from lookalike_vision.features.context import Bins, ImageContext
from lookalike_vision.features.metrics import Metric
from lookalike_vision.features.parts import Parts
from lookalike_vision.models import Models


class LabelScore(NamedTuple):
    """How well one label fits a picture."""

    label: str
    score: float
    """Its share among the labels that were given, from 0 to 1. The shares add up to 1."""
    probability: float
    """The model's own estimate that the label is the picture's caption, whatever the other labels are."""
    similarity: float
    """The cosine between the picture's vector and the label's."""


class TextEncoder(NamedTuple):
    """What a feature offers if it puts sentences in the same space as pictures."""

    embed: Callable[[Models, Sequence[str]], Floats]
    """From sentences to (sentences, dimensions) vectors."""
    score_labels: Callable[[Models, Floats, Sequence[str]], list[LabelScore]]
    """From a picture's vector and some labels to their scores, the best first."""
    spread: float
    """The standard deviation of the distances from a sentence to photos."""
    fits_within: float
    """A sentence is nearly always within this distance of a picture that shows what it says."""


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
    centred: bool = False
    """Whether pictures are compared as seen from their collection's mean. Only for the cosine."""
    short_dimensions: int = 128
    """How many dimensions its FAISS index keeps."""
    clustered: bool = True
    """Whether near vectors lie in groups. If not, its index scans every short code."""
    parts: Callable[[ImageContext], Parts] | None = None
    """With this, an index stores these in the place of ``describe``'s one vector, which is their first."""
    whole_penalty: float = 1.0
    """With parts: it multiplies an example's distance to the whole picture when a hit's box is chosen."""
    models: tuple[str, ...] = ()
    """The networks that it runs, by their names in ``ImageContext.models``."""
    uses_bins: bool = False
    brings: tuple[str, ...] = ()
    """Other columns that are stored with it, since they cost nothing more to compute."""
    text: TextEncoder | None = None
    """With one, an index that holds the feature can be searched by sentences."""
    runs_on: Callable[[Models], bool] = lambda models: True
    """Whether these models give what it needs. Those of an older index may not."""

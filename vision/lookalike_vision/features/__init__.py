"""The features that pictures are compared by. To add one, write its module and list it here."""

from lookalike_vision.features.color import COLOR
from lookalike_vision.features.content import CONTENT
from lookalike_vision.features.context import Bins, ImageContext
from lookalike_vision.features.description import DESCRIPTION
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.histogram import HISTOGRAM
from lookalike_vision.features.objects import OBJECTS
from lookalike_vision.features.salient import SALIENT
from lookalike_vision.features.semantic import SEMANTIC
from lookalike_vision.features.words import WORDS

FEATURES = {
    feature.name: feature
    for feature in (HISTOGRAM, COLOR, SALIENT, CONTENT, WORDS, SEMANTIC, DESCRIPTION, OBJECTS)
}
DEFAULT_FEATURES = ("color", "salient", "content")
QUALITIES = {"fast": DEFAULT_FEATURES, "best": (*DEFAULT_FEATURES, "description", "objects")}
"""The features that each ``--quality`` builds."""
TEXT_FEATURE = next(feature for feature in FEATURES.values() if feature.text)
"""The one to suggest for searching by sentences, and to score labels with."""

__all__ = ["DEFAULT_FEATURES", "FEATURES", "QUALITIES", "TEXT_FEATURE", "Bins", "Feature", "ImageContext"]

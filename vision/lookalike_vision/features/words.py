"""Local texture as visual words: SIFT descriptors, summed for each word of a vocabulary (VLAD)."""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.decoding import resize
from lookalike_vision.features.context import ImageContext
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import Cosine, unit
from lookalike_vision.shrinking import size_of

WORD_COUNT = 62
WORD_LENGTH = 64
"""With 4 bits a number, two pictures' codes just fit a page of the database."""
SIFT_LENGTH = 128

_AREA = 200**2
_MOST_POINTS = 600
_LEAST_CONTRAST = 0.01
"""A quarter of the usual, so that haze and dusk have keypoints too."""
_HEAVIEST = 12
"""A point's weight is its diameter in pixels, up to this."""


def keypoints(pixels: Pixels) -> tuple[Floats, Floats]:
    """(points, SIFT_LENGTH) RootSIFT descriptors, and weights: larger points outlast more changes."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    grey = resize(grey, size_of(grey).scaled(min(1, math.sqrt(_AREA / grey.size))))
    sift = cv2.SIFT.create(_MOST_POINTS, contrastThreshold=_LEAST_CONTRAST)
    points, found = sift.detectAndCompute(grey, None)
    descriptors = found if points else np.empty((0, SIFT_LENGTH), np.float32)
    weights = np.array([min(point.size, _HEAVIEST) for point in points], np.float32)
    return np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(1)), weights


def _describe(context: ImageContext) -> Floats:
    descriptors, weights = keypoints(context.picture.pixels)
    if not len(weights):  # Blank pictures are like each other and nothing else.
        return unit(np.ones(WORD_COUNT * WORD_LENGTH, np.float32))
    return unit(context.models["words"].run(descriptors=descriptors, weights=weights)[0])


WORDS = Feature(
    name="words",
    version=1,
    describe=_describe,
    dimensions=lambda bins: WORD_COUNT * WORD_LENGTH,
    metric=Cosine(),
    spread=0.027,
    weight=3,
    short_dimensions=256,
    clustered=False,
    models=("words",),
)

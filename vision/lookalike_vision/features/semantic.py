"""What a picture shows: DINOv2's class token and pooled patches (Oquab et al., 2023), whitened."""

import math

import numpy as np

from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.decoding import resize
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import Cosine, unit
from lookalike_vision.features.sight import Sight
from lookalike_vision.geometry import Size
from lookalike_vision.network import Network

PATCH = 14
WIDTH = 384
LONGEST = 30
"""The most patches along a side. A longer panorama is squashed."""
DIMENSIONS = 512

_PATCHES = 154
"""The whole picture in 14 x 11 patches, at 4:3. The time is in proportion."""


def pooled(network: Network, pixels: Pixels) -> Floats:
    """(2 * WIDTH,): the class token, and the cubic mean of the patches, which favours the distinct ones."""
    height, width = pixels.shape[:2]
    short = max(_PATCHES // LONGEST, round(math.sqrt(_PATCHES * min(height, width) / max(height, width))))
    across, down = (_PATCHES // short, short) if width > height else (short, _PATCHES // short)
    [tokens] = network.run(pixels=resize(pixels, Size(across * PATCH, down * PATCH))[None])
    patches = tokens[1:]
    return unit(np.stack([tokens[0], np.cbrt((patches * patches * patches).mean(axis=0))])).ravel()


def _describe(sight: Sight) -> Floats:
    vector = pooled(sight.models["semantic"], sight.picture.pixels)
    return unit(sight.models["whitening"].run(pooled=vector)[0])


SEMANTIC = Feature(
    name="semantic",
    version=1,
    describe=_describe,
    dimensions=lambda bins: DIMENSIONS,
    metric=Cosine(),
    spread=0.1,
    weight=5,
    short_dimensions=256,
    models=("semantic", "whitening"),
)

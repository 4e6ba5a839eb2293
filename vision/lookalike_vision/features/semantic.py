"""What a picture shows: DINOv2's tokens (Oquab et al., 2023), pooled into one vector."""

import math

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.decoding import resize
from lookalike_vision.features.context import ImageContext
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import Cosine, unit
from lookalike_vision.geometry import Size
from lookalike_vision.network import Network

PATCH = 14
WIDTH = 384
LONGEST = 30
"""The most patches along a side. A longer panorama is squashed."""
DIMENSIONS = 1024

_PATCHES = 154
"""The whole picture in 14 x 11 patches, at 4:3. The time is in proportion."""


def tokens_of(network: Network, pixels: Pixels) -> Floats:
    """(tokens, WIDTH): the last layer's class token, and then its patches."""
    height, width = pixels.shape[:2]
    short = max(_PATCHES // LONGEST, round(math.sqrt(_PATCHES * min(height, width) / max(height, width))))
    across, down = (_PATCHES // short, short) if width > height else (short, _PATCHES // short)
    return network.run(pixels=resize(pixels, Size(across * PATCH, down * PATCH))[None])[-1]


def _describe(context: ImageContext) -> Floats:
    tokens = tokens_of(context.models["semantic"], context.picture.pixels)
    return unit(context.models["pooling"].run(tokens=tokens)[0])


SEMANTIC = Feature(
    name="semantic",
    version=1,
    describe=_describe,
    dimensions=lambda bins: DIMENSIONS,
    metric=Cosine(),
    spread=0.097,
    weight=18,
    centred=True,
    short_dimensions=256,
    models=("semantic", "pooling"),
)

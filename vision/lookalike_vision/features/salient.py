"""Colours weighted by where people look: by region, and over the whole picture by local contrast."""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.features.color import normalised
from lookalike_vision.features.context import REGIONS, Bins, ImageContext
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import Cosine
from lookalike_vision.morphology import local_range

_CONTRAST_STEPS = (16, 48)
"""Between flat, grainy and edge: the range of brightness in 3 x 3 pixels."""
_CONTRASTS = len(_CONTRAST_STEPS) + 1
_CONTRAST_OF = np.digitize(np.arange(256), _CONTRAST_STEPS).astype(np.uint16)
_REGIONS_SHARE = 0.2


def _describe(context: ImageContext) -> Floats:
    brightness = context.hsv[2]
    attention: Pixels = cv2.resize(context.scene.attention.astype(np.float64), brightness.shape[::-1])
    contrast = local_range(brightness)
    cells: Pixels = context.cells + cv2.LUT(contrast, _CONTRAST_OF * (REGIONS * context.bins.total))
    counts = context.tally(cells, _CONTRASTS * REGIONS, attention).reshape(_CONTRASTS, REGIONS, *context.bins)
    # The regions matter less, so half of the saturation bins rank as well and take half of the room.
    regions = np.add.reduceat(counts.sum(axis=0), np.arange(0, context.bins.saturation, 2), axis=2)
    parts = (regions, _REGIONS_SHARE), (counts.sum(axis=1), 1 - _REGIONS_SHARE)
    return np.concatenate([normalised(part) * math.sqrt(share) for part, share in parts])


def _dimensions(bins: Bins) -> int:
    return REGIONS * bins.hue * math.ceil(bins.saturation / 2) * bins.value + _CONTRASTS * bins.total


SALIENT = Feature(
    name="salient",
    version=1,
    describe=_describe,
    dimensions=_dimensions,
    metric=Cosine(),
    spread=0.19,
    weight=3,
    models=("scene",),
    uses_bins=True,
    brings=("histogram", "scene"),
)

"""Real photos with binary masks, which teach the network to leave clothes and busy backgrounds alone."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_core.arrays import Ints, Pixels
from lookalike_training.matting.shapes import SIDE, edge_of, rough_mask
from lookalike_vision.masks.colour_evidence import colour_evidence, colour_histograms

_LABEL_ERROR = 2
"""Within this many pixels of a binary mask's outline, the true alpha counts as unknown."""


class Outlined(NamedTuple):
    planes: Pixels
    """uint8 (SIDE, SIDE, 7), in the order of ``composites.composite``."""
    outline: Ints


def outlined_view(rng: Generator, pixels: Pixels, mask: Pixels) -> Outlined:
    """A square on the outline of ``mask``, enlarged up to twice. The mask must have an outline."""
    histograms = colour_histograms(pixels, mask)
    side = min(round(SIDE / 2 ** rng.random()), *mask.shape)
    centre = rng.choice(np.argwhere(edge_of(mask, 1)))
    top, left = (centre - side // 2).clip(0, np.subtract(mask.shape, side))
    pixels, mask = (
        cv2.resize(plane[top : top + side, left : left + side], (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        for plane in (pixels, mask)
    )
    mask = (mask > 127) * np.uint8(255)
    unknown = edge_of(mask, round(_LABEL_ERROR * SIDE / side))
    planes = np.dstack([pixels, rough_mask(rng, mask, 2), colour_evidence(pixels, histograms), mask, unknown])
    return Outlined(planes, rng.choice(np.argwhere(edge_of(mask, 1)), 64))

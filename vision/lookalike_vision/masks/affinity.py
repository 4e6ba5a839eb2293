"""Lets patches that DINOv2 finds alike vote on each other, so that an object is kept or dropped whole."""

import cv2
import numpy as np

from lookalike_core.arrays import Floats
from lookalike_vision.geometry import Size

_LAST_LAYER = slice(-384, None)
_TEMPERATURE = 0.1
"""A patch's vote falls by a factor of e for each such drop in its cosine similarity."""


def votes_of_similar_patches(logits: Floats, tokens: Floats, grid: Size) -> Floats:
    """For each place in ``logits`` (rows, columns), the mean logit of the other patches that are like it.

    ``tokens`` are those of ``subject_inputs.patch_tokens`` for ``grid``.
    """
    patches = tokens[1:, _LAST_LAYER]
    patches = patches / np.linalg.norm(patches, axis=1, keepdims=True)
    weights = np.exp((patches @ patches.T - 1) / _TEMPERATURE)
    np.fill_diagonal(weights, 0)
    votes = cv2.resize(logits, grid, interpolation=cv2.INTER_AREA)
    means = (weights @ votes.ravel() / weights.sum(axis=1)).reshape(votes.shape)
    return np.asarray(cv2.resize(means, logits.shape[::-1]), np.float32)

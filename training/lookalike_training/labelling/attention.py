"""Where people would look in a photo: a linear probe on DINOv2's patches, fitted to recorded gaze."""

from collections.abc import Iterable

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels

_RIDGE = 0.5
"""For each patch that the probe is fitted on."""


def fit_probe(examples: Iterable[tuple[Floats, Pixels]]) -> Floats:
    """Ridge regression from pairs of patch tokens (rows, columns, features) and a uint8 attention map."""
    rows, targets = [], []
    for patches, attention in examples:
        rows.append(_with_position(patches)[::2])
        coarse = cv2.resize(attention, patches.shape[1::-1], interpolation=cv2.INTER_AREA)
        # The root keeps a few bright faces from deciding the whole fit.
        targets.append(np.sqrt(coarse.ravel()[::2] / np.float32(255)))
    inputs = np.concatenate(rows)
    penalty = _RIDGE * len(inputs) * np.eye(inputs.shape[1])
    return np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ np.concatenate(targets)).astype(np.float32)


def predict_attention(probe: Floats, patches: Floats) -> Floats:
    """A non-negative map (rows, columns)."""
    attention: Floats = np.square((_with_position(patches) @ probe).clip(0.01)).reshape(patches.shape[:2])
    return attention


def _with_position(patches: Floats) -> Floats:
    """Adds a constant and the distance from the centre, both so large that the ridge leaves them free."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, count) for count in patches.shape[:2]), indexing="ij")
    position = 30 * np.dstack([np.ones_like(x), x * x, y * y])
    return np.concatenate([patches, position], axis=2, dtype=np.float32).reshape(x.size, -1)

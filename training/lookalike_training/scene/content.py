"""The scene network's output ``content``: pooled features of the frozen trunk, and a fitted projection."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn
from torch.nn import functional

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.scene.trunk import CHANNELS, CLASSES, Levels, Trunk
from lookalike_vision.scene_network import CONTENT_LENGTH, input_size
from lookalike_vision.shrinking import shrink, size_of

_LENGTHS = (CHANNELS["wide32"], CHANNELS["wide16"], CLASSES)
"""Of the parts of a summary: objects, textures and classes."""
_WEIGHTS = (1, 0.9, 0.85)
"""More of the textures finds the same place better, and more of the classes the same kind of thing."""
_OBJECTS_POWER = 0.7
_CLASSES_TEMPERATURE = 3.5
_WHITENING_POWER = 0.35
_WINDOW = 16


def summary(levels: Levels, trunk: Trunk) -> Tensor:
    """(batch, sum of ``_LENGTHS``): three vectors of unit length.

    They are the mean of the last map and the root mean square of the one before it, both weighted towards
    the picture's middle, and the softened chances of ImageNet's classes.
    """
    objects = _centre_mean(levels.wide32)
    textures = _centre_mean(levels.wide16.relu().square()).sqrt()
    logits = trunk.classifier(functional.adaptive_avg_pool2d(levels.wide32, 1).flatten(1))
    parts = (
        objects.sign() * objects.abs() ** _OBJECTS_POWER,
        textures,
        (logits / _CLASSES_TEMPERATURE).softmax(1),
    )
    return torch.cat([functional.normalize(part) for part in parts], dim=1)


def _centre_mean(features: Tensor) -> Tensor:
    arch = torch.sin((torch.arange(_WINDOW, device=features.device) + 0.5) * (math.pi / _WINDOW))
    window = functional.interpolate(torch.outer(arch, arch)[None, None], features.shape[2:], mode="bilinear")
    return functional.adaptive_avg_pool2d(features * window, 1).flatten(1)


@torch.no_grad()
def summaries(trunk: Trunk, pictures: Iterable[Pixels], area: int) -> Floats:
    """(pictures, length) for uint8 RGB pictures of any sizes, each seen as in serving."""
    waiting: dict[tuple[int, int], dict[int, Pixels]] = {}
    done: dict[int, Floats] = {}

    def run(batch: dict[int, Pixels]) -> None:
        vectors = summary(trunk(torch.from_numpy(np.stack(list(batch.values())))), trunk)
        done.update(zip(batch, vectors.numpy(), strict=True))

    for number, pixels in enumerate(pictures):
        size = input_size(size_of(pixels), area)
        waiting.setdefault(size, {})[number] = shrink(pixels, size)
        if len(waiting[size]) == 16:
            run(waiting.pop(size))
    for batch in waiting.values():
        run(batch)
    return np.stack([done[number] for number in range(len(done))])


def projection(pairs: Floats) -> nn.Linear:
    """From summaries to ``content``, fitted to (photos, 2, length) summaries of two views of each photo.

    It shrinks the directions in which two views of one photo differ, weighs the parts, keeps the main axes
    and partly whitens them.
    """
    mean = pairs.mean(axis=(0, 1))
    blocks = []
    parts = np.split(pairs - mean, np.cumsum(_LENGTHS[:-1]), axis=2)
    for number, (part, weight) in enumerate(zip(parts, _WEIGHTS, strict=True)):
        # The classes are left as they are: where two views disagree on them, both guesses are worth keeping.
        block = np.eye(CLASSES, dtype=np.float32) if number == 2 else _ignoring(part[:, 0] - part[:, 1])
        blocks.append(block * weight / np.linalg.norm(part.reshape(-1, len(block)) @ block, axis=1).mean())
    matrix = block_diag(*blocks)
    vectors = (pairs - mean).reshape(-1, len(mean))
    variances, axes = np.linalg.eigh(matrix.T @ (vectors.T @ vectors / len(vectors)) @ matrix)
    matrix = matrix @ (axes[:, -CONTENT_LENGTH:] / variances[-CONTENT_LENGTH:] ** _WHITENING_POWER)
    layer = nn.Linear(*matrix.shape)
    layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(-mean @ matrix)})
    return layer


def _ignoring(differences: Floats) -> Floats:
    """A square matrix that shrinks the directions of (photos, length) differences."""
    variances, axes = np.linalg.eigh(differences.T @ differences)
    matrix: Floats = axes / np.sqrt(variances + variances.mean())  # The least variances are mostly noise.
    return matrix

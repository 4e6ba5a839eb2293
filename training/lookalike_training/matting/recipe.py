"""The matting network's batches, losses and export."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookalike_core.arrays import Pixels
from lookalike_training.export import export
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.matting.composites import PATCH, composite, patch_at
from lookalike_training.matting.model import MattingNetwork
from lookalike_training.matting.outlined import Outlined
from lookalike_training.matting.shapes import Shape

STEPS = 40_000
SHAPES = 2_000
_COMPOSITES, _REAL = 6, 2
"""The patches of each kind in a batch."""


def fit(
    model: MattingNetwork,
    shapes: Sequence[Shape],
    photos: Sequence[Pixels],
    views: Sequence[Outlined],
    run: Run,
    out: Path,
) -> None:
    """Train on composites of ``shapes`` and ``photos``, and on ``views``. Each checkpoint writes ``out``."""

    def draw(rng: np.random.Generator) -> dict[str, Pixels]:
        drawn = [composite(rng, shapes[one], photos) for one in rng.integers(len(shapes), size=_COMPOSITES)]
        real = [patch_at(rng, *views[one]) for one in rng.integers(len(views), size=_REAL)]
        return {"patches": np.stack([*drawn, *real])}

    def losses(batch: Batch, _step: int) -> dict[str, Tensor]:
        patches = batch["patches"].permute(0, 3, 1, 2)
        planes, truth, known = patches[:, :5] / 255, patches[:, 5:6] / 255, 1.0 - patches[:, 6:]
        with torch.autocast(planes.device.type, torch.bfloat16):
            alpha, coarse = model(planes)
        # Overshooting a clear or a solid pixel costs nothing, so that clipping makes those exactly 0 and 1.
        error = (alpha - truth) * known
        error = error * ~((truth == 0) & (error < 0) | (truth == 1) & (error > 0))
        small_truth, small_known = (functional.avg_pool2d(plane, 4) for plane in (truth, known))
        return {
            "alpha": 10 * error.abs().mean(),
            "gradient": 7 * (error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()),
            "coarse": 2 * functional.binary_cross_entropy(coarse, small_truth, small_known),
        }

    def publish(_step: int) -> None:
        example, free = torch.zeros(1, 5, PATCH, PATCH), {2: "rows", 3: "columns"}
        export(model, {"planes": example}, ["alpha"], out, free_axes={"planes": free})

    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    train([Learner(model, losses, learning_rate=4e-3)], draw, run, publish)

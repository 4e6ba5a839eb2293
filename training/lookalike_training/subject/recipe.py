"""From views to ``subject.onnx``."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.export import export
from lookalike_training.labelling.features import STEP, WIDE
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.sampling import batches_of_one_shape
from lookalike_training.subject.model import SubjectNetwork
from lookalike_training.subject.views import View
from lookalike_vision.masks.subject_inputs import CELLS, prompt_planes

STEPS = 1600
_BATCH = 12
_PROMPTED_SHARE = 0.45


def fit(model: SubjectNetwork, views: list[View], run: Run, out: Path) -> None:
    """Train, and write the model to ``out`` at each checkpoint."""
    choose = batches_of_one_shape(views, lambda view: view.grid, _BATCH)

    def draw(rng: Generator) -> dict[str, NDArray[Any]]:
        chosen = choose(rng)
        prompts, masks = zip(*(_task(rng, view) for view in chosen), strict=True)
        return {
            "tokens": np.stack([view.tokens for view in chosen]),
            "pixels": np.stack([view.pixels[..., rng.permutation(3)] for view in chosen]),
            "prompt": np.stack(prompts),
            "mask": np.stack(masks)[:, None],
        }

    def losses(batch: Batch, _: int) -> dict[str, Tensor]:
        with torch.autocast(batch["mask"].device.type, torch.bfloat16):
            fine, rough = model(batch["tokens"].bfloat16().mul_(STEP), batch["pixels"], batch["prompt"])
        return _losses(fine, rough.float(), batch["mask"] / 255)

    train([Learner(model, losses, 2e-3, weight_decay=0.1)], draw, run, on_save=lambda _: save(model, out))


def save(model: SubjectNetwork, path: Path) -> None:
    columns, rows = WIDE
    inputs = {
        "tokens": torch.zeros(1, 1 + rows * columns, model.narrow.in_features),
        "pixels": torch.zeros(1, CELLS * rows, CELLS * columns, 3, dtype=torch.uint8),
        "prompt": torch.zeros(1, 2, rows, columns),
    }
    free_axes = {
        "tokens": {1: "tokens"},
        "pixels": {1: "height", 2: "width"},
        "prompt": {2: "rows", 3: "columns"},
    }
    export(model, inputs, ["subject", "rough"], path, metadata={"kind": "subject"}, free_axes=free_axes)


def _task(rng: Generator, view: View) -> tuple[Floats, Pixels]:
    """A prompt and its answer: none and the subject, or a loose box or a point and one object."""
    if not view.objects or rng.random() >= _PROMPTED_SHARE:
        return prompt_planes(view.grid, np.zeros(0)), view.subject
    mask, size = view.objects[rng.integers(len(view.objects))], view.subject.shape[::-1]
    if rng.random() < 0.45:
        x, y, width, height = cv2.boundingRect(mask >> 7)
        slack = rng.normal(0.04, 0.05, 4) * (-width, -height, width, height)
        box = (np.array([x, y, x + width, y + height]) + slack) / (size * 2)
        return prompt_planes(view.grid, box), mask
    # People click well inside a thing more often than at its edge.
    depth = cv2.distanceTransform(mask >> 7, cv2.DIST_L1, 3).clip(0, 30).ravel().astype(float)
    row, column = divmod(rng.choice(depth.size, p=depth / depth.sum()), size[0])
    return prompt_planes(view.grid, np.array([column + 0.5, row + 0.5]) / size), mask


def _losses(fine: Tensor, rough: Tensor, mask: Tensor) -> dict[str, Tensor]:
    coarse = functional.avg_pool2d(mask, CELLS)
    near_edge = (functional.interpolate(coarse, scale_factor=CELLS, mode="bilinear") - mask).abs()
    probability = fine.sigmoid()
    shared = (probability * mask).sum((1, 2, 3))
    return {
        "pixels": functional.binary_cross_entropy_with_logits(fine, mask, 1 + 6 * near_edge),
        "overlap": (1 - (shared + 1) / ((probability + mask).sum((1, 2, 3)) - shared + 1)).mean(),
        "rough": 0.3 * functional.binary_cross_entropy_with_logits(rough, coarse),
    }

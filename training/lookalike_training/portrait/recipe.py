"""From photos to ``portrait.onnx``."""

from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from lookalike_core.arrays import Pixels
from lookalike_training.export import export
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.portrait.losses import portrait_losses
from lookalike_training.portrait.model import PortraitNetwork
from lookalike_training.portrait.photos import Photos
from lookalike_training.portrait.samples import Sampler
from lookalike_training.portrait.warm_start import load_exported
from lookalike_vision.portraits.canonical_face import average_masks, mean_mask_to_text

STEPS = 7000
_NORMS_FIXED_FROM = 0.5
_RATES_FROM_IMAGENET, _RATES_FROM_START = (3e-3, 0.17), (1.5e-3, 0.3)
"""The peak learning rate, and the share of it that the backbone gets."""


def fit(model: PortraitNetwork, photos: Photos, run: Run, out: Path, start: Path | None = None) -> None:
    """Train, and write the model to ``out`` at each checkpoint. ``start`` is an earlier ``portrait.onnx``."""
    if start:
        load_exported(model, start)
    portraits = photos.drawn + photos.large
    mean_mask = average_masks((photo.mask, photo.landmarks[0]) for photo in portraits if len(photo.landmarks))
    sampler = Sampler(photos)
    steps = count(torch.load(run.checkpoint, map_location="cpu")["step"] if run.checkpoint.exists() else 0)

    def losses(batch: Batch, step: int) -> dict[str, Tensor]:
        # Upright and wide batches hold different pictures, so the norms end on their running statistics.
        # A start file has no statistics for its norms, so they stay fixed throughout.
        model.train(not start and step < _NORMS_FIXED_FROM * run.steps)
        with torch.autocast(batch["mask"].device.type, torch.bfloat16):
            outputs = model(batch["pixels"], batch["guide"])
        return portrait_losses(outputs, batch["mask"], batch["trust"], batch["gaps"])

    rate, backbone_share = _RATES_FROM_START if start else _RATES_FROM_IMAGENET
    train(
        [Learner(model, losses, rate, {"backbone": backbone_share}, weight_decay=0.02)],
        lambda rng: sampler.batch(rng, next(steps) / run.steps, mean_mask),
        run,
        on_save=lambda _: save(model, mean_mask, out),
    )


def save(model: PortraitNetwork, mean_mask: Pixels, path: Path) -> None:
    export(
        model,
        {"pixels": torch.zeros(1, 256, 192, 3, dtype=torch.uint8), "guide": torch.zeros(1, 3, 32, 24)},
        ["person", "anybody", "rough"],
        path,
        metadata={"mean_mask": mean_mask_to_text(mean_mask)},
        free_axes={"pixels": {1: "rows", 2: "columns"}, "guide": {2: "guide_rows", 3: "guide_columns"}},
    )

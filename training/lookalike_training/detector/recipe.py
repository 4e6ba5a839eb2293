"""From labelled photos to ``object_finder.onnx``."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lookalike_training.detector.composites import composite, cut_outs
from lookalike_training.detector.labelling import Labelled
from lookalike_training.detector.model import Detector
from lookalike_training.export import export
from lookalike_training.labelling.features import STEP, WIDE, cached_tokens, grid_of
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.sampling import batches_of_one_shape
from lookalike_vision.detection import KINDS, patch_centres
from lookalike_vision.geometry import Size

STEPS = 6000
_BATCH = 12
_CUT_OUTS = 400
_CLOSE_UP_SHARE = 0.4
_SPREAD = 0.2
"""The deviation of the Gaussian round a box's centre, as a share of the box's sides."""

Sample = dict[str, NDArray[Any]]


def views_of(photos: Sequence[Labelled]) -> Iterator[Labelled]:
    """The photos, close-ups of some, and composites. DINOv2 sees each once, so they are fixed."""
    rng = np.random.default_rng(0)
    for photo in photos:
        yield photo
        if rng.random() < _CLOSE_UP_SHARE and photo.certainties.any():
            size = photo.pixels.shape[1::-1]
            box = photo.boxes[
                (photo.certainties * np.prod(photo.boxes[:, 2:] - photo.boxes[:, :2], 1)).argmax()
            ]
            window = (box + rng.uniform(0.02, 0.25, 4) * (-1, -1, 1, 1)).clip(0, 1)
            yield photo.cropped(*np.rint(window * (size * 2)).astype(int))
    things = cut_outs([photos[at] for at in rng.permutation(len(photos))], _CUT_OUTS)
    for _ in range(len(photos) * 2 // 3):
        yield composite(rng, photos, things)


def sample_of(view: Labelled, work: Path) -> Sample:
    grid = grid_of(view.pixels)
    tokens = cached_tokens(view.pixels, grid, work)[1:].reshape(grid.height, grid.width, -1)
    return {"tokens": tokens, **targets(view, grid)}


def targets(view: Labelled, grid: Size) -> Sample:
    """For each patch, as in TTFNet (Liu et al., 2020): the heat of each kind, and the box to give.

    ``weight`` makes a large box count a little more than a small one. ``taught`` is 0 in doubtful boxes.
    """
    centres, shape = patch_centres(grid), grid[::-1]
    heat, reach = np.zeros((*shape, len(KINDS))), np.ones((*shape, 4))
    weight, taught, nearest = np.zeros(shape), np.ones(shape), np.zeros(shape)
    for box, kind, certainty in zip(view.boxes, view.kinds, view.certainties, strict=True):
        deviations = np.maximum(_SPREAD * (box[2:] - box[:2]), np.divide(0.4, grid))
        bell = np.exp(-(((centres - (box[:2] + box[2:]) / 2) / deviations) ** 2).sum(axis=2) / 2)
        bell /= bell.max()
        if not certainty:
            taught[bell > 0.3] = 0
            continue
        own = bell > np.maximum(nearest, 0.2)
        total = bell[bell > 0.2].sum()
        nearest[own], weight[own] = bell[own], certainty * bell[own] / total**0.7
        reach[own] = ((np.tile(centres, 2) - box) * (1, 1, -1, -1) * (grid * 2))[own]
        heat[..., kind] = np.maximum(heat[..., kind], certainty * bell)
    planes = {"heat": heat, "reach": reach, "weight": weight, "taught": np.maximum(taught, nearest > 0)}
    return {name: plane.astype(np.float32) for name, plane in planes.items()}


def fit(model: Detector, samples: Sequence[Sample], run: Run, out: Path) -> None:
    """Train, and write the model to ``out`` at each checkpoint."""
    choose = batches_of_one_shape(samples, lambda sample: sample["weight"].shape, _BATCH)

    def draw(rng: Generator) -> Sample:
        chosen = choose(rng)
        chosen[::2] = map(_mirrored, chosen[::2])
        return {name: np.stack([one[name] for one in chosen]) for name in chosen[0]}

    def losses(batch: Batch, _: int) -> dict[str, Tensor]:
        with torch.autocast(batch["heat"].device.type, torch.bfloat16):
            logits, reach = model(batch["tokens"].bfloat16().mul_(STEP))
        things = batch["weight"].sum() + 1
        # The quality focal loss of Li et al. (2020).
        errors = functional.binary_cross_entropy_with_logits(logits, batch["heat"], reduction="none")
        errors = errors * (logits.sigmoid() - batch["heat"]) ** 2 * batch["taught"][..., None]
        return {
            "heat": errors.sum() / things,
            "boxes": 2 * ((1 - _generalised_iou(reach, batch["reach"])) * batch["weight"]).sum() / things,
        }

    train([Learner(model, losses, 2e-3, weight_decay=0.15)], draw, run, on_save=lambda _: save(model, out))


def save(model: Detector, path: Path) -> None:
    inputs = {"tokens": torch.zeros(1, WIDE.height, WIDE.width, model.narrow.in_features)}
    export(model, inputs, ["logits", "reach"], path, free_axes={"tokens": {1: "rows", 2: "columns"}})


def _mirrored(sample: Sample) -> Sample:
    """Mirrored tokens are close to those of the mirrored picture, and cost nothing."""
    flipped = {name: plane[:, ::-1] for name, plane in sample.items()}
    return flipped | {"reach": flipped["reach"][..., [2, 1, 0, 3]]}


def _generalised_iou(one: Tensor, other: Tensor) -> Tensor:
    """Of boxes that are given by their reach from the same point."""

    def area(reach: Tensor) -> Tensor:
        return (reach[..., :2] + reach[..., 2:]).clamp(min=0).prod(-1)

    shared, hull = area(torch.minimum(one, other)), area(torch.maximum(one, other))
    union = area(one) + area(other) - shared
    return shared / union - (hull - union) / hull

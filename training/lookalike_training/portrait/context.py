"""From photos to ``portrait_context.onnx``, the decoder on DINOv2 that helps with hard scenes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.export import export
from lookalike_training.labelling.features import STEP, cached_tokens
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.portrait.losses import portrait_losses
from lookalike_training.portrait.photos import Photo, Photos
from lookalike_training.portrait.samples import Sampler, enclosed_background
from lookalike_training.portrait.views import relight
from lookalike_training.sampling import batches_of_one_shape
from lookalike_training.subject.model import TOKEN_WIDTH, SubjectNetwork
from lookalike_vision.geometry import Size
from lookalike_vision.masks.subject_inputs import CELLS, PATCH_PIXELS, at_cells

STEPS = 5000
_BATCH = 16
_WIDE, _UPRIGHT = Size(21, 15), Size(15, 21)
"""The grids of patches. Only two are used, so that pictures can share a batch."""
_MOST_EMPTY_SHARE = 0.6
"""At most this many whole photos of nobody are used for each one of people."""

_View = dict[str, NDArray[Any]]


class ContextNetwork(nn.Module):
    """The subject network's design without a prompt, and with a verdict on whether anybody is there."""

    def __init__(self) -> None:
        super().__init__()
        self.decoder = SubjectNetwork()
        self.verdict = nn.Linear(TOKEN_WIDTH, 1)
        nn.init.zeros_(self.verdict.weight)

    def forward(self, tokens: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of: a person at each pixel of ``pixels``, anybody in the picture, a person at each patch."""
        no_prompt = torch.zeros_like(pixels[:, ::CELLS, ::CELLS, :2], dtype=torch.float32).permute(0, 3, 1, 2)
        fine, rough = self.decoder(tokens, pixels, no_prompt)
        # The class token knows what kind of picture this is. It is damped, or it learns photos by heart.
        kind = self.verdict(0.05 * functional.dropout(tokens[:, 0], 0.5, self.training))
        return fine, kind + rough.amax((2, 3)), rough


def fit_context(model: ContextNetwork, photos: Photos, run: Run, out: Path) -> None:
    """Train, and write the model to ``out`` at each checkpoint. Tokens are kept beside the checkpoint."""
    views = _views(photos, run.checkpoint.parent)
    print(f"{len(views)} views", flush=True)
    choose = batches_of_one_shape(views, lambda view: view["pixels"].shape, _BATCH)

    def draw(rng: Generator) -> _View:
        chosen = choose(rng)
        batch = {name: np.stack([view[name] for view in chosen]) for name in chosen[0]}
        return batch | {"pixels": batch["pixels"][..., rng.permutation(3)].copy()}

    def losses(batch: Batch, _: int) -> dict[str, Tensor]:
        with torch.autocast(batch["mask"].device.type, torch.bfloat16):
            outputs = model(batch["tokens"].bfloat16().mul_(STEP), batch["pixels"])
        return portrait_losses(outputs, *(batch[name][:, None] / 255 for name in ("mask", "trust", "gaps")))

    train([Learner(model, losses, 2e-3, weight_decay=0.1)], draw, run, on_save=lambda _: _save(model, out))


def _views(photos: Photos, work: Path) -> list[_View]:
    """Whole photos, and as many made-up views again. DINOv2 sees each once, so they can't vary by step."""
    sampler, people = Sampler(photos), photos.everyday or photos.drawn
    shares = {
        sampler.real_scene: 0.8,
        sampler.nobody: 0.3,
        sampler.composite: 0.15,
        sampler.small_figure: 0.15,
        sampler.full_body: 0.2,
        sampler.close_up: 0.2,
    }
    whole = people + photos.empty[: max(1, round(_MOST_EMPTY_SHARE * len(people)))]
    views = [_view(photo, work) for photo in whole]
    for number, (make, share) in enumerate(shares.items()):
        upright_share = 0.8 if make in (sampler.full_body, sampler.close_up) else 0.35
        for seed in range(round(share * len(people))):
            rng = np.random.default_rng([number, seed])
            grid = _UPRIGHT if rng.random() < upright_share else _WIDE
            photo = make(rng, Size(grid.width * PATCH_PIXELS, grid.height * PATCH_PIXELS))
            views.append(_view(relight(rng, photo, 0.7), work))
    return views


def _view(photo: Photo, work: Path) -> _View:
    grid = _WIDE if photo.mask.shape[1] >= photo.mask.shape[0] else _UPRIGHT
    planes = {"pixels": photo.pixels, "mask": photo.mask, "trust": photo.trust}
    view = {name: at_cells(plane, grid) for name, plane in planes.items()}
    return view | {
        "gaps": enclosed_background(view["mask"]),
        "tokens": cached_tokens(photo.pixels, grid, work),
    }


def _save(model: ContextNetwork, path: Path) -> None:
    columns, rows = _WIDE
    inputs = {
        "tokens": torch.zeros(1, 1 + rows * columns, TOKEN_WIDTH),
        "pixels": torch.zeros(1, CELLS * rows, CELLS * columns, 3, dtype=torch.uint8),
    }
    free_axes = {"tokens": {1: "tokens"}, "pixels": {1: "height", 2: "width"}}
    outputs = ["person", "anybody", "rough"]
    export(model, inputs, outputs, path, metadata={"kind": "portrait_context"}, free_axes=free_axes)

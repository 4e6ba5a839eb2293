"""DINOv2 as a teacher: a small head on its frozen features labels what the photos lack."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import separable
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.scene import losses
from lookalike_training.scene.dinov2 import GRID, dinov2_tokens
from lookalike_training.scene.examples import Example, Layer
from lookalike_training.scene.light import TEACHER_FEATURES, PositionPrior
from lookalike_vision.decoding import resize
from lookalike_vision.geometry import Size

_MAPS = (24, 32)
_HEAD_STEPS = 800
_LABEL_TRUST = 0.5
_TEACHER_SHARE = 0.3


def taught(examples: Sequence[Example], folder: Path, device: str) -> list[Example]:
    """The examples with every layer. ``folder`` keeps the features and the head for a resumed run."""
    tokens = dinov2_tokens([example.path for example in examples], folder / "dinov2", device)
    features = [each[1:].view(*GRID, -1).permute(2, 0, 1) for each in tokens]
    head = _Head(len(features[0]))
    _fit(head, features, examples, Run(_HEAD_STEPS, folder / "teacher.pt", device, save_every=400))
    patches = torch.cat([each[1::7] for each in tokens[::2]]).float()
    centre, axes = patches.mean(0), torch.linalg.eigh(patches.T.cov())[1][:, -TEACHER_FEATURES:]

    @torch.no_grad()
    def completed(example: Example, seen: Tensor) -> Example:
        attention, subject = head(torch.stack([seen, seen.flip(-1)]))
        attention, subject = ((maps[:1] + maps[1:].flip(-1)) / 2 for maps in (attention, subject.sigmoid()))
        layers = {
            "attention": Layer((attention / attention.max()).numpy(), _LABEL_TRUST),
            "subject": Layer(subject.numpy(), _LABEL_TRUST),
            "features": Layer(torch.einsum("chw,ck->khw", seen - centre[:, None, None], axes).numpy()),
        }
        labelled = dict(example.layers)
        if "attention" in labelled:
            labelled["attention"] = _steadied(labelled["attention"], layers["attention"])
        return replace(example, layers=layers | labelled)

    return [completed(example, seen.float()) for example, seen in zip(examples, features, strict=True)]


def _steadied(people: Layer, guess: Layer) -> Layer:
    """A map from a dozen viewers is noisy. The teacher's, mixed in, stands for more of them."""
    seen = people.values[0]
    guessed = resize(guess.values[0], Size(*seen.shape[::-1])).clip(0)
    mixed = (1 - _TEACHER_SHARE) * seen + _TEACHER_SHARE * guessed * (seen.sum() / guessed.sum())
    return Layer((mixed / mixed.max())[None])


class _Head(nn.Module):
    def __init__(self, channels: int, width: int = 64) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout2d(0.15), nn.Conv2d(channels, width, 1), nn.ReLU())
        self.whole = nn.Conv2d(width, width, 1)
        self.prior = PositionPrior(width)
        self.blend = nn.Sequential(separable(width, width, 5), separable(width, width, 5))
        self.maps = nn.Sequential(nn.Conv2d(width, 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Attention with a peak of 1, and the subject's logits."""
        local = self.narrow(features)
        placed = self.prior(local + self.whole(local.mean((2, 3), keepdim=True)))
        attention, subject = self.maps(local + self.blend(placed)).unbind(1)
        return (attention - attention.amax((1, 2), keepdim=True)).exp(), subject


def _fit(head: _Head, features: Sequence[Tensor], examples: Sequence[Example], run: Run) -> None:
    pools = {
        name: [index for index, example in enumerate(examples) if name in example.layers]
        for name in ("attention", "subject")
    }

    def draw(rng: np.random.Generator) -> Batch:
        picks = {name: rng.choice(pools[name], count) for name, count in (("attention", 20), ("subject", 12))}
        batch = {
            "features": torch.stack(
                [features[index] for index in np.concatenate(list(picks.values()))]
            ).float()
        }
        for name, indices in picks.items():
            maps = [resize(examples[index].layers[name].values[0], Size(*_MAPS[::-1])) for index in indices]
            batch[name] = torch.from_numpy(np.stack(maps))
        return {name: values.flip(-1) for name, values in batch.items()} if rng.random() < 0.5 else batch

    def terms(batch: Batch, step: int) -> dict[str, Tensor]:
        attention, subject = head(batch["features"])
        first = len(batch["attention"])
        return {
            "attention": losses.distribution_loss(attention[:first], batch["attention"]).mean(),
            "subject": functional.binary_cross_entropy_with_logits(subject[first:], batch["subject"]),
        }

    train([Learner(head, terms, 3e-3, weight_decay=0.1)], draw, run)

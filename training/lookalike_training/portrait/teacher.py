"""Masks for unlabelled photos, from a small head on frozen DINOv2 features.

The labelled portraits show one person who faces the camera. DINOv2's features carry what they teach over to
backs, crowds, riders and diners, which the light network could not do alone. The masks are model-labelled
and coarse, so their edges get little weight.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import normalise
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.portrait.composites import add_people, pick
from lookalike_training.portrait.photos import Photo, Photos, without_people
from lookalike_training.portrait.views import frame
from lookalike_vision.geometry import Size

_MODEL = "facebook/dinov2-small"
_LAYERS = (7, 12)
_PATCH = 14
_PATCHES = 336
_CELLS = 4
"""The head answers for this many cells along each side of a patch."""
_STEPS = 900


def teach(photos: Photos, work: Path) -> list[Photo]:
    """The unlabelled photos with masks and trust. Features and heads are kept in ``work`` for a rerun."""
    labelled = _lessons(photos)
    features = _describe(labelled + photos.unlabelled, work / "features")
    first = _fit(labelled, features, work / "teacher-1.pt")
    guessed = [_label(first, photo, features[photo.name]) for photo in photos.unlabelled]
    # A second head also learns from the first one's sure answers, and from the faces that it missed.
    second = _fit(labelled + [_with_faces(photo) for photo in guessed], features, work / "teacher-2.pt")
    return [_label(second, photo, features[photo.name]) for photo in photos.unlabelled]


def _lessons(photos: Photos) -> list[Photo]:
    chance = np.random.default_rng(0)
    things = [without_people(photo) for photo in photos.things[::2]]
    backdrops = (frame(chance, pick(chance, things), Size(320, 240), (1.0, 1.5)) for _ in range(100))
    groups = [
        replace(add_people(chance, backdrop, photos), name=f"group_{number}")
        for number, backdrop in enumerate(backdrops)
    ]
    statues = [without_people(photo) for photo in photos.statues]
    return 3 * photos.everyday_people + 3 * statues + things + photos.close_ups[::24] + groups


def _describe(photos: Sequence[Photo], folder: Path) -> dict[str, Tensor]:
    """float16 (rows, columns, 768) for each photo's name."""
    from transformers import AutoModel

    dino = AutoModel.from_pretrained(_MODEL).eval()
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        if (path := folder / f"{photo.name}.npy").exists():
            continue
        height, width = photo.mask.shape
        rows = round(math.sqrt(_PATCHES * height / width))
        columns = round(_PATCHES / rows)
        pixels = cv2.resize(photo.pixels, (columns * _PATCH, rows * _PATCH), interpolation=cv2.INTER_AREA)
        with torch.no_grad():
            layers = dino(normalise(torch.from_numpy(pixels)[None]), output_hidden_states=True).hidden_states
            patches = torch.cat([dino.layernorm(layers[depth][0, 1:]) for depth in _LAYERS], dim=1)
        np.save(path, patches.view(rows, columns, -1).half().numpy())
    return {photo.name: torch.from_numpy(np.load(folder / f"{photo.name}.npy")) for photo in photos}


class _Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch = nn.Sequential(nn.LayerNorm(768), nn.Linear(768, 64), nn.GELU(), nn.Dropout(0.1))
        self.around = nn.Sequential(
            nn.Conv2d(64, 48, 3, padding=1, padding_mode="replicate"),
            nn.GELU(),
            nn.Conv2d(48, _CELLS**2, 1),
            nn.PixelShuffle(_CELLS),
        )

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.around(self.patch(features.float()).permute(2, 0, 1))
        return logits[0]


def _fit(lessons: Sequence[Photo], features: dict[str, Tensor], checkpoint: Path) -> _Head:
    torch.manual_seed(0)
    head = _Head()

    def loss(photo: Photo) -> Tensor:
        logits = head(features[photo.name])
        mask, trust = (
            torch.from_numpy(cv2.resize(plane, logits.shape[::-1], interpolation=cv2.INTER_AREA)) / 255
            for plane in (photo.mask, photo.trust)
        )
        return functional.binary_cross_entropy_with_logits(logits, mask, trust)

    def losses(batch: Batch, _: int) -> dict[str, Tensor]:
        return {"teacher": torch.stack([loss(lessons[int(number)]) for number in batch["lessons"]]).mean()}

    train(
        [Learner(head, losses, 2e-3, weight_decay=0.1)],
        lambda chance: {"lessons": chance.integers(len(lessons), size=6)},
        Run(_STEPS, checkpoint, save_every=_STEPS),
    )
    return head


def _label(head: _Head, photo: Photo, features: Tensor) -> Photo:
    with torch.no_grad():
        logits = cv2.resize(head(features).numpy(), photo.mask.shape[::-1])
    person = 1 / (1 + np.exp(-logits))
    trust = np.clip((np.abs(2 * person - 1) - 0.4) / 0.5, 0.05, 1)
    sharpened = person**2 / (person**2 + (1 - person) ** 2)
    return replace(photo, mask=(255 * sharpened + 0.5).astype(np.uint8), trust=(255 * trust).astype(np.uint8))


def _with_faces(photo: Photo) -> Photo:
    """Where the teacher half sees a person, a detected face with the chest below it settles the matter."""
    sure = np.zeros_like(photo.mask)
    for face in photo.landmarks:
        centre, down = face.mean(axis=0), face[3:].mean(axis=0) - face[:2].mean(axis=0)
        ends = np.rint([centre, centre + 3 * down]).astype(int).tolist()
        cv2.line(sure, ends[0], ends[1], 255, max(1, round(1.5 * math.hypot(*down))))
    sure[photo.mask < 10] = 0
    return replace(photo, mask=np.maximum(photo.mask, sure), trust=np.maximum(photo.trust, sure))

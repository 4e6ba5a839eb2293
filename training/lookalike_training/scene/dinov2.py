"""DINOv2's features of each training photo, computed once and kept on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lookalike_core.arrays import Pixels
from lookalike_training.backbone import normalise
from lookalike_training.files import written_whole
from lookalike_vision.decoding import decode, resize
from lookalike_vision.geometry import Size
from lookalike_vision.pretrained import DINOV2

GRID = (12, 16)
"""The rows and columns of its patches."""

_PATCH = 14
_SAVE_EVERY = 500


def dinov2_tokens(photos: Sequence[Path], folder: Path, device: str) -> list[Tensor]:
    """For each photo, float16 (1 + patches, 384): the class token, then the patches of ``GRID`` by rows.

    ``folder`` keeps them by the photos' stems, and the model is loaded only if it lacks one.
    """
    known: dict[str, Tensor] = {}
    for part in folder.glob("*.pt"):
        known |= torch.load(part, mmap=True)
    if lacking := [photo for photo in photos if photo.stem not in known]:
        from transformers import AutoModel  # It takes seconds to import.

        model = AutoModel.from_pretrained(DINOV2.repository, revision=DINOV2.revision, dtype=torch.bfloat16)
        model.to(device)
        for start in range(0, len(lacking), _SAVE_EVERY):
            batch = lacking[start : start + _SAVE_EVERY]
            seen = {photo.stem: _tokens(model, decode(photo).pixels) for photo in batch}
            with written_whole(folder / f"{len(known)}.pt") as file:
                torch.save(seen, file)
            known |= seen
            print(f"DINOv2 has seen {start + len(seen):,} of {len(lacking):,} photos", flush=True)
    return [known[photo.stem] for photo in photos]


@torch.no_grad()
def _tokens(model: Any, pixels: Pixels) -> Tensor:
    """An upright photo is seen upright, and its patches are then stretched over the grid."""
    rows, columns = GRID if pixels.shape[1] >= pixels.shape[0] else GRID[::-1]
    shown = torch.tensor(resize(pixels, Size(columns * _PATCH, rows * _PATCH))[None], device=model.device)
    tokens = model(normalise(shown).bfloat16()).last_hidden_state[0].float()
    patches = functional.interpolate(tokens[1:].T.unflatten(1, (rows, columns))[None], GRID, mode="bilinear")
    return torch.cat([tokens[:1], patches[0].flatten(1).T]).half().cpu()

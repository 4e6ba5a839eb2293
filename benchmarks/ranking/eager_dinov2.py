"""DINOv2 as its model card runs it: the checkpoint's own preprocessing and class token, in eager PyTorch."""

from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from lookalike_core.arrays import Floats
from lookalike_vision.pretrained import DINOV2


def eager_dinov2() -> Callable[[Path], Floats]:
    torch.set_num_threads(1)
    processor = AutoImageProcessor.from_pretrained(DINOV2.repository, revision=DINOV2.revision)
    model = AutoModel.from_pretrained(DINOV2.repository, revision=DINOV2.revision).eval()

    @torch.inference_mode()
    def embed(path: Path) -> Floats:
        return (
            model(**processor(images=Image.open(path), return_tensors="pt")).pooler_output[0].numpy().copy()
        )

    return embed

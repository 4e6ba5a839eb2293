"""SigLIP 2 as its model card runs it: the checkpoint's own preprocessing, in eager float PyTorch."""

from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

from lookalike_core.arrays import Floats
from lookalike_vision.pretrained import SIGLIP2


class EagerSiglip:
    """Gives unit vectors, one picture or sentence at a time, on one thread."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        self._processor = AutoProcessor.from_pretrained(SIGLIP2.repository, revision=SIGLIP2.revision)
        self._model = AutoModel.from_pretrained(SIGLIP2.repository, revision=SIGLIP2.revision).eval()

    @torch.inference_mode()
    def picture(self, path: Path) -> Floats:
        inputs = self._processor(images=Image.open(path).convert("RGB"), return_tensors="pt")
        return _unit(self._model.vision_model(**inputs).pooler_output)

    @torch.inference_mode()
    def text(self, text: str) -> Floats:
        inputs = self._processor(text=text.lower(), padding="max_length", max_length=64, return_tensors="pt")
        return _unit(self._model.text_model(inputs["input_ids"]).pooler_output)


def _unit(batch: torch.Tensor) -> Floats:
    return torch.nn.functional.normalize(batch)[0].numpy().copy()

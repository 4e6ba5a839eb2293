"""Export a DETR checkpoint: its classes and boxes, and the features that the relations head reads."""

import json
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from transformers import DetrForObjectDetection
from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d

from lookalike_training.backbone import normalise
from lookalike_training.export import export
from lookalike_training.pretrained.convolutions import quantize_backbone


class Detector(nn.Module):
    """DETR on one picture. With no padding it needs no masks, which the tracer could not follow."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.source = source
        for block in list(source.modules()):
            for (_, convolution), (name, norm) in pairwise(list(block.named_children())):
                if isinstance(norm, DetrFrozenBatchNorm2d):  # The exporter would not fold this kind.
                    convolution.weight, convolution.bias = fuse_conv_bn_weights(
                        convolution.weight,
                        None,
                        norm.running_mean,
                        norm.running_var,
                        1e-5,
                        norm.weight,
                        norm.bias,
                    )
                    setattr(block, name, nn.Identity())

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """From uint8 (1, rows, columns, 3): chances (queries, classes), boxes (queries, 4) as centre and
        size, the decoder's states (queries, width) and the encoder's (width, rows / 32, columns / 32)."""
        model = self.source.model
        maps = model.backbone.model(normalise(pixels))
        grid = model.input_projection(getattr(maps, "feature_maps", maps)[-1])
        places = model.position_embedding(grid.shape, grid.device, grid.dtype, torch.ones_like(grid[:, 0]))
        places, cells = places.flatten(2).transpose(1, 2), grid.flatten(2).transpose(1, 2)
        for layer in model.encoder.layers:
            cells = layer(cells, None, places)
        queries = model.query_position_embeddings.weight[None]
        states = torch.zeros_like(queries)
        for layer in model.decoder.layers:
            states = layer(states, None, places, queries, cells)
        states = model.decoder.layernorm(states)[0]
        chances = self.source.class_labels_classifier(states).softmax(1)[:, :-1]  # The last is "no object".
        boxes = self.source.bbox_predictor(states).sigmoid()
        return chances, boxes, states, cells.transpose(1, 2).reshape_as(grid)[0]


def export_detector(checkpoint: str, path: Path) -> None:
    source: Any = DetrForObjectDetection.from_pretrained(checkpoint, attn_implementation="eager")
    config = source.config
    metadata = {
        "classes": json.dumps([config.id2label[index] for index in range(config.num_labels)]),
        # The same for every export of a checkpoint, so that a head can name the one that it learnt from.
        "checkpoint": xxhash.xxh3_64_hexdigest(source.class_labels_classifier.weight.detach().numpy()),
    }
    export(
        Detector(source).requires_grad_(False),
        {"pixels": torch.zeros(1, 96, 128, 3, dtype=torch.uint8)},
        ["chances", "boxes", "states", "grid"],
        path,
        metadata=metadata,
        free_axes={"pixels": {1: "rows", 2: "columns"}},
    )
    quantize_backbone(path)


if __name__ == "__main__":
    export_detector(sys.argv[1], Path(sys.argv[2]))

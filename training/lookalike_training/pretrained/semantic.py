"""Export a DINOv2 checkpoint, quantised, for pictures of any shape."""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from lookalike_training.backbone import normalise
from lookalike_training.export import export
from lookalike_training.pretrained.quantizing import quantize
from lookalike_vision.features.semantic import LONGEST, PATCH, WIDTH


class Layer(nn.Module):
    """One of the checkpoint's layers on (tokens, width), with every constant factor inside a matrix."""

    def __init__(self, source: Any, heads: int) -> None:
        super().__init__()
        self.heads, self.norm1, self.norm2 = heads, source.norm1, source.norm2
        # Their names differ between releases of transformers, but not their order.
        query, key, value, output = (one for one in source.attention.modules() if isinstance(one, nn.Linear))
        self.attend = _joined((query, (WIDTH // heads) ** -0.5), (key, 1), (value, 1))
        self.output = _joined((output, source.layer_scale1.lambda1))
        self.widen, self.narrow = source.mlp.fc1, _joined((source.mlp.fc2, source.layer_scale2.lambda1))

    def forward(self, tokens: Tensor) -> Tensor:
        parts = self.attend(self.norm1(tokens)).reshape(-1, 3 * self.heads, WIDTH // self.heads)
        queries, keys, values = parts.transpose(0, 1).split(self.heads)
        seen = (queries @ keys.transpose(1, 2)).softmax(-1) @ values
        tokens = tokens + self.output(seen.transpose(0, 1).reshape(-1, WIDTH))
        result: Tensor = tokens + self.narrow(functional.gelu(self.widen(self.norm2(tokens))))
        return result


class Encoder(nn.Module):
    def __init__(self, source: Any) -> None:
        super().__init__()
        embeddings, heads = source.embeddings, source.config.num_attention_heads
        self.embed, self.norm = embeddings.patch_embeddings.projection, source.layernorm
        self.layers = nn.Sequential(*(Layer(layer, heads) for layer in source.encoder.layer))
        places, side = embeddings.position_embeddings[0], source.config.image_size // PATCH
        self.first = nn.Parameter(embeddings.cls_token[0] + places[:1])
        self.places = nn.Parameter(places[1:].reshape(side, -1))
        # Bicubic resizing of the places to each length, as matrices: ONNX Runtime's Resize is slow.
        stretches, identity = torch.zeros(LONGEST + 1, LONGEST, side), torch.eye(side)[None, None]
        for length in range(1, LONGEST + 1):
            stretches[length, :length] = functional.interpolate(identity, (length, side), mode="bicubic")[
                0, 0
            ]
        self.stretches = nn.Parameter(stretches)

    def forward(self, pixels: Tensor) -> Tensor:
        """From uint8 (1, rows, columns, 3), in whole patches, to (tokens, width), the class token first."""
        grid = self.embed(normalise(pixels))[0].permute(1, 2, 0)
        rows, columns = grid.shape[:2]
        places = (self.stretches[rows, :rows] @ self.places).reshape(rows, -1, WIDTH)
        patches = (grid + self.stretches[columns, :columns] @ places).reshape(-1, WIDTH)
        tokens: Tensor = self.norm(self.layers(torch.cat([self.first, patches])))
        return tokens


def _joined(*layers: tuple[nn.Linear, Tensor | float]) -> nn.Linear:
    """One layer whose outputs are those of all, each times its factor."""
    weight = torch.cat([(layer.weight.T * factor).T for layer, factor in layers])
    joined = nn.Linear(weight.shape[1], weight.shape[0])
    joined.weight = nn.Parameter(weight.contiguous())
    joined.bias = nn.Parameter(torch.cat([layer.bias * factor for layer, factor in layers]))
    return joined


def export_semantic(checkpoint: str, path: Path) -> None:
    source: Any = Dinov2Model.from_pretrained(checkpoint)
    width, patch = source.config.hidden_size, source.config.patch_size
    if (width, patch) != (WIDTH, PATCH):
        sys.exit(f"it is {width} wide with patches of {patch}, but DINOv2-small has {WIDTH} and {PATCH}")
    export(
        Encoder(source).requires_grad_(False),
        {"pixels": torch.zeros(1, 3 * PATCH, 4 * PATCH, 3, dtype=torch.uint8)},
        ["tokens"],
        path,
        free_axes={"pixels": {1: "rows", 2: "columns"}},
    )
    quantize(path)


if __name__ == "__main__":
    export_semantic(sys.argv[1], Path(sys.argv[2]))

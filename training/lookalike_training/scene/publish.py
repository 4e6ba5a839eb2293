"""Writes a trained generator as the ONNX file that ``lookalike_vision.scene_network`` runs."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from lookalike_training.export import export
from lookalike_vision.geometry import Size
from lookalike_vision.network import SHIPPED_WEIGHTS
from lookalike_vision.scene_network import input_size

_OUTPUTS = ("attention", "subject", "face", "points")


class _Served(nn.Module):
    def __init__(self, generator: nn.Module, all_heads: bool) -> None:
        super().__init__()
        self.generator, self._all_heads = generator, all_heads

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        outputs = self.generator(pixels)
        attention = outputs["attention"] / outputs["attention"].amax((1, 2), keepdim=True).clamp(min=1e-20)
        if not self._all_heads:
            return (attention,)
        return attention, outputs["subject"].sigmoid(), outputs["face"].sigmoid(), outputs["points"]


def publish(generator: nn.Module, area: int, path: Path, *, all_heads: bool) -> None:
    """A generator that learned only attention gets the shipped network beside it, for subject and faces."""
    size = input_size(Size(4, 3), area)
    export(
        _Served(generator, all_heads),
        {"pixels": torch.zeros(1, size.height, size.width, 3, dtype=torch.uint8)},
        _OUTPUTS if all_heads else _OUTPUTS[:1],
        path,
        metadata={"area": str(area)},
        free_axes={"pixels": {1: "height", 2: "width"}},
    )
    if not all_heads:
        model = onnx.load(path)
        shipped = onnx.compose.add_prefix_graph(onnx.load(SHIPPED_WEIGHTS / "scene.onnx").graph, "shipped.")
        model.graph.node.append(onnx.helper.make_node("Identity", ["pixels"], ["shipped.pixels"]))
        model.graph.node.extend(shipped.node)
        model.graph.initializer.extend(shipped.initializer)
        model.graph.output.extend(shipped.output[1:])
        onnx.save(model, path)

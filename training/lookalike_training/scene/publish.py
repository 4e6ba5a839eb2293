"""Writes a trained generator as the ONNX file that ``lookalike_vision.scene_network`` runs."""

from collections.abc import Collection
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from lookalike_training.export import export
from lookalike_training.scene.content import summary
from lookalike_training.scene.light import LightNetwork
from lookalike_vision.geometry import Size
from lookalike_vision.network import SHIPPED_WEIGHTS
from lookalike_vision.scene_network import input_size

OUTPUTS = ("attention", "subject", "face", "points", "content")


class _Served(nn.Module):
    def __init__(self, generator: nn.Module, names: list[str], projection: nn.Module | None) -> None:
        super().__init__()
        self.generator, self._names, self.projection = generator, names, projection

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        if isinstance(self.generator, LightNetwork):
            levels = self.generator.trunk(pixels)
            outputs = self.generator.heads(levels)
            outputs |= {name: outputs[name].sigmoid() for name in ("subject", "face")}
            if self.projection:
                outputs["content"] = self.projection(summary(levels, self.generator.trunk))
        else:
            outputs = self.generator(pixels)
            outputs["attention"] /= outputs["attention"].amax((1, 2), keepdim=True).clamp(min=1e-20)
        return tuple(outputs[name] for name in self._names)


def publish(
    generator: nn.Module, area: int, path: Path, taught: Collection[str], projection: nn.Module | None = None
) -> None:
    """Write the ``taught`` outputs, and ``content`` if there is a ``projection``.

    Any other outputs come from a copy of the shipped network, which then runs beside the generator.
    """
    size = input_size(Size(4, 3), area)
    names = [name for name in OUTPUTS if name in taught or (name == "content" and projection)]
    export(
        _Served(generator, names, projection),
        {"pixels": torch.zeros(1, size.height, size.width, 3, dtype=torch.uint8)},
        names,
        path,
        metadata={"area": str(area)},
        free_axes={"pixels": {1: "height", 2: "width"}},
        int8_linear=True,
    )
    if len(names) < len(OUTPUTS):
        complete(path, SHIPPED_WEIGHTS / "scene.onnx")


def complete(path: Path, donor: Path) -> None:
    """Give the scene model at ``path`` the outputs that it lacks, from the model ``donor``."""
    model, other = onnx.load(path), onnx.load(donor)
    graph = onnx.compose.add_prefix_graph(other.graph, "donor.")
    model.graph.node.append(onnx.helper.make_node("Identity", ["pixels"], ["donor.pixels"]))
    model.graph.node.extend(graph.node)
    model.graph.initializer.extend(graph.initializer)
    outputs = {output.name: output for output in model.graph.output}
    for output, renamed in zip(other.graph.output, graph.output, strict=True):
        if output.name not in outputs:
            model.graph.node.append(onnx.helper.make_node("Identity", [renamed.name], [output.name]))
            outputs[output.name] = output
    del model.graph.output[:]
    model.graph.output.extend(outputs[name] for name in OUTPUTS)
    domains = {each.domain for each in model.opset_import}
    model.opset_import.extend(each for each in other.opset_import if each.domain not in domains)
    onnx.save(model, path)

"""Reads an exported ``portrait.onnx`` back into the PyTorch model, so that training can go on from it."""

from itertools import pairwise
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn

from lookalike_core.errors import InvalidInputError
from lookalike_training.backbone import NormedConvolution
from lookalike_training.portrait.model import PortraitNetwork


@torch.no_grad()
def load_exported(model: PortraitNetwork, path: Path) -> None:
    """Give ``model`` the weights of the file.

    The export folded each BatchNorm into its convolution, so the batch statistics are lost. The model
    equals the file only in eval mode, and must be trained in that mode.

    Raises:
        InvalidInputError: The file is not an export of this network.
    """
    try:
        layers = _exported_layers(path)
    except (DecodeError, KeyError):
        layers = {}
    if "verdict" not in layers or "backbone.stem.0" not in layers:
        raise InvalidInputError(f"{path} is not a portrait model")
    norm_after = {
        first: second
        for block in model.modules()
        if isinstance(block, nn.Sequential)
        for first, second in pairwise(block)
        if isinstance(second, nn.BatchNorm2d)
    }
    for name, tensors in layers.items():
        layer = model.get_submodule(name)
        if isinstance(layer, NormedConvolution):
            layer.gain.copy_(_copy_directions(layer.convolution, tensors[0]) * layer.spread)
            layer.bias.copy_(tensors[1] + layer.mean * layer.gain / layer.spread)
        elif isinstance(layer, nn.Conv2d) and (norm := norm_after.get(layer)):
            # The gains go into the variance: some are so small that one step of Adam would swamp them.
            norm.reset_parameters()
            norm.running_var = _copy_directions(layer, tensors[0]).clamp(min=1e-6) ** -2 - norm.eps
            norm.bias.copy_(tensors[1])
        else:
            for parameter, tensor in zip(layer.parameters(), tensors, strict=True):
                parameter.copy_(tensor)


def _copy_directions(convolution: nn.Conv2d, folded: Tensor) -> Tensor:
    """Point each filter along ``folded``, and return the gains that make the two equal.

    The filters keep their lengths, for which the learning rates were chosen.
    """
    gains = folded.flatten(1).norm(dim=1) / convolution.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
    convolution.weight.copy_(folded / gains.clamp(min=1e-12).view(-1, 1, 1, 1))
    return torch.as_tensor(gains)


def _exported_layers(path: Path) -> dict[str, list[Tensor]]:
    """The weight, and the bias if there is one, of each layer, by the name of its module."""
    graph = onnx.load(path).graph
    tensors = {
        tensor.name.removesuffix(".half"): torch.tensor(onnx.numpy_helper.to_array(tensor)).float()
        for tensor in graph.initializer
    }
    # The exporter stores equal tensors once, and refers to them through Identity nodes.
    tensors |= {
        node.output[0]: tensors[node.input[0]]
        for node in graph.node
        if node.op_type == "Identity" and node.input[0] in tensors
    }
    return {
        _module_name(node.name): [tensors[name] for name in node.input[1:]]
        for node in graph.node
        if node.op_type in ("Conv", "Gemm")
    }


def _module_name(node_name: str) -> str:
    """``/stages.2/stages.2.0/conv_pw/Conv`` becomes ``backbone.stages.2.0.conv_pw``."""
    scopes = node_name.split("/")[1:]
    name = ".".join(scope for scope, inner in pairwise(scopes) if not inner.startswith(f"{scope}."))
    return f"backbone.{name}" if name.startswith(("stem", "stages")) else name

"""From a PyTorch model to the single ONNX file that ``lookalike_vision.network.Network`` runs."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from lookalike_vision.pretrained.graph import RUNTIME
from lookalike_vision.pretrained.layers import int8_levels


def export(
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    *,
    metadata: Mapping[str, str] | None = None,
    free_axes: Mapping[str, Mapping[int, str]] | None = None,
    int8_linear: bool = False,
) -> None:
    """Trace a copy of ``model`` on example ``inputs``, which are in the order of its arguments.

    ``free_axes`` names the axes of inputs whose length may vary: ``{"pixels": {1: "rows"}}``. ONNX Runtime
    is faster without any. ``metadata`` comes back as ``Network.metadata``. Weights take two bytes each.
    With ``int8_linear`` those of linear layers take one, and are multiplied as integers.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but is ten times quicker and stores no paths of source files.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "torch.tensor results are registered as constants")
        torch.onnx.export(
            copy.deepcopy(model).cpu().eval(),
            tuple(inputs.values()),
            partial,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=18,
            dynamo=False,
        )
    graph = onnx.load(partial, format="protobuf")
    if int8_linear:
        _quantize_linear_layers(graph)
    _halve_weights(graph.graph)
    onnx.helper.set_model_props(graph, dict(metadata or {}))
    partial.write_bytes(graph.SerializeToString())
    partial.replace(path)


def _quantize_linear_layers(model: onnx.ModelProto) -> None:
    """A linear layer on one vector spends its time reading weights, so a quarter of the bytes is quicker."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Gemm":
            values, weight, bias = node.input
            levels, steps = int8_levels(onnx.numpy_helper.to_array(weights[weight]).T)
            weights[weight].CopyFrom(onnx.numpy_helper.from_array(levels, weight))
            model.graph.initializer.append(onnx.numpy_helper.from_array(steps, f"{weight}.steps"))
            inputs = [values, weight, f"{weight}.steps", "", bias]
            node.CopyFrom(onnx.helper.make_node("DynamicQuantizeMatMul", inputs, node.output, domain=RUNTIME))
    model.opset_import.append(onnx.helper.make_opsetid(RUNTIME, 1))


def _halve_weights(graph: onnx.GraphProto) -> None:
    """Store the large tensors as float16. ONNX Runtime widens them once, as it loads the file."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= 2048:
            name, stored = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), stored))
            graph.node.insert(0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT))

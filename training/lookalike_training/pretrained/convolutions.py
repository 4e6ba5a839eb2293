"""Gives an exported ResNet int8 convolutions, with no photos to calibrate on."""

from pathlib import Path

import cv2
import numpy as np
import onnx
from onnxruntime import quantization

from lookalike_vision.arrays import Pixels
from lookalike_vision.network import Network

_HEADROOM = (1.0, 3.2)
"""Ranges are widened from the first layer to the last: photos excite deep layers far more than shapes do."""


class _Feed(quantization.CalibrationDataReader):  # type: ignore[misc]
    """The quantiser insists on measuring ranges, though all that it uses are given to it."""

    def __init__(self) -> None:
        self._inputs = [{"pixels": np.zeros((1, 32, 32, 3), np.uint8)}]

    def get_next(self) -> dict[str, Pixels] | None:
        return self._inputs.pop() if self._inputs else None


def quantize_backbone(path: Path) -> None:
    """Rewrite, in place, all that lies before the last convolution in a result of ``export``."""
    model = onnx.load(path)
    _widen_weights(model.graph)
    places = [place for place, node in enumerate(model.graph.node) if node.op_type == "Conv"]
    kinds = ["Conv", "Add", "Relu", "MaxPool"]
    nodes = [node for node in model.graph.node[places[0] : places[-1]] if node.op_type in kinds]
    rectified = {node.input[0] for node in nodes if node.op_type == "Relu"}
    names = [nodes[0].input[0], *(node.output[0] for node in nodes)]
    ranges = _ranges(model, names, path) * np.geomspace(*_HEADROOM, len(names), dtype=np.float32)[:, None]
    overrides = {
        name: [{"rmin": np.array(low * (name not in rectified)), "rmax": np.array(high)}]
        for name, (low, high) in zip(names, ranges, strict=True)
    }
    onnx.save(model, path)
    quantization.quantize_static(
        path,
        path,
        _Feed(),
        quant_format=quantization.QuantFormat.QOperator,
        op_types_to_quantize=kinds,
        nodes_to_quantize=[node.name for node in nodes],
        per_channel=True,
        reduce_range=True,  # Without VNNI, a processor adds pairs of products in 16 bits.
        activation_type=quantization.QuantType.QUInt8,
        extra_options={"TensorQuantOverrides": overrides},
    )


def _widen_weights(graph: onnx.GraphProto) -> None:
    """Undo the halving of ``export``: the quantiser takes only weights that feed their node directly."""
    halved = {tensor.name: tensor for tensor in graph.initializer if tensor.name.endswith(".half")}
    for node in [node for node in graph.node if node.input and node.input[0] in halved]:
        tensor = halved[node.input[0]]
        values = onnx.numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, node.output[0]))
        graph.node.remove(node)


def _ranges(model: onnx.ModelProto, names: list[str], scratch: Path) -> Pixels:
    """(names, 2): the least and the greatest value of each tensor over a few drawn pictures."""
    count = len(model.graph.output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(model, scratch)
    del model.graph.output[count:]
    probe = Network(scratch)
    runs = (probe.run(pixels=_dead_leaves(seed)[None])[count:] for seed in range(6))
    seen = np.array([[(values.min(), values.max()) for values in run] for run in runs])
    return np.stack([seen[..., 0].min(0), seen[..., 1].max(0)], 1)


def _dead_leaves(seed: int) -> Pixels:
    """Heaped ellipses of all sizes, mostly the large ones first: they have the statistics of a photo."""
    chance, count = np.random.default_rng(seed), 2500
    radii = np.sort(np.minimum(100, 2 / np.sqrt(chance.random(count))))[::-1]
    pixels = np.zeros((192, 256, 3), np.uint8)
    for radius in radii[np.argsort(chance.normal(np.arange(count), 200))]:
        color = chance.normal(chance.uniform(0, 255), 50, 3).clip(0, 255).tolist()
        centre, axes = (
            chance.integers((256, 192)).tolist(),
            (int(2 * radius), int(radius * chance.uniform(0.1, 2))),
        )
        cv2.ellipse(pixels, centre, axes, chance.uniform(0, 180), 0, 360, color, cv2.FILLED)
    return pixels

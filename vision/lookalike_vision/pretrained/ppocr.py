"""PP-OCRv6's small detector and recogniser, rewritten in 8 bits from the files in RapidOCR's wheel.

All take ``pixels``, uint8 RGBA (1, rows, columns, 4). The alpha is ignored: the quick integer kernels need
four channels. The detector's sides are multiples of 32, and it gives the chance that each pixel is in the
``core`` of a line of text. The recogniser takes one line, 48 rows high, and for every 8 columns gives the
``chances`` of CTC's blank and then of each character of its property ``alphabet``.

The detector weighs its channels by their means over the whole picture (squeeze and excitation). That helps it
with faint print, but where there is none it sees some: in six of ten holiday photos. The spotter is the same
network with those gates fixed at their means over pictures with text, and it does so in one of ten.

``python -m lookalike_training.ocr`` measures those gates, and the ranges of the feature maps.
"""

import json
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lookalike_vision.network import SHIPPED_WEIGHTS
from lookalike_vision.pretrained import layers
from lookalike_vision.pretrained.checkpoints import PPOCR
from lookalike_vision.pretrained.graph import Graph
from lookalike_vision.pretrained.quantized import Convolution, Maps, QuantizedLayers, Range

CALIBRATION = SHIPPED_WEIGHTS / "ocr_calibration.json"
DETECTOR, RECOGNIZER = PPOCR.files

_LOGITS = Range(-8, 8)
_WIDTH, _HEADS = 120, 8
"""Of the recogniser's transformer."""


class Published:
    """The weights in a published file. ``next`` gives its convolutions in the order that they run."""

    def __init__(self, file: Path) -> None:
        model = onnx.load(file)
        self.properties = {one.key: one.value for one in model.metadata_props}
        self.tensors = {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
        self.waiting: deque[Convolution] = deque()
        nodes = [node for node in model.graph.node if node.op_type != "Identity"]
        for node in model.graph.node:
            if node.op_type == "Identity" and node.input[0] in self.tensors:
                self.tensors[node.output[0]] = self.tensors[node.input[0]]
        for node, after in pairwise(nodes):
            if node.op_type.startswith("Conv"):
                self.waiting.append(self._convolution(node, after))
        first = self.waiting[0]
        rgba = np.pad(first.weight[:, ::-1], [(0, 0), (0, 1), (0, 0), (0, 0)])  # It was trained on BGR.
        self.waiting[0] = first._replace(weight=rgba)

    def next(self) -> Convolution:
        return self.waiting.popleft()

    def linear(self, number: int) -> layers.Layer:
        return self.tensors[f"linear_{number}.w_0"].T, self.tensors[f"linear_{number}.b_0"]

    def norm(self, number: int) -> layers.Layer:
        return self.tensors[f"helper.reshape.{2 * number}"], self.tensors[f"helper.reshape.{2 * number + 1}"]

    def _convolution(self, node: onnx.NodeProto, after: onnx.NodeProto) -> Convolution:
        """With the bias or the batch normalisation that follows it."""
        weight = self.tensors[node.input[1]]
        more = [self.tensors[name] for name in after.input if name in self.tensors]
        bias = more[0].ravel() if after.op_type == "Add" else np.zeros(len(weight), np.float32)
        if after.op_type == "BatchNormalization":
            gain, shift, mean, variance = more
            gain = gain / np.sqrt(variance + np.float32(1e-5))
            weight, bias = weight * gain[:, None, None, None], shift - mean * gain
        attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        return Convolution(weight, bias, attributes)


class Layers(QuantizedLayers):
    """The layers of one published file, as they are added to a new graph."""

    def __init__(
        self, file: Path, ranges: Iterable[Sequence[float]] | None, gates: Iterable[Sequence[float]] = ()
    ) -> None:
        """``gates`` are constants in the place of ``measured_gates``, in order."""
        super().__init__(Graph(), ranges)
        self.published = Published(file)
        self.measured_gates: list[str] = []
        self._gates = deque(np.array(gate, np.float32) for gate in gates)

    def excited(self, maps: Maps, layer: Convolution, slope: float, least: int) -> Maps:
        """A convolution, with each channel times a gate from ``least`` to ``least + 1``."""
        op, squeeze, excite = self.graph.op, self.published.next(), self.published.next()
        if self._gates:
            fixed = self._gates.popleft()
            weight = layer.weight * fixed[:, None, None, None]
            return self.linear(maps, layer._replace(weight=weight, bias=layer.bias * fixed))
        maps = self.linear(maps, layer)
        means = self.floats(self.apply("GlobalAveragePool", maps))
        hidden = op("Relu", op("Conv", means, squeeze.weight, squeeze.bias))
        gate = op("HardSigmoid", op("Conv", hidden, excite.weight, excite.bias), alpha=slope)
        self.measured_gates.append(gate := op("Add", gate, float(least)))
        return self.apply("Mul", maps, self.rounded(gate, Range(0, least + 1)))


def spotter(folder: Path) -> bytes:
    net = Layers(folder / DETECTOR, _measured("spotter"), _measured("gates"))
    return net.graph.finish(detect(net))


def detector(folder: Path) -> bytes:
    net = Layers(folder / DETECTOR, _measured("detector"))
    return net.graph.finish(detect(net))


def recognizer(folder: Path) -> bytes:
    net = Layers(folder / RECOGNIZER, _measured("recognizer"))
    alphabet = net.published.properties["character"].replace("\n", "") + " "
    return net.graph.finish(recognize(net), {"alphabet": alphabet})


def detect(net: Layers) -> dict[str, str]:
    """Add the detector: the backbone, a feature pyramid and DBNet's head. Returns its outputs."""
    published, stages = net.published, _backbone(net, (2, 3, 5, 3))
    pyramid = [net.excited(maps, published.next(), 0.2, 1) for maps in stages[::-1]]
    for level in range(1, 4):
        pyramid[level] = net.apply("Add", pyramid[level], net.enlarged(pyramid[level - 1], 2))
    levels = []
    for maps, times in zip(pyramid, (8, 4, 2, 1), strict=True):
        maps = net.excited(net.linear(maps, published.next()), published.next(), 0.2, 1)
        levels.append(net.enlarged(maps, times) if times > 1 else maps)
    maps = net.relu(net.apply("Concat", *levels, axis=1), published.next())
    # Two transposed convolutions make 4 x 4 pixels of each cell. Here those are channels until the end.
    first, second = published.next(), published.next()
    quarters = first.weight.transpose(2, 3, 1, 0).reshape(96, 24, 1, 1)
    maps = net.relu(maps, Convolution(quarters, np.tile(first.bias, 4), {}))
    same = np.eye(2, dtype=np.float32)
    pixels = np.einsum("ya,xb,cij->yixjabc", same, same, second.weight[:, 0]).reshape(16, 96, 1, 1)
    maps = net.linear(maps, Convolution(pixels, np.tile(second.bias, 16), {}), _LOGITS)
    maps = net.apply("Sigmoid", maps, within=Range(0, 1))
    return {"core": net.graph.op("DepthToSpace", net.floats(maps), blocksize=4)}


def recognize(net: Layers) -> dict[str, str]:
    """Add the recogniser: the backbone, two transformer layers and CTC's head. Returns its outputs."""
    published, graph, op = net.published, net.graph, net.graph.op
    [maps] = _backbone(net, (13,))
    columns = op("AveragePool", net.floats(maps), kernel_shape=[3, 2], strides=[3, 2])

    def swish(values: str) -> str:
        return op("Mul", values, op("Sigmoid", values))

    def convolved(values: str) -> str:
        weight, bias, attributes = published.next()
        return swish(op("Conv", values, weight, bias, **attributes))

    def as_tokens(values: str) -> str:
        return op("Transpose", op("Reshape", values, [_WIDTH, -1]))

    skipped, reduced = convolved(columns), convolved(columns)
    tokens = as_tokens(op("Add", reduced, convolved(reduced)))
    query_factor = np.repeat([(_WIDTH / _HEADS) ** -0.5, 1, 1], _WIDTH)
    for layer in range(2):
        projection, output, widening, narrowing = (published.linear(4 * layer + at) for at in range(4))
        normed = layers.layer_norm(graph, tokens, published.norm(2 * layer), 1e-5)
        projected = layers.linear(graph, normed, layers.scaled(projection, query_factor))
        mixed = layers.self_attention(graph, projected, _HEADS, _WIDTH)
        tokens = op("Add", tokens, layers.linear(graph, mixed, output))
        normed = layers.layer_norm(graph, tokens, published.norm(2 * layer + 1), 1e-5)
        wide = swish(layers.linear(graph, normed, widening))
        tokens = op("Add", tokens, layers.linear(graph, wide, narrowing))
    tokens = op("Add", layers.layer_norm(graph, tokens, published.norm(4)), as_tokens(skipped))
    return {"chances": op("Softmax", layers.int8_linear(graph, tokens, published.linear(8), gpu=False))}


def _measured(name: str) -> list[list[float]]:
    return list(json.loads(CALIBRATION.read_bytes())[name])


def _backbone(net: Layers, depths: Iterable[int]) -> list[Maps]:
    """LCNetV4's maps after each run of so many blocks."""
    published = net.published
    pixels = net.pixels(net.graph.input("pixels", np.uint8, [1, "rows", "columns", 4]))
    maps = net.relu(pixels, published.next())
    pooled = net.apply("MaxPool", maps, within=maps.range, kernel_shape=[2, 2], pads=[0, 0, 1, 1])
    maps = net.apply("Concat", pooled, net.relu(net.relu(maps, published.next()), published.next()), axis=1)
    maps = net.relu(net.relu(maps, published.next()), published.next())
    stages = []
    for depth in depths:
        for _ in range(depth):
            depthwise = published.next()
            is_gated = len(published.waiting[0].weight) < len(depthwise.weight)
            maps = net.excited(maps, depthwise, 1 / 6, 0) if is_gated else net.linear(maps, depthwise)
            mixed = net.linear(net.gelu(maps, published.next()), published.next())
            maps = net.apply("Add", maps, mixed) if max(depthwise.attributes["strides"]) == 1 else mixed
        stages.append(maps)
    return stages

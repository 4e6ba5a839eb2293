"""DETR's ResNet backbone with int8 convolutions, calibrated on drawn pictures so that it needs no photos."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.network import open_session
from lookalike_vision.pretrained import layers
from lookalike_vision.pretrained.checkpoints import Weights
from lookalike_vision.pretrained.graph import RUNTIME, Graph

_PREFIX = "model.backbone.conv_encoder.model"
_HEADROOM = (1.0, 3.2)
"""Ranges are widened from the first layer to the last: photos excite deep layers far more than shapes do."""


class _Names(NamedTuple):
    """What one library calls each convolution of a ResNet and the batch normalisation after it."""

    stem: tuple[str, str]
    block_pattern: str
    parts: tuple[tuple[str, str], ...]
    """A block's three convolutions, and then its shortcut."""

    def block(self, stage: int, number: int) -> list[tuple[str, str]]:
        block = self.block_pattern.format(from_zero=stage, from_one=stage + 1, number=number)
        return [(f"{block}.{convolution}", f"{block}.{norm}") for convolution, norm in self.parts]


_TIMM = _Names(
    ("conv1", "bn1"),
    "layer{from_one}.{number}",
    (("conv1", "bn1"), ("conv2", "bn2"), ("conv3", "bn3"), ("downsample.0", "downsample.1")),
)
_TRANSFORMERS = _Names(
    ("embedder.embedder.convolution", "embedder.embedder.normalization"),
    "encoder.stages.{from_zero}.layers.{number}",
    tuple(
        (f"{part}.convolution", f"{part}.normalization")
        for part in ("layer.0", "layer.1", "layer.2", "shortcut")
    ),
)


def int8_backbone(graph: Graph, weights: Weights) -> str:
    """Declare the input ``pixels``, uint8 (1, rows, columns, 3), and add the backbone.

    Returns:
        Its last map, float (1, channels, rows / 32, columns / 32).
    """
    network = _Int8Operators(graph, _measure_ranges(weights))
    return network.dequantized(_backbone(network, weights))


class _FloatOperators:
    """The backbone's operators in floats. It notes every result, so that their ranges can be measured."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.results: list[str] = []

    def input(self, values: str) -> str:
        return self._result(values, relu=False)

    def convolve(self, values: str, layer: layers.Layer, stride: int, relu: bool) -> str:
        return self._result(self.graph.op("Conv", values, *layer, **_window(layer[0].shape[2], stride)), relu)

    def pool(self, values: str) -> str:
        return self.graph.op("MaxPool", values, **_window(3, 2))

    def add(self, first: str, second: str) -> str:
        return self._result(self.graph.op("Add", first, second), relu=True)

    def _result(self, values: str, relu: bool) -> str:
        self.results.append(self.graph.op("Relu", values) if relu else values)
        return self.results[-1]


class _Levels(NamedTuple):
    """How uint8 levels stand for floats: ``(level - zero) * step``."""

    step: np.float32
    zero: np.uint8


class _Int8Operators(_FloatOperators):
    """The same operators on uint8 levels. A ReLU costs nothing: the range of its result starts at zero."""

    def __init__(self, graph: Graph, ranges: Floats) -> None:
        super().__init__(graph)
        self._coming: Iterator[_Levels] = (
            _Levels(np.float32((high - low) / 255), np.uint8(round(-low / (high - low) * 255)))
            for low, high in ranges
        )
        self._levels: dict[str, _Levels] = {}

    def input(self, values: str) -> str:
        return self._op("QuantizeLinear", [values], next(self._coming))

    def convolve(self, values: str, layer: layers.Layer, stride: int, relu: bool) -> str:
        (kernel, bias), given = layer, self._levels[values]
        levels, steps = layers.int8_levels(kernel.reshape(len(kernel), -1).T)
        inputs = [values, *given, levels.T.reshape(kernel.shape), steps, np.zeros(len(steps), np.int8)]
        offsets = np.rint(bias / (steps * given.step).astype(np.float64)).clip(-(2**30), 2**30)
        window = _window(kernel.shape[2], stride)
        return self._op("QLinearConv", inputs, next(self._coming), offsets.astype(np.int32), **window)

    def pool(self, values: str) -> str:
        result = super().pool(values)
        self._levels[result] = self._levels[values]
        return result

    def add(self, first: str, second: str) -> str:
        inputs = [first, *self._levels[first], second, *self._levels[second]]
        return self._op("QLinearAdd", inputs, next(self._coming), domain=RUNTIME)

    def dequantized(self, values: str) -> str:
        return self.graph.op("DequantizeLinear", values, *self._levels[values])

    def _op(self, operator: str, inputs: list[object], levels: _Levels, *last: object, **more: object) -> str:
        result = self.graph.op(operator, *inputs, *levels, *last, **more)
        self._levels[result] = levels
        return result


def _backbone(network: _FloatOperators, weights: Weights) -> str:
    """A ResNet of bottleneck blocks, with as many blocks in each stage as the checkpoint has."""
    names = _TIMM if f"{_PREFIX}.conv1.weight" in weights else _TRANSFORMERS

    def convolve(values: str, pair: tuple[str, str], stride: int = 1, relu: bool = True) -> str:
        return network.convolve(values, _folded(weights, *pair), stride, relu)

    graph = network.graph
    pixels = layers.imagenet_scaled(graph, graph.input("pixels", np.uint8, [1, "rows", "columns", 3]))
    values = network.pool(convolve(network.input(pixels), names.stem, 2))
    for stage in range(4):
        for number in count():
            narrow, middle, widen, shortcut = names.block(stage, number)
            if number and f"{_PREFIX}.{narrow[0]}.weight" not in weights:
                break
            stride = 2 if stage and not number else 1
            branch = convolve(convolve(convolve(values, narrow), middle, stride), widen, relu=False)
            values = network.add(branch, values if number else convolve(values, shortcut, stride, False))
    return values


def _folded(weights: Weights, convolution: str, norm: str) -> layers.Layer:
    """One convolution that also does the batch normalisation after it."""
    gain, shift = weights.layer(f"{_PREFIX}.{norm}")
    factor = gain / np.sqrt(weights[f"{_PREFIX}.{norm}.running_var"] + 1e-5)
    kernel = weights[f"{_PREFIX}.{convolution}.weight"] * factor[:, None, None, None]
    return kernel, shift - weights[f"{_PREFIX}.{norm}.running_mean"] * factor


def _window(side: int, stride: int) -> dict[str, list[int]]:
    return {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}


def _measure_ranges(weights: Weights) -> Floats:
    """(results, 2): the least and the greatest value to expect of each operator's result."""
    network = _FloatOperators(Graph())
    _backbone(network, weights)
    session = open_session(network.graph.finish({f"{name}.seen": name for name in network.results}))
    runs = (session.run(None, {"pixels": _dead_leaves(seed)[None]}) for seed in range(6))
    seen = np.array([[(-values.min(), values.max()) for values in run] for run in runs]).max(axis=0)
    sizes = seen * np.geomspace(*_HEADROOM, len(seen))[:, None]
    # Rounded to steps of 9%, so that processors which add in different orders make the same file.
    rounded = np.where(sizes > 0, 2 ** (np.rint(np.log2(sizes.clip(1e-6)) * 8) / 8), [0, 1e-6])
    return np.stack([-rounded[:, 0], rounded[:, 1]], axis=1)


def _dead_leaves(seed: int) -> Pixels:
    """Heaped ellipses of all sizes, mostly the large ones first: they have the statistics of a photo."""
    random, ellipses = np.random.default_rng(seed), 2500
    radii = np.sort(np.minimum(100, 2 / np.sqrt(random.random(ellipses))))[::-1]
    pixels = np.zeros((192, 256, 3), np.uint8)
    for radius in radii[np.argsort(random.normal(np.arange(ellipses), 200))]:
        color = random.normal(random.uniform(0, 255), 50, 3).clip(0, 255).tolist()
        centre = random.integers((256, 192)).tolist()
        axes = int(2 * radius), int(radius * random.uniform(0.1, 2))
        cv2.ellipse(pixels, centre, axes, random.uniform(0, 180), 0, 360, color, cv2.FILLED)
    return pixels

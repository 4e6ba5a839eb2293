"""The layers of a convolutional network, on feature maps that are rounded to 8 bits within known ranges.

Each layer is written in floats, between QuantizeLinear and DequantizeLinear. ONNX Runtime turns those three
into one integer operator on loading.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_vision.pretrained.graph import Graph
from lookalike_vision.pretrained.layers import int8_levels

_GELU_SLOPE = 1.65
"""GELU is close to ``x * sigmoid(slope * x)``, which has integer operators. The usual 1.702 suits large x."""
_GELU_FLOOR = -4.0
"""GELU is 0 below this, so no levels are spent there."""


class Convolution(NamedTuple):
    weight: Floats
    """(outputs, inputs of a group, rows, columns)."""
    bias: Floats
    attributes: dict[str, Any]


class Range(NamedTuple):
    low: float
    high: float

    @property
    def step(self) -> float:
        return (self.high - self.low) / 255

    @property
    def zero(self) -> np.uint8:
        """The level that stands for 0."""
        return np.uint8(round(-self.low / self.step))


class Maps(NamedTuple):
    """Feature maps, (1, channels, rows, columns)."""

    name: str
    """Of their levels, or of their floats in a graph that has no ranges yet."""
    range: Range


class QuantizedLayers:
    def __init__(self, graph: Graph, ranges: Iterable[Sequence[float]] | None) -> None:
        """``ranges`` are the lows and highs of ``measured``, in order. With None, nothing is rounded."""
        self.graph = graph
        self.measured: list[str] = []
        self._ranges = None if ranges is None else iter(ranges)

    def pixels(self, name: str) -> Maps:
        """From uint8 (1, rows, columns, channels) to maps from -1 to 1."""
        maps = Maps(self.graph.op("Transpose", name, perm=[0, 3, 1, 2]), Range(-256 / 255, 254 / 255))
        return maps if self._ranges else maps._replace(name=self._widened(maps))

    def floats(self, maps: Maps) -> str:
        return self._widened(maps) if self._ranges else maps.name

    def rounded(self, values: str, within: Range | None = None, *, floor: float = -np.inf) -> Maps:
        """Floats as maps: ``within`` a given range, or in the next measured one, which ``floor`` may cut."""
        if within is None:
            self.measured.append(values)
            low, high = next(self._ranges) if self._ranges else (0, 1)
            within = Range(max(low, floor), high)
        if self._ranges:
            values = self.graph.op("QuantizeLinear", values, within.step, within.zero)
        return Maps(values, within)

    def convolved(self, maps: Maps, layer: Convolution) -> str:
        """The floats of a convolution, which are to be ``rounded`` next."""
        op, (weight, bias, attributes) = self.graph.op, layer
        if not self._ranges:
            return op("Conv", maps.name, weight, bias, **attributes)
        # Depthwise kernels multiply in 16 bits, so they can use all eight.
        levels, steps = int8_levels(weight.reshape(len(weight), -1).T, 127 if weight.shape[1] == 1 else 63)
        steps = np.maximum(steps, np.abs(bias) / maps.range.step / 2**30).astype(np.float32)
        bias_steps = steps * np.float32(maps.range.step)
        zeros = np.zeros(len(weight), np.int8)
        weights = op("DequantizeLinear", levels.T.reshape(weight.shape), steps, zeros, axis=0)
        biases = op("DequantizeLinear", np.rint(bias / bias_steps).astype(np.int32), bias_steps, axis=0)
        return op("Conv", self.floats(maps), weights, biases, **attributes)

    def linear(self, maps: Maps, layer: Convolution, within: Range | None = None) -> Maps:
        return self.rounded(self.convolved(maps, layer), within)

    def relu(self, maps: Maps, layer: Convolution) -> Maps:
        return self.rounded(self.graph.op("Relu", self.convolved(maps, layer)))

    def gelu(self, maps: Maps, layer: Convolution) -> Maps:
        op, inner = self.graph.op, self.rounded(self.convolved(maps, layer), floor=_GELU_FLOOR)
        steeper = self._widened(inner, _GELU_SLOPE) if self._ranges else op("Mul", inner.name, _GELU_SLOPE)
        gate = self.rounded(op("Sigmoid", steeper), Range(0, 1))
        return self.rounded(op("Mul", self.floats(inner), self.floats(gate)))

    def apply(self, operator: str, *maps: Maps, within: Range | None = None, **attributes: Any) -> Maps:
        return self.rounded(self.graph.op(operator, *map(self.floats, maps), **attributes), within)

    def enlarged(self, maps: Maps, times: int) -> Maps:
        """With each cell repeated. Copying runs of channels is several times quicker than Resize."""
        op = self.graph.op
        cells = op("Transpose", maps.name, perm=[0, 2, 3, 1])
        repeated = op("Tile", op("Tile", cells, [1, 1, 1, times]), [1, 1, times, 1])
        larger = op("Reshape", repeated, op("Mul", op("Shape", cells), [1, times, times, 1]))
        return maps._replace(name=op("Transpose", larger, perm=[0, 3, 1, 2]))

    def _widened(self, maps: Maps, factor: float = 1) -> str:
        return self.graph.op("DequantizeLinear", maps.name, maps.range.step * factor, maps.range.zero)

"""The layers of a transformer, on values of shape (tokens, width), with float or int8 matrix products."""

from typing import TypeAlias

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.pretrained.graph import RUNTIME, Graph

Layer: TypeAlias = tuple[Floats, Floats]
"""A weight and a bias. A linear layer's weight is (outputs, inputs), as in PyTorch."""

_LARGEST_LEVEL = 63
"""Seven bits: without VNNI, a processor adds pairs of products in 16 bits, which eight would overflow."""
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255


def imagenet_scaled(graph: Graph, pixels: str) -> str:
    """From uint8 (1, rows, columns, 3) to float (1, 3, rows, columns), scaled as in ImageNet training."""
    planes = graph.op("Cast", graph.op("Transpose", pixels, perm=[0, 3, 1, 2]), to=1)
    centred = graph.op("Sub", planes, _IMAGENET_MEAN[:, None, None])
    return graph.op("Div", centred, _IMAGENET_DEVIATION[:, None, None])


def scaled(layer: Layer, factor: Floats | float) -> Layer:
    """The linear layer whose outputs are those of ``layer`` times ``factor``."""
    return (layer[0].T * factor).T, layer[1] * factor


def joined(*layers: Layer) -> Layer:
    """The linear layer whose outputs are those of all ``layers``, side by side."""
    return np.concatenate([layer[0] for layer in layers]), np.concatenate([layer[1] for layer in layers])


def layer_norm(graph: Graph, values: str, layer: Layer, epsilon: float = 1e-6) -> str:
    return graph.op("LayerNormalization", values, *layer, epsilon=epsilon)


def linear(graph: Graph, values: str, layer: Layer) -> str:
    """A linear layer in floats."""
    return graph.op("Gemm", values, *layer, transB=1)


def int8_levels(matrix: Floats, largest: int = _LARGEST_LEVEL) -> tuple[Ints, Floats]:
    """An (inputs, outputs) matrix as int8 levels, and the size of one level in each column."""
    steps = np.abs(matrix).max(axis=0).clip(1e-12) / largest
    return np.rint(matrix / steps).astype(np.int8), steps


def int8_linear(graph: Graph, values: str, layer: Layer, *, gpu: bool = True) -> str:
    """A linear layer with int8 weights, whose input is brought to 8 bits by one scale at each run.

    With ``gpu`` it can also multiply the same weights in floats. CUDA lacks the integer operator, and would
    hand each layer back to the CPU.
    """
    levels, scales, bias = map(graph.constant, (*int8_levels(layer[0].T), layer[1]))

    def in_integers() -> str:
        return graph.op("DynamicQuantizeMatMul", values, levels, scales, "", bias, domain=RUNTIME)

    def in_floats() -> str:
        # A Cast would be folded into a float copy of the weights on loading, also where no GPU needs it.
        widened = graph.op("DequantizeLinear", levels, graph.op("Constant", value_float=1.0))
        return graph.op("Gemm", values, graph.op("Mul", widened, scales), bias)

    return graph.by_device(in_integers, in_floats) if gpu else in_integers()


def attention(graph: Graph, queries: str, keys: str, values: str, heads: int, width: int) -> str:
    """Multi-head attention, (queries, width). The queries already hold the factor 1 / sqrt(head width)."""

    def by_head(tokens: str, order: list[int]) -> str:
        return graph.op("Transpose", graph.op("Reshape", tokens, [-1, heads, width // heads]), perm=order)

    scores = graph.op("MatMul", by_head(queries, [1, 0, 2]), by_head(keys, [1, 2, 0]))
    mixed = graph.op("MatMul", graph.op("Softmax", scores), by_head(values, [1, 0, 2]))
    return graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 0, 2]), [-1, width])


def self_attention(graph: Graph, projected: str, heads: int, width: int) -> str:
    """``attention`` on (tokens, 3 * width): the queries, keys and values side by side."""
    queries, keys, values = graph.ops("Split", 3, projected, axis=1, num_outputs=3)
    return attention(graph, queries, keys, values, heads, width)

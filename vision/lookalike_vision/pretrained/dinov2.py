"""DINOv2-small (Oquab et al., 2023) with int8 matrix products, for pictures of any shape."""

import math

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_vision.pretrained import layers
from lookalike_vision.pretrained.checkpoints import Weights
from lookalike_vision.pretrained.graph import RUNTIME, Graph

_PATCH, _WIDTH, _HEADS, _DEPTH = 14, 384, 6, 12
_MOST_PATCHES = 40
"""Along one side of a picture."""


def middle_layers(weights: Weights) -> bytes:
    """From ``pixels``, uint8 (1, rows, columns, 3) in whole patches, to the tokens after layers 6, 9 and 12.

    Each is (tokens, 384), with the class token first, and has been through the final normalisation.
    """
    embedding = "embeddings.patch_embeddings.projection"
    weights.require_shape(f"{embedding}.weight", (_WIDTH, 3, _PATCH, _PATCH), "DINOv2-small")
    graph = Graph()
    pixels = layers.imagenet_scaled(graph, graph.input("pixels", np.uint8, [1, "rows", "columns", 3]))
    grid = graph.op("Conv", pixels, *weights.layer(embedding), strides=[_PATCH, _PATCH])
    tokens = [_with_positions(graph, grid, weights)]
    for number in range(_DEPTH):
        tokens.append(_block(graph, tokens[-1], weights, f"encoder.layer.{number}"))
    norm = weights.layer("layernorm")
    return graph.finish({f"layer{at}": layers.layer_norm(graph, tokens[at], norm) for at in (6, 9, 12)})


def _with_positions(graph: Graph, grid: str, weights: Weights) -> str:
    """The class token and the patches of (1, width, rows, columns), with their position embeddings."""
    positions = weights["embeddings.position_embeddings"][0]
    side = math.isqrt(len(positions) - 1)
    matrices, shape = graph.constant(_resizing_matrices(side)), graph.op("Shape", grid)

    def resizing(axis: int) -> str:
        length = graph.op("Gather", shape, axis)
        return graph.op(
            "Slice", graph.op("Gather", matrices, length), [0], graph.op("Unsqueeze", length, [0])
        )

    by_row = graph.op("MatMul", resizing(2), positions[1:].reshape(side, -1))
    resized = graph.op("MatMul", resizing(3), graph.op("Reshape", by_row, [-1, side, _WIDTH]))
    patches = graph.op("Add", graph.op("Transpose", grid, perm=[0, 2, 3, 1]), resized)
    first = weights["embeddings.cls_token"][0] + positions[:1]
    return graph.op("Concat", first, graph.op("Reshape", patches, [-1, _WIDTH]), axis=0)


def _resizing_matrices(side: int) -> Floats:
    """``result[n, :n]`` resizes ``side`` values to n, bicubically. ONNX Runtime's own Resize is slow.

    These are the weights of ``cv2.resize`` on x86, to the bit. On ARM it fuses multiplications and additions,
    which would give the file another fingerprint, so here each float32 operation is a step of its own.
    """
    matrices = np.zeros((_MOST_PATCHES + 1, _MOST_PATCHES, side))
    for length in range(1, _MOST_PATCHES + 1):
        rows = np.arange(length)
        centres = ((rows + 0.5) * (1 / (length / side)) - 0.5).astype(np.float32)
        for offset, weight in enumerate(_cubic_weights(centres - np.floor(centres)), -1):
            columns = (np.floor(centres).astype(int) + offset).clip(0, side - 1)
            matrices[length, rows, columns] += weight
    return matrices.round(5)


def _cubic_weights(fraction: Floats) -> tuple[Floats, ...]:
    """Keys' cubic kernel with a = -0.75, for the four samples around a point between the middle two."""
    a, far, rest = -0.75, fraction + 1, 1 - fraction
    first = ((a * far - 5 * a) * far + 8 * a) * far - 4 * a
    second, third = (((a + 2) * near - (a + 3)) * near * near + 1 for near in (fraction, rest))
    return first, second, third, 1 - first - second - third


def _block(graph: Graph, tokens: str, weights: Weights, name: str) -> str:
    """One transformer layer, with every constant factor folded into a matrix."""
    query, key, value = (
        weights.layer(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")
    )
    projection = layers.joined(layers.scaled(query, (_WIDTH // _HEADS) ** -0.5), key, value)
    output, narrow = (
        layers.scaled(weights.layer(f"{name}.{part}"), weights[f"{name}.layer_scale{number}.lambda1"])
        for number, part in ((1, "attention.output.dense"), (2, "mlp.fc2"))
    )
    normed = layers.layer_norm(graph, tokens, weights.layer(f"{name}.norm1"))
    mixed = layers.self_attention(graph, layers.int8_linear(graph, normed, projection), _HEADS, _WIDTH)
    tokens = graph.op("Add", tokens, layers.int8_linear(graph, mixed, output))
    normed = layers.layer_norm(graph, tokens, weights.layer(f"{name}.norm2"))
    wide = layers.int8_linear(graph, normed, weights.layer(f"{name}.mlp.fc1"))
    return graph.op("Add", tokens, layers.int8_linear(graph, graph.op("Gelu", wide, domain=RUNTIME), narrow))

"""DETR (Carion et al., 2020): its classes and boxes, and the features that the relations head reads."""

import json
import math

import numpy as np
import xxhash

from lookalike_core.errors import InvalidInputError
from lookalike_vision.pretrained import layers, resnet
from lookalike_vision.pretrained.checkpoints import Weights
from lookalike_vision.pretrained.graph import Graph


def detector(weights: Weights) -> bytes:
    """The network, for one picture: ``pixels``, uint8 (1, rows, columns, 3).

    Its outputs are ``chances`` (queries, classes), ``boxes`` (queries, 4) as centre and size, the decoder's
    ``states`` (queries, width) and the encoder's ``grid`` (width, rows / 32, columns / 32).
    """
    config, classifier = weights.config, weights.layer("class_labels_classifier")
    if config.get("dilation") or config.get("position_embedding_type", "sine") != "sine":
        raise InvalidInputError(f"the DETR in {weights.folder} must have sine positions and no dilation")
    graph = Graph()
    grid = graph.op("Conv", resnet.int8_backbone(graph, weights), *weights.layer("model.input_projection"))
    shape = graph.op("Shape", grid, start=1)
    cells, states = _Transformer(graph, weights).add(grid, shape)

    boxes = states
    for number in range(3):
        boxes = layers.linear(graph, boxes, weights.layer(f"bbox_predictor.layers.{number}"))
        boxes = graph.op("Relu" if number < 2 else "Sigmoid", boxes)
    chances = graph.op("Softmax", layers.linear(graph, states, classifier))
    outputs = {
        "chances": graph.op("Slice", chances, [0], [-1], [1]),  # The last class is "no object".
        "boxes": boxes,
        "states": states,
        "grid": graph.op("Reshape", graph.op("Transpose", cells), shape),
    }
    names = config.get("id2label", {})
    classes = [names.get(str(label), f"LABEL_{label}") for label in range(len(classifier[1]) - 1)]
    # The hash lets a relations head name the checkpoint that it learnt from.
    metadata = {
        "classes": json.dumps(classes),
        "checkpoint": xxhash.xxh3_64_hexdigest(classifier[0].tobytes()),
    }
    return graph.finish(outputs, metadata)


class _Transformer:
    """DETR's encoder and decoder, in floats. One picture has no padding, so they need no masks."""

    def __init__(self, graph: Graph, weights: Weights) -> None:
        self._graph, self._weights = graph, weights
        self._queries = weights["model.query_position_embeddings.weight"]
        self._width = self._queries.shape[1]

    def add(self, grid: str, shape: str) -> tuple[str, str]:
        """The encoder's (cells, width) and the decoder's (queries, width), from (1, width, rows, columns)."""
        graph, config = self._graph, self._weights.config
        cells = graph.op("Transpose", graph.op("Reshape", grid, [self._width, -1]))
        positions = self._positions(shape)
        for number in range(config["encoder_layers"]):
            name, placed = f"model.encoder.layers.{number}", graph.op("Add", cells, positions)
            heads = config["encoder_attention_heads"]
            cells = self._attend(f"{name}.self_attn", heads, cells, (placed, placed, cells))
            cells = self._feed_forward(name, cells)

        keys = graph.op("Add", cells, positions)
        queries, states = graph.constant(self._queries), graph.constant(np.zeros_like(self._queries))
        for number in range(config["decoder_layers"]):
            name, placed = f"model.decoder.layers.{number}", graph.op("Add", states, queries)
            heads = config["decoder_attention_heads"]
            states = self._attend(f"{name}.self_attn", heads, states, (placed, placed, states))
            placed = graph.op("Add", states, queries)
            states = self._attend(f"{name}.encoder_attn", heads, states, (placed, keys, cells))
            states = self._feed_forward(name, states)
        return cells, self._norm("model.decoder.layernorm", states)

    def _positions(self, shape: str) -> str:
        """(cells, width): sines and cosines of each cell's row, and then of its column."""
        graph, half = self._graph, self._width // 2
        frequencies = 10_000.0 ** -(np.arange(half) // 2 * 2 / half) * 2 * math.pi
        phases = np.arange(half) % 2 * (math.pi / 2)  # Every second sine becomes a cosine.
        total = []
        for axis, spread_along, padding in ((1, 1, [0, 0, 0, half]), (2, 0, [0, half, 0, 0])):
            length = graph.op("Cast", graph.op("Gather", shape, axis), to=1)
            places = graph.op("Div", graph.op("Range", 1.0, graph.op("Add", length, 0.5), 1.0), length)
            angles = graph.op("Mul", graph.op("Unsqueeze", places, [1]), frequencies)
            waves = graph.op("Pad", graph.op("Sin", graph.op("Add", angles, phases)), padding)
            total.append(graph.op("Unsqueeze", waves, [spread_along]))
        return graph.op("Reshape", graph.op("Add", *total), [-1, self._width])

    def _attend(self, name: str, heads: int, tokens: str, sources: tuple[str, str, str]) -> str:
        """``tokens`` plus an attention layer's result on the sources of its queries, keys and values."""
        graph, weights = self._graph, self._weights
        queries, keys, values = (
            layers.linear(graph, source, layers.scaled(weights.layer(f"{name}.{part}_proj"), factor))
            for source, part, factor in zip(
                sources, "qkv", ((self._width // heads) ** -0.5, 1, 1), strict=True
            )
        )
        mixed = layers.attention(graph, queries, keys, values, heads, self._width)
        change = layers.linear(graph, mixed, weights.layer(f"{name}.out_proj"))
        return self._norm(f"{name}_layer_norm", graph.op("Add", tokens, change))

    def _feed_forward(self, name: str, tokens: str) -> str:
        graph, weights = self._graph, self._weights
        wide = graph.op("Relu", layers.linear(graph, tokens, weights.layer(f"{name}.fc1")))
        change = layers.linear(graph, wide, weights.layer(f"{name}.fc2"))
        return self._norm(f"{name}.final_layer_norm", graph.op("Add", tokens, change))

    def _norm(self, name: str, tokens: str) -> str:
        return layers.layer_norm(self._graph, tokens, self._weights.layer(name), epsilon=1e-5)

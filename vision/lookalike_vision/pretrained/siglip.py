"""SigLIP 2's picture and text towers (Tschannen et al., 2025) with int8 matrix products.

A few of this model's channels and tokens are far larger than the rest, so one 8-bit scale for a whole input
rounds the rest away. As in QuaRot (Ashkboos et al., 2024), each input is first rotated, which spreads the
large values over all channels, and the weights are rotated to match. Each token also gets its own scale.
"""

import numpy as np
from safetensors.numpy import save

from lookalike_core.arrays import Floats
from lookalike_vision.pretrained import layers
from lookalike_vision.pretrained.checkpoints import TOKENIZER, Weights
from lookalike_vision.pretrained.graph import RUNTIME, Graph
from lookalike_vision.pretrained.layers import Layer

_SIDE, _PATCH, _WIDTH, _HEADS, _DEPTH, _TEXT_TOKENS = 224, 16, 768, 12, 12, 64
_NAME = "SigLIP 2 base, with patches of 16 at 224 px"
_BLOCK = 64
"""Channels are rotated in blocks of this many."""
_VOCABULARY_CHUNK = 8192


def picture_tower(weights: Weights) -> bytes:
    """From ``pixels``, uint8 (1, 224, 224, 3), to the picture's ``embedding``, (1, 768).

    It also gives what its pooling head attends to: each token's ``logits``, (196, 12), and ``values``,
    (196, 768).
    """
    embeddings, side = "vision_model.embeddings", _SIDE // _PATCH
    weights.require_shape(f"{embeddings}.position_embedding.weight", (side * side, _WIDTH), _NAME)
    weights.require_shape(f"{embeddings}.patch_embedding.weight", (_WIDTH, 3, _PATCH, _PATCH), _NAME)
    graph = Graph()
    pixels = graph.op("Cast", graph.input("pixels", np.uint8, [1, _SIDE, _SIDE, 3]), to=1)
    blocks = graph.op("Reshape", graph.op("Sub", pixels, 127.5), [side, _PATCH, side, _PATCH * 3])
    patches = graph.op("Reshape", graph.op("Transpose", blocks, perm=[0, 2, 1, 3]), [side * side, -1])
    kernel, bias = weights.layer(f"{embeddings}.patch_embedding")
    matrix = kernel.transpose(0, 2, 3, 1).reshape(_WIDTH, -1) / 127.5
    tokens = layers.linear(
        graph, patches, (matrix, weights[f"{embeddings}.position_embedding.weight"] + bias)
    )
    tower = _Tower(graph, weights, "vision_model", gpu=True)
    return graph.finish(tower.pool_by_attention(tower.encode(tokens)))


def pooling_head(weights: Weights) -> bytes:
    """From ``mixed``, (n, 768) weighted means of the picture tower's ``values``, to their embeddings."""
    graph = Graph()
    mixed = graph.input("mixed", np.float32, ["n", _WIDTH])
    return graph.finish({"embedding": _Tower(graph, weights, "vision_model", gpu=False).embed_pooled(mixed)})


def text_tower(weights: Weights) -> bytes:
    """From ``tokens``, 64 rows of the ``vocabulary``'s table as floats, to their embedding, (1, 768)."""
    positions = "text_model.embeddings.position_embedding.weight"
    weights.require_shape(positions, (_TEXT_TOKENS, _WIDTH), _NAME)
    graph = Graph()
    tokens = graph.op("Add", graph.input("tokens", np.float32, [_TEXT_TOKENS, _WIDTH]), weights[positions])
    # Float products for a GPU would keep a second copy of the weights in memory, and a sentence is quick.
    tokens = _Tower(graph, weights, "text_model", gpu=False).encode(tokens, last_only=True)
    last = layers.layer_norm(graph, tokens, weights.layer("text_model.final_layer_norm"))
    return graph.finish({"embedding": layers.linear(graph, last, weights.layer("text_model.head"))})


def vocabulary(weights: Weights) -> bytes:
    """A safetensors file, from which a sentence reads only the rows of its own tokens.

    It holds the token embeddings as int8 ``levels`` with ``steps`` for each row, the SentencePiece model as
    the bytes ``tokenizer``, and the ``scale`` and ``bias`` that turn a cosine into a logit.
    """
    name = "text_model.embeddings.token_embedding.weight"
    levels = np.empty(weights.shape(name), np.int8)
    steps = np.empty((len(levels), 1), np.float32)
    for start in range(0, len(levels), _VOCABULARY_CHUNK):
        stop = min(start + _VOCABULARY_CHUNK, len(levels))
        chunk, steps[start:stop, 0] = layers.int8_levels(weights.rows(name, start, stop).T, 127)
        levels[start:stop] = chunk.T
    return save(
        {
            "levels": levels,
            "steps": steps,
            "tokenizer": np.fromfile(weights.folder / TOKENIZER, np.uint8),
            "scale": np.exp(weights["logit_scale"].astype(np.float64)).astype(np.float32),
            "bias": weights["logit_bias"],
        }
    )


class _Tower:
    """The layers that both towers are made of."""

    def __init__(self, graph: Graph, weights: Weights, name: str, *, gpu: bool) -> None:
        self._graph, self._weights, self._name, self._gpu = graph, weights, name, gpu

    def encode(self, tokens: str, *, last_only: bool = False) -> str:
        """All transformer layers. With ``last_only``, the result is only the last token."""
        for number in range(_DEPTH):
            name = f"encoder.layers.{number}"
            query, key, value = (self._layer(f"{name}.self_attn.{part}_proj") for part in "qkv")
            projection = layers.joined(layers.scaled(query, (_WIDTH // _HEADS) ** -0.5), key, value)
            projected = self._linear(self._norm(tokens, f"{name}.layer_norm1"), projection)
            mixed = layers.self_attention(self._graph, projected, _HEADS, _WIDTH)
            if last_only and number == _DEPTH - 1:
                tokens, mixed = (
                    self._graph.op("Slice", one, [-1], [_TEXT_TOKENS]) for one in (tokens, mixed)
                )
            change = self._linear(mixed, self._layer(f"{name}.self_attn.out_proj"))
            tokens = self._feed_forward(self._graph.op("Add", tokens, change), f"{name}.layer_norm2", name)
        return tokens

    def pool_by_attention(self, tokens: str) -> dict[str, str]:
        """The picture tower's head: one learnt query attends to all tokens."""
        graph, weights, name = self._graph, self._weights, f"{self._name}.head"
        matrix, bias = (weights[f"{name}.attention.in_proj_{part}"] for part in ("weight", "bias"))
        query = (matrix[:_WIDTH] * weights[f"{name}.probe"][0]).sum(axis=1) + bias[:_WIDTH]
        projected = self._linear(self._norm(tokens, "post_layernorm"), (matrix[_WIDTH:], bias[_WIDTH:]))
        keys, values = graph.ops("Split", 2, projected, axis=1, num_outputs=2)
        queries = graph.constant(query[None] * (_WIDTH // _HEADS) ** -0.5)
        mixed = layers.attention(graph, queries, keys, values, _HEADS, _WIDTH)
        products = graph.op("Reshape", graph.op("Mul", keys, queries), [-1, _HEADS, _WIDTH // _HEADS])
        logits = graph.op("ReduceSum", products, [2], keepdims=0)
        return {"embedding": self.embed_pooled(mixed), "logits": logits, "values": values}

    def embed_pooled(self, mixed: str) -> str:
        """The rest of that head, after its attention."""
        pooled = self._linear(mixed, self._layer("head.attention.out_proj"))
        return self._feed_forward(pooled, "head.layernorm", "head")

    def _feed_forward(self, tokens: str, norm: str, name: str) -> str:
        wide = self._linear(self._norm(tokens, norm), self._layer(f"{name}.mlp.fc1"))
        change = self._linear(
            self._graph.op("FastGelu", wide, domain=RUNTIME), self._layer(f"{name}.mlp.fc2")
        )
        return self._graph.op("Add", tokens, change)

    def _linear(self, values: str, layer: Layer) -> str:
        """An int8 linear layer on rotated values, each of whose rows gets a scale of its own."""
        graph, (matrix, bias) = self._graph, layer
        blocks = graph.op("MatMul", graph.op("Reshape", values, [-1, _BLOCK]), _rotated(np.eye(_BLOCK)))
        values = graph.op("Reshape", blocks, [-1, matrix.shape[1]])
        sizes = graph.op("Max", graph.op("ReduceMax", graph.op("Abs", values), [1]), 1e-12)
        rotated = _rotated(matrix), np.zeros_like(bias)
        product = layers.int8_linear(graph, graph.op("Div", values, sizes), rotated, gpu=self._gpu)
        return graph.op("Add", graph.op("Mul", product, sizes), bias)

    def _norm(self, tokens: str, name: str) -> str:
        return layers.layer_norm(self._graph, tokens, self._layer(name))

    def _layer(self, name: str) -> Layer:
        return self._weights.layer(f"{self._name}.{name}")


def _rotated(rows: Floats) -> Floats:
    """Each block of each row times one Hadamard matrix, which spreads any one value evenly over the block.

    It takes only sums and differences, in a fixed order, so that every machine makes the same file.
    """
    values = rows.reshape(-1, _BLOCK).T * _BLOCK**-0.5
    for _ in range(_BLOCK.bit_length() - 1):
        values = np.concatenate([values[::2] + values[1::2], values[::2] - values[1::2]])
    return np.reshape(values.T, rows.shape)

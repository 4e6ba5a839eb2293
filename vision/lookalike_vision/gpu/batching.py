"""Rewrites one of our transformers, which takes one picture in 8 bits, to take a batch in floats.

An index keeps one file for each network, so the GPU's form is made from that. Each value that depends on the
picture gets one more axis in front. Most operators broadcast over it, and the others are rewritten here.
"""

from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from lookalike_vision.network import ON_GPU

_COUNTED_FROM_FRONT = ("Split", "Concat")
"""Their attribute ``axis`` moves back by one, unless it counts from the end."""


def has_float_form(model: onnx.ModelProto) -> bool:
    return any(one.name == ON_GPU for one in model.graph.input)


def batched(model: onnx.ModelProto) -> bytes:
    """Its input and each of its outputs are stacked along a new first axis. ``model`` is used up."""
    graph = model.graph
    [pixels] = (one for one in graph.input if one.name != ON_GPU)
    rewriter = _Rewriter(graph, pixels.name)
    for node in _in_floats(graph.node):
        rewriter.add(node)
    rank = len(pixels.type.tensor_type.shape.dim) + 1
    stacked = helper.make_tensor_value_info(pixels.name, onnx.TensorProto.UINT8, [None] * rank)
    weights = [one for one in graph.initializer if one.name != ON_GPU] + rewriter.constants
    model.graph.CopyFrom(helper.make_graph(rewriter.nodes, graph.name, [stacked], graph.output, weights))
    return model.SerializeToString()


def _in_floats(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """With each of ``Graph.by_device``'s choices made for the GPU."""
    for node in nodes:
        if node.op_type == "If":
            branch = helper.get_node_attr_value(node, "then_branch")
            yield from branch.node
            yield helper.make_node("Identity", [branch.output[0].name], node.output)
        else:
            yield node


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto, pixels: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._stored = {one.name: one for one in graph.initializer}
        self._batched, self._numbers = {pixels}, count()

    def add(self, node: NodeProto) -> None:
        if self._batched.isdisjoint(node.input):
            self.nodes.append(node)
            return
        kind, inputs = node.op_type, list(node.input)
        attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        if kind == "Shape":  # All pictures of a batch have one shape.
            self.nodes.append(helper.make_node(kind, inputs, node.output, start=1))
            return
        if kind == "Reshape":
            inputs[1] = self._constant([0, *self._numbers_in(inputs[1])])
        elif kind.startswith("Reduce"):
            inputs[1] = self._constant([axis + (axis >= 0) for axis in self._numbers_in(inputs[1])])
        elif kind == "Transpose":
            attributes["perm"] = [0, *(axis + 1 for axis in attributes["perm"])]
        elif kind == "Gemm":
            matrix = self._op("Transpose", inputs[1]) if attributes.pop("transB", 0) else inputs[1]
            kind, inputs = "Add", [self._op("MatMul", inputs[0], matrix), inputs[2]]
        elif kind == "Conv":  # It takes a batch already, of one picture.
            axis = self._constant([1])
            maps = self._op(kind, self._op("Squeeze", inputs[0], axis), *inputs[1:], **attributes)
            kind, inputs, attributes = "Unsqueeze", [maps, axis], {}
        elif kind in _COUNTED_FROM_FRONT:
            attributes["axis"] += attributes["axis"] >= 0
        if kind == "Concat":
            size = self._op("Shape", next(one for one in inputs if one in self._batched), end=1)
            shape = self._op("Concat", size, self._constant([1, 1]), axis=0)
            inputs = [one if one in self._batched else self._op("Expand", one, shape) for one in inputs]
        self._batched.update(node.output)
        self.nodes.append(helper.make_node(kind, inputs, node.output, domain=node.domain, **attributes))

    def _op(self, kind: str, *inputs: str, **attributes: object) -> str:
        name = f"b{next(self._numbers)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], None, None, None, None, **attributes))
        return name

    def _constant(self, numbers: list[int]) -> str:
        self.constants.append(numpy_helper.from_array(np.array(numbers, np.int64), f"b{next(self._numbers)}"))
        return self.constants[-1].name

    def _numbers_in(self, name: str) -> list[int]:
        numbers: list[int] = numpy_helper.to_array(self._stored[name]).tolist()
        return numbers

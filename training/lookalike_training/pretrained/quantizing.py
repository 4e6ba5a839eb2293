"""Gives an exported network int8 matrix products on the CPU, and float ones of the same weights on a GPU."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lookalike_vision.network import ON_GPU

_LARGEST = 63
"""Seven bits: without VNNI, a processor adds pairs of products in 16 bits, which eight would overflow."""
_RUNTIME = "com.microsoft"


def quantize(path: Path) -> None:
    """Rewrite, in place, the linear layers of a result of ``export`` whose inputs have two axes.

    ONNX Runtime's own quantiser makes operators that CUDA lacks, so a GPU would hand each layer to the CPU.
    """
    model = onnx.load(path)
    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    widened = set()
    for node in graph.node:
        if node.op_type == "Gemm" and (stored := tensors.get(f"{node.input[1]}.half")):
            values, weights, bias = node.input
            matrix = numpy_helper.to_array(stored).astype(np.float32).T
            scales = np.abs(matrix).max(axis=0).clip(1e-12) / _LARGEST
            stored.CopyFrom(
                numpy_helper.from_array(np.rint(matrix / scales).astype(np.int8), f"{weights}.int8")
            )
            graph.initializer.append(numpy_helper.from_array(scales, f"{weights}.scales"))
            node.CopyFrom(_product(values, weights, bias, node.output[0]))
            widened.add(weights)
    for node in [node for node in graph.node if node.output[0] in widened]:
        graph.node.remove(node)
    graph.input.append(helper.make_tensor_value_info(ON_GPU, onnx.TensorProto.BOOL, []))
    graph.initializer.append(numpy_helper.from_array(np.array(False), ON_GPU))
    model.opset_import.append(helper.make_opsetid(_RUNTIME, 1))
    path.write_bytes(model.SerializeToString())


def _product(values: str, weights: str, bias: str, result: str) -> onnx.NodeProto:
    stored = [f"{weights}.int8", f"{weights}.scales"]
    in_floats = _branch(
        # A Cast would be folded into a float copy of the weights on loading, also where no GPU needs it.
        helper.make_node("Constant", [], [f"{weights}.one"], value_float=1.0),
        helper.make_node("DequantizeLinear", [stored[0], f"{weights}.one"], [f"{weights}.levels"]),
        helper.make_node("Mul", [f"{weights}.levels", stored[1]], [weights]),
        helper.make_node("Gemm", [values, weights, bias], [f"{result}.gpu"]),
    )
    in_integers = _branch(
        helper.make_node(
            "DynamicQuantizeMatMul", [values, *stored, "", bias], [f"{result}.cpu"], domain=_RUNTIME
        )
    )
    return helper.make_node("If", [ON_GPU], [result], then_branch=in_floats, else_branch=in_integers)


def _branch(*nodes: onnx.NodeProto) -> onnx.GraphProto:
    result = nodes[-1].output[0]
    output = helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, [None, None])
    return helper.make_graph(nodes, result, [], [output])

"""Writes an ONNX graph one operator at a time."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from lookalike_vision.network import ON_GPU

RUNTIME = "com.microsoft"
"""The domain of the operators that ONNX Runtime adds to the standard ones."""


class Graph:
    """A network under construction. Its values are passed around by name."""

    def __init__(self) -> None:
        self._numbers = count()
        self._nodes: list[onnx.NodeProto] = []
        self._model = helper.make_model(
            helper.make_graph([], "network", [], []),
            ir_version=9,
            opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(RUNTIME, 1)],
        )

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        """Declare an input. An axis that is given by a name may have any length."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._model.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, value: Any) -> str:
        """Store an array or a number. Floats become float32, and Python's integers int64."""
        array = np.asarray(value)
        name = f"c{next(self._numbers)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator with one output. An input that is not a value's name is stored as a constant."""
        return self.ops(operator, 1, *inputs, **attributes)[0]

    def ops(self, operator: str, outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Like ``op``, for an operator with several outputs."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        results = [f"v{next(self._numbers)}" for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, names, results, **attributes))
        return results

    def by_device(self, on_cpu: Callable[[], str], on_gpu: Callable[[], str]) -> str:
        """Compute one float matrix in either of two ways, by the optional input ``ON_GPU``.

        Args:
            on_cpu: Adds operators, and returns the name of their result.
            on_gpu: The same, for CUDA.
        """
        if not any(one.name == ON_GPU for one in self._model.graph.input):
            self.input(ON_GPU, np.bool_, [])
            self._model.graph.initializer.append(numpy_helper.from_array(np.array(False), ON_GPU))
        outer, branches = self._nodes, {}
        for branch, add in (("else_branch", on_cpu), ("then_branch", on_gpu)):
            self._nodes = []
            result = helper.make_tensor_value_info(add(), onnx.TensorProto.FLOAT, [None, None])
            branches[branch] = helper.make_graph(self._nodes, result.name, [], [result])
        self._nodes = outer
        return self.op("If", ON_GPU, **branches)

    def finish(self, outputs: Mapping[str, str], metadata: Mapping[str, str] | None = None) -> bytes:
        """The bytes of the ONNX file.

        Args:
            outputs: The float values that the network returns, in order, by their public names.
            metadata: Comes back as ``Network.metadata``.
        """
        graph = self._model.graph
        graph.node.extend(self._nodes)
        for name, value in outputs.items():
            graph.node.append(helper.make_node("Identity", [value], [name]))
            graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        helper.set_model_props(self._model, dict(metadata or {}))
        return self._model.SerializeToString()

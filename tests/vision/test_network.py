import shutil

import numpy as np
import onnxruntime
import pytest

from lookalike_core.errors import UnavailableError
from lookalike_vision.network import Network, Port
from lookalike_vision.pretrained.graph import Graph


def adder(path, number):
    graph = Graph()
    path.write_bytes(graph.finish({"sum": graph.op("Add", graph.input("x", np.float32, ["n", 2]), number)}))
    return Network(path)


def test_a_network_lists_its_inputs_and_refuses_others(tmp_path):
    network = adder(tmp_path / "adder.onnx", 1.0)
    assert network.inputs == [Port("x", (None, 2), "tensor(float)")]
    assert [one.name for one in network.outputs] == ["sum"]
    with pytest.raises(UnavailableError, match=r"adder\.onnx can't be run"):
        network.run(x=np.zeros((1, 3), np.float32))


def test_equal_copies_load_once(tmp_path, monkeypatch):
    zeros = np.zeros((1, 2), np.float32)
    first = adder(tmp_path / "first.onnx", 2.0)
    first.run(x=zeros)
    monkeypatch.delattr(onnxruntime, "InferenceSession")
    assert Network(shutil.copy(first.path, tmp_path / "copy.onnx")).run(x=zeros)[0].tolist() == [[2, 2]]
    with pytest.raises(UnavailableError, match="can't be loaded"):
        adder(tmp_path / "other.onnx", 3.0).run(x=zeros)

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring import declaring
from lookalike_indexer.configuring.declaring import OwnModel
from lookalike_vision.encoding import encode
from lookalike_vision.models import Models
from lookalike_vision.network import SHIPPED_WEIGHTS
from tests.fixtures.pictures import picture

ONE_WORKER = BuildOptions(workers=1)


def mean_colour(path, shape=(1, 3, 8, 16), operator="ReduceMean"):
    """A model that gives each channel's mean."""
    node = helper.make_node(operator, ["x"], ["y"], axes=[2, 3] if shape[1] == 3 else [1, 2], keepdims=0)
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, size)]
        for name, size in (("x", shape), ("y", None))
    ]
    graph = helper.make_graph([node], "mean", *ports)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


@pytest.fixture
def index(tmp_path):
    """It holds one wide picture: red in the middle, and black at both ends."""
    collection = Collection.create(tmp_path / "index", features=["color"])
    pixels = np.zeros((40, 160, 3), np.uint8)
    pixels[:, 40:120, 0] = 255
    collection.add(encode(pixels, "png"), id="flag")
    return collection


def add_model(collection, file, **options):
    return declaring.add_model(collection.store, "own", OwnModel(file, **options), ONE_WORKER)


def vector_of(collection, id):
    return collection.vectors(id)["own"]


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((1, 3, 8, 16), {}, [0.5, 0, 0]),
        ((1, 3, 8, 16), {"fit": "crop"}, [1, 0, 0]),
        (("n", "h", "w", 3), {"size": (16, 8), "mean": (0.5, 0.25, 0), "std": (1, 0.25, 1)}, [0, -1, 0]),
    ],
)
def test_a_picture_is_fitted_and_scaled_as_declared(index, tmp_path, shape, options, expected):
    file = mean_colour(tmp_path / "m.onnx", shape)
    result = add_model(index, file, distance="euclidean", **options)
    assert (result.added, result.described) == (["own"], 1)
    assert vector_of(index, "flag") == pytest.approx(expected, abs=0.02)


def test_the_model_is_kept_and_fingerprinted(index, tmp_path):
    file = mean_colour(tmp_path / "m.onnx")
    add_model(index, file, distance="dot")
    assert add_model(index, file, distance="dot").described == 0
    mean_colour(file, operator="ReduceMax")
    assert add_model(index, file, distance="dot").recomputed == ["own"]
    assert vector_of(index, "flag") == pytest.approx([1, 0, 0])

    file.unlink()
    assert not index.reconfigure(options=ONE_WORKER, rebuild=True).failed
    index.upsert([index.describe(picture(seed), id=str(seed)) for seed in range(5)])
    assert (len(vector_of(index, "4")), index.settings.specs["own"].spread_rows) == (3, 6)
    assert index.verify() == []
    next(index.folder.glob("models/feature-own-*")).write_bytes(b"other")
    assert "feature-own" in index.verify()[0]


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 3, "h", "w"), {}, "give a width and a height"),
        ((1, 3, 8, 16), {"size": (8, 16)}, "16x8, not 8x16"),
        ((1, 8, 8, 1), {}, "one picture"),
        ((1, 3, 8, 16), {"mean": (123, 116, 103)}, "from 0 to 1"),
        ((1, 3, 8, 16), {"output": "z"}, "one of y"),
        (None, {}, "can't be loaded"),
    ],
)
def test_a_model_that_does_not_fit_leaves_nothing(index, tmp_path, shape, options, message):
    file = tmp_path / "m.onnx"
    mean_colour(file, shape) if shape else file.write_text("no model")
    before = index.settings, sorted(index.folder.glob("models/*"))
    with pytest.raises(InvalidInputError, match=message):
        add_model(index, file, **options)
    assert (index.settings, sorted(index.folder.glob("models/*"))) == before


def test_a_built_in_features_model_with_longer_vectors_is_refused(tmp_path, photos):
    model = onnx.load(SHIPPED_WEIGHTS / "words.onnx")
    model.graph.node.append(helper.make_node("Concat", [model.graph.output[0].name] * 2, ["twice"], axis=0))
    model.graph.output.pop()
    model.graph.output.append(helper.make_tensor_value_info("twice", TensorProto.FLOAT, None))
    onnx.save(model, file := tmp_path / "words.onnx")
    with pytest.raises(InvalidInputError, match="7,936 numbers, but the feature has 3,968"):
        Collection.create(tmp_path / "refused", features=["words"], models=Models.find(tmp_path))
    assert not (tmp_path / "refused").exists()
    untried = Collection.create(tmp_path / "untried", features=["words"], models=Models({"words": file}))
    with pytest.raises(UnavailableError, match="7,936 numbers"):
        untried.add((photos / "coffee.jpg").read_bytes())


def test_a_build_removes_models_that_were_replaced_long_ago(index, tmp_path):
    def after_a_build(*, aged):
        for path in index.folder.glob("models/*") if aged else ():
            os.utime(path, (0, 0))
        index.index(tmp_path / "empty")
        return len(list(index.folder.glob("models/feature-own-*")))

    (tmp_path / "empty").mkdir()
    add_model(index, mean_colour(tmp_path / "a.onnx"))
    assert after_a_build(aged=True) == 1
    add_model(index, mean_colour(tmp_path / "b.onnx", operator="ReduceMax"))
    assert (after_a_build(aged=False), after_a_build(aged=True), index.verify()) == (2, 1, [])

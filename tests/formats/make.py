"""Writes the sample index of today's format, and what it answers: ``python -m tests.formats.make``.

Run it while a format is new. A released format's sample never changes.
"""

import json
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring import declaring
from lookalike_indexer.merging.merge_policy import SCANNED_BELOW
from lookalike_indexer.storage.layout import FORMAT_VERSION
from lookalike_indexer.writing import upserts
from lookalike_vision.features import Bins
from lookalike_vision.models import Models
from lookalike_vision.scene_network import CONTENT_LENGTH
from tests.fixtures.pictures import picture
from tests.formats.test_stored_indexes import answers
from tests.indexer.configuring.test_own_models import mean_colour


def small_scene_model(path):
    """Format 1's, which attends to what is bright, with that map enlarged as its ``content``.

    The sample keeps its own models, and real ones would make it large.
    """
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        [name] = [name for name in archive.getnames() if name.endswith(".onnx")]
        model = onnx.load_from_string(archive.extractfile(name).read())
    shapes = {"map_size": [1, 16, CONTENT_LENGTH // 16], "content_size": [1, CONTENT_LENGTH]}
    graph = model.graph
    graph.initializer.extend(numpy_helper.from_array(np.array(shape), name) for name, shape in shapes.items())
    graph.node.append(helper.make_node("Resize", ["attention", "", "", "map_size"], ["map"]))
    graph.node.append(helper.make_node("Reshape", ["map", "content_size"], ["content"]))
    graph.output.append(helper.make_tensor_value_info("content", TensorProto.FLOAT, shapes["content_size"]))
    onnx.save(model, path)
    return path


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = Models({"scene": small_scene_model(folder / "scene.onnx")})
        collection = Collection.create(folder / "made", bins=Bins(3, 2, 2), models=models)
        store, random = collection.store, np.random.default_rng(0)
        own = declaring.OwnModel(mean_colour(folder / "mean.onnx"), distance="euclidean")
        declaring.add_model(store, "mean", own, BuildOptions())
        (file := folder / "café.jpg").write_bytes(picture(5000))
        collection.index(file)
        fields = {"price": 4.5, "tags": ["red", "sale"], "sold": datetime(2024, 6, 30, tzinfo=UTC)}
        fields |= {"new": True, "sizes": [38, 40.5]}
        collection.upsert(
            [
                collection.describe(
                    picture(seed), id=str(seed), metadata=fields if seed < 3 else {}, keep_image=seed < 3
                )
                for seed in range(SCANNED_BELOW + 10)
            ]
        )
        ids = ["0", "5", *(f"no picture {number}" for number in range(5))]
        for name, length, distance in (("long", 100, "cosine"), ("short", 3, "dot")):
            declaring.declare_vectors(store, name, length, distance=distance, required=False)
            upserts.upsert_vectors(store, ids, {name: random.normal(size=(len(ids), length))})
        collection.merge()
        collection.delete("7")
        collection.add(picture(1), id="newer than the merge")
        collection.snapshot(folder / "index")
        sample = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
        sample.with_suffix(".json").write_text(json.dumps(answers(collection), ensure_ascii=False) + "\n")
        with tarfile.open(sample.with_suffix(".tar.xz"), "w:xz") as archive:
            archive.add(folder / "index", "index")


if __name__ == "__main__":
    main()

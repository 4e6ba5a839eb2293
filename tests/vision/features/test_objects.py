"""The feature ``objects``, with the real model."""

import numpy as np
import onnx
import pytest

import lookalike
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_vision.decoding import decode, resize
from lookalike_vision.features.metrics import Cosine, unit
from lookalike_vision.geometry import Box, Size
from lookalike_vision.models import Models
from lookalike_vision.pretrained import model_file


@pytest.fixture(scope="module")
def db(photos, tmp_path_factory):
    """Its scene is the rocket's launch pad, with a small cat at the bottom left."""
    scene = resize(decode(photos / "rocket.jpg").pixels, Size(640, 480)).copy()
    scene[330:450, 30:190] = resize(decode(photos / "chelsea.jpg").pixels, Size(160, 120))
    with lookalike.open(tmp_path_factory.mktemp("objects") / "idx", create=True, features=["objects"]) as db:
        db.upsert(scene, id="scene")
        for name in ("astronaut", "chelsea", "coffee", "rocket"):
            db.upsert(photos / f"{name}.jpg", id=name)
        yield db


@pytest.mark.parametrize("by_sentence", [False, True])
def test_a_small_thing_is_found_and_boxed_after_the_picture_of_it(db, photos, by_sentence):
    first, second = (
        db.search(describe="a cat", k=2) if by_sentence else db.search(photos / "chelsea.jpg", k=2)
    )
    assert (first.id, second.id) == ("chelsea", "scene")
    x, y, width, height = second.box
    shared = (min(x + width, 190) - max(x, 30)) * (min(y + height, 450) - max(y, 330))
    assert shared / (width * height + 160 * 120 - shared) > 0.4


def test_a_cut_out_is_not_clipped_to_a_rough_box(db):
    subject = db.mask(lookalike.stored("astronaut"), of="subject")
    alpha = np.asarray(subject.alpha)
    piece = max(db.parts("astronaut")["objects"], key=lambda part: alpha[Box(*part.box).slices].mean())
    [hit] = db.search(vectors={"objects": piece.vector}, by="objects", k=1, mask="subject")
    assert (hit.id, hit.box, hit.mask.box) == ("astronaut", piece.box, subject.box)
    assert db.mask(hit, of="subject").box == subject.box != db.mask(hit, box=hit.box).box


def test_the_same_picture_matches_whole_at_distance_zero(db, photos):
    [hit] = db.search(photos / "coffee.jpg", k=1)
    assert (hit.id, hit.distance, hit.box) == ("coffee", 0, (0, 0, hit.width, hit.height))
    assert len(db.parts("coffee")["objects"]) == 10


def save_changed(model, change, file):
    """A copy of one of the feature's models, changed as an ONNX graph."""
    network = onnx.load(model_file(model))
    change(network.graph)
    onnx.save(network, file)


def test_an_older_tower_is_replaced_when_objects_are_added(photos, tmp_path):
    def drop_tokens(graph):
        del graph.output[1:]

    save_changed("description", drop_tokens, tmp_path / "description.onnx")
    collection = Collection.create(tmp_path / "idx", features=["description"], models=Models.find(tmp_path))
    collection.add((photos / "coffee.jpg").read_bytes(), id="cup")
    done = collection.reconfigure(features=["objects"], options=BuildOptions(workers=1))
    assert (done.added, done.recomputed) == (["objects"], ["description"])
    assert len(collection.parts("cup")["objects"].boxes) == 10


def test_a_head_of_another_checkpoint_is_refused(tmp_path):
    def retrain(graph):
        bias = [one for one in graph.initializer if list(one.dims) == [768]][-1]
        bias.raw_data = np.ones(768, np.float32).tobytes()

    save_changed("objects", retrain, tmp_path / "objects.onnx")
    with pytest.raises(InvalidInputError, match="same checkpoint"):
        Collection.create(tmp_path / "idx", features=["objects"], models=Models.find(tmp_path))


def test_four_bits_keep_a_vectors_length_and_nearly_its_direction():
    vectors = unit(np.random.default_rng(0).standard_normal((50, 768), np.float32))
    vectors[:, 5] = 0.5  # Embeddings have a few large numbers.
    metric = Cosine("normal4")
    kept = metric.unpack(codes := metric.pack_many(vectors), 768)
    assert np.linalg.norm(kept, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.vecdot(kept, unit(vectors)).min() > 0.993
    assert metric.distances(codes, kept[:3]) == pytest.approx(1 - kept @ kept[:3].T, abs=1e-5)

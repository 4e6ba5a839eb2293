import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_vision.decoding import decode
from lookalike_vision.models import Models
from lookalike_vision.relations import RELATIONS_SIDE, Relations, detect
from lookalike_vision.relations.boxes import iou
from lookalike_vision.relations.detection import Detections, detector_size


@pytest.fixture(scope="module")
def models():
    return Models.find().including(["detector", "relations"])


@pytest.fixture(scope="module")
def coffee(samples):
    return decode(samples / "coffee.png", RELATIONS_SIDE).pixels


def test_a_cup_stands_on_a_table(models, coffee):
    relations = detect(models, coffee)
    assert ("cup", "on", "dining table") in [triple.labels for triple in relations.triples[:3]]
    scores = [triple.score for triple in relations.triples]
    assert scores == sorted(scores, reverse=True)
    cup = next(thing for thing in relations.objects if thing.label == "cup")
    assert iou(np.array(cup.box), np.array([0.28, 0.04, 0.69, 0.76])) > 0.7


def test_a_subject_box_keeps_only_its_own_triples(models, coffee):
    everything = detect(models, coffee)
    own = detect(models, coffee, (0.25, 0.0, 0.72, 0.8))
    [cup] = {triple.subject for triple in own.triples}
    assert cup.label == "cup"
    assert own.triples[0].score == pytest.approx(
        max(t.score for t in everything.triples if t.subject == cup), 1e-4
    )
    assert not detect(models, coffee, (0, 0, 0.02, 0.02)).triples


@pytest.mark.parametrize("box", [(0.5, 0, 0.5, 1), (0, 0, 200, 100), (0, 0, float("nan"), 1)])
def test_a_wrong_subject_box_is_refused(models, coffee, box):
    with pytest.raises(InvalidInputError, match="subject's box"):
        detect(models, coffee, box)


@pytest.mark.parametrize("shape", [(300, 400), (1, 1), (2, 890)])
def test_a_blank_picture_has_no_relationships(models, shape):
    assert not detect(models, np.full((*shape, 3), 200, np.uint8)).triples


def test_a_texture_has_nothing(models, samples):
    assert detect(models, decode(samples / "grass.png").pixels) == Relations()


@pytest.mark.parametrize(
    ("shape", "size"),
    [((600, 800), (576, 432)), ((40, 30), (432, 576)), ((200, 600), (864, 288)), ((1, 800), (1152, 32))],
)
def test_the_size_that_the_detector_sees(shape, size):
    assert detector_size(np.zeros(shape)) == size


def test_the_shipped_head_tells_riding_from_standing_beside_and_reads_the_map(models, vocabulary):
    names, verbs = (
        [entry.name for entry in entries] for entries in (vocabulary.objects, vocabulary.predicates)
    )
    boxes = np.float32([[0.38, 0.1, 0.55, 0.6], [0.05, 0.35, 0.2, 0.9], [0.25, 0.3, 0.75, 0.9]])
    labels = np.array([names.index(name) for name in ("person", "person", "horse")])
    features = np.zeros((3, 256), np.float32), np.zeros((256, 11, 14), np.float32)
    inputs = Detections(labels, np.ones(3), boxes, *features, 4 / 3).head_inputs(np.arange(2))
    chances = models["relations"].run(**inputs)[0]
    rider, bystander = chances[:, 2]
    ride, beside = verbs.index("ride"), verbs.index("next to")
    assert rider[ride] > vocabulary.predicates[ride].sure_from > bystander[ride]
    assert bystander[beside] > vocabulary.predicates[beside].sure_from > rider[beside]
    moved = models["relations"].run(**inputs | {"maps": inputs["maps"][[1, 0, 2]]})[0]
    assert np.abs(moved - chances).max() > 1e-3


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"vocabulary": json.dumps({"predicates": [], "objects": [{"name": "shirt"}]})}, "has no shirt"),
        ({"checkpoint": "another"}, "other weights"),
    ],
)
def test_a_head_for_another_detector_is_refused(models, coffee, tmp_path, change, complaint):
    head = onnx.load(models.paths["relations"])
    onnx.helper.set_model_props(head, models["relations"].metadata | change)
    onnx.save(head, tmp_path / "relations.onnx")
    with pytest.raises(UnavailableError, match=complaint):
        detect(Models({**models.paths, "relations": tmp_path / "relations.onnx"}), coffee)


@pytest.mark.parametrize("name", ["detector", "relations"])
def test_some_other_network_is_refused(models, coffee, name):
    with pytest.raises(UnavailableError, match=f"is not a {name}"):
        detect(Models({**models.paths, name: models.paths["scene"]}), coffee)


def test_importing_loads_no_runtime():
    code = (
        "import sys, lookalike_vision.relations; print({'torch', 'onnxruntime', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

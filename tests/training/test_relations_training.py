import json
import shutil

import numpy as np
import pytest
import torch

from lookalike_core.errors import InvalidInputError
from lookalike_training.relations.__main__ import main
from lookalike_training.relations.examples import UNKNOWN, Examples
from lookalike_training.relations.model import BoxAttention
from lookalike_training.relations.published import read_published
from lookalike_training.relations.records import Record, read_records
from lookalike_training.relations.words import read_vocabulary
from lookalike_vision.decoding import decode
from lookalike_vision.models import Models
from lookalike_vision.relations import Vocabulary, detect, vocabulary_of
from lookalike_vision.relations.vocabulary import ObjectClass, Predicate

CUP, TABLE = [170, 16, 412, 305], [0, 0, 600, 400]


def write_set(folder, photo=None):
    triple = {
        "subject": "cup",
        "predicate": "adorn",
        "object": "dining table",
        "subject_box": CUP,
        "object_box": TABLE,
    }
    path = folder / "set.jsonl"
    path.write_text(json.dumps({"width": 600, "height": 400, "file": photo, "triples": [triple]}))
    return path


@pytest.mark.parametrize("with_photo", [True, False])
def test_the_command_teaches_a_users_own_predicate(tmp_path, samples, with_photo):
    photo = samples / "coffee.png"
    records, out = write_set(tmp_path, str(photo) if with_photo else None), tmp_path / "relations.onnx"
    main([str(records), "--own-words", "--steps", "40", "--out", str(out), "--work", str(tmp_path)])
    models = Models.find(tmp_path).including(["detector", "relations"])
    assert [one.name for one in vocabulary_of(models["relations"]).predicates] == ["adorn"]
    assert detect(models, decode(photo).pixels).triples[0].labels == ("cup", "adorn", "dining table")


def test_box_attention_starts_at_zero_and_learns_from_the_subjects_map():
    torch.manual_seed(0)
    attention = BoxAttention(8, 2)
    logits = torch.randn(1, 3, 3)
    inputs = torch.tensor([0]), torch.rand(3, 4, 5), torch.randn(3, 8), torch.randn(8, 4, 5), logits
    assert torch.equal(attention(*inputs), logits)
    assert not any(parameter.any() for parameter in attention.attend.parameters())
    optimiser = torch.optim.SGD(attention.parameters(), 0.1)
    for _ in range(2):
        attention(*inputs).square().sum().backward()
        optimiser.step()
    assert all(layer.weight.any() for layer in attention.attend)


def test_synonyms_merge_classes_borrow_and_a_mirror_swaps_left_and_right():
    vocabulary = Vocabulary(
        (Predicate("left of", ("on the left of",)), Predicate("right of")),
        (ObjectClass("bicycle", ("bike",)), ObjectClass("motorcycle", like="bicycle"), ObjectClass("cat")),
    )
    boxes = np.float32([[0, 0.2, 0.3, 0.8], [0.7, 0.2, 1, 0.8]])
    examples = Examples(
        [Record(["bike", "tree"], boxes, [(0, "on the left of", 1)], 1.0, None)], vocabulary, {}
    )
    assert examples.rows.tolist() == [1, 1, UNKNOWN]
    batch = examples.draw(np.random.default_rng(0))
    related = batch["targets"][:, 0]
    on_the_left = batch["geometry"][related, 0] < 0
    assert 0.3 < on_the_left.mean() < 0.7
    assert (batch["targets"][related, 1:] == np.stack([on_the_left, ~on_the_left], 1)).all()


def test_published_sets_read_like_records(tmp_path, samples):
    (tmp_path / "photos").mkdir()
    shutil.copy(samples / "coffee.png", tmp_path / "photos")
    ends = {
        "subject": {"category": 1, "bbox": [16, 305, 170, 412]},
        "object": {"category": 0, "bbox": [0, 400, 0, 600]},
    }
    pairs = {"boxes_h": [CUP] * 2, "boxes_o": [TABLE] * 2, "actions": [0, 1], "objects": [61, 61]}
    files = {
        "objects": ["dining table", "cup"],
        "predicates": ["adorn"],
        "vrd": {name: [{"predicate": 0, **ends}] for name in ("coffee.png", "absent.jpg")},
        "vcoco": {
            "classes": ["cut instr", "work_on_computer instr"],
            "action_to_object": [],
            "annotations": [{"file_name": "coffee.png", **pairs}],
        },
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    [plain], [vrd] = read_records(write_set(tmp_path)), read_published(tmp_path / "vrd.json")
    [vcoco] = read_published(tmp_path / "vcoco.json")
    assert (vrd.labels, vrd.triples) == (plain.labels, plain.triples)
    assert vcoco.labels == ["person", "dining table"]
    assert vcoco.triples == [(0, "cut with", 1), (0, "work on computer", 1)]
    assert (vrd.boxes == plain.boxes).all() and (vcoco.boxes == plain.boxes).all()
    with pytest.raises(InvalidInputError, match="is neither"):
        read_published(tmp_path / "objects.json")


@pytest.mark.parametrize(
    ("text", "complaint"), [("", "no triples"), ('\n{"width": 3}', "line 2"), ("\xff{", "line 1")]
)
def test_bad_records_are_explained(tmp_path, capsys, text, complaint):
    (tmp_path / "set.jsonl").write_text(text)
    with pytest.raises(SystemExit):
        main([str(tmp_path / "set.jsonl"), "--out", str(tmp_path / "out.onnx"), "--work", str(tmp_path)])
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ({"predicates": [], "objects": [{"name": "shirt"}]}, "detector lacks.*shirt"),
        ({"predicates": [{"name": "ride", "implies": ["on"]}]}, "'implies'.*: on"),
        ({"predicates": [{"name": "ride"}] * 2}, "twice: ride"),
        ({"verbs": []}, "not a vocabulary"),
    ],
)
def test_a_bad_vocabulary_is_explained(tmp_path, content, complaint):
    (tmp_path / "words.json").write_text(json.dumps(content))
    with pytest.raises(InvalidInputError, match=complaint):
        read_vocabulary(tmp_path / "words.json", ["person"])

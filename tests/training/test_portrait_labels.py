"""The choice of masks among a teacher's objects, and training on a user's own folder of labels."""

import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from lookalike_core.errors import InvalidInputError  # noqa: E402
from lookalike_training.labelling.attention import fit_probe, predict_attention  # noqa: E402
from lookalike_training.labelling.choosing import people_mask, subject_mask  # noqa: E402
from lookalike_training.labelling.folders import labelled_pairs, read_pair  # noqa: E402
from lookalike_training.labelling.instances import Instances  # noqa: E402
from lookalike_training.portrait.photos import load_photos  # noqa: E402
from lookalike_training.scene.examples import own_examples  # noqa: E402
from lookalike_training.subject.__main__ import main as train_subject  # noqa: E402
from lookalike_vision.encoding import encode  # noqa: E402
from lookalike_vision.masks import SUBJECT_MODELS  # noqa: E402
from lookalike_vision.models import Models  # noqa: E402
from tests.fixtures.mask_scores import subject_alpha  # noqa: E402

SQUARE = np.pad(np.full((40, 40), 255, np.uint8), ((10, 10), (20, 20)))


def objects(*spans):
    """Upright bars in a photo of 100 x 40, each a name with its first and last column."""
    masks = np.array([[[start <= x < end for x in range(100)]] * 40 for _, start, end in spans])
    ones = np.ones(len(spans))
    return Instances(np.array([span[0] for span in spans]), ones, np.zeros((len(spans), 4)), masks, ones)


def test_a_subject_has_what_they_hold_but_not_their_chair_or_a_bystander():
    found = objects(("person", 20, 50), ("chair", 12, 20), ("kite", 50, 55), ("person", 90, 94))
    assert np.flatnonzero(subject_mask(found, np.ones((4, 4)))[20]).tolist() == list(range(20, 55))
    assert np.flatnonzero(people_mask(found, np.ones((4, 4)))[20]).tolist() == list(range(20, 50))


def test_attention_decides_between_objects_of_one_size():
    mask = subject_mask(objects(("cat", 5, 25), ("dog", 75, 95)), np.array([[0.01, 0.01, 1, 1]]))
    assert (mask[20, 15], mask[20, 85]) == (0, 255)


def test_the_probe_learns_which_feature_draws_the_eye():
    patches = 3 * np.random.default_rng(0).normal(size=(21, 9, 9, 5)).astype(np.float32)
    probe = fit_probe((one, np.uint8(255) * (one[..., 2] > 0)) for one in patches[:20])
    attention, drawn = predict_attention(probe, patches[20]), patches[20, ..., 2] > 0
    assert attention[drawn].mean() > 4 * attention[~drawn].mean()


@pytest.fixture
def labels(tmp_path):
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    for stem, mask in (("square", SQUARE), ("night", 0 * SQUARE)):
        (tmp_path / f"images/{stem}.JPG").write_bytes(encode(np.dstack([mask] * 3), "jpeg"))
        (tmp_path / f"masks/{stem}.png").write_bytes(encode(mask, "png"))
    return tmp_path


@pytest.mark.parametrize("saved", [SQUARE, SQUARE // 255, np.dstack([0 * SQUARE] * 3 + [SQUARE])])
def test_a_mask_may_be_white_a_class_number_or_an_alpha(labels, saved):
    (labels / "masks/square.png").write_bytes(encode(saved, "png"))
    np.testing.assert_array_equal(read_pair(*labelled_pairs(labels, "people")[1])[1], SQUARE)
    assert own_examples(labels)[1].layers["subject"].values.mean() == pytest.approx(1 / 3, abs=0.01)


def test_sidecars_are_not_taken_for_pictures(labels):
    (labels / "images/square.xmp").write_text("")
    assert [image.name for image, _ in labelled_pairs(labels, "people")] == ["night.JPG", "square.JPG"]


def test_wrong_labels_are_refused(labels):
    with pytest.raises(InvalidInputError, match="holds no labels"):
        labelled_pairs(labels / "images", "people")
    with pytest.raises(InvalidInputError, match="some of nobody"):
        load_photos([labels], without=["night"])
    (labels / "masks/square.png").write_bytes(encode(SQUARE.T.copy(), "png"))
    with pytest.raises(InvalidInputError, match="another shape"):
        load_photos([labels])


def test_a_subject_model_trained_on_own_labels_is_used(labels, monkeypatch):
    own = labels / "models"
    arguments = [labels, "--out", own / "subject.onnx", "--work", labels / "work", "--steps", 25]
    monkeypatch.setattr(sys, "argv", ["subject", *map(str, arguments)])
    train_subject()
    models = Models.find(own).including(SUBJECT_MODELS)
    assert models["subject"].path.parent == own
    alpha = subject_alpha(models, np.dstack([SQUARE] * 3))
    assert ((alpha > 127) != (SQUARE > 127)).mean() < 0.05

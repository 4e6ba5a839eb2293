import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_vision.encoding import encode
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.features.description import DESCRIPTION, embed_texts, score_labels
from lookalike_vision.models import Models

NAMES = ("chelsea.png", "coffee.png", "rocket.jpg")


@pytest.fixture(scope="module")
def models():
    return Models({}).including(DESCRIPTION.models)


@pytest.fixture(scope="module")
def pictures(models, samples):
    return np.stack([DESCRIPTION.describe(ImageContext.of(samples / name, Bins(), models)) for name in NAMES])


@pytest.mark.parametrize(
    "texts",
    [
        ("a tabby cat", "a cup of espresso", "a rocket on its launch pad"),
        ("eine Katze", "une tasse de café", "un cohete en la plataforma de lanzamiento"),
        ("猫", "чашка кофе", "صاروخ فضائي"),
    ],
)
def test_a_sentence_finds_its_picture(models, pictures, texts):
    vectors = embed_texts(models, texts)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-4)
    assert (vectors @ pictures.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_case_spacing_and_composition_do_not_count(models):
    plain, typed = embed_texts(models, ["un café noir", "  Un CAFE\u0301\tnoir\n"])
    assert np.array_equal(plain, typed)


@pytest.mark.parametrize(
    ("text", "reason"), [(" \n", "blank"), ("cat " * 64, "shorten"), ("x" * 10**6, "length")]
)
def test_text_that_the_model_cannot_read_is_refused(models, text, reason):
    with pytest.raises(InvalidInputError, match=reason):
        embed_texts(models, [text])


def test_bytes_that_are_not_text_do_no_harm(models, pictures):
    assert (embed_texts(models, ["a cat \udcff\0"]) @ pictures.T).argmax() == 0


def test_labels_are_scored_best_first(models, pictures):
    best, *others = scores = score_labels(models, pictures[0], ["dog", "cat", "coffee", "cat"])
    assert best.label == "cat" and sorted(one.label for one in others) == ["coffee", "dog"]
    assert best.score > 0.9 and sum(one.score for one in scores) == pytest.approx(1)
    assert best.probability > 10 * max(one.probability for one in others)
    [alone] = score_labels(models, pictures[0], [others[-1].label])
    assert (alone.score, alone.probability) == pytest.approx((1, others[-1].probability), rel=1e-3)


@pytest.mark.parametrize("labels", [[], ["cat", " "]])
def test_missing_labels_are_refused(models, pictures, labels):
    with pytest.raises(InvalidInputError, match="label"):
        score_labels(models, pictures[0], labels)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3_000)])
def test_any_shape_gives_a_unit_vector(models, shape):
    vector = DESCRIPTION.describe(
        ImageContext.of(encode(np.zeros((*shape, 3), np.uint8), "png"), Bins(), models)
    )
    assert vector.shape == (DESCRIPTION.dimensions(Bins()),)
    assert vector @ vector == pytest.approx(1, abs=1e-4)

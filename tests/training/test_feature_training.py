"""The two small models that turn local descriptors into one vector: ``words`` and ``pooling``."""

import sys

import numpy as np
import pytest
from PIL import Image

from lookalike_training import pooling
from lookalike_training.words.__main__ import main as train_words
from lookalike_vision.decoding import preview
from lookalike_vision.features.metrics import unit
from lookalike_vision.features.semantic import WIDTH
from lookalike_vision.features.words import keypoints
from lookalike_vision.models import Models
from lookalike_vision.network import Network


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(main, *arguments):
        monkeypatch.setattr(sys, "argv", ["train", *map(str, arguments), "--out", str(tmp_path / "out.onnx")])
        main()
        return Network(tmp_path / "out.onnx")

    return run


def test_learnt_words_find_a_turned_copy(run, photos, tmp_path):
    originals, rng = [Image.open(file) for file in sorted(photos.iterdir())], np.random.default_rng(0)
    (folder := tmp_path / "views").mkdir()
    for number in range(100):
        view = originals[number % len(originals)].rotate(rng.uniform(0, 360))
        view.resize((200, 200)).save(folder / f"{number}.jpg")
    network = run(train_words, folder)

    def vector(pixels):
        descriptors, weights = keypoints(np.ascontiguousarray(pixels))
        return unit(network.run(descriptors=descriptors, weights=weights)[0])

    pictures = [preview(file).pixels for file in sorted(photos.iterdir())]
    likeness = np.array([vector(np.rot90(one)) for one in pictures]) @ np.array([*map(vector, pictures)]).T
    assert likeness.argmax(axis=1).tolist() == list(range(len(pictures)))


def test_pooling_learns_to_ignore_what_differs_between_views(tmp_path):
    """Made-up tokens, in which the light changes far more from view to view than the place does."""
    rng = np.random.default_rng(0)
    light = rng.normal(size=WIDTH)

    def views():
        place = rng.normal(size=(30, WIDTH))
        return [
            (place + 3 * rng.normal() * light + rng.normal(0, 0.1, place.shape)).astype("f") for _ in "ab"
        ]

    pooling.train([views() for _ in range(80)], [], tmp_path / "out.onnx", kinds=2, dimensions=32)
    network = Network(tmp_path / "out.onnx")
    unseen = [views() for _ in range(20)]

    def found(describe):
        first, second = (unit(np.array([*map(describe, side)])) for side in zip(*unseen, strict=True))
        return np.mean((first @ second.T).argmax(axis=1) == np.arange(len(unseen)))

    assert found(lambda tokens: network.run(tokens=tokens)[0]) > 0.25 + found(lambda tokens: tokens[0])


def test_too_few_photos_are_refused(run, photos, tmp_path, capsys):
    for main, more in ((train_words, []), (pooling.main, ["--work", tmp_path])):
        with pytest.raises(SystemExit):
            run(main, photos, *more)
        assert "6 photos are too few" in capsys.readouterr().err


def test_a_work_folder_never_gives_the_tokens_of_other_photos(tmp_path):
    network = Models({}).including(["semantic"])["semantic"]
    black, white = (np.full((28, 28, 3), level, np.uint8) for level in (0, 255))
    [first] = pooling.token_pairs(network, [(black, white)], tmp_path)
    [second] = pooling.token_pairs(network, [(white, black)], tmp_path)
    np.testing.assert_array_equal(first, second[::-1])

import numpy as np
import pytest
import torch

from lookalike_core.errors import InvalidInputError
from lookalike_training.detector.composites import composite
from lookalike_training.detector.labelling import label_photos, unlabelled
from lookalike_training.detector.model import Detector
from lookalike_training.detector.recipe import fit, sample_of, targets
from lookalike_training.loop import Run
from lookalike_vision.decoding import decode
from lookalike_vision.detection import detect, detections_in
from lookalike_vision.geometry import Size
from lookalike_vision.network import Network


def test_the_teacher_s_answers_become_one_box_for_each_thing(photos, tmp_path):
    answers = np.zeros((5, 11), np.float32)  # Edges, then object, person, top and the rest.
    answers[:, :4] = [
        (0, 0, 0.5, 0.5),
        (0.1, 0.1, 0.2, 0.4),
        (0, 0, 0.5, 1),
        (0.6, 0, 1, 1),
        (0, 0.6, 0.5, 1),
    ]
    answers[range(5), [6, 6, 5, 4, 4]] = 0.5, 0.4, 0.6, 0.35, 0.08
    (tmp_path / "boxes").mkdir()
    np.save(tmp_path / "boxes/coffee.jpg.npy", answers)
    [found] = label_photos([photos / "coffee.jpg"], tmp_path)
    assert (found.kinds.tolist(), found.certainties.tolist()) == ([1, 0, 0], [1, 1, 0])


def test_the_targets_of_a_composite_decode_to_its_boxes(photos):
    behind = [unlabelled(decode(photos / "rocket.jpg").pixels)]
    for seed in range(12):
        view = composite(np.random.default_rng(seed), behind, [])
        planes = targets(view, Size(48, 36))
        found = detections_in(planes["heat"] * 20 - 15, planes["reach"])
        assert found and all(np.abs(view.boxes - one.box).max(axis=1).min() < 0.02 for one in found)


def test_a_short_run_learns_a_box_and_exports_for_any_shape(photos, tmp_path):
    torch.manual_seed(0)
    box = np.array([0.28, 0.05, 0.7, 0.75])
    view = unlabelled(decode(photos / "coffee.jpg").pixels).under(box, 5)
    fit(
        Detector(),
        [sample_of(view, tmp_path)],
        Run(40, tmp_path / "run.pt"),
        out := tmp_path / "object_finder.onnx",
    )
    first = detect(view.pixels, Network(out))[0]
    assert (first.kind, first.box) == ("bag", pytest.approx(box, abs=0.15))


def test_photos_that_would_share_their_cached_boxes_are_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="same name"):
        label_photos([tmp_path / "a/1.jpg", tmp_path / "b/1.jpg"], tmp_path)

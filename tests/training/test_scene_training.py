from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from typer.testing import CliRunner

from lookalike_core.errors import InvalidInputError
from lookalike_training.backbone import NormedConvolution
from lookalike_training.loop import Learner, Run, train
from lookalike_training.scene import content, losses, salgan
from lookalike_training.scene.__main__ import app
from lookalike_training.scene.examples import Example, Layer, own_examples, permitted_photos
from lookalike_training.scene.light import LightNetwork
from lookalike_training.scene.recipe import Recipe, learners
from lookalike_training.scene.views import Views
from lookalike_vision.decoding import decode
from lookalike_vision.geometry import Size
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.scene_network import analyse


def spotted(path=Path("spot.png")):
    """A white square that is face, subject and attention, with the eye on the picture's left far out."""
    pixels = np.zeros((240, 320, 3), np.uint8)
    pixels[80:160, 80:160] = 255
    spot = Layer(pixels[None, ::4, ::4, 0].astype(np.float32) / 255)
    points = [(80, 80), (160, 160), (90, 100), (130, 100), (120, 120), (100, 140), (140, 140)]
    return Example(
        path, pixels, {"attention": spot, "subject": spot}, np.array([points]) / (320, 240), np.ones(1)
    )


def write_photos(folder, part=""):
    for kind, suffix in (("images", "jpg"), ("maps", "png")):
        (folder / kind / part).mkdir(parents=True)
        for stem in "ab":
            Image.fromarray(spotted().pixels).save(folder / kind / part / f"{stem}.{suffix}")


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def fitted(name, on_save=None):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Dropout(), nn.Linear(3, 1))
        learner = Learner(model, lambda batch, step: {"error": model(batch["x"]).square().mean()}, 0.1)
        run = Run(6, tmp_path / name, save_every=3)
        train([learner], lambda chance: {"x": chance.random((4, 3), np.float32)}, run, on_save)
        return model[1].weight

    def interrupt(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted("broken.pt", interrupt)
    saves = []
    assert torch.equal(fitted("broken.pt", saves.append), fitted("whole.pt"))
    assert saves == [6]
    with pytest.raises(InvalidInputError, match="other models"):
        train([Learner(nn.Linear(2, 2), None, 0.1)], None, Run(9, tmp_path / "whole.pt"))


def test_a_normed_convolution_equals_the_two_layers():
    convolution, norm = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4)
    pictures = torch.randn(2, 3, 8, 8, generator=torch.Generator().manual_seed(0)) + 2
    norm(convolution(pictures))
    expected = norm.eval()(convolution(pictures))
    torch.testing.assert_close(NormedConvolution(convolution, norm)(pictures), expected)


def test_labels_follow_the_pixels_through_every_view():
    views = Views([spotted()], 224 * 160, 8)
    for seed in range(6):
        batch = views(np.random.default_rng(seed))
        white = batch["pixels"][:, 4::8, 4::8].max(axis=-1) > 127
        assert (white == (batch["subject"] > 0.5)).mean() > 0.98
        assert white[batch["face"] == 1].all()
        points = batch["points"][batch["points_trust"] > 0]
        assert (points[:, 0] < points[:, 1]).all() and (points[:, 2, 0] < points[:, 3, 0]).all()


def test_the_content_loss_is_least_for_the_true_map():
    truth = torch.rand(2, 6, 8, generator=torch.Generator().manual_seed(0))
    assert losses.distribution_loss(truth / 3, truth).tolist() == pytest.approx([0, 0], abs=1e-4)
    assert (losses.distribution_loss(1 - truth, truth) > 2).all()


@pytest.mark.parametrize("kind", [LightNetwork, salgan.Generator])
def test_the_adversarial_gradient_reaches_the_generator_after_the_warm_up(kind):
    torch.manual_seed(0)
    generator = kind(pretrained=False)
    own, judge = learners(generator, Recipe(32 * 32, {"attention"}, adversarial_from=5))
    arrays = Views([spotted()], 32 * 32, 4)(np.random.default_rng(0))
    batch = {name: torch.as_tensor(values) for name, values in arrays.items()}
    assert list(own.losses(batch, 4)) == ["attention"] and not judge.losses(batch, 4)
    adversarial = own.losses(batch, 5)["adversarial"]
    judge.losses(batch, 5)["discriminator"].backward()
    assert all(parameter.grad is None for parameter in generator.parameters())
    adversarial.backward()
    assert next(each for each in generator.parameters() if each.grad is not None).grad.any()
    if kind is salgan.Generator:
        assert round(sum(each.numel() for each in generator.parameters()) / 1e6) == 32
        assert sum(each.requires_grad for each in generator.backbone.parameters()) == 12


def test_one_command_trains_on_salicons_layout_and_the_result_still_finds_faces(tmp_path, samples):
    write_photos(tmp_path, "train")
    options = ["--out", str(tmp_path / "out"), "--steps", "2", "--batch", "2", "--no-pretrained"]
    result = CliRunner().invoke(app, [str(tmp_path), *options, "--adversarial-from", "1"])
    assert result.exit_code == 0, result.output
    pixels = decode(samples / "astronaut.png").pixels
    own, shipped = (
        analyse(Network(folder / "scene.onnx"), pixels) for folder in (tmp_path / "out", SHIPPED_WEIGHTS)
    )
    assert own.content == pytest.approx(shipped.content, abs=0.02)
    own, shipped = own.scene, shipped.scene
    assert len(own.faces) == 1 and np.array_equal(own.faces, shipped.faces)
    assert own.attention.max() == 255 and not np.array_equal(own.attention, shipped.attention)


def test_photos_without_maps_and_unreadable_ones_are_named(tmp_path):
    with pytest.raises(InvalidInputError, match="holds no pictures"):
        own_examples(tmp_path)
    write_photos(tmp_path)
    assert [example.size for example in own_examples(tmp_path)] == [Size(320, 240)] * 2
    (tmp_path / "maps/b.png").write_bytes(b"not a picture")
    with pytest.raises(InvalidInputError, match=r"b\.png"):
        own_examples(tmp_path)
    (tmp_path / "maps/b.png").unlink()
    with pytest.raises(InvalidInputError, match=r"no map .* b\.jpg"):
        own_examples(tmp_path)


def test_own_masks_teach_the_subject_and_leave_attention_as_shipped(tmp_path, samples):
    write_photos(tmp_path)
    (tmp_path / "maps").rename(tmp_path / "masks")
    options = [
        str(tmp_path),
        "--out",
        str(tmp_path / "out"),
        "--steps",
        "2",
        "--batch",
        "2",
        "--no-pretrained",
    ]
    assert "SalGAN learns only" in CliRunner().invoke(app, [*options, "--model", "salgan"]).output
    result = CliRunner().invoke(app, options)
    assert result.exit_code == 0, result.output
    pixels = decode(samples / "astronaut.png").pixels
    own, shipped = (
        analyse(Network(folder / "scene.onnx"), pixels).scene
        for folder in (tmp_path / "out", SHIPPED_WEIGHTS)
    )
    assert np.array_equal(own.attention, shipped.attention) and not np.array_equal(
        own.subject, shipped.subject
    )


def test_a_photo_without_face_labels_teaches_nothing_about_faces():
    unlabelled = replace(spotted(), faces=np.empty((0, 7, 2)), sure=np.empty(0), faces_known=False)
    assert not Views([unlabelled], 64 * 64, 4)(np.random.default_rng(0))["face_trust"].any()


def test_only_permitted_photos_that_are_not_scored_on_teach(data):
    photos = permitted_photos(data)
    folders = {str(photo.parent.relative_to(data)) for photo in photos}
    assert folders == {"coco", "saliency/train/images", "portraits/train/images", "relations/vcoco/images"}
    assert not any(photo.stem.startswith("eg1800") for photo in photos)
    assert len({photo.stem for photo in photos}) == len(photos)


def test_the_projection_ignores_what_differs_between_two_views():
    chance = np.random.default_rng(0)
    things = chance.normal(size=(400, 1, 2632)).astype(np.float32)
    things[..., 0] = 0
    light = np.eye(2632, dtype=np.float32)[0]
    pairs = things + chance.normal(0, 30, (400, 2, 1)).astype(np.float32) * light
    pairs += chance.normal(0, 0.01, pairs.shape).astype(np.float32)
    vectors = content.projection(pairs)(torch.tensor(pairs)).detach()
    alike = nn.functional.cosine_similarity(vectors[:, 0], vectors[:, 1]).mean()
    assert alike > 0.99 > nn.functional.cosine_similarity(*torch.tensor(pairs).unbind(1)).mean() + 0.1

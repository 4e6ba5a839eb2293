"""The shipped networks for people, on real photos."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from lookalike_core.errors import UnavailableError
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box, Size
from lookalike_vision.masks import Output, PortraitOptions, Segmentation, render
from lookalike_vision.models import Models
from lookalike_vision.portraits import segment
from lookalike_vision.portraits.person_maps import PersonMap
from lookalike_vision.scene_network import see
from tests.fixtures import mask_sets as sets
from tests.fixtures.mask_scores import Pipeline, mean_iou


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(Models.find())


@pytest.fixture(scope="module")
def astronaut(samples):
    return decode(samples / "astronaut.png").pixels


@pytest.mark.parametrize("faces", [True, False])
def test_the_astronaut_is_told_from_the_wall(pipeline, astronaut, faces):
    alpha = pipeline.render(astronaut, faces=faces)
    assert alpha[70:160, 195:250].min() == 255 and alpha[280:400, 120:250].min() > 240
    assert not alpha[:200, 330:].any() and not alpha[:150, :120].any()


def test_somebody_who_is_cut_out_already_keeps_that_alpha(pipeline, astronaut):
    first = pipeline.render(astronaut, Output.CUTOUT)
    both = np.pad(first, ((0, 0), (0, 200), (0, 0)))
    both[100:200, 560:660] = 40, 90, 200, 255
    picture = decode(encode(both, "png"))
    again = render(pipeline.segment(picture.pixels), picture, PortraitOptions())
    np.testing.assert_array_equal(again[:, :400], first[:, :400, 3])
    assert not again[:, 512:].any()


def test_the_face_channels_reach_the_network(pipeline, astronaut):
    assert (pipeline.render(astronaut) != pipeline.render(astronaut, faces=False)).any()


def test_a_false_face_finds_nobody(pipeline, astronaut, samples):
    coffee = decode(samples / "coffee.png").pixels
    scene = replace(see(pipeline.scene, coffee), landmarks=see(pipeline.scene, astronaut).landmarks)
    assert len(scene.landmarks) and not segment(pipeline.portrait, coffee, scene).found


@pytest.mark.parametrize("name", ["chelsea.png", "coffee.png", "rocket.jpg", "brick.png", "page.png"])
def test_nobody_is_found_in_photos_without_people(pipeline, samples, name):
    segmentation = pipeline.segment(decode(samples / name).pixels)
    assert not segmentation.found and segmentation.box(Size(100, 100)) is None


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (300, 400)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_nobody_is_found_in_blank_pictures(pipeline, shape, level):
    assert not pipeline.render(np.full((*shape, 3), level, np.uint8)).any()


def test_both_of_a_couple_are_covered(pipeline, astronaut):
    alpha = pipeline.render(np.hstack([astronaut, astronaut[:, ::-1]]))
    assert alpha[120, 225] == alpha[120, -225] == 255 and alpha[100, 512] == 0


def test_a_small_figure_gets_a_closer_look(pipeline, astronaut, samples):
    landscape = cv2.resize(decode(samples / "grass.png").pixels, (1600, 1200))
    landscape[700:1000, 1100:1400] = cv2.resize(astronaut, (300, 300), interpolation=cv2.INTER_AREA)
    segmentation = pipeline.segment(landscape)
    box = segmentation.box(Size(1600, 1200))
    np.testing.assert_allclose([box.x, box.y, box.bottom], [1100, 710, 1000], atol=30)
    assert segmentation.window[0] > 0.5 and segmentation.probability.nbytes < 64_000


def test_the_box_scales_through_the_window():
    probability = np.zeros((10, 20), np.uint8)
    probability[2:10, 5:15] = 200
    segmentation = Segmentation(probability, (0.5, 0.0, 1.0, 0.5))
    assert segmentation.box(Size(400, 200)) == Box(250, 20, 100, 80)
    assert segmentation.box(Size(1, 1)) == Box(0, 0, 1, 1)


def test_another_model_is_refused(pipeline, astronaut):
    with pytest.raises(UnavailableError, match="not a portrait model"):
        segment(pipeline.scene, astronaut, see(pipeline.scene, astronaut))


def test_another_context_model_is_refused(pipeline, astronaut):
    lying = np.rot90(astronaut).copy()
    with pytest.raises(UnavailableError, match="not a context decoder"):
        segment(pipeline.portrait, lying, see(pipeline.scene, lying), context=pipeline.scene)


def test_somebody_upside_down_is_told_from_the_wall(pipeline, astronaut):
    alpha = pipeline.render(astronaut[::-1].copy())[::-1]
    assert alpha[70:160, 195:250].min() == alpha[300:400, 50:120].min() == 255
    assert not alpha[:200, 330:].any()


def test_a_map_is_resampled_to_a_window_inside_it():
    across = np.tile(np.arange(40, dtype=np.float32) + 0.5, (20, 1))
    found = PersonMap((0.5, 0.0, 1.0, 1.0), across, 0.0)
    inner = found.logits_in((0.625, 0.2, 0.75, 0.6), Size(5, 3))
    np.testing.assert_allclose(inner, [[11, 13, 15, 17, 19]] * 3, atol=0.05)


def test_the_weights_fit_in_8_mb(pipeline):
    assert pipeline.portrait.path.stat().st_size <= 8_000_000


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(("prefix", "floor"), [("eg1800", 97), ("ccp", 94.1), ("everyday", 88)])
def test_labelled_portraits(pipeline, prefix, floor):
    examples = sets.subjects("people") if prefix == "everyday" else sets.portraits(prefix)
    assert mean_iou([pipeline.render(example.pixels) for example in examples], examples) >= floor


@pytest.mark.usefixtures("data")
def test_most_full_bodies_need_no_second_network(pipeline):
    examples = sets.portraits("ccp")[:40]
    assert sum(pipeline.is_hard(example.pixels) for example in examples) <= 10


def test_empty_garments_are_nobody(pipeline, data):
    photos = sorted((data / "products/clothing").glob("*/*.webp"))[1::12]
    assert sum(pipeline.segment(decode(photo).pixels).found for photo in photos) <= 0.05 * len(photos)

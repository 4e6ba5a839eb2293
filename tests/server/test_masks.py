"""Subjects, picks and packshots through the service."""

import cv2
import numpy as np
import pytest

from lookalike.v1.mask_pb2 import MaskOptions, MaskRequest
from lookalike_core.errors import InvalidInputError
from lookalike_server.service import Service
from lookalike_vision import portraits
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.masks import rendering


@pytest.fixture
def mask(collection):
    service = Service(collection)
    return lambda id, **options: service.mask(MaskRequest(source={"id": id}, options=MaskOptions(**options)))


def test_people_stay_the_default_and_a_pick_asks_for_a_subject(mask):
    assert not mask("motorcycle_left").found
    assert mask("motorcycle_left", of="OF_SUBJECT").box.width > 200
    assert mask("motorcycle_left", point={"x": 175, "y": 90}).found


def test_each_trimap_gives_its_own_mask(mask):
    for rows in (40, 100):
        regions = np.zeros((160, 160), np.uint8)
        regions[:rows], regions[rows : rows + 5] = 255, 128
        found = mask("astronaut", trimap={"image": encode(regions, "png")}, outputs=["OUTPUT_ALPHA"])
        alpha = decode(found.images[0].data).pixels
        assert (alpha[: 2 * rows - 1] == 255).all() and not alpha[2 * rows + 11 :].any()
        assert found.box.height == np.count_nonzero(alpha.max(axis=(1, 2)) >= 32)


def test_the_box_is_that_of_the_matted_alpha(mask):
    found = mask("motorcycle_left", of="OF_SUBJECT", outputs=["OUTPUT_ALPHA"])
    shown = cv2.boundingRect(np.uint8(decode(found.images[0].data).pixels[..., 0] >= 32))
    assert (found.box.x, found.box.y, found.box.width, found.box.height) == shown


def test_a_packshot_has_its_own_size_and_colour(mask):
    options = {"outputs": ["OUTPUT_PACKSHOT", "OUTPUT_ALPHA"], "color": "blue", "long_side": 100}
    images = mask(
        "motorcycle_left", of="OF_SUBJECT", packshot_size={"width": 500, "height": 400}, **options
    ).images
    assert [(image.width, image.height) for image in images] == [(500, 400), (100, 68)]
    columns = np.flatnonzero((decode(images[0].data).pixels != (0, 0, 255)).any(axis=(0, 2)))
    assert (columns[0], columns[-1]) == (20, 479)
    assert mask("motorcycle_left", of="OF_SUBJECT", **options).images[0].width <= 100


def test_a_packshot_is_of_the_subject_unless_people_are_asked_for(mask):
    assert mask("motorcycle_left", outputs=["OUTPUT_PACKSHOT"]).found
    assert not mask("motorcycle_left", outputs=["OUTPUT_PACKSHOT"], of="OF_PEOPLE").found


def test_outputs_that_are_asked_for_one_by_one_share_a_pass_of_each_network(mask, monkeypatch):
    mask("astronaut", outputs=["OUTPUT_ALPHA"])
    monkeypatch.delattr(portraits, "segment")
    monkeypatch.delattr(rendering, "matte")
    assert mask("astronaut", outputs=["OUTPUT_CUTOUT"]).images


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trimap": {"id": "astronaut"}}, "the trimap is in colour"),
        ({"trimap": {"id": "astronaut"}, "point": {"x": 1, "y": 1}}, "give no box or point"),
        ({"of": 7}, "7 is not one of"),
        ({"outputs": [99]}, "as one of OUTPUT_ALPHA"),
        ({"point": {"x": 320, "y": 0}}, "misses the 320x320 picture"),
        (
            {"outputs": ["OUTPUT_PACKSHOT"], "packshot_size": {"width": 20_000, "height": 5}},
            "width of the packshot",
        ),
    ],
)
def test_wrong_options_are_refused(mask, options, message):
    with pytest.raises(InvalidInputError, match=message):
        mask("astronaut", **options)


def test_a_mask_has_its_confidence_also_from_the_cache(mask):
    assert mask("motorcycle_left").confidence == 0
    first, again = (mask("motorcycle_left", of="OF_SUBJECT", long_side=side).confidence for side in (90, 99))
    assert 0.5 < first == again < 1

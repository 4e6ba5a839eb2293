from itertools import combinations

import cv2
import numpy as np
import pytest

from lookalike_vision import signature
from lookalike_vision.copies.orientations import ORIENTATIONS
from lookalike_vision.decoding import decode, resize
from lookalike_vision.encoding import encode
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models

PHOTOS = ["astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg", "page.png"]


def point(pixels, format="png"):
    context = ImageContext.of(encode(np.ascontiguousarray(pixels), format), Bins(), Models({}))
    return signature.points(signature.signature(context))[0]


def near(first, second):
    """The places of the orientations in which the first looks like the second."""
    return np.flatnonzero(signature.near_in_orientations(first, second[None])).tolist()


@pytest.mark.parametrize("name", PHOTOS)
def test_resized_and_recompressed_pictures_are_near(samples, name):
    pixels = decode(samples / name).pixels
    height, width = pixels.shape[:2]
    for copy in (pixels, resize(pixels, Size(width // 3, height // 3)), resize(pixels, Size(256, 256))):
        assert near(point(pixels), point(copy, "jpeg")) == [0]


def test_one_signature_stands_for_every_orientation(samples):
    pixels = decode(samples / "coffee.png").pixels
    for place, orientation in enumerate(ORIENTATIONS):
        assert near(point(pixels), point(orientation.apply(pixels), "jpeg")) == [place]


def test_other_pictures_are_far(samples):
    pixels = decode(samples / "coffee.png").pixels
    others = [pixels[:, 30:], pixels[..., ::-1], *(decode(samples / name).pixels for name in PHOTOS)]
    assert not any(near(*pair) for pair in combinations(map(point, others), 2))


def test_blank_pictures_are_near_only_in_the_same_colour():
    colors = [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255), (76, 76, 76)]
    large = [point(np.full((300, 400, 3), color, np.uint8)) for color in colors]
    small = [point(np.full((1, 1, 3), color, np.uint8), "jpeg") for color in colors]
    assert [[bool(near(one, other)) for other in small] for one in large] == np.eye(5, dtype=bool).tolist()


def test_white_logos_differ_by_their_outlines():
    logos = np.full((2, 100, 100, 4), (255, 255, 255, 0), np.uint8)
    cv2.circle(logos[0], (50, 50), 40, (255, 255, 255, 255), -1)
    cv2.rectangle(logos[1], (10, 30), (90, 70), (255, 255, 255, 255), -1)
    assert not near(*map(point, logos))

from itertools import combinations

import cv2
import numpy as np
import pytest

from lookalike_vision.decoding import decode, resize
from lookalike_vision.encoding import encode
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from lookalike_vision.signature import BYTES, Distinct, are_copies, signature

PHOTOS = ["astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg", "page.png"]


def sign(pixels, format="png"):
    return signature(ImageContext.of(encode(np.ascontiguousarray(pixels), format), Bins(), Models({})))


@pytest.mark.parametrize("name", PHOTOS)
def test_resized_recompressed_and_mirrored_pictures_are_copies(samples, name):
    pixels = decode(samples / name).pixels
    height, width = pixels.shape[:2]
    for copy in (
        pixels,
        pixels[:, ::-1],
        resize(pixels, Size(width // 3, height // 3)),
        resize(pixels, Size(256, 256)),
    ):
        assert are_copies(sign(pixels), sign(copy, "jpeg"))


def test_other_pictures_are_not(samples):
    pixels = decode(samples / "coffee.png").pixels
    others = [
        pixels[:, 30:],
        pixels[::-1],
        pixels[..., ::-1],
        *(decode(samples / name).pixels for name in PHOTOS),
    ]
    assert not any(are_copies(*pair) for pair in combinations(map(sign, others), 2))


def test_the_two_views_of_a_stereo_pair_are_not(samples):
    left, right = (sign(decode(samples / f"motorcycle_{side}.png").pixels) for side in ("left", "right"))
    assert not are_copies(left, right)


def test_blank_pictures_are_copies_only_in_the_same_colour():
    colors = [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255), (76, 76, 76)]
    large = [sign(np.full((300, 400, 3), color, np.uint8)) for color in colors]
    small = [sign(np.full((1, 1, 3), color, np.uint8), "jpeg") for color in colors]
    assert [[are_copies(one, other) for other in small] for one in large] == np.eye(5, dtype=bool).tolist()
    assert {len(one) for one in large + small} == {BYTES}


def test_white_logos_differ_by_their_outlines():
    logos = np.full((2, 100, 100, 4), (255, 255, 255, 0), np.uint8)
    cv2.circle(logos[0], (50, 50), 40, (255, 255, 255, 255), -1)
    cv2.rectangle(logos[1], (10, 30), (90, 70), (255, 255, 255, 255), -1)
    assert not are_copies(*map(sign, logos))


def test_distinct_admits_the_first_of_each_picture(samples):
    cat, cup = (decode(samples / name).pixels for name in ("chelsea.png", "coffee.png"))
    seen = Distinct()
    assert [seen.admit(sign(one)) for one in (cat, cat[:, ::-1], cup, cat, cup)] == [
        True,
        False,
        True,
        False,
        False,
    ]

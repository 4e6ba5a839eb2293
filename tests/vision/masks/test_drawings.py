"""Which areas of the backdrop's colour belong to a drawing."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.masks.studio import is_artwork, key_out_artwork


def kept(image, format="png"):
    pixels = decode(encode(np.asarray(image.reduce(2)), format)).pixels
    white = np.full_like(pixels, 255)
    assert is_artwork(pixels, white)
    return key_out_artwork(pixels, white, np.zeros(pixels.shape[:2], np.uint8), picked=False) > 0


@pytest.mark.parametrize(
    ("fur", "line", "format"),
    [
        ("orange", "black", "png"),
        ("orange", "black", "jpeg"),
        ("pink", "black", "png"),
        ("white", "black", "png"),
        ("black", "black", "png"),
        ("royalblue", None, "png"),
    ],
)
def test_a_cartoon_keeps_its_white_belly_and_eyes(fur, line, format):
    image = Image.new("RGB", (800, 800), "white")
    pen = ImageDraw.Draw(image)
    for box in [(120, 400, 280, 480), (520, 400, 680, 480), (230, 330, 570, 740), (240, 60, 560, 380)]:
        pen.ellipse(box, fur, line, 8)
    pen.ellipse((300, 440, 500, 680), "white", line, 8)
    for x in (340, 460):
        pen.circle((x, 200), 50, "white", line, 8)
        pen.circle((x, 200), 16, "black")
    mask = kept(image, format)
    assert mask[230:330, 160:240].all() and mask[80:120, 150:250].all()
    assert not mask[:190, :110].any()


@pytest.mark.parametrize("style", [{}, {"stroke_width": 10, "stroke_fill": "black"}])
def test_letters_keep_their_holes(style):
    image = Image.new("RGB", (800, 800), "white")
    ImageDraw.Draw(image).text((400, 400), "BOB", "orange", ImageFont.load_default(340), "mm", **style)
    mask = kept(image)
    assert mask.any() and not mask[190:210, 190:210].any()


def test_a_ring_round_a_word_stays_open():
    image = Image.new("RGB", (800, 800), "white")
    pen = ImageDraw.Draw(image)
    pen.circle((400, 400), 350, None, "navy", 30)
    pen.text((400, 400), "INK", "navy", ImageFont.load_default(260), "mm")
    mask = kept(image)
    assert mask[32, 200] and not mask[70:110, 180:220].any()


def test_interlocked_rings_stay_open():
    image = Image.new("RGB", (800, 800), "white")
    for x, colour in [(200, "red"), (400, "blue"), (600, "green")]:
        ImageDraw.Draw(image).circle((x, 400), 140, None, colour, 22)
    assert not kept(image)[195:205, [100, 200, 300]].any()

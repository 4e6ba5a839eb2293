import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from lookalike_core.errors import InvalidInputError, UnreadablePictureError
from lookalike_vision.collage import Collage, Tile, render
from lookalike_vision.geometry import Box, Size

RED, BLUE, DARK = (255, 0, 0), (0, 0, 255), (10, 20, 30)
COLLAGE = Collage(
    Size(50, 20),
    (Tile(Box(0, 0, 20, 20), Box(0, 0, 40, 40)), Tile(Box(30, 0, 20, 20), Box(40, 0, 40, 40))),
    DARK,
)


def halves(left, right):
    file = io.BytesIO()
    Image.fromarray(np.tile(np.repeat(np.uint8([left, right]), 40, axis=0), (40, 1, 1))).save(file, "PNG")
    return file.getvalue()


def test_each_crop_lands_in_its_box_with_any_map():
    sources = [halves(RED, BLUE)] * 2
    expected = np.repeat([RED, DARK, BLUE], [20, 10, 20], axis=0)
    assert (render(COLLAGE, sources) == expected).all()
    with ThreadPoolExecutor(2) as pool:
        assert (render(COLLAGE, sources, map=pool.map) == expected).all()


def test_a_missing_picture_leaves_background():
    assert (
        render(COLLAGE, [lambda: None, halves(RED, BLUE)]) == np.repeat([DARK, BLUE], [30, 20], axis=0)
    ).all()


def test_the_background_shows_through_transparency():
    pixels = render(COLLAGE, [halves((*RED, 0), (*BLUE, 128))] * 2)
    assert tuple(pixels[10, 10]) == DARK
    assert pixels[10, 40] == pytest.approx(np.add(BLUE, DARK) / 2, abs=1.5)


def test_a_broken_picture_is_an_error():
    with pytest.raises(UnreadablePictureError):
        render(COLLAGE, [b"not a picture", lambda: None])


def test_rows_too_tall_to_draw_are_refused():
    with pytest.raises(InvalidInputError, match="height of the collage"):
        render(Collage(Size(100, 20_000), (), DARK), [])

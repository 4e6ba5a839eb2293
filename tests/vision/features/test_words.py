import cv2
import numpy as np
import pytest

from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.features import FEATURES, Bins, ImageContext
from lookalike_vision.models import Models

WORDS = FEATURES["words"]
MODELS = Models.find().including(WORDS.models)
PHOTOS = ["astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg", "motorcycle_left.png", "camera.png"]


def code(pixels):
    return WORDS.metric.pack(
        WORDS.describe(ImageContext.of(encode(np.ascontiguousarray(pixels), "jpeg"), Bins(), MODELS))
    )


def distances(codes, queries):
    return WORDS.metric.distances(codes, WORDS.metric.unpack(queries, WORDS.dimensions(Bins())))


def rotated(pixels):
    height, width = pixels.shape[:2]
    return cv2.warpAffine(pixels, cv2.getRotationMatrix2D((width / 2, height / 2), 35, 1), (width, height))


@pytest.mark.parametrize(
    "alter",
    [
        lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY),
        lambda pixels: pixels[..., [2, 0, 1]],
        np.rot90,
        rotated,
        lambda pixels: pixels[int(0.3 * pixels.shape[0]) :, : int(0.7 * pixels.shape[1])],
    ],
)
def test_an_altered_copy_finds_its_original(samples, alter):
    photos = [decode(samples / name).pixels for name in PHOTOS]
    found = distances(list(map(code, photos)), [code(alter(photo)) for photo in photos])
    assert found.argmin(axis=0).tolist() == list(range(len(photos)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 3_000), (3_000, 2), (200, 200)])
def test_a_picture_without_texture_finds_its_twin_and_no_photo(samples, shape):
    blank = code(np.full((*shape, 3), 200, np.uint8))
    twin, photo = distances([blank, code(decode(samples / "coffee.png").pixels)], [blank])[:, 0]
    assert twin == 0
    assert photo > 0.9


def test_a_code_fits_half_a_database_page(samples):
    assert len(code(decode(samples / "coffee.png").pixels)) <= 2_000

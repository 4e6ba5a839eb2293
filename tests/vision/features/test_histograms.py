import cv2
import numpy as np
import pytest

from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.features import FEATURES, Bins, ImageContext
from lookalike_vision.features.metrics import ChiSquared, Cosine, unit
from lookalike_vision.models import Models
from lookalike_vision.scene import Scene
from tests.fixtures import classic

NAMES = ("histogram", "color", "salient")


def sight_of(pixels, bins=Bins()):  # noqa: B008
    return ImageContext.of(encode(pixels, "png"), bins, Models.find())


@pytest.mark.parametrize("bins", [Bins(), Bins(7, 5, 2), Bins(18, 3, 3)])
@pytest.mark.parametrize("side", [256, 101, 9])
def test_histogram_is_the_classic_one(samples, bins, side):
    pixels = decode(samples / "coffee.png", side).pixels
    expected = classic.describe(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), bins)
    assert FEATURES["histogram"].describe(sight_of(pixels, bins)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("bins", [Bins(), Bins(3, 3, 1), Bins(1, 1, 2), Bins(16, 16, 16)])
@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (40, 30)])
def test_any_picture_is_at_distance_zero_from_its_stored_self(name, bins, shape):
    feature = FEATURES[name]
    vector = feature.describe(
        sight_of(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), bins)
    )
    assert vector.shape == (feature.dimensions(bins),)
    code = feature.metric.pack(vector)
    assert feature.metric.distances([code], feature.metric.unpack([code], len(vector))).item() == 0


def test_salient_follows_attention():
    halves = np.repeat(np.uint8([[[200, 30, 30], [30, 30, 200]]]), [60, 60], axis=1).repeat(90, axis=0)

    def vector(pixels, attention):
        context = sight_of(pixels)
        context.scene = Scene(np.uint8([attention] * 2), np.zeros((2, 6), np.uint8), np.empty(0), np.empty(0))
        return FEATURES["salient"].describe(context)

    red, blue = (vector(halves[:, [column] * 120], [255] * 6) for column in (0, -1))
    left = vector(halves, [255, 255, 0, 0, 0, 0])
    assert left @ red > 0.7 > 0.1 > left @ blue


def test_colour_under_transparency_counts_for_nothing(samples):
    rgba = np.dstack([decode(samples / "coffee.png", 120).pixels, np.full((80, 120), 255, np.uint8)])
    rgba[:, :50, 3] = 0
    other = rgba.copy()
    other[:, :50, :3] = (0, 255, 0)
    assert sight_of(rgba).counts.sum() == pytest.approx(80 * 70)
    assert (sight_of(rgba).counts == sight_of(other).counts).all()


@pytest.mark.parametrize("length", [1440, 75])
def test_coded_distances_are_close_to_the_plain_ones(length):
    random = np.random.default_rng(1)
    vectors = unit(
        (random.random((20, length)) ** 6 * (random.random((20, length)) < 0.4)).astype(np.float32)
    )
    for metric, plain, tolerance in (
        (Cosine(), 1 - vectors @ vectors.T, 0.03),
        (ChiSquared(), classic.distance(vectors[:, None], vectors), 0.05),
    ):
        codes = [metric.pack(vector) for vector in vectors]
        assert metric.distances(codes, vectors) == pytest.approx(plain, abs=tolerance)

import sys

import imagecodecs
import numpy as np
import pytest

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding import decode, inspect, measure
from tests.fixtures.card import CARD, card_in, difference, profile_of, saved

LIGHT = ((CARD / 255 + 0.055) / 1.055) ** 2.4
"""imagecodecs marks deep samples as linear light."""
LOSSY_WITH_PROFILE = bytes.fromhex(
    "ff0a41400ab7080312e601289dbb42fbdcbc8e264a14b1ce364e21b6f62e021a32023a360268b5866af06de5f7d1ae95e2c1"
    "691ac81984f358828d7c5660c984e223a136405018f4addccb884984813cd027874b1900128800dc008ffc29010050a132ca"
    "b8c1cbb99e2f3f74584cdbb8ced056db1696248a8c639374028724b1146c5c806118001bc0cc0d7a660e04ab9204"
)
"""``cjxl -d 0.3`` of the colour (30, 120, 200) in Adobe RGB, which libjxl decodes to linear sRGB."""


@pytest.mark.parametrize(
    "data",
    [
        imagecodecs.jpegxl_encode(CARD, distance=0.3, effort=1),
        imagecodecs.jpegxl_encode(np.uint16(LIGHT * 65_535), lossless=True, effort=1, usecontainer=True),
        imagecodecs.jpegxl_encode(np.float32(LIGHT), lossless=True, effort=1),
        imagecodecs.jpegxl_encode(np.stack([CARD, ~CARD]), lossless=True, effort=1),
        imagecodecs.jpegxl_encode_jpeg(saved(card_in("p3"), "JPEG", icc_profile=profile_of("p3"))),
    ],
    ids=["lossy", "16-bit", "linear floats", "animation", "from a JPEG"],
)
def test_each_kind_gives_the_same_picture(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibjxl", None)  # As without the extra.
    assert difference(decode(bytes(data)).pixels, CARD) < 2


def test_a_lossless_file_with_a_profile_opens_or_names_its_extra(monkeypatch):
    pylibjxl = pytest.importorskip("pylibjxl")
    data = bytes(pylibjxl.encode(card_in("adobe"), lossless=True, effort=1, icc=profile_of("adobe")))
    assert difference(decode(data).pixels, CARD) < 2
    monkeypatch.setitem(sys.modules, "pylibjxl", None)
    with pytest.raises(UnreadablePictureError, match=r"pip install '\.\[jxl\]'"):
        decode(data)


def test_channels_such_as_depth_are_left_out():
    pytest.importorskip("pylibjxl")
    planes = np.moveaxis(CARD, 2, 0).copy()
    data = imagecodecs.jpegxl_encode(planes, lossless=True, effort=1, planar=True, photometric="gray")
    assert difference(decode(bytes(data)).pixels, CARD[..., :1].repeat(3, 2)) == 0


def test_a_lossy_file_with_a_profile_is_not_dark():
    assert difference(decode(LOSSY_WITH_PROFILE).pixels, np.full((8, 8, 3), (30, 120, 200))) < 3


@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (16, 24), (9, 16), (3, 600), (9_000, 2)])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_the_header_agrees_with_the_pixels(shape, channels):
    pixels = np.full((*shape, channels), 90, np.uint8)
    data = bytes(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1, planar=False))
    picture = decode(data)
    assert measure(data) == picture.pixels.shape[1::-1] == shape[::-1]
    assert (picture.alpha is not None, inspect(data).lossless) == (channels % 2 == 0, True)


@pytest.mark.parametrize("length", [3, 20, -3_000])
def test_a_cut_off_file_gets_a_reason(length):
    noise = np.random.default_rng(0).integers(0, 256, CARD.shape, np.uint8)
    with pytest.raises(UnreadablePictureError, match="cut off"):
        decode(bytes(imagecodecs.jpegxl_encode(noise, distance=1, effort=1))[:length])


def test_the_conformance_files_have_their_colours_and_transparency(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibjxl", None)
    folder = data / "more-formats/jxl"
    bench, ramp = decode(folder / "bench_oriented_brg.jxl"), decode(folder / "alpha_premultiplied.jxl")
    assert bench.size == (606, 500) and bench.pixels[320, 150].argmax() == 0
    assert ramp.pixels[0, 0].min() == 255 and ramp.pixels[-1, 0].max() < 5 and ramp.pixels[-1, 512, 0] > 245

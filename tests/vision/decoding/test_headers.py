"""What the decoder tells without decoding, and what it leaves alone in the host program."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from PIL import ExifTags, Image

from lookalike_core.errors import ExhaustedError, UnreadablePictureError
from lookalike_vision import decoding
from lookalike_vision.geometry import Box, Size
from tests.fixtures.card import CARD, FORMATS, png, saved

HOST = """
import os, sys, warnings
import cv2, numpy, scipy.special
from PIL import Image
Image.init()
def state():
    return Image.MAX_IMAGE_PIXELS, sorted(Image.OPEN), [one for one in warnings.filters if "PIL" in str(one)]
before = state()
del os.environ["ORT_DISABLE_TELEMETRY"]
from lookalike_vision import decoding, features
decoding.decode(sys.stdin.buffer.read())
assert state() == before and "onnxruntime" not in sys.modules
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""


def test_importing_leaves_pillow_alone_and_turns_telemetry_off(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "unset by the program")
    assert subprocess.check_output([sys.executable, "-c", HOST], input=saved(CARD, "HEIF")).strip() == b"1"


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "AVIF", "HEIF", "BMP"])
def test_the_hosts_pixel_limit_does_not_count(format, monkeypatch):
    data = saved(CARD, format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert decoding.preview(data, Box(1, 1, 50, 40)).pixels.shape == (40, 50, 3)


@pytest.mark.parametrize(
    "data", [png(20_000, 20_000, 8, 2, []), b"GIF89a\x20\x4e\x20\x4e\0\0\0"], ids=["png", "gif"]
)
def test_too_many_pixels_are_refused_from_the_header(data):
    with pytest.raises(UnreadablePictureError, match="400,000,000 pixels, over the limit"):
        decoding.measure(data)


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_says_how_it_was_saved(format):
    info = decoding.inspect(saved(CARD, format))
    assert (info.format, info.size, info.frames, info.bits) == (format.lower(), (96, 64), 1, 8)
    assert (info.lossless, info.palette) == (format not in ("JPEG", "AVIF", "HEIF"), format == "GIF")
    assert len(info.quantization) == 2 * (format == "JPEG")


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF", "TIFF", "MPO"])
def test_an_animation_has_frames_but_a_stereo_pair_does_not(format):
    data = saved(CARD, format, save_all=True, append_images=[Image.fromarray(~CARD)])
    assert decoding.inspect(data).frames == (1 if format == "MPO" else 2)


def test_a_photo_says_its_camera_and_moment():
    exif = Image.Exif()
    exif.update({271: "NIKON CORPORATION", 272: "NIKON D750", 274: 6})
    exif.get_ifd(ExifTags.IFD.Exif).update({36867: "2024:06:30 17:05:09", 37521: "07"})
    info = decoding.inspect(saved(CARD, "JPEG", exif=exif))
    assert (info.camera, info.moment, info.orientation) == ("NIKON D750", "2024:06:30 17:05:09.07", 6)


def test_every_decode_reserves_its_memory():
    data, asked = saved(CARD, "PNG"), []

    @contextmanager
    def reserve(size):
        if len(asked) == 3:
            raise ExhaustedError("full")
        asked.append(size)
        yield

    decoding.set_memory_budget(reserve)
    try:
        (
            decoding.decode(data, 20),
            decoding.preview(data),
            decoding.decode_region(data, Box(0, 0, 8, 8), Size(8, 8)),
        )
        with pytest.raises(ExhaustedError):
            decoding.decode(data)
    finally:
        decoding.set_memory_budget(None)
    assert asked[:2] == [decoding.memory_needed(data, 20), decoding.memory_needed(data)]


def test_a_header_alone_tells_the_memory():
    assert 2**30 < decoding.memory_needed(png(16_000, 16_000, 8, 2, []), 384) * 1.1 < 2**31

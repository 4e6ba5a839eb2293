"""What the decoder tells without decoding, and what it leaves alone in the host program."""

import struct
import subprocess
import sys
import warnings
from contextlib import contextmanager

import pytest
from PIL import ExifTags, Image

from lookalike_core.errors import ExhaustedError, UnreadablePictureError
from lookalike_vision import decoding
from lookalike_vision.geometry import Box, Size
from tests.fixtures.card import CARD, FORMATS, grey_jpeg, png, saved

HOST = """
import os, sys, warnings
import cv2, numpy, scipy.special
from PIL import Image
Image.init()
{setting}
def state():
    return sorted(Image.OPEN), [one for one in warnings.filters if "PIL" in str(one)]
before = state()
del os.environ["ORT_DISABLE_TELEMETRY"]
from lookalike_vision import decoding, features
decoding.decode(sys.stdin.buffer.read())
assert state() == before and "onnxruntime" not in sys.modules
print(os.environ["ORT_DISABLE_TELEMETRY"], Image.MAX_IMAGE_PIXELS)
"""


@pytest.mark.parametrize(
    ("setting", "limit"),
    [("", "260000000"), *((f"Image.MAX_IMAGE_PIXELS = {own}", own) for own in ("50000", "None"))],
)
def test_importing_changes_only_pillows_default_limit_and_telemetry(setting, limit, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "unset by the program")
    program = [sys.executable, "-c", HOST.format(setting=setting)]
    assert subprocess.check_output(program, input=saved(CARD, "HEIF")).decode().split() == ["1", limit]


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_opens_without_a_warning():
    assert decoding.preview(grey_jpeg(16_320, 12_240)).pixels.shape == (192, 255, 3)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "AVIF", "WEBP"])
def test_a_refusal_for_the_hosts_pixel_limit_names_it(format, monkeypatch):
    data = saved(CARD, format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(UnreadablePictureError, match=r"over the limit of (10|5) pixels.*MAX_IMAGE_PIXELS"):
        decoding.preview(data, Box(1, 1, 50, 40))


def gif(canvas, frame):
    """A header whose square frame is to be wiped afterwards, for which Pillow fills a canvas at once."""
    return struct.pack(
        "<6sHHB8x8sc4xHHx5s", b"GIF89a", canvas, canvas, 128, b"!\xf9\4\x08", b",", frame, frame, b"\2\2D\1"
    )


HUGE = {
    "png": lambda side: png(side, side, 8, 2, []),
    "jpeg": lambda side: grey_jpeg(side, side)[:1000],
    "gif": lambda side: gif(side, side),
    "frame of a gif": lambda side: gif(1, side),
}


@pytest.mark.parametrize("kind", HUGE)
@pytest.mark.parametrize("side", [20_000, 30_000])  # Pillow warns of the first, and refuses the second.
@pytest.mark.parametrize("warning", ["ignore", "error"])
def test_too_many_pixels_are_refused_from_the_header(kind, side, warning, monkeypatch):
    data = HUGE[kind](side)
    monkeypatch.delattr(Image.core, "fill")  # No canvas may be made.
    with (
        warnings.catch_warnings(action=warning),
        pytest.raises(UnreadablePictureError, match="over the limit of 260,000,000"),
    ):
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

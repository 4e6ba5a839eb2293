import io
import os
import threading

import numpy as np
import pytest
import rawpy
import tifffile

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding import decode, decode_region, inspect, preview, resize
from lookalike_vision.embedded import read_tags
from lookalike_vision.geometry import Box, Size
from tests.fixtures.card import CARD, difference, saved
from tests.fixtures.forking import in_child

SCENE = CARD.repeat(8, 0).repeat(8, 1)
SCENE[:128, :128] = 255
XYZ_TO_SRGB = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)


def dng(preview_size=None, orientation=1, *, crop=None, preview_codec="jpeg", sensor_codec=None):
    """A sensor with sRGB's primaries that saw SCENE. Its preview is the negative, to tell the two apart."""
    light = ((SCENE / 255 + 0.055) / 1.055) ** 2.4
    rows, columns = np.indices(SCENE.shape[:2])
    mosaic = (light[rows, columns, rows % 2 + columns % 2] * 65_535).astype(np.uint16)
    tags = [
        (271, "s", 0, "Acme"),
        (272, "s", 0, "One"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for number in XYZ_TO_SRGB for part in (number, 10_000)]),
        (50728, "2I", 3, (1,) * 6),
    ]
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    if crop:  # It counts from the corner of the active area.
        pattern += [(50829, "I", 4, (8, 16, 512, 768)), (50719, "I", 2, (crop.x - 16, crop.y - 8))]
        pattern += [(50720, "I", 2, crop.size)]
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        if preview_size and preview_codec != "jpeg":
            options = {"compression": preview_codec, "subfiletype": 1, "subifds": 1, "extratags": tags}
            writer.write(resize(~SCENE, preview_size), metadata=None, **options)
        elif preview_size:
            jpeg, (width, height) = saved(resize(~SCENE, preview_size), "JPEG", subsampling=2), preview_size
            options = {"shape": (height, width, 3), "dtype": "u1", "rowsperstrip": height, "subfiletype": 1}
            writer.write(
                iter([jpeg]), compression="jpeg", subifds=1, metadata=None, extratags=tags, **options
            )
        pattern += [] if preview_size else tags
        writer.write(mosaic, photometric="cfa", compression=sensor_codec, extratags=pattern)
    return file.getvalue()


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_a_development_and_a_preview_are_both_upright(orientation, turns):
    data, upright = dng(Size(192, 128), orientation), np.rot90(SCENE, turns)
    assert difference(decode(data).pixels, upright) < 4
    assert difference(preview(data, long_side=384).pixels, upright[::2, ::2]) < 4
    assert difference(preview(data, long_side=96).pixels, ~upright[::8, ::8]) < 6
    region = decode_region(data, Box(128, 256, 256, 128), Size(64, 32))
    assert difference(region.pixels, ~upright[256:384:4, 128:384:4]) < 6


def test_a_preview_of_nearly_full_size_is_the_picture():
    picture = decode(dng(Size(756, 504)))
    assert picture.size == (756, 504)
    assert difference(picture.pixels, resize(~SCENE, picture.size)) < 3


@pytest.mark.parametrize("preview_codec", ["jpeg", "jpegxl_dng", None])
@pytest.mark.parametrize("preview_size", [Size(192, 128), Size(256, 144)], ids=["its shape", "another"])
@pytest.mark.parametrize("fault", ["jpegxl_dng", "cut off"])
def test_where_the_sensor_data_cannot_be_decoded_the_preview_is_the_picture(
    fault, preview_size, preview_codec
):
    data = dng(
        preview_size, 6, preview_codec=preview_codec, sensor_codec=None if fault == "cut off" else fault
    )
    picture = decode(data[:400_000])
    assert picture.pixels.shape[1::-1] == picture.size == inspect(data[:400_000]).size
    assert picture.size in ((512, 768), preview_size[::-1])
    assert difference(picture.pixels, resize(np.rot90(~SCENE, -1), picture.size)) < 10


def test_where_the_preview_cannot_be_decoded_the_sensor_is_developed(monkeypatch):
    class WithHevcPreview(rawpy.RawPy):
        def extract_thumb(self):
            raise NotImplementedError("thumb type: 4")  # As for Canon's HDR CR3.

    monkeypatch.setattr(rawpy, "RawPy", WithHevcPreview)
    assert difference(decode(dng()).pixels, SCENE) < 4


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, -1)])
def test_a_development_has_the_default_crop(orientation, turns):
    data = dng(orientation=orientation, crop=Box(64, 32, 512, 384))
    shown = np.rot90(SCENE[32:416, 64:576], turns)
    assert inspect(data).size == shown.shape[1::-1]
    assert difference(decode(data).pixels, shown) < 4
    assert difference(preview(data, long_side=256).pixels, shown[::2, ::2]) < 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system can't fork")
def test_a_forked_child_develops_in_a_new_thread(monkeypatch):
    """GNU's OpenMP would hang in the thread that forked. LLVM's doesn't, so check the thread."""
    threads = []

    class Watched(rawpy.RawPy):
        def postprocess(self, **options):
            threads.append(threading.get_ident())
            return super().postprocess(**options)

    monkeypatch.setattr(rawpy, "RawPy", Watched)
    size = decode(data := dng()).size
    assert in_child(lambda: (decode(data).size, len(set(threads)))) == (size, 2)


@pytest.mark.parametrize("preview_size", [None, Size(384, 288)])
def test_without_a_preview_of_its_shape_the_sensor_is_developed(preview_size):
    assert difference(preview(dng(preview_size), long_side=96).pixels, SCENE[::8, ::8]) < 4


def test_a_raw_file_names_its_camera():
    assert (inspect(dng()).format, read_tags(dng(Size(192, 128)))) == ("raw", {"camera": "Acme One"})


@pytest.mark.parametrize("data", [dng()[:400_000], b"FUJIFILMCCD-RAW " + bytes(200)], ids=["half", "header"])
def test_a_cut_off_file_gets_a_reason(data):
    with pytest.raises(UnreadablePictureError, match="cut off"):
        decode(data)


def test_a_real_colour_chart_has_its_colours(data):
    pixels = decode(data / "more-formats/raw/colorchart.dng", 390).pixels
    blue, green, red = (pixels[184, x].argmax() for x in (157, 183, 210))
    assert (red, green, blue) == (0, 1, 2)

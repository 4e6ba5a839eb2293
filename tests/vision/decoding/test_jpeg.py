import io

import numpy as np
import pytest
from PIL import Image

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision import decoding
from lookalike_vision.decoding import jpeg_scans


@pytest.fixture
def saved(samples):
    def save(mode="RGB", size=(603, 397), **options):
        file = io.BytesIO()
        Image.open(samples / "coffee.png").convert(mode).resize(size).save(
            file, "JPEG", progressive=True, **options
        )
        return file.getvalue()

    return save


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"subsampling": "4:4:4"},
        {"subsampling": "4:2:2"},
        {"mode": "L"},
        {"mode": "CMYK"},
        {"restart_marker_blocks": 5},
        {"comment": b"\xff\xd9\xff\xda"},
        {"size": (600, 9)},
        {"size": (600, 7)},
    ],
)
def test_the_pixels_are_those_of_the_whole_file(options, saved, monkeypatch):
    jpeg = saved(quality=95, **options)
    assert len(jpeg_scans.without_detail(jpeg)) < 0.9 * len(jpeg)
    quick = decoding.preview(jpeg, long_side=80).pixels
    monkeypatch.setattr(jpeg_scans, "without_detail", bytes)
    np.testing.assert_array_equal(quick, decoding.preview(jpeg, long_side=80).pixels)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_cut_off_file_is_refused(share, saved):
    jpeg = saved()
    with pytest.raises(UnreadablePictureError, match="cut off"):
        decoding.preview(jpeg[: int(share * len(jpeg))], long_side=80)


@pytest.fixture(scope="module")
def photo(samples):
    return Image.open(samples / "coffee.png").resize((1200, 800))


@pytest.mark.parametrize("long_side", [1200, 150])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_blocks": 5}, {"mode": "L"}, {"mode": "CMYK"}]
)
def test_a_file_without_its_last_bytes_is_read(photo, options, long_side):
    file = io.BytesIO()
    photo.convert(options.get("mode", "RGB")).save(file, "JPEG", quality=90, **options)
    whole = file.getvalue()
    expected = decoding.decode(whole, long_side).pixels
    for trailer in (b"", b"\0\0\1\x0aImage_UTC_Data\xff\xc0\xff\x01SEFT"):
        assert np.array_equal(decoding.decode(whole[:-2] + trailer, long_side).pixels, expected)
    assert np.abs(decoding.decode(whole[:-200], long_side).pixels - expected.astype(int)).mean() < 0.5
    for share in (0.5,) if options.get("progressive") else (0.5, 0.85):
        with pytest.raises(UnreadablePictureError, match="cut off"):
            decoding.decode(whole[: int(share * len(whole))], long_side)

import io

import numpy as np
import pytest
from PIL import Image

from lookalike_vision import decoding
from lookalike_vision.decoding import jpeg_scans
from lookalike_vision.errors import UnreadablePictureError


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

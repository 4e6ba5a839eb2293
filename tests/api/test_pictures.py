"""The calls that need no index."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import lookalike


def test_each_job_is_one_call(photos, tmp_path):
    person = photos / "astronaut.jpg"
    assert lookalike.crop(person, "320x180").image.size == (320, 180)
    assert [crop.box.width for crop in lookalike.crop(person, ["1:1", "1:2"])] == [320, 160]
    mask = lookalike.mask(person, background="red")
    assert (mask.found, mask.cutout.mode, mask.image.getpixel((319, 0))) == (True, "RGBA", (255, 0, 0))
    assert np.array_equal(mask.cutout.getchannel("A"), mask.alpha)
    assert lookalike.mask(person, packshot=(100, 80)).image.size == (100, 80)
    assert lookalike.mask(person, packshot="100x80").image.size == (100, 80)
    collage = lookalike.collage(photos.iterdir(), (400, 300))
    assert Image.open(collage.save(tmp_path / "all.webp")).size == (400, 300)
    assert (len(lookalike.saliency(person).faces), lookalike.saliency(person).image.mode) == (1, "L")
    assert sum(share for _, share in lookalike.palette(person)) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "CMYK"])
def test_a_pillow_image_counts_as_its_file_does(photos, mode):
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = 6
    format = "JPEG" if mode == "CMYK" else "PNG"
    Image.open(photos / "coffee.jpg").convert(mode).save(file, format, exif=exif)
    of_file, of_image = (lookalike.crop(one, "1:1") for one in (file.getvalue(), Image.open(file)))
    assert (of_file.width, of_file.height) == (213, 320)
    assert of_image.to_dict() == of_file.to_dict()
    assert np.array_equal(of_image.image, of_file.image)


def test_a_file_opened_as_text_is_refused():
    with pytest.raises(TypeError, match="'rb'"):
        lookalike.crop(io.StringIO("text"))


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("pass", {"grpc", "numpy", "PIL", "lookalike.exports"}),
        ("lookalike.connect", {"numpy", "PIL", "lookalike_vision"}),
    ],
)
def test_importing_loads_nothing_heavy(statement, absent):
    script = f"import sys, json, lookalike; {statement}; print(json.dumps(list(sys.modules)))"
    assert not absent & set(json.loads(subprocess.check_output([sys.executable, "-c", script])))


def test_a_buffer_that_was_just_written_is_read_whole(photos):
    Image.open(photos / "coffee.jpg").save(file := io.BytesIO(), "PNG")
    assert lookalike.crop(file).width == 320

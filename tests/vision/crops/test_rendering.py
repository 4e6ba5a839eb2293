import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from lookalike_core.errors import InvalidInputError
from lookalike_vision.crops import Crop, draw_overlay, render_crop
from lookalike_vision.geometry import Box, Size
from lookalike_vision.scene import Scene

RED, BLUE = (250, 0, 0), (0, 0, 250)
RIGHT = Crop(Box(400, 0, 400, 400), 1.0, Box(400, 0, 400, 400))


def halves():
    return Image.fromarray(np.repeat(np.array([[RED, BLUE]], np.uint8), 400, axis=1).repeat(400, axis=0))


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
@pytest.mark.parametrize("size", [Size(1, 1), Size(97, 97), Size(900, 900), None])
def test_the_upright_box_comes_at_the_exact_size_with_no_exif(format, size):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "Private Name"
    source = saved(halves().transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)
    rendered = render_crop(source, RIGHT, size, format)
    image = Image.open(io.BytesIO(rendered))
    assert (image.format.lower(), image.size) == (format, size or (400, 400))
    assert np.asarray(image).mean(axis=(0, 1)) == pytest.approx(BLUE, abs=8)
    assert not image.getexif() and b"Private" not in rendered


def test_padding_surrounds_the_box_in_the_asked_colour():
    crop = Crop(Box(0, 0, 800, 400), 1.0, Box(0, -200, 800, 800))
    pixels = np.asarray(
        Image.open(io.BytesIO(render_crop(saved(halves()), crop, Size(200, 200), "png", (1, 2, 3))))
    )
    assert (pixels[:50] == (1, 2, 3)).all() and (pixels[150:] == (1, 2, 3)).all()
    assert (pixels[50:150, :100] == RED).all() and (pixels[50:150, 100:] == BLUE).all()


def test_transparency_survives_except_in_jpeg():
    source = saved(Image.new("RGBA", (800, 400), (200, 40, 0, 128)))
    png, jpeg = (Image.open(io.BytesIO(render_crop(source, RIGHT, None, each))) for each in ("png", "jpeg"))
    assert png.getpixel((9, 9)) == pytest.approx((200, 40, 0, 128), abs=2)
    assert jpeg.getpixel((9, 9)) == pytest.approx((227, 147, 127), abs=3)


@pytest.mark.parametrize("size", [Size(0, 5), Size(20_000, 5), Size(15_000, 15_000)])
def test_an_output_past_the_limits_is_refused(size):
    with pytest.raises(InvalidInputError, match="the crop"):
        render_crop(b"", RIGHT, size)


def test_the_overlay_shows_heat_faces_and_crops_on_a_reduced_copy():
    attention = np.zeros((10, 20), np.uint8)
    attention[2:5, 2:5] = 255
    scene = Scene(attention, attention, np.array([[0.1, 0.7, 0.3, 0.9]]), np.full((1, 5, 2), 0.8))
    grey = np.full((100, 200, 3), 90, np.uint8)
    drawn = draw_overlay(grey, scene, Size(800, 400), [RIGHT])
    assert drawn[35, 35, 0] > 100 > 50 > drawn[35, 35, 2]
    assert drawn[70, 40].tolist() == drawn[80, 160].tolist() == [255, 255, 255]
    assert drawn[50, 100].tolist() == [0, 230, 118]
    assert (drawn[50, 150] == 90).all() and (grey == 90).all()

import io
from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from lookalike_vision.copies.comparing import compare
from lookalike_vision.copies.compression import beyond_rounding
from lookalike_vision.copies.planes import ComparedFile
from tests.fixtures.near_copies import NEGATIVES, negative_pair, saved, scaled, tags


def verdict(first, second):
    """Also checks that the order makes no difference."""
    there, back = (compare(*map(ComparedFile, files)) for files in ((first, second), (second, first)))
    assert (there and there.how) == (back and back.how)
    return there


def opened(data):
    return Image.open(io.BytesIO(data))


def on_a_rounded_grid(image, scale):
    """OpenCV keeps the scale as it is given, though it rounds the size."""
    return Image.fromarray(
        cv2.resize(np.asarray(image), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    )


@pytest.fixture(scope="module")
def photo(samples):
    """Its sides are no multiples of a JPEG's blocks."""
    return Image.open(samples / "coffee.png").resize((403, 269))


@pytest.fixture(scope="module")
def original(photo):
    return saved(photo, quality=85)


@pytest.mark.parametrize(
    ("make", "how"),
    [
        (lambda image: saved(image, quality=25), ("recompressed",)),
        (lambda image: saved(image, quality=98), ("recompressed",)),
        (lambda image: saved(image, "WEBP", quality=60), ("recompressed",)),
        (lambda image: saved(image, "AVIF", quality=75, speed=10), ("recompressed",)),
        (lambda image: saved(image, "PNG"), ("converted",)),
        (lambda image: saved(scaled(image, 0.3), quality=50), ("resized",)),
        (lambda image: saved(scaled(image, 0.6, Image.Resampling.NEAREST), "PNG"), ("resized",)),
        (lambda image: saved(image.resize((200, 200))), ("resized",)),
        (lambda image: saved(image.reduce(2), quality=90), ("resized",)),
        (lambda image: saved(on_a_rounded_grid(image, 0.7208), quality=80), ("resized",)),
        (
            lambda image: saved(scaled(image, 0.5).filter(ImageFilter.UnsharpMask(0.7, 50, 0)), quality=90),
            ("resized",),
        ),
        (lambda image: saved(scaled(image, 2), quality=95), ("resized",)),
        (lambda image: saved(scaled(image, 1.3), quality=60), ("resized",)),
        (lambda image: saved(scaled(image, 1.5, Image.Resampling.BILINEAR), "PNG"), ("resized",)),
        (lambda image: saved(ImageOps.mirror(image), quality=85), ("mirrored",)),
        (lambda image: saved(ImageOps.mirror(image), quality=97), ("mirrored",)),
        (lambda image: saved(image.rotate(180), quality=92), ("turned",)),
        (lambda image: saved(scaled(image.rotate(90, expand=True), 0.5)), ("resized", "turned")),
        (lambda image: saved(image.transpose(Image.Transpose.TRANSPOSE)), ("mirrored", "turned")),
    ],
)
def test_a_copy_says_how_it_differs(original, make, how):
    assert verdict(original, make(opened(original))).how == how


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_picture_that_is_stored_on_its_side_is_checked_on_its_own_blocks(photo, orientation):
    tagged = saved(photo, quality=30, exif=tags(Orientation=orientation))
    upright = ImageOps.exif_transpose(opened(saved(photo, "PNG", exif=tags(Orientation=orientation))))
    assert verdict(saved(upright, "PNG"), tagged).how == ("recompressed",)


@pytest.mark.parametrize("size", [(224, 224), (300, 300), (536, 269), (500, 200), (302, 269)])
def test_a_stretched_or_squashed_picture_is_a_copy(original, size):
    assert verdict(original, saved(opened(original).resize(size), quality=85)).how == ("resized",)


def test_a_copy_that_has_lost_its_colour_profile_is_a_copy(data, photo):
    profile = Image.open(data / "formats/tiff/adobe_rgb.tiff").info["icc_profile"]
    wide, small = saved(photo, quality=90, icc_profile=profile), scaled(photo, 0.5)
    assert verdict(wide, saved(small)).how == ("resized", "profile")
    assert verdict(wide, saved(small, icc_profile=profile)).how == ("resized",)
    assert verdict(wide, saved(ImageEnhance.Color(small).enhance(0.7))) is None


@pytest.mark.parametrize("quality", [75, 95])
def test_coloured_print_survives_a_jpegs_halved_colour(quality):
    pages = [Image.new("RGB", (500, 300), "white") for _ in range(2)]
    for page, color in zip(pages, ("navy", "#202020"), strict=True):
        ImageDraw.Draw(page).text((20, 20), "INVOICE", color, font_size=60, stroke_width=3)
    copies = [saved(page, quality=quality) for page in pages]
    assert [bool(verdict(saved(pages[0], "PNG"), copy)) for copy in copies] == [True, False]


@pytest.mark.parametrize("kind", [kind for kind in NEGATIVES if kind not in ("bursts", "dark frames")])
def test_pictures_that_barely_differ_are_not_copies(kind):
    for seed in range(5):
        assert compare(*(ComparedFile(data) for _, data in negative_pair(kind, seed))) is None


@pytest.mark.parametrize("quality", [40, 75, 95])
@pytest.mark.parametrize("scale", [1, 0.7, 0.4])
def test_one_digit_makes_another_page(quality, scale):
    pages = [Image.new("RGB", (500, 300), "white") for _ in range(2)]
    for page, amount in zip(pages, ("138.20", "136.20"), strict=True):
        ImageDraw.Draw(page).text((20, 20), "Rent for the month\n" * 7 + amount, "black", font_size=24)
    copies = [saved(scaled(page, scale), quality=quality) for page in pages]
    assert [bool(verdict(saved(pages[0], "PNG"), copy)) for copy in copies] == [True, False]


@pytest.mark.parametrize("seed", [71, 1259])
def test_print_under_noise_that_could_hide_a_digit_is_not_judged(seed):
    """One of the two is a small WebP of low quality."""
    assert verdict(*(data for _, data in negative_pair("screenshots", seed))) is None


def test_other_edits_are_not_copies(photo, original):
    marked = photo.copy()
    ImageDraw.Draw(marked, "RGBA").text((250, 200), "draft", (255, 255, 255, 70), font_size=20)
    for edited in (
        marked,
        photo.convert("L"),
        photo.crop((3, 2, 403, 269)),
        photo.point(lambda level: level * 0.95),
        photo.filter(ImageFilter.GaussianBlur(1.2)),
        scaled(photo, 0.04),
    ):
        assert verdict(original, saved(edited, quality=85)) is None


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF"])
def test_another_white_balance_is_another_picture(photo, format):
    warmer = Image.fromarray(cv2.add(np.asarray(photo), (4, 0, -4, 0)))
    assert verdict(*(saved(one, format, quality=75, speed=10) for one in (photo, warmer))) is None


def test_dark_frames_that_differ_only_in_noise_are_not_copies():
    frames = np.random.default_rng(0).normal(8, 3, (2, 240, 320, 3)).clip(0).astype(np.uint8)
    for quality in (75, 92):
        assert verdict(*(saved(Image.fromarray(frame), quality=quality) for frame in frames)) is None


def test_lossless_files_may_not_differ_in_one_pixel(photo):
    changed = photo.copy()
    changed.putpixel((5, 5), tuple(level + 1 for level in photo.getpixel((5, 5))))
    assert verdict(saved(photo, "PNG"), saved(changed, "PNG")) is None
    assert verdict(saved(photo, "PNG"), saved(photo, "BMP")).how == ("converted",)


def test_files_of_16_bits_are_not_judged_by_8_of_them():
    ramp = np.arange(0, 65_536, 256, np.uint16)[None].repeat(50, axis=0)
    assert verdict(*(saved(Image.fromarray(ramp + faint), "PNG") for faint in (0, 1))) is None


def test_transparency_counts():
    logo = Image.new("RGBA", (200, 200), (255, 255, 255, 0))
    ImageDraw.Draw(logo).circle((100, 100), 60, "navy")
    with_white_dot = logo.copy()
    ImageDraw.Draw(with_white_dot).circle((20, 20), 4, "white")
    assert verdict(saved(logo, "PNG"), saved(with_white_dot, "PNG")) is None
    assert verdict(saved(logo, "PNG"), saved(logo.convert("RGB"), "PNG")) is None
    assert verdict(saved(logo, "PNG"), saved(scaled(logo, 0.5), "PNG")).how == ("resized",)


@pytest.mark.parametrize("format", ["GIF", "TIFF", "WEBP", "PNG"])
def test_files_of_several_frames_are_not_judged_by_the_first(photo, format):
    photo = scaled(photo, 0.15)
    first, second = (
        saved(photo, format, save_all=True, append_images=[photo.rotate(angle)]) for angle in (5, 9)
    )
    assert verdict(first, second) is None
    assert verdict(first, saved(photo, format)) is None


def test_shots_taken_at_other_moments_are_not_copies(photo):
    def shot(**more):
        return saved(photo, exif=tags(DateTimeOriginal="2024:05:06 07:08:09", **more))

    assert verdict(shot(SubsecTimeOriginal="120"), shot(SubsecTimeOriginal="250")) is None
    assert verdict(shot(SubsecTimeOriginal="120"), shot())


def test_rounding_explains_all_of_a_jpegs_errors():
    page = NEGATIVES["documents"](Random(4), iter(()))[0]
    jpeg = ComparedFile(saved(page, quality=30))
    difference = jpeg.planes.luma - np.asarray(page.convert("L"), np.float32)
    assert np.abs(difference).max() > 50
    assert np.abs(beyond_rounding(difference, jpeg.planes.rgb, jpeg.info.quantization[0])).max() < 8

"""The decoder, on files that the tests make."""

import io
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from lookalike_core.errors import InvalidInputError, UnreadablePictureError
from lookalike_vision.decoding import decode, decode_region, measure, preview
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box, Size
from tests.fixtures.card import CARD, FORMATS, SPACES, card_in, difference, png, profile_of, saved

TAGGED = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF")


def turned(orientation, format):
    """A file whose upright picture is the card."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(CARD, "PNG", exif=exif))))
    exif[ExifTags.Base.Orientation] = orientation
    return saved(np.asarray(stored), format, exif=exif.tobytes())


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_decodes_from_bytes_and_from_a_file(format, tmp_path):
    (file := tmp_path / "no extension").write_bytes(saved(CARD, format))
    for source in (file, file.read_bytes()):
        picture = decode(source)
        assert (measure(source), picture.size, picture.alpha) == ((96, 64), (96, 64), None)
        assert difference(picture.pixels, CARD) < 1.5
        assert difference(preview(source, None, 30).pixels, CARD[::4, ::4]) < 1.5


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("L", "JPEG", {}),
        ("CMYK", "JPEG", {}),
        ("CMYK", "TIFF", {}),
        ("YCbCr", "TIFF", {"compression": "tiff_lzw"}),
        ("LAB", "TIFF", {}),
        ("1", "TIFF", {"compression": "group4"}),
        ("P", "PNG", {}),
        ("P", "BMP", {}),
    ],
)
def test_other_modes_become_rgb(mode, format, options):
    image = Image.fromarray(CARD).convert(mode)
    picture = decode(saved(image, format, **options))
    assert difference(picture.pixels, np.asarray(image.convert("RGB"))) < 1.5


@pytest.mark.parametrize("format", TAGGED)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_gives_the_upright_picture_and_regions(orientation, format):
    data = turned(orientation, format)
    assert measure(data) == (96, 64)
    assert difference(decode(data).pixels, CARD) < 1.5
    box, part = Box(16, 32, 48, 32), CARD[32:, 16:64]
    assert difference(decode_region(data, box, Size(12, 8)).pixels, part[::4, ::4]) < 1.5
    assert difference(preview(data, box).pixels, part) < 1.5


@pytest.mark.parametrize("format", TAGGED)
@pytest.mark.parametrize("space", SPACES)
def test_wide_colour_matches_its_srgb_copy(space, format):
    assert difference(card_in(space), CARD) > 5
    assert difference(decode(saved(card_in(space), format, icc_profile=profile_of(space))).pixels, CARD) < 1.5


def test_display_p3_may_be_named_by_its_number():
    label = PngImagePlugin.PngInfo()
    label.add(b"cICP", bytes([12, 13, 0, 1]))
    pixels = card_in("p3")
    for data in (
        saved(pixels, "PNG", pnginfo=label),
        saved(pixels, "HEIF", color_primaries=12, transfer_characteristics=13, matrix_coefficients=6),
        saved(pixels, "AVIF").replace(b"colrnclx\0\1", b"colrnclx\0\x0c"),
    ):
        assert difference(decode(data).pixels, CARD) < 1.5


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "damage",
    [
        {"icc_profile": b"nonsense" * 20},
        {"exif": b"Exif\0\0nonsense"},
        {"exif": b"Exif\0\0II*\0\xff\xff\xff\x7f"},
    ],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_tags_do_not_cost_the_picture(format, damage):
    assert difference(preview(saved(CARD, format, **damage)).pixels, CARD) < 1.5


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_16_bit_matches_8_bit(suffix, channels):
    pixels = np.dstack([CARD, CARD[::-1, :, 0]])[..., :channels]
    shallow, deep = (
        decode(cv2.imencode(suffix, one)[1].tobytes()) for one in (pixels, pixels * np.uint16(257))
    )
    assert shallow.pixels.std() > 10
    assert np.array_equal(shallow.pixels, deep.pixels)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("long_side", [96, 30, 2])
def test_colour_under_transparency_counts_for_nothing(format, long_side):
    alpha = np.where(np.arange(96) < 32, 0, 255).astype(np.uint8)[None].repeat(64, 0)
    pictures = []
    for hidden in ((255, 0, 0), (0, 0, 0)):
        pixels = np.where(alpha[..., None], CARD, np.uint8(hidden))
        pictures.append(preview(saved(np.dstack([pixels, alpha]), format), None, long_side))
    assert difference(pictures[0].pixels, pictures[1].pixels) < 1
    assert pictures[0].alpha[0, 0] <= 128


@pytest.mark.parametrize(
    ("depth", "kind", "row", "key"),
    [
        (1, 0, b"\x80", b"\0\1"),
        (2, 0, b"\x40", b"\0\1"),
        (4, 0, b"\x50", b"\0\5"),
        (8, 0, b"\5\0", b"\0\5"),
        (16, 0, b"\5\6\0\0", b"\5\6"),
        (8, 2, b"\1\2\3\0\0\0", b"\0\1\0\2\0\3"),
        (16, 2, b"\1\2\3\4\5\6" + bytes(6), b"\1\2\3\4\5\6"),
    ],
    ids=lambda value: value.hex() if isinstance(value, bytes) else None,
)
def test_a_transparent_colour_is_found_at_any_depth(depth, kind, row, key):
    picture = decode(png(2, 1, depth, kind, [row], tRNS=key))
    assert picture.pixels.tolist() == [[[255] * 3, [0] * 3]]
    assert picture.alpha.tolist() == [[0, 255]]


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF", "TIFF", "MPO"])
def test_an_animation_gives_its_first_frame(format):
    data = saved(CARD, format, save_all=True, append_images=[Image.fromarray(~CARD)])
    assert Image.open(io.BytesIO(data)).n_frames == 2
    assert difference(decode(data).pixels, CARD) < 5


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9_000), (9_000, 1), (385, 769), (3, 3_001)])
def test_a_preview_fits_whatever_the_shape(format, shape):
    picture = preview(saved(np.full((*shape, 3), 90, np.uint8), format))
    assert picture.size == shape[::-1]
    assert min(max(shape), 193) <= max(picture.pixels.shape[:2]) <= 384
    assert np.abs(picture.pixels - 90.0).max() <= 1


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("2024:06:30 17:05:09", datetime(2024, 6, 30, 17, 5, 9, tzinfo=UTC)),
        ("0000:00:00 00:00:00", None),
        (" ", None),
    ],
)
def test_the_capture_date_is_read_where_it_is_one(text, taken):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = text
    assert preview(saved(CARD, "JPEG", exif=exif)).taken == taken


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("share", [0.02, 0.7])
def test_a_cut_off_file_gets_a_reason(format, share):
    data = saved(np.random.default_rng(0).integers(0, 256, CARD.shape, np.uint8), format)
    with pytest.raises(UnreadablePictureError, match="cut off"):
        preview(data[: int(share * len(data))])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a picture"),
        (saved(CARD, "EPS"), "not a picture"),  # Pillow would hand it to Ghostscript.
    ],
    ids=["empty", "text", "postscript"],
)
def test_what_is_no_picture_gets_a_reason(data, reason):
    with pytest.raises(UnreadablePictureError, match=reason):
        decode(data)


SMALL_FILES = [saved(CARD[::4, ::4], format) for format in FORMATS]


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_decodes_or_gets_a_reason(changes):
    for data in map(bytearray, SMALL_FILES):
        for place, value in changes:
            data[place % len(data)] = value
        try:
            picture = preview(bytes(data))
        except UnreadablePictureError as error:
            assert str(error)
        else:
            assert (picture.pixels.dtype, picture.pixels.shape[2]) == (np.uint8, 3)


@pytest.mark.parametrize(("format", "side"), [("webp", 16_383), ("jpeg", 65_500)])
def test_encoding_refuses_what_a_format_cannot_hold(format, side, capfd):
    assert measure(encode(np.zeros((1, side, 3), np.uint8), format)) == (side, 1)
    with pytest.raises(InvalidInputError, match="ask for PNG"):
        encode(np.zeros((1, side + 1, 3), np.uint8), format)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("level", "backdrop"), [(255, 0), (240, 0), (200, 255)])
def test_a_white_logo_is_made_legible(level, backdrop):
    logo, file = Image.new("RGBA", (20, 20)), io.BytesIO()
    logo.paste((level, level, level, 255), (5, 5, 15, 15))
    logo.save(file, "PNG")
    picture = decode(file.getvalue()).legible()
    assert (picture.pixels[0, 0, 0], picture.pixels[9, 9, 0]) == (backdrop, level)
    assert picture.own_colors()[9, 9].tolist() == [level] * 3

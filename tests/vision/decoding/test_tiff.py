import io

import numpy as np
import pytest
import tifffile

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding import decode, inspect
from tests.fixtures.card import CARD, card_in, difference, profile_of

DEPTHS = {"u1": 255, "u2": 65_535, ">u2": 65_535, "i2": 32_767, "u4": 2**32 - 1, "i4": 2**31 - 1}
DEPTHS |= {"f2": 1, "f4": 1, ">f4": 1, "f8": 1}


def tiff(levels, depth, planar=False, **options):
    samples = (levels / 255 * DEPTHS.get(depth, depth)).astype(options.pop("dtype", depth))
    file = io.BytesIO()
    if samples.ndim == 3:
        options["planarconfig"] = "separate" if planar else "contig"
    tifffile.imwrite(file, np.moveaxis(samples, 2, 0) if planar else samples, **options)
    return file.getvalue()


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("options", [{}, {"compression": "lzw", "tile": (16, 32)}])
def test_every_depth_and_layout_gives_the_same_picture(depth, options):
    grey = CARD[..., :1].repeat(3, 2)
    for expected, data in (
        (CARD, tiff(CARD, depth, photometric="rgb", **options)),
        (CARD, tiff(CARD, depth, planar=True, photometric="rgb", **options)),
        (grey, tiff(CARD[..., 0], depth, photometric="minisblack", **options)),
        (grey, tiff(~CARD[..., 0], depth, photometric="miniswhite", **options)),
    ):
        assert difference(decode(data).pixels, expected) < 1


@pytest.mark.parametrize(("dtype", "white"), [("i4", 255), ("i4", 65_535), ("f4", 255), ("f4", 65_535)])
def test_narrow_values_in_a_wide_type_are_not_black_or_white(dtype, white):
    assert difference(decode(tiff(CARD, white, dtype=dtype, photometric="rgb")).pixels, CARD) < 1


@pytest.mark.parametrize("depth", ["u1", "u2", "f4"])
@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha"])
@pytest.mark.parametrize("planar", [False, True])
def test_transparency_is_laid_over_white(depth, extra, planar):
    levels = np.dstack([CARD * (0.4 if extra == "assocalpha" else 1), np.full(CARD.shape[:2], 102)])
    picture = decode(tiff(levels, depth, planar, photometric="rgb", extrasamples=[extra]))
    assert difference(picture.pixels, 0.4 * CARD + 0.6 * 255) < 1.5
    assert np.abs(picture.alpha - 102.0).max() <= 1


def test_a_deep_bigtiff_follows_its_orientation_and_profile():
    options = {"bigtiff": True, "iccprofile": profile_of("adobe"), "extratags": [(274, "H", 1, 6)]}
    data = tiff(np.rot90(card_in("adobe")), "u2", photometric="rgb", **options)
    assert difference(decode(data).pixels, CARD) < 1.5


def test_a_tile_of_absurd_size_is_refused():
    with tifffile.TiffFile(file := io.BytesIO(tiff(CARD, "u2", tile=(16, 16), compression="lzw"))) as opened:
        opened.pages.first.tags["TileLength"].overwrite(2**30)
    with pytest.raises(UnreadablePictureError, match="over the limit"):
        decode(file.getvalue())


def test_a_scan_with_a_thumbnail_is_one_picture_and_no_raw_file():
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(CARD, subifds=1, extratags=[(271, "s", 0, "Nikon")])
        writer.write(CARD[::4, ::4], subfiletype=1)
        writer.write(CARD[::8, ::8], subfiletype=1)
    info = inspect(file.getvalue())
    assert (info.format, info.frames, info.size) == ("tiff", 1, (96, 64))

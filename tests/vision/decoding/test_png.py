import zlib

import pytest
from PIL import Image, PngImagePlugin

from lookalike_vision.decoding import decode, measure
from tests.fixtures.card import CARD, difference, png, saved


@pytest.mark.parametrize("kind", ["tEXt", "zTXt", "iCCP"])
@pytest.mark.parametrize("length", [2_000_000, 20_000_000])
def test_a_long_text_or_profile_does_not_cost_the_picture(kind, length):
    text = bytes(length) if kind == "tEXt" else b"\0" + zlib.compress(bytes(length), 1)
    assert decode(png(1, 1, 8, 2, [b"\1\2\3"], **{kind: b"note\0" + text})).pixels.tolist() == [[[1, 2, 3]]]


def test_a_text_with_a_wrong_checksum_does_not_cost_the_picture():
    info = PngImagePlugin.PngInfo()
    info.add_text("Comment", "first")
    assert difference(decode(saved(CARD, "PNG", pnginfo=info).replace(b"first", b"other")).pixels, CARD) == 0


def test_the_orientation_may_be_in_a_text():
    exif = Image.Exif()
    exif[274] = 6
    block = exif.tobytes()
    as_hex, as_xmp = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    as_hex.add_text("Raw profile type exif", f"\nexif\n{len(block):8}\n{block.hex()}\n", zip=True)
    as_xmp.add_itxt("XML:com.adobe.xmp", '<rdf:Description tiff:Orientation="6"/>')
    assert [measure(saved(CARD, "PNG", pnginfo=info)) for info in (as_hex, as_xmp)] == [(64, 96)] * 2

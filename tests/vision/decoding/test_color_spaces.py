import numpy as np
import pytest
from PIL import PngImagePlugin

from lookalike_vision.decoding import decode, decode_region
from lookalike_vision.geometry import Box, Size
from tests.fixtures.card import CARD, difference, saved

PQ, HLG = 16, 18
SRGB_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
DIM = (CARD * 0.85).astype(np.uint8)


def signal(light, transfer):
    """BT.2100's encodings of linear sRGB light, with paper white at 1 and 203 nits."""
    nits = 203 * light @ SRGB_TO_BT2020.T
    if transfer == PQ:
        power = (nits / 10_000) ** 0.1593017578125
        coded = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = nits / 1000 * (nits / 1000 @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        coded = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    return np.rint(255 * coded).astype(np.uint8)


def hdr_file(light, transfer, format):
    pixels = signal(light, transfer)
    if format == "AVIF":
        return saved(pixels, format).replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0" + bytes([transfer]))
    if format == "HEIF":
        return saved(
            pixels, format, color_primaries=9, transfer_characteristics=transfer, matrix_coefficients=9
        )
    if format == "TIFF":
        return saved(pixels, format, icc_profile=bytes(128) + b"cicp\0\0\0\0" + bytes([9, transfer, 0, 1]))
    label = PngImagePlugin.PngInfo()
    label.add(b"cICP", bytes([9, transfer, 0, 1]))
    return saved(pixels, format, pnginfo=label)


@pytest.mark.parametrize("format", ["AVIF", "HEIF", "PNG", "TIFF"])
@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_matches_its_ordinary_copy(transfer, format):
    data = hdr_file(((DIM / 255 + 0.055) / 1.055) ** 2.4, transfer, format)
    assert difference(decode(data).pixels, DIM) < 3.5  # The files have only 8 bits for all of HDR.


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_highlights_keep_their_order_and_a_crop_its_look(transfer):
    data = hdr_file(np.array([[0.5, 1, 2, 4.5]])[..., None].repeat(3, 2), transfer, "PNG")
    pixels = decode(data).pixels
    assert np.all(np.diff(pixels[0, :, 1].astype(int)) >= 2) and pixels[0, 1].min() > 230
    assert np.array_equal(decode_region(data, Box(0, 0, 2, 1), Size(2, 1)).pixels, pixels[:, :2])


def test_the_label_of_another_picture_in_the_file_does_not_count():
    other = b"\0\0\0\x1bfree\0\0\0\x13colrnclx\0\x09\0\x10\0\x09\x80"
    assert difference(decode(saved(CARD, "AVIF") + other).pixels, CARD) < 1.5

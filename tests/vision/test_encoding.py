import io

import cv2
import numpy as np
import pytest
from PIL import Image

from lookalike_core.errors import InvalidInputError
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("size", [(1, 1), (201, 133)])
def test_avif_keeps_colours_and_transparency(photos, mode, size):
    picture = Image.fromarray(decode(photos / "coffee.jpg").pixels).resize(size).convert(mode)
    if mode == "RGBA":
        picture.putalpha(Image.linear_gradient("L").resize(size))
    pixels = np.asarray(picture)
    read = Image.open(io.BytesIO(encode(pixels, "avif")))
    assert (read.format, read.size) == ("AVIF", size)
    assert cv2.PSNR(np.asarray(read.convert(mode)), pixels) > 30


def test_a_large_avif_is_refused():
    with pytest.raises(InvalidInputError, match="4,096"):
        encode(np.zeros((1, 4_097), np.uint8), "avif")

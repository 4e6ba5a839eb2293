"""Turns a chosen crop into pixels."""

import numpy as np

from lookalike_core import limits
from lookalike_vision.crops.options import Crop
from lookalike_vision.decoding import Source, decode_region
from lookalike_vision.encoding import Format, encode
from lookalike_vision.geometry import Size


def render_crop(
    source: Source,
    crop: Crop,
    size: Size | None = None,
    format: Format = "jpeg",
    background: tuple[int, int, int] = (255, 255, 255),
) -> bytes:
    """A picture file of the crop at exactly ``size``, by default its own, with no metadata.

    ``background`` fills the padding. A transparent source stays so in PNG and WebP, with clear padding.
    """
    size = size or crop.frame.size
    limits.require_output_size("the crop", *size)
    box, frame = crop.box, crop.frame
    left, width = _scaled(box.x - frame.x, box.width, size.width / frame.width, size.width)
    top, height = _scaled(box.y - frame.y, box.height, size.height / frame.height, size.height)
    picture = decode_region(source, box, Size(width, height))
    pixels = picture.legible().pixels if format == "jpeg" else picture.with_alpha()
    if (width, height) != size:
        canvas = np.zeros((size.height, size.width, pixels.shape[2]), np.uint8)
        canvas[..., :3] = background
        canvas[top : top + height, left : left + width] = pixels
        pixels = canvas
    return encode(pixels, format)


def _scaled(start: int, length: int, scale: float, side: int) -> tuple[int, int]:
    scaled = max(1, round(length * scale))
    return min(round(start * scale), side - scaled), scaled

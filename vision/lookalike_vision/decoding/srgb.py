"""Brings a decoded picture of any depth, colour space and transparency to 8-bit sRGB."""

import io
import re
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from lookalike_core.arrays import Pixels
from lookalike_vision.decoding.color_spaces import ColorSpace

_HDR_TAG = re.compile(rb"cicp\0{4}(.[\x10\x12])", re.DOTALL)
"""An ICC profile for PQ or HLG names its primaries and its transfer function in this tag."""
_STRIP_SAMPLES = 2**20


def eight_bit(image: Image.Image) -> Image.Image:
    """The picture as L, LA, RGB, RGBA or CMYK, still in its own colour space."""
    if image.mode.startswith("I"):
        return _deep_grey(image)
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey else "RGBA"
    else:
        mode = "L" if grey else "CMYK" if image.mode == "CMYK" else "RGB"
    return image if image.mode == mode else image.convert(mode)


def eight_bit_levels(samples: NDArray[Any], bits: int) -> Pixels:
    """Samples of any type, (height, width, channels), as uint8. ``bits`` is how many of theirs are used."""
    if samples.dtype.kind == "u" and samples.itemsize <= 2:
        return np.ascontiguousarray(
            samples >> max(0, bits - 8) if samples.itemsize > 1 else samples, np.uint8
        )
    scale = np.float32(255 / _white_level(samples))
    levels, rows = np.empty(samples.shape, np.uint8), max(1, _STRIP_SAMPLES // samples[0].size)
    for top in range(0, len(samples), rows):
        with np.errstate(over="ignore", invalid="ignore"):
            levels[top : top + rows] = np.nan_to_num(samples[top : top + rows] * scale + 0.5).clip(0, 255)
    return levels


def flattened(
    image: Image.Image, colors: bytes | ColorSpace | None
) -> tuple[Image.Image, Image.Image | None]:
    """A result of ``eight_bit`` as sRGB over white, and its alpha unless it is opaque.

    Args:
        image: The picture in its own colour space.
        colors: That space, or its ICC profile. None stands for sRGB.
    """
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    if isinstance(colors, bytes) and (tag := _HDR_TAG.search(colors)):
        colors = ColorSpace.from_codes(*tag[1])
    if isinstance(colors, ColorSpace):
        image = Image.fromarray(colors.to_srgb(np.asarray(image.convert("RGB"))))
    elif colors and (transform := _transform(colors, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None or alpha.getextrema()[0] == 255:
        return image, None
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha), alpha


def _white_level(samples: NDArray[Any]) -> float:
    """The value of white in floats or in wide or signed integers, which no tag states.

    It is the least usual one that holds the picture. Highlights in floats may lie far above white.
    """
    if samples.dtype.kind == "f":
        spread_out = samples[:: len(samples) // 256 + 1, :: samples.shape[1] // 256 + 1]
        bright = float(np.percentile(np.nan_to_num(spread_out.astype(np.float64)), 90))
        return 1 if bright <= 4 else next((white for white in (255, 65_535) if bright <= white), bright)
    most, largest = int(samples.max()), np.iinfo(samples.dtype).max
    return next(white for white in (255, 65_535, largest) if most <= white <= largest)


def _deep_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit grey at 255 where it should scale."""
    levels = np.asarray(image)
    grey = Image.fromarray((levels >> 8).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(levels != image.info["transparency"]))
    return grey


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where there is nothing to do: the profile is sRGB, or is unusable, which viewers ignore too."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # Its one-pixel cache is not safe to share between threads.
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        lattice = np.indices((6, 6, 6), dtype=np.uint8).reshape(3, 1, -1).T * np.uint8(51)
        if np.abs(np.asarray(transform.apply(Image.fromarray(lattice)), dtype=int) - lattice).max() <= 1:
            return None
    return transform

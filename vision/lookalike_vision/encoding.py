"""Pixels to the bytes of a picture file, with no metadata."""

from typing import Literal, TypeAlias

import cv2
import imagecodecs

from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError

Format: TypeAlias = Literal["jpeg", "png", "webp", "avif", "raw"]
"""``raw`` is no file: it is the rows of pixels as they are, for a caller in the same process."""

_SETTINGS: dict[Format, list[int]] = {
    "jpeg": [cv2.IMWRITE_JPEG_QUALITY, 90],
    "png": [],
    "webp": [cv2.IMWRITE_WEBP_QUALITY, 85],
}
_LONGEST_SIDE: dict[Format, int] = {"jpeg": 65_500, "png": 1_000_000, "webp": 16_383, "avif": 4_096}
"""AVIF holds more, but its encoder then takes far more memory than the pixels."""


def encode(pixels: Pixels, format: Format) -> bytes:
    """Encode grey, RGB or RGBA pixels.

    Raises:
        InvalidInputError: The format can't hold a picture of this size, or its transparency.
    """
    if format == "raw":
        return pixels.tobytes()
    height, width = pixels.shape[:2]
    if max(height, width) > _LONGEST_SIDE[format]:
        raise InvalidInputError(
            f"{format} holds {_LONGEST_SIDE[format]:,} pixels a side, not {width:,} x {height:,}: "
            "ask for PNG or a smaller size"
        )
    if format == "avif":
        return _avif(pixels)
    if pixels.ndim == 3:
        transparent = pixels.shape[2] == 4
        if transparent and format == "jpeg":
            raise InvalidInputError("JPEG can't hold transparency: ask for PNG or WebP")
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA if transparent else cv2.COLOR_RGB2BGR)
    written, data = cv2.imencode(f".{format}", pixels, _SETTINGS[format])
    if not written:
        raise InvalidInputError(f"{format} can't hold this picture: ask for PNG or a smaller size")
    return data.tobytes()


def _avif(pixels: Pixels) -> bytes:
    """Not every build of OpenCV writes it. Slower speeds take up to ten times as long, and save 1%."""
    codes = imagecodecs.AVIF
    return bytes(
        imagecodecs.avif_encode(
            pixels,
            level=75,
            speed=10,
            pixelformat="yuv420" if pixels.ndim == 3 else None,
            primaries=codes.COLOR_PRIMARIES.BT709,
            transfer=codes.TRANSFER_CHARACTERISTICS.SRGB,
            numthreads=1,
        )
    )

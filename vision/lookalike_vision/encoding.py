"""Pixels to the bytes of a picture file, with no metadata."""

from typing import Literal, TypeAlias

import cv2

from lookalike_vision.arrays import Pixels
from lookalike_vision.errors import InvalidInputError

Format: TypeAlias = Literal["jpeg", "png", "webp"]

_SETTINGS: dict[Format, list[int]] = {
    "jpeg": [cv2.IMWRITE_JPEG_QUALITY, 90],
    "png": [],
    "webp": [cv2.IMWRITE_WEBP_QUALITY, 85],
}


def encode(pixels: Pixels, format: Format) -> bytes:
    """Encode grey, RGB or RGBA pixels."""
    if pixels.ndim == 3:
        transparent = pixels.shape[2] == 4
        if transparent and format == "jpeg":
            raise InvalidInputError("JPEG can't hold transparency: ask for PNG or WebP")
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA if transparent else cv2.COLOR_RGB2BGR)
    written, data = cv2.imencode(f".{format}", pixels, _SETTINGS[format])
    if not written:
        height, width = pixels.shape[:2]
        raise InvalidInputError(
            f"{format} can't hold {width} x {height} pixels: ask for PNG or a smaller size"
        )
    return data.tobytes()

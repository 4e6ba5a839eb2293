"""Pixels to the bytes of a picture file, with no metadata."""

from typing import Literal, TypeAlias

import cv2

from lookalike_core.arrays import Pixels
from lookalike_core.errors import InvalidInputError

Format: TypeAlias = Literal["jpeg", "png", "webp", "raw"]
"""``raw`` is no file: it is the rows of pixels as they are, for a caller in the same process."""

_SETTINGS: dict[Format, list[int]] = {
    "jpeg": [cv2.IMWRITE_JPEG_QUALITY, 90],
    "png": [],
    "webp": [cv2.IMWRITE_WEBP_QUALITY, 85],
}
_LONGEST_SIDE: dict[Format, int] = {"jpeg": 65_500, "png": 1_000_000, "webp": 16_383}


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
    if pixels.ndim == 3:
        transparent = pixels.shape[2] == 4
        if transparent and format == "jpeg":
            raise InvalidInputError("JPEG can't hold transparency: ask for PNG or WebP")
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGRA if transparent else cv2.COLOR_RGB2BGR)
    written, data = cv2.imencode(f".{format}", pixels, _SETTINGS[format])
    if not written:
        raise InvalidInputError(f"{format} can't hold this picture: ask for PNG or a smaller size")
    return data.tobytes()

"""The one decoder: any ordinary picture file to upright 8-bit sRGB, at no more pixels than asked."""

import io
import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, TypeAlias

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile

from lookalike_vision import limits, srgb
from lookalike_vision.arrays import Pixels
from lookalike_vision.errors import LookalikeError, UnreadablePictureError
from lookalike_vision.geometry import Box, Size
from lookalike_vision.progressive import without_detail

Source: TypeAlias = bytes | Path

PREVIEW_SIDE = 384
"""Features and the scene network read a picture halved until no side is longer than this."""

pillow_heif.register_heif_opener()
# Pillow refuses twice this, in time: a GIF's canvas is filled while the file is still being opened.
Image.MAX_IMAGE_PIXELS = limits.PICTURE_PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")  # They are about large pictures and damaged tags.

# Pillow knows many more, and hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")
_DISPLAY_P3_LABEL = re.compile(rb"colrnclx\0\x0c|\0\0\0\x04cICP\x0c")
"""HEIC, AVIF and PNG can name that colour space by a number, in the place of a profile."""
_HEADER_BYTES = 2**14
_DAMAGED_TAGS = SyntaxError, ValueError, OverflowError, struct.error
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Pixels
    """uint8 (height, width, 3), upright sRGB. Transparent parts are laid over white."""
    alpha: Pixels | None
    """uint8 (height, width), or None for an opaque picture."""
    size: Size
    """The upright size of the full picture, which ``pixels`` may be smaller than."""
    taken: datetime | None = None
    """What the camera's clock showed, marked as UTC. Only previews have it."""

    def shrunk(self, long_side: int) -> "Picture":
        size = self.size.within(long_side)
        return Picture(
            resize(self.pixels, size), None if self.alpha is None else resize(self.alpha, size), self.size
        )

    def own_colors(self) -> Pixels:
        """``pixels`` without the white that half-transparent ones were laid over."""
        if self.alpha is None:
            return self.pixels
        return cv2.bitwise_not(
            cv2.divide(~self.pixels, cv2.cvtColor(self.alpha, cv2.COLOR_GRAY2RGB), scale=255)
        )


def measure(source: Source) -> Size:
    """The upright size."""
    with _opened(source) as file:
        return file.size


def preview(source: Source, region: Box | None = None, long_side: int = PREVIEW_SIDE) -> Picture:
    """The picture, or a region, halved until it fits ``long_side``: the cheapest decode near that size."""
    with _opened(source) as file:
        box = (region or Box(0, 0, *file.size)).inside(file.size)
        factor = 2 ** max(0, math.ceil(math.log2(max(box.size) / long_side)))
        taken = file.taken()
        return Picture(*file.read(box, factor), file.size, taken)


def decode(source: Source, long_side: int | None = None) -> Picture:
    """The whole picture, shrunk where needed to ``long_side``."""
    with _opened(source) as file:
        return file.resampled(Box(0, 0, *file.size), file.size.within(long_side or max(file.size)))


def decode_region(source: Source, box: Box, size: Size) -> Picture:
    """``box`` of the full upright picture at exactly ``size``, decoded at the least scale that has it."""
    with _opened(source) as file:
        return file.resampled(box, size)


def resize(pixels: Pixels, size: Size) -> Pixels:
    """Resample without aliasing."""
    height, width = pixels.shape[:2]
    if (width, height) == size:
        return pixels
    shrinking = size.width < width or size.height < height
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


class _File:
    """An opened picture, whose pixels can be read once."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self._labelled_p3 = image.format in ("HEIF", "AVIF", "PNG") and _DISPLAY_P3_LABEL.search(_head(image))
        if isinstance(image, PngImageFile):
            srgb.load_png(image)  # Its tags may follow its pixels, whose damage must not pass for theirs.
        try:
            self._exif = image.getexif()
        except _DAMAGED_TAGS:
            self._exif = Image.Exif()
        # Pillow turns a TIFF upright by itself.
        tag = 1 if image.format == "TIFF" else self._exif.get(ExifTags.Base.Orientation)
        self._orientation = tag if tag in _TURNS else 1
        self.size = Size(*(image.size[::-1] if self._orientation > 4 else image.size))

    def taken(self) -> datetime | None:
        try:
            text = str(self._exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, ""))
            year, month, day, hour, minute, second = map(int, re.findall(r"\d+", text)[:6])
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        except _DAMAGED_TAGS:  # Or no tag, or the zeros of a camera whose clock was never set.
            return None

    def resampled(self, box: Box, size: Size) -> Picture:
        factor = max(1, min(box.width // size.width, box.height // size.height))
        pixels, alpha = self.read(box, 2 ** int(math.log2(factor)))
        return Picture(resize(pixels, size), None if alpha is None else resize(alpha, size), self.size)

    def read(self, box: Box, factor: int) -> tuple[Pixels, Pixels | None]:
        """The pixels and alpha of an upright box, shrunk by a power of two."""
        image = self._image
        width, height = image.size
        if factor >= 8 and min(image.size) >= 8 and image.info.get("progressive"):
            image = Image.open(io.BytesIO(without_detail(_head(image, -1))), "r", ["JPEG"])
        drafted = factor > 1 and image.draft(None, (max(1, width // factor), max(1, height // factor)))
        # A draft is a scaled JPEG or the thumbnail inside a HEIC, so its scale need not be a round number.
        across, down = (drafted[1][2] / width, drafted[1][3] / height) if drafted else (1.0, 1.0)
        x, y, box_width, box_height = self._stored(box)
        edges = (
            int(x * across),
            int(y * down),
            min(image.width, math.ceil((x + box_width) * across)),
            min(image.height, math.ceil((y + box_height) * down)),
        )
        image.load()
        profile = image.info.get("icc_profile") or (srgb.display_p3() if self._labelled_p3 else None)
        image = srgb.eight_bit(image)
        if (rest := int(factor * across)) > 1:
            image = image.reduce(rest, edges)
        elif edges != (0, 0, *image.size):
            image = image.crop(edges)
        if self._orientation in _TURNS:
            image = image.transpose(_TURNS[self._orientation])
        image, alpha = srgb.flattened(image, profile)
        return np.asarray(image), None if alpha is None else np.asarray(alpha)

    def _stored(self, box: Box) -> Box:
        """Where an upright box lies before the picture is turned."""
        x = self.size.width - box.right if self._orientation in (2, 3, 6, 7) else box.x
        y = self.size.height - box.bottom if self._orientation in (3, 4, 7, 8) else box.y
        return Box(y, x, box.height, box.width) if self._orientation > 4 else Box(x, y, box.width, box.height)


@contextmanager
def _opened(source: Source) -> Iterator[_File]:
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, "r", _FORMATS) as image:
            yield _File(image)
    except (LookalikeError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        pixels = int(re.findall(r"\d+", str(error))[0])
        raise UnreadablePictureError(
            f"the picture has {pixels:,} pixels, over the limit of {limits.PICTURE_PIXELS:,}: shrink it"
        ) from error
    except UnidentifiedImageError as error:
        empty = not (source if isinstance(source, bytes) else source.stat().st_size)
        reason = (
            "the file is empty" if empty else f"not a picture in any of {', '.join(_FORMATS)}, or cut off"
        )
        raise UnreadablePictureError(reason) from error
    except Exception as error:  # Damaged files raise a dozen unrelated types from inside the codecs.
        reason = getattr(error, "strerror", None) or f"the picture is damaged or cut off: {error}".strip()
        raise UnreadablePictureError(reason) from error


def _head(image: Image.Image, length: int = _HEADER_BYTES) -> bytes:
    """The first bytes of its file, or all for -1. Pillow seeks to the pixels by itself."""
    file: IO[bytes] = image.fp  # type: ignore[attr-defined]
    file.seek(0)
    return file.read(length)

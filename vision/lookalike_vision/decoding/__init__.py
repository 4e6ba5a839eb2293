"""The one decoder: any ordinary picture file to upright 8-bit sRGB, at no more pixels than asked.

A source is a file's bytes or its path. Its format is told from its content, never from its name. Every call
raises ``UnreadablePictureError`` for a source that is missing, damaged, too large or not a picture.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np
from PIL import Image

from lookalike_vision.decoding import srgb
from lookalike_vision.decoding.files import FileInfo, PictureFile
from lookalike_vision.decoding.formats import EXTENSIONS, RAW_EXTENSIONS, Source, opened
from lookalike_vision.decoding.picture import Picture, resize, resize_to_cover
from lookalike_vision.geometry import Box, Size

__all__ = [
    "EXTENSIONS",
    "PREVIEW_SIDE",
    "RAW_EXTENSIONS",
    "FileInfo",
    "Picture",
    "Source",
    "decode",
    "decode_region",
    "inspect",
    "may_be_animated",
    "measure",
    "memory_needed",
    "preview",
    "resize",
    "resize_to_cover",
    "set_memory_budget",
]

PREVIEW_SIDE = 384
"""Features and the scene network read a picture halved until no side is longer than this."""

_RESULT_BYTES_PER_PIXEL = 12
"""For the copies that are made in turning, converting and handing out the reduced pixels."""
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

_reserve: Callable[[int], AbstractContextManager[object]] = nullcontext


def measure(source: Source) -> Size:
    """The upright size, from the header alone."""
    with opened(source) as file:
        return file.size


def inspect(source: Source) -> FileInfo:
    """How the file was saved, from the header alone."""
    with opened(source) as file:
        return file.info()


def may_be_animated(source: Source) -> bool:
    """Whether a later frame than the first may stand for the file, from the header alone."""
    with opened(source) as file:
        return file.may_be_animated()


def preview(
    source: Source, region: Box | None = None, long_side: int = PREVIEW_SIDE, *, ignore_profile: bool = False
) -> Picture:
    """The cheapest decode near a size, with the capture date.

    Args:
        source: The file's bytes or path.
        region: The part of the upright picture to decode. The default is all of it.
        long_side: The picture or region is halved until no side is longer.
        ignore_profile: Take its stored colour values for sRGB.

    Raises:
        InvalidInputError: The region lies outside the picture.
    """
    with opened(source) as file:
        box = (region or Box(0, 0, *file.size)).inside(file.size)
        factor = 2 ** max(0, math.ceil(math.log2(max(box.size) / long_side)))
        taken, file.ignore_profile = file.tags.taken(), ignore_profile
        with _reserve(_memory(file, box, factor)):
            return replace(_read(file, box, factor), taken=taken)


def decode(source: Source, long_side: int | None = None, *, ignore_profile: bool = False) -> Picture:
    """The whole picture, shrunk where needed so that no side exceeds ``long_side``.

    With ``ignore_profile``, its stored colour values are taken for sRGB.
    """
    with opened(source) as file:
        file.ignore_profile = ignore_profile
        return _resampled(file, *_whole(file, long_side))


def decode_region(source: Source, box: Box, size: Size) -> Picture:
    """``box`` of the full upright picture at exactly ``size``, decoded at the least scale that has it."""
    with opened(source) as file:
        return _resampled(file, box, size)


def memory_needed(source: Source, long_side: int | None = None) -> int:
    """About how many bytes ``decode`` needs at its peak, beside the file's own. Only the header is read."""
    with opened(source) as file:
        box, size = _whole(file, long_side)
        return _memory(file, box, _factor(box, size))


def set_memory_budget(reserve: Callable[[int], AbstractContextManager[object]] | None) -> None:
    """Make every decode in this process run inside ``with reserve(bytes_needed)``.

    Args:
        reserve: It may wait for memory, or raise a ``LookalikeError``, which reaches the decode's caller.
            One thread never holds two reservations. None, the default, sets no limit.
    """
    global _reserve
    _reserve = reserve or nullcontext


def _whole(file: PictureFile, long_side: int | None) -> tuple[Box, Size]:
    return Box(0, 0, *file.size), file.size.within(long_side or max(file.size))


def _factor(box: Box, size: Size) -> int:
    """The largest power of two by which ``box`` can shrink and still be as large as ``size``."""
    return 1 << (max(1, min(box.width // size.width, box.height // size.height)).bit_length() - 1)


def _memory(file: PictureFile, box: Box, factor: int) -> int:
    return file.memory(factor) + _RESULT_BYTES_PER_PIXEL * box.width * box.height // factor**2


def _resampled(file: PictureFile, box: Box, size: Size) -> Picture:
    factor = _factor(box, size)
    with _reserve(_memory(file, box, factor)):
        return _read(file, box, factor).resized(size)


def _read(file: PictureFile, box: Box, factor: int) -> Picture:
    """An upright box of the picture, shrunk by a power of two."""
    image, (across, down), colors, orientation = file.load(factor)
    x, y, width, height = _before_turning(box, file.size, orientation)
    edges = (
        max(0, int(x * across)),
        max(0, int(y * down)),
        min(image.width, math.ceil((x + width) * across)),
        min(image.height, math.ceil((y + height) * down)),
    )
    image = srgb.eight_bit(image)
    if (rest := int(factor * across)) > 1:
        image = image.reduce(rest, edges)
    elif edges != (0, 0, *image.size):
        image = image.crop(edges)
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    image, alpha = srgb.flattened(image, None if file.ignore_profile else colors)
    return Picture(np.asarray(image), None if alpha is None else np.asarray(alpha), file.size)


def _before_turning(box: Box, upright: Size, orientation: int) -> Box:
    """Where an upright box lies in the pixels as they are stored."""
    x = upright.width - box.right if orientation in (2, 3, 6, 7) else box.x
    y = upright.height - box.bottom if orientation in (3, 4, 7, 8) else box.y
    return Box(y, x, box.height, box.width) if orientation > 4 else Box(x, y, box.width, box.height)

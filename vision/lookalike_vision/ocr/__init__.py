"""Reads the text in a picture, with PP-OCRv6."""

import math
from collections.abc import Callable

from lookalike_core import limits
from lookalike_vision.decoding import Picture
from lookalike_vision.geometry import Box, Size
from lookalike_vision.models import Models
from lookalike_vision.ocr import detection, recognition
from lookalike_vision.ocr.ordering import reading_order
from lookalike_vision.ocr.recognition import Reading
from lookalike_vision.ocr.text import Line, Text
from lookalike_vision.shrinking import size_of

__all__ = ["MODELS", "Line", "Text", "long_side", "read"]

MODELS = ("ocr_detector", "ocr_recognizer")

_SHORT_SIDE, _PIXELS = 2_600, 40_000_000
"""A picture is halved until it is within both. A4 at 300 dpi and a 4K screen are."""
_DECODED_ONCE = 2_560
"""Up to this long side, the quick look is given the same pixels as the close one."""
_LEGIBLE = 0.5
_CONVINCING = 0.85


def read(models: Models, size: Size, within: Callable[[int], Picture]) -> Text:
    """The text of a picture of ``size``. ``within`` gives it halved until it fits a long side."""
    detector, recognizer = (models[name] for name in MODELS)
    side = long_side(size)
    small = detection.quick_size(size)
    quick = detection.cores(detector, within(min(side, max(2 * max(small), _DECODED_ONCE))).pixels, small)
    if not detection.has_hints(quick):
        return Text()
    pixels = within(side).pixels
    strips = sorted(detection.strips(detector, pixels, quick), key=lambda strip: -strip.height)
    found, characters = [], 0
    for one in recognition.readings(recognizer, pixels, strips[: limits.TEXT_LINES]):
        if one.score >= _LEGIBLE and any(map(str.isalnum, one.text)):
            if (characters := characters + len(one.text)) > limits.TEXT_CHARACTERS:
                break
            found.append(one)
    if not any(map(_is_convincing, found)):
        return Text()
    order = reading_order([one.strip for one in found])
    truncated = len(strips) > limits.TEXT_LINES or characters > limits.TEXT_CHARACTERS
    return Text(tuple(_line(found[place], size_of(pixels), size) for place in order), truncated)


def long_side(size: Size) -> int:
    """The longest side at which a picture is decoded to be read."""
    return int(max(size) * min(1, _SHORT_SIDE / min(size), math.sqrt(_PIXELS / math.prod(size))))


def _is_convincing(reading: Reading) -> bool:
    """Whether it is more than the stray letter or two that windows, railings and leaves are read as."""
    weight = sum(1 if letter.isascii() else 1.5 for letter in reading.text if letter.isalnum())
    return reading.score >= _CONVINCING and weight >= 3


def _line(reading: Reading, read_at: Size, size: Size) -> Line:
    corners = ((reading.strip.corners + 0.5) / read_at).clip(0, 1)
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return Line(reading.text, Box.from_relative((left, top, right, bottom), size), round(reading.score, 3))

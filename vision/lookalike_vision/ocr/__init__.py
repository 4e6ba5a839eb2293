"""Reads the text in a picture, with PP-OCRv6."""

import math
import unicodedata

from lookalike_core import limits
from lookalike_vision import decoding
from lookalike_vision.geometry import Box, Size
from lookalike_vision.models import Models
from lookalike_vision.ocr import detection, spotting
from lookalike_vision.ocr.backdrop import over_backdrop
from lookalike_vision.ocr.ordering import reading_order
from lookalike_vision.ocr.recognition import LineReader, Reading
from lookalike_vision.ocr.text import Line, Text
from lookalike_vision.shrinking import size_of

__all__ = ["MODELS", "Line", "Text", "long_side", "read"]

MODELS = ("ocr_spotter", "ocr_detector", "ocr_recognizer")

_SHORT_SIDE, _PIXELS = 2_600, 40_000_000
"""A picture is halved until it is within both. A4 at 300 dpi and a 4K screen are read at full size."""
_LEGIBLE, _LEGIBLE_ALONE = 0.5, 0.9
"""The least score of a line, and of one that is a single character."""


def read(models: Models, source: decoding.Source) -> Text:
    """The text in a picture file's bytes or path."""
    spotter, detector, recognizer = (models[name] for name in MODELS)
    size = decoding.measure(source)
    # Exact colours don't help, and converting a phone's would be a fifth of the work.
    pixels = over_backdrop(decoding.preview(source, None, long_side(size), ignore_profile=True))
    if (quick := spotting.spot(spotter, pixels)) is None:
        return Text()
    reader = LineReader(recognizer, pixels)
    found = list(filter(_is_convincing, map(reader.read, spotting.huge_strips(spotter, pixels))))
    lines, characters = len(found), sum(len(one.text) for one in found)
    for strips in detection.strips(detector, pixels, quick, [one.strip for one in found]):
        for strip in strips:
            reading, lines = reader.read(strip), lines + 1
            characters += len(reading.text)
            if lines > limits.TEXT_LINES or characters > limits.TEXT_CHARACTERS:
                return _text(found, size_of(pixels), size, truncated=True)
            found += filter(_is_legible, [reading])
        if not any(map(_is_convincing, found)):
            return Text()
    return _text(found, size_of(pixels), size, truncated=False)


def long_side(size: Size) -> int:
    """The longest side at which a picture is decoded to be read."""
    return int(max(size) * min(1, _SHORT_SIDE / min(size), math.sqrt(_PIXELS / math.prod(size))))


def _is_legible(reading: Reading) -> bool:
    least = _LEGIBLE if len(reading.text) > 1 else _LEGIBLE_ALONE
    return reading.score >= least and any(map(str.isalnum, reading.text))


def _is_convincing(reading: Reading) -> bool:
    """Whether it is more than the stray letter or two that windows, railings and leaves are read as."""
    letters = [letter for letter in reading.text if letter.isalnum()]
    if len(letters) < 2 or len(set(reading.text) - {" "}) < 2:
        return False
    is_long = len(letters) > 2 or unicodedata.east_asian_width(letters[0]) == "W"
    is_word = is_long and len(set(letters)) > 1  # Not so "$9.99", which counts only if it is certain.
    return reading.score >= (0.85 if is_word else 0.99)


def _text(found: list[Reading], read_at: Size, size: Size, *, truncated: bool) -> Text:
    lines = []
    for place in reading_order([one.strip for one in found]):
        text, score, strip = found[place]
        corners = ((strip.corners + 0.5) / read_at).clip(0, 1)
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        lines.append(Line(text, Box.from_relative((left, top, right, bottom), size), round(score, 3)))
    return Text(tuple(lines), truncated)

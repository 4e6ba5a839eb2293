"""Which frame stands for an animation: the first, unless that is blank or still fading in."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from PIL import Image, ImageStat

from lookalike_core import limits
from lookalike_vision.decoding.srgb import eight_bit
from lookalike_vision.decoding.tags import DAMAGED_TAGS

_FAINT = 20
"""The contrast under which a first frame is passed over, if a later one has twice as much."""
_MOST_FRAMES = 100
_SAMPLED_SIZE = (128, 128)
_DAMAGED = (*DAMAGED_TAGS, EOFError, RuntimeError, Image.DecompressionBombError)


def is_faint(frame: Image.Image) -> bool:
    return _contrast(frame) < _FAINT


def clearest_frame(first: Image.Image, later: Iterator[Image.Image]) -> Image.Image:
    """The early frame with the most contrast, or the first if none has twice as much as that.

    All the frames that are decoded have no more pixels together than a quarter of the largest picture.
    """
    best, most = first.copy(), 2 * _contrast(first)
    count = min(_MOST_FRAMES, limits.PICTURE_PIXELS // (4 * first.width * first.height))
    with suppress(*_DAMAGED):  # Damage further on must not cost the frames before it.
        for frame in islice(later, count):
            if frame.size != best.size:  # A GIF's frame may reach beyond its canvas.
                break
            if (contrast := _contrast(frame)) > most:
                best, most = frame.copy(), contrast
    return best


def _contrast(frame: Image.Image) -> float:
    """The greatest standard deviation of any channel, in levels of 255. Clear pixels count as alike."""
    sample = eight_bit(frame.resize(_SAMPLED_SIZE, Image.Resampling.NEAREST)).convert("RGBA").convert("RGBa")
    return max(ImageStat.Stat(sample).stddev)

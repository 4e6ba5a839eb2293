"""Decides whether two files are copies of one picture, and how they differ."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import cv2

from lookalike_vision.copies import differences
from lookalike_vision.copies.enlargements import is_enlargement
from lookalike_vision.copies.generations import is_inflated
from lookalike_vision.copies.legibility import has_lost_print
from lookalike_vision.copies.orientations import ORIENTATIONS, Orientation
from lookalike_vision.copies.planes import Aligned, ComparedFile, Planes, thumbnail_tolerance
from lookalike_vision.copies.resampling import RESAMPLERS, Resampler, adapted
from lookalike_vision.decoding import FileInfo

VERSION = 15
"""Raise it whenever a verdict could change, since indexes cache them."""

_LEAST_SIDE = 24
"""A resized copy with a shorter side shows too little to tell which picture it was made from."""
_NEARLY = 4
"""Shrinking an enlargement does not quite give its source. So up to this excess, enlarging is tried too."""
_MOST_BOTH_WAYS = 1.6
"""The limit on the product of the two excesses: the worse shrinking fits, the better enlarging must."""
_MOST_ENLARGED = 25_000_000
"""A larger file is not tried as an enlargement of the other, which would take seconds."""


class Verdict(NamedTuple):
    how: tuple[str, ...]
    """Any of "resized", "mirrored" and "turned", or else one of "recompressed", "converted" (the same pixels
    in another format) and "metadata" (the same pixels in the same format). "profile" is added where they
    look different only because one has lost its colour profile."""
    excess: float
    """The worst ratio of a difference to its tolerance, from 0 to 1."""
    inflated: bool = False
    """Whether the file with more bytes was saved from the other, at the same size in pixels."""
    enlarged: bool = False
    """Whether the file with more pixels was made from the other."""
    illegible: bool = False
    """Whether the one with fewer pixels has lost the other's print, and so would fit a similar page too."""


def compare(first: ComparedFile, second: ComparedFile) -> Verdict | None:
    """Compare two files that are not byte for byte the same, at the smaller one's resolution.

    Returns:
        None unless they differ nowhere by more than resizing and compression explain.

    Raises:
        UnreadablePictureError: One of them can't be decoded.
    """
    if not _may_be_copies(first.info, second.info):
        return None
    large, small = sorted((first, second), key=_quality, reverse=True)
    if verdict := _compare(large, small):
        return verdict
    # Many resizers keep the stored colour values but drop the profile that says what they mean.
    if large.info.has_profile != small.info.has_profile:
        verdict = _compare(large.without_profile(), small.without_profile())
    return verdict and verdict._replace(how=(*verdict.how, "profile"))


def _compare(large: ComparedFile, small: ComparedFile) -> Verdict | None:
    for orientation in _likely_orientations(large.planes, small.planes):
        limit = 1.0
        for direction in _directions(large, small, orientation):
            closest = math.inf
            for pair in _on_one_grid(direction):
                if (closest := min(closest, differences.excess(pair, _NEARLY))) <= limit:
                    return _verdict(pair, closest, large, small, orientation)
            if closest > _NEARLY:
                break
            limit = min(1, _MOST_BOTH_WAYS / closest)
    return None


def _verdict(
    pair: Aligned, excess: float, large: ComparedFile, small: ComparedFile, orientation: Orientation
) -> Verdict:
    verdict = Verdict(_how(pair), excess, is_inflated(pair))
    if not pair.resized:
        return verdict
    if is_enlargement(large, small, orientation):
        return verdict._replace(enlarged=True)
    return verdict._replace(illegible=has_lost_print(large.planes, small.planes))


def _quality(file: ComparedFile) -> tuple[int, int]:
    """More pixels, and then finer JPEG quantization."""
    return math.prod(file.info.size), -sum(map(sum, file.info.quantization))


def _may_be_copies(first: FileInfo, second: FileInfo) -> bool:
    """Only one frame is decoded, at 8 bits, and of a RAW only a rendering. The rest would go unchecked."""
    other_shot = first.moment and second.moment and not _same_moment(first.moment, second.moment)
    both_deep = all(info.format == "raw" or (info.lossless and info.bits > 8) for info in (first, second))
    too_small = sorted(first.size) != sorted(second.size) and min(*first.size, *second.size) < _LEAST_SIDE
    return not (first.frames > 1 or second.frames > 1 or other_shot or both_deep or too_small)


def _same_moment(first: str, second: str) -> bool:
    """An export may have dropped the fraction of a second, or written the date with other separators."""
    first, second = ("".join(filter(str.isdigit, text)) for text in (first, second))
    return first.startswith(second) or second.startswith(first)


def _likely_orientations(large: Planes, small: Planes) -> list[Orientation]:
    """Those that make ``large`` look most like ``small``: several for a picture that is about symmetric."""
    gaps = {one: cv2.absdiff(one.apply(large.thumbnail), small.thumbnail) for one in ORIENTATIONS}
    tolerance = thumbnail_tolerance(small.size)
    sums = {one: int(gap.sum()) for one, gap in gaps.items() if gap.max() <= tolerance}
    return [one for one, total in sums.items() if total <= 1.3 * min(sums.values())]


def _directions(large: ComparedFile, small: ComparedFile, orientation: Orientation) -> Iterator[Aligned]:
    """The smaller as made from the larger, and then the other way round. Neither is resized yet."""
    yield (pair := Aligned(large, small, orientation, large.planes.oriented(orientation)))
    if pair.source_size != small.planes.size and math.prod(pair.source_size) <= _MOST_ENLARGED:
        yield Aligned(small, large, orientation.inverse, small.planes.oriented(orientation.inverse))


def _on_one_grid(pair: Aligned) -> Iterator[Aligned]:
    """The source at the target's size: resized by the commonest filter, the best, or one adapted."""
    target = pair.target.planes
    if pair.planes.size == target.size:
        yield pair
        if pair.target.info.quantization:
            yield pair._replace(planes=pair.planes.with_halved_chroma())
        return

    def misfit(resample: Resampler) -> float:
        return cv2.norm(cv2.pyrDown(resample(pair.planes.luma, target.size)), target.half_luma)

    yield pair._replace(planes=(planes := pair.planes.map(partial(RESAMPLERS[0], size=target.size))))
    if (best := min(RESAMPLERS, key=misfit)) is not RESAMPLERS[0]:
        yield pair._replace(planes=pair.planes.map(partial(best, size=target.size)))
    yield pair._replace(planes=adapted(pair.planes, planes, target))


def _how(pair: Aligned) -> tuple[str, ...]:
    changes = {
        "resized": pair.resized,
        "mirrored": pair.orientation.mirrors,
        "turned": pair.orientation.turns,
    }
    if any(changes.values()):
        return tuple(name for name, made in changes.items() if made)
    if not pair.has_same_pixels:
        return ("recompressed",)
    return ("metadata",) if pair.source.info.format == pair.target.info.format else ("converted",)

"""The verdict on two files: whether they are copies, how they differ, and which is the original."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import cv2

from lookalike_vision.copies import differences, enlargement, originals
from lookalike_vision.copies.orientations import ORIENTATIONS, Orientation
from lookalike_vision.copies.planes import Aligned, ComparedFile, thumbnail_tolerance
from lookalike_vision.copies.resampling import RESAMPLERS, Resampler, adapted
from lookalike_vision.decoding import FileInfo
from lookalike_vision.geometry import Size

VERSION = 7
"""Raise it whenever a verdict could change, since indexes cache them."""

_LEAST_SIDE = 24
"""A resized copy with a shorter side shows too little to tell which picture it was made from."""


class Verdict(NamedTuple):
    how: tuple[str, ...]
    """Any of "resized", "mirrored" and "turned", or else one of "recompressed", "converted"
    (the same pixels in another format) and "metadata" (the same pixels in the same format)."""
    excess: float
    """The worst difference over its tolerance, from 0 to 1."""
    original: int | None
    """0 or 1 for the file to keep, or None where neither is better."""
    reason: str
    """Why that one, as a phrase for people."""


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
    for orientation in _likely_orientations(large, small):
        for direction in _directions(large, small, orientation):
            for pair in _on_one_grid(direction):
                if (found := differences.excess(pair)) <= 1:
                    kept, reason = originals.choose(pair)
                    return Verdict(_how(pair), found, (first, second).index(kept) if kept else None, reason)
    return None


def _quality(file: ComparedFile) -> tuple[int, int]:
    """More pixels, and then finer JPEG steps."""
    return math.prod(file.info.size), -sum(map(sum, file.info.quantization))


def _may_be_copies(first: FileInfo, second: FileInfo) -> bool:
    """Only one frame is decoded, at 8 bits, and of a RAW only a rendering. The rest would go unchecked."""
    other_shot = first.moment and second.moment and not _same_moment(first.moment, second.moment)
    both_deep = all(info.format == "raw" or (info.lossless and info.bits > 8) for info in (first, second))
    return not (first.frames > 1 or second.frames > 1 or other_shot or both_deep)


def _same_moment(first: str, second: str) -> bool:
    """An export may have dropped the fraction of a second, or written the date with other separators."""
    first, second = ("".join(filter(str.isdigit, text)) for text in (first, second))
    return first.startswith(second) or second.startswith(first)


def _likely_orientations(large: ComparedFile, small: ComparedFile) -> list[Orientation]:
    """Those that make ``large`` look most like ``small``: several for a picture that is about symmetric."""
    gaps = {
        orientation: cv2.absdiff(orientation.apply(large.planes.thumbnail), small.planes.thumbnail)
        for orientation in ORIENTATIONS
        if _shrinks_to(orientation.size_of(large.planes.size), small.planes.size)
    }
    sums = {
        one: int(gap.sum())
        for one, gap in gaps.items()
        if gap.max() <= thumbnail_tolerance(small.planes.size)
    }
    return [one for one, total in sums.items() if total <= 1.3 * min(sums.values())]


def _shrinks_to(large: Size, small: Size) -> bool:
    fits = large.width >= small.width and large.height >= small.height
    return large == small or (fits and min(small) >= _LEAST_SIDE)


def _directions(large: ComparedFile, small: ComparedFile, orientation: Orientation) -> list[Aligned]:
    """Which may have been made from which, the likelier first, not yet resized."""
    shrunk = Aligned(large, small, orientation, large.planes.oriented(orientation))
    if shrunk.source_size == small.planes.size or enlargement.is_huge(large.planes.size, small.planes.size):
        return [shrunk]
    enlarged = Aligned(small, large, orientation.inverse, small.planes.oriented(orientation.inverse))
    echo = enlargement.echo(large.planes.luma, enlarged.source_size)
    if echo > enlargement.CLEAR_ECHO:
        return [enlarged, shrunk]
    return [shrunk, enlarged] if echo > enlargement.FAINT_ECHO else [shrunk]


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

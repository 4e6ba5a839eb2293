"""Of two copies, the one to keep: by what the files say, and by the traces that each left in the other."""

import math
from collections.abc import Callable
from enum import Enum, auto
from functools import partial

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.copies.compression import BASIS, BLOCK, to_blocks
from lookalike_vision.copies.enlargement import echo, echoes_clearly, is_huge, is_on_block_grid
from lookalike_vision.copies.orientations import UNDO_EXIF
from lookalike_vision.copies.planes import Aligned, ComparedFile
from lookalike_vision.copies.resampling import QUICK_RESAMPLERS, RESAMPLERS, Resampler
from lookalike_vision.decoding import FileInfo
from lookalike_vision.geometry import Size

_SAMPLED_BLOCKS = 700
_LEAST_TERMS = 100
_UNIFORM_ERROR = 1 / math.sqrt(12)
"""The standard deviation of rounding to whole steps."""
_TELLING_STEP = 4
"""With finer steps, a soft photo can fit the rounding of an enlargement by chance."""
_STRAYS = 0.004
"""The share of terms that may lie over half a step from their source, since its pixels were rounded too."""
_LEAST_ECHO, _AS_GOOD = 0.1, 1.12
"""A faint echo counts if enlarging the smaller file fits about as well as shrinking the larger one does.
With a true original it fits worse, by all the detail that the smaller lacks."""
_FAR_BETTER = 0.6
"""The same where compression may have made the echo, as between a blurred photo and its half-size copy."""
_AS_GOOD_IF_STRETCHED = 1.04
"""The same with no echo at all, for pictures of different proportions. Of 60 made pairs, those with a
stretched copy came to at most 1.01, and those with a squashed one to at least 1.06."""

Choice = tuple[ComparedFile | None, str]


class _Role(Enum):
    """What a JPEG's rounding says about its relation to another picture."""

    SOURCE = auto()
    """The other repeats its rounded values, so it was made from this file."""
    DERIVED = auto()
    """Rounding the other gives this file."""
    BETTER = auto()
    """They differ by more than this file was rounded, so the other lost more."""


def choose(pair: Aligned) -> Choice:
    """The file to keep and a phrase that says why, or None where nothing speaks for either."""

    def only(has: Callable[[FileInfo], object], reason: str) -> Choice | None:
        files = [file for file in (pair.source, pair.target) if has(file.info)]
        return (files[0], reason) if len(files) == 1 else None

    return (
        only(lambda info: info.format == "raw", "it is the camera's RAW file")
        or _by_size(pair)
        or only(lambda info: info.format == "heif" and info.camera, "it is the camera's original")
        or only(lambda info: info.camera or info.moment, "it has the camera's tags")
        or _by_rounding(pair)
        or (pair.has_same_pixels and only(lambda info: not info.lossless, "the others were made from it"))
        or only(lambda info: info.bits > 8, "it has the most bits of colour")
        or only(lambda info: not info.palette, "it has the most colours")
        or only(lambda info: info.lossless, "it is stored without loss")
        or (None, "")
    )


def _by_size(pair: Aligned) -> Choice | None:
    if not pair.resized:
        return None
    large, small = (pair.source, pair.target) if pair.step > 1 else (pair.target, pair.source)
    if (small.info.camera or not large.info.camera) and _is_enlargement(pair):
        return small, "the larger ones are enlargements of it"
    return large, "it has the most pixels"


def _is_enlargement(pair: Aligned) -> bool:
    """Whether the larger was made from the smaller. Lack of detail is no proof: photos can be soft."""
    if pair.step < 1:
        large, small, turn = pair.target, pair.source, pair.orientation
    else:
        large, small, turn = pair.source, pair.target, pair.orientation.inverse
    luma, little = large.planes.luma, small.planes.oriented(turn)
    if (pair.step < 1 or is_huge(large.planes.size, little.size)) and echoes_clearly(luma, little.size):
        return True

    def misfit(resample: Resampler) -> float:
        return _rms_difference(resample(little.luma, large.planes.size), luma)

    # Most pairs leave here: the larger has detail that no enlargement has, or rounds to the smaller.
    if pair.step > 1 and (
        min(map(misfit, QUICK_RESAMPLERS)) > 1 + 1.4 * _rms_difference(pair.planes.luma, small.planes.luma)
        or _role(small, pair.planes.luma) is _Role.DERIVED
    ):
        return False
    enlarged = little.map(partial(min(RESAMPLERS, key=misfit), size=large.planes.size))
    if large.info.lossless and cv2.norm(enlarged.rgb, large.planes.rgb, cv2.NORM_INF) <= 1:
        return True
    if _role(large, enlarged.luma, _TELLING_STEP) is _Role.DERIVED:
        return True
    if _is_stretched(little.size, large.planes.size):
        margin = _AS_GOOD_IF_STRETCHED
    elif echo(luma, little.size) < _LEAST_ECHO:
        return False
    else:
        margin = _FAR_BETTER if any(map(is_on_block_grid, little.size, large.planes.size)) else _AS_GOOD
    shrinking = min(_rms_difference(resample(luma, little.size), little.luma) for resample in RESAMPLERS)
    return _rms_difference(enlarged.luma, luma) < margin * shrinking


def _is_stretched(small: Size, large: Size) -> bool:
    """Whether their proportions differ by more than the rounding of a side explains."""
    return abs(small.width * large.height - small.height * large.width) > 2 * max(large)


def _rms_difference(first: Pixels, second: Pixels) -> float:
    return cv2.norm(first, second) / math.sqrt(first.size)


def _by_rounding(pair: Aligned) -> Choice | None:
    first, second = pair.source, pair.target
    roles = {
        first: _role(first, pair.orientation.inverse.apply(second.planes.luma)),
        second: _role(second, pair.planes.luma),
    }
    for file, other in ((first, second), (second, first)):
        if roles[file] == roles[other]:
            break
        if roles[file] is _Role.SOURCE:
            return file, "the others were made from it"
        if roles[other] is _Role.DERIVED or (
            roles[file] is _Role.BETTER and not roles[other] and not other.info.lossless
        ):
            return file, "it has lost the least to compression"
    return None


def _role(file: ComparedFile, other: Pixels, least_step: int = 2) -> _Role | None:
    """``other`` is the other picture's brightness on this file's grid. None where nothing can be told."""
    if not file.info.quantization:
        return None
    steps, stored = np.array(file.info.quantization[0]), UNDO_EXIF[file.info.orientation]
    planes = file.planes.luma, other, cv2.inRange(file.planes.rgb, (1, 1, 1), (254, 254, 254))
    stride = 1 + other.size // (BLOCK**2 * _SAMPLED_BLOCKS)
    own, others, unclipped = (
        to_blocks(stored.apply(plane), cv2.BORDER_CONSTANT)[::stride] for plane in planes
    )
    own, others = ((blocks[unclipped.all(axis=1)] - np.float32(128)) @ BASIS for blocks in (own, others))
    own = np.rint(own / steps) * steps
    # Terms that were rounded to zero say little, and the finest steps are lost in the rounding of pixels.
    if (telling := (own != 0) & (steps >= least_step)).sum() < _LEAST_TERMS:
        return None
    errors, steps = np.abs(own - others)[telling], np.broadcast_to(steps, own.shape)[telling]
    if np.mean(errors > steps / 2 + 0.4) > _STRAYS:
        return _Role.BETTER
    return _Role.SOURCE if np.sqrt(np.mean((errors / steps) ** 2)) < 0.87 * _UNIFORM_ERROR else _Role.DERIVED

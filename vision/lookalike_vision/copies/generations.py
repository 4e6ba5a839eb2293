"""Tells which of two copies of the same size was saved from the other, by the traces of JPEG's rounding.

A JPEG rounds each term of each block to a multiple of a step. So the terms of its source lie anywhere within
half a step of its own, while those of a finer copy of it stay closer, and those of a coarser copy stray.
"""

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_vision.copies.compression import BASIS, to_blocks
from lookalike_vision.copies.orientations import UNDO_EXIF
from lookalike_vision.copies.planes import Aligned, ComparedFile

_LEAST_TERMS = 50
"""Fewer are no evidence."""
_ENOUGH_BLOCKS = 1_200
"""A large picture is judged on a sample, which is several times as quick."""
_PIXEL_ROUNDING = 0.5
_MOST_STRAYS = 0.02
"""The share of a source's terms that clipping at black and white may put further than half a step away."""


def is_inflated(pair: Aligned) -> bool:
    """Whether the file with more bytes was saved from the other. False where that can't be told."""
    if pair.resized:
        return False
    smaller, larger = sorted((pair.source, pair.target), key=lambda file: file.file_bytes)
    if pair.has_same_pixels:
        return larger.info.lossless and not smaller.info.lossless
    if smaller.info.quantization:
        steps = _steps(smaller)
        # A format that states no steps is allowed half of the JPEG's.
        reach = _steps(larger) / 2 + _PIXEL_ROUNDING if larger.info.quantization else steps / 4
        return _is_finer_copy(_gaps(pair, smaller), steps, reach)
    return bool(larger.info.quantization) and _is_source(_gaps(pair, larger), _steps(larger))


def _is_finer_copy(gaps: Floats, steps: Floats, reach: Floats) -> bool:
    """Whether far fewer terms lie out of the copy's own reach than those of a source would."""
    telling = ~np.isnan(gaps) & (reach < steps / 2)
    expected = telling.sum(axis=0) @ (1 - 2 * reach / steps)
    return bool(expected >= _LEAST_TERMS and np.count_nonzero(telling & (gaps > reach)) < expected / 2)


def _is_source(gaps: Floats, steps: Floats) -> bool:
    """Whether the terms fill half a step, and no more. Half of a source's lie beyond a quarter of one."""
    count = np.count_nonzero(~np.isnan(gaps))
    far, strays = (np.count_nonzero(gaps > reach) for reach in (steps / 4, steps / 2 + 2 * _PIXEL_ROUNDING))
    return bool(far >= max(_LEAST_TERMS, 0.45 * count) and strays < _MOST_STRAYS * count)


def _steps(jpeg: ComparedFile) -> Floats:
    return np.array(jpeg.info.quantization[0], np.float32)


def _gaps(pair: Aligned, jpeg: ComparedFile) -> Floats:
    """(blocks, 64): how far the other's brightness lies from the JPEG's. NaN where that shows no detail."""
    planes = [pair.target.planes.luma, pair.planes.luma]
    if jpeg is pair.source:
        planes = [pair.orientation.inverse.apply(plane) for plane in reversed(planes)]
    stored = UNDO_EXIF[jpeg.info.orientation]
    blocks = [to_blocks(stored.apply(plane)) for plane in planes]
    own, gaps = (one[:: max(1, len(one) // _ENOUGH_BLOCKS)].astype(np.float32) @ BASIS for one in blocks)
    gaps -= own
    own[:, 0] = 0  # The blocks of a flat area all round alike.
    gaps[np.abs(own) <= _steps(jpeg) / 2] = np.nan
    return np.abs(gaps, out=gaps)

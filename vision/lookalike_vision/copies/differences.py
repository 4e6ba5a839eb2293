"""Measures how far two aligned pictures differ, against what resizing and compression explain.

First, all that a JPEG's rounding can have caused is taken out of the difference. What is left is blurred by
two widths: noise fades with each, while a real change stays. So the fine level catches a changed digit,
and the coarse one a faint wash of colour. Each level is judged by its worst cell, since an average would
lose one digit in a page.

A cell's tolerance is the lesser of what the two files' formats allow and what this pair shows in its other
cells of about the same contrast. The constants were set on made pairs with other seeds than the benchmark's.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.copies.compression import QuantizationError, beyond_rounding, error_after_blur, tables
from lookalike_vision.copies.orientations import UNDO_EXIF
from lookalike_vision.copies.planes import Aligned, ComparedFile, Plane, rms
from lookalike_vision.morphology import dilate

_CELL = 8
"""The side of a cell, in pixels of the target."""


class _Level(NamedTuple):
    halvings: int
    blur: float
    """The standard deviation of its blur, in pixels of the target."""
    floor: float
    """The difference that is always tolerated, in 8-bit levels: pixels and colour conversions round too."""
    resizing: float
    """Of the contrast nearby, the most by which resizing filters disagree."""
    bleeding: float
    """Of the colour contrast nearby, the most that is smeared by keeping colour at half the resolution."""
    share: float
    """Of the sum of all allowances, the part that is granted: their worst cases don't fall together."""


_LUMA_LEVELS = (
    _Level(0, blur=0.7, floor=3.0, resizing=0.12, bleeding=0.06, share=0.77),
    _Level(3, blur=4.6, floor=1.6, resizing=0.02, bleeding=0.03, share=0.53),
)
_CHROMA_LEVELS = (
    _Level(2, blur=2.2, floor=2.0, resizing=0.04, bleeding=0.06, share=0.8),
    _Level(4, blur=9.2, floor=1.5, resizing=0.01, bleeding=0.02, share=0.6),
)
_LUMA_DEVIATIONS, _CHROMA_DEVIATIONS = 5.0, 3.0
"""How many standard deviations of compression noise are allowed."""
_MOST_PIXEL_ERROR = 60
"""No compression moves a pixel of the halved picture this far. It is a quick way to refuse most pairs."""
_FAINTEST_DIGIT = 15
"""What a change of one small grey digit can come to. On a mostly flat picture, noise above this could hide
one, so the pair can't be checked. A JPEG needs no such limit, as its errors are taken out."""
_MOST_COLOR_SHIFT = 1.4
"""The most by which WebP, AVIF or HEIC moves a picture's mean colour. More is another white balance."""
_LEAST_SIMILAR_CELLS = 40
_OVER_TYPICAL = 1.7
"""If that many cells have its contrast, a cell may differ only this many times as much as they do."""
_MOST_NOISE = 0.55
"""Of a picture's own contrast. With a larger difference, as between dark frames, too little is shared."""


def excess(pair: Aligned, limit: float) -> float:
    """The largest ratio of difference to tolerance, or else the first that is over a limit."""
    worst = 0.0
    for ratio in _ratios(pair):
        if (worst := max(worst, ratio)) > limit:
            break
    return worst


def _ratios(pair: Aligned) -> Iterator[float]:
    first, second = pair.planes, pair.target.planes
    if (peak := cv2.norm(first.half_luma, second.half_luma, cv2.NORM_INF) / _MOST_PIXEL_ERROR) > 1:
        yield peak
    contrast = cv2.meanStdDev(first.half_luma)[1].item()
    if (noise := rms(cv2.absdiff(first.half_luma, second.half_luma)) / (_MOST_NOISE * contrast + 0.1)) > 1:
        yield noise
    one, other = pair.source.info, pair.target.info
    if one.lossless and other.lossless and one.palette == other.palette and not pair.resized:
        # Nothing explains any difference. In a mask of class numbers, one level is another class.
        yield 0 if first.equals(second) else math.inf
        return
    lossy = any(tables(info)[0] for info in (one, other))
    color_edges = np.maximum(*map(_contrast, first.half_chroma, second.half_chroma))
    yield from _luma_ratios(pair, color_edges * lossy)
    yield from _chroma_ratios(pair, color_edges, lossy=lossy)
    if first.alpha is not None or second.alpha is not None:
        yield _alpha_ratio(pair, lossy=lossy)


def _alpha_ratio(pair: Aligned, *, lossy: bool) -> float:
    alphas, opaque = (pair.planes.alpha, pair.target.planes.alpha), np.full_like(pair.planes.luma, 255)
    one, other = (cv2.pyrDown(opaque if alpha is None else alpha) for alpha in alphas)
    allowed = (8 if lossy else 2) + (0.1 * pair.resized + 0.05 * lossy) * _contrast(one, other)
    return _worst_ratio(_cell_peaks(cv2.absdiff(one, other), _CELL // 2), allowed)


def _luma_ratios(pair: Aligned, color_edges: Plane) -> Iterator[float]:
    edges = _contrast(pair.planes.half_luma, pair.target.planes.half_luma)
    octaves = np.log2(1 + edges / 4).astype(np.uint8)
    source, target = pair.source.info, pair.target.info
    enlarges_noise = pair.step < 1 and not (source.quantization or source.lossless)
    is_print = (enlarges_noise or not target.quantization) and np.mean(edges < 8) > 0.5
    for level, blurred in _blurred(_luma_difference(pair), _LUMA_LEVELS):
        error, peaks = _luma_error(pair, level.blur), _cell_peaks(blurred, _CELL >> level.halvings)
        floor = level.floor + level.bleeding * color_edges
        allowed = (
            floor + error.bias + _LUMA_DEVIATIONS * error.deviation + pair.resized * level.resizing * edges
        )
        yield _worst_ratio(
            peaks,
            np.minimum(level.share * allowed, 0.93 * floor + _OVER_TYPICAL * _typical_peaks(peaks, octaves)),
        )
        if is_print and not level.halvings:
            yield _worst_ratio(peaks, _FAINTEST_DIGIT + level.bleeding * color_edges)


def _chroma_ratios(pair: Aligned, color_edges: Plane, *, lossy: bool) -> Iterator[float]:
    nearby = dilate(color_edges, 3)
    jpegs = (file.info for file in (pair.source, pair.target) if file.info.quantization)
    jpeg_bias = sum(error_after_blur(tables(info)[1], 0).bias for info in jpegs)
    for one, other in zip(pair.planes.half_chroma, pair.target.planes.half_chroma, strict=True):
        for level, blurred in _blurred(
            cv2.subtract(one, other, dtype=cv2.CV_32F), _CHROMA_LEVELS, halvings=1
        ):
            error = _combined(
                error_after_blur(tables(pair.source.info)[1], level.blur * pair.step / 2),
                error_after_blur(tables(pair.target.info)[1], level.blur / 2),
            )
            cells = max(1, 2**level.halvings // _CELL)
            smear = (pair.resized * level.resizing + lossy * level.bleeding) * nearby[::cells, ::cells]
            allowed = level.floor + error.bias + _CHROMA_DEVIATIONS * error.deviation + smear
            yield _worst_ratio(_cell_peaks(blurred, max(1, _CELL >> level.halvings)), level.share * allowed)
        yield abs(cv2.mean(one)[0] - cv2.mean(other)[0]) / (_MOST_COLOR_SHIFT + jpeg_bias)


def _luma_difference(pair: Aligned) -> Plane:
    """float32 (height, width) on the target's grid, without what the rounding of either JPEG explains."""
    difference = cv2.subtract(pair.target.planes.luma, pair.planes.luma, dtype=cv2.CV_32F)
    difference = _unexplained(difference, pair.target)
    if pair.resized or cv2.norm(difference, cv2.NORM_INF) < _LUMA_LEVELS[-1].floor:
        return difference
    return pair.orientation.apply(_unexplained(pair.orientation.inverse.apply(-difference), pair.source))


def _unexplained(difference: Plane, file: ComparedFile) -> Plane:
    if not file.info.quantization:
        return difference
    stored = UNDO_EXIF[file.info.orientation]
    rest = beyond_rounding(stored.apply(difference), stored.apply(file.planes.rgb), file.info.quantization[0])
    return stored.inverse.apply(rest)


def _luma_error(pair: Aligned, blur: float) -> QuantizationError:
    """What compression can have left in ``_luma_difference``."""
    source = () if pair.source.info.quantization and not pair.resized else tables(pair.source.info)[0]
    target = () if pair.target.info.quantization else tables(pair.target.info)[0]
    return _combined(error_after_blur(source, blur * pair.step), error_after_blur(target, blur))


def _combined(one: QuantizationError, other: QuantizationError) -> QuantizationError:
    return QuantizationError(one.bias + other.bias, math.hypot(one.deviation, other.deviation))


def _blurred(
    difference: Plane, levels: tuple[_Level, ...], halvings: int = 0
) -> Iterator[tuple[_Level, Plane]]:
    for level in levels:
        for _ in range(level.halvings - halvings):
            difference = cv2.pyrDown(difference)
        halvings = level.halvings
        yield level, difference if halvings else cv2.GaussianBlur(difference, (3, 3), 0)


def _typical_peaks(peaks: Plane, octaves: Pixels) -> Plane:
    """For each cell, the difference that nine in ten cells in its octave of contrast and the next stay under.

    It is infinite where there are too few such cells to tell.
    """
    eighths = cv2.convertScaleAbs(peaks, alpha=8)
    counts: Plane = cv2.calcHist([octaves, eighths], [0, 1], None, [8, 256], [0, 8, 0, 256])
    counts[:-1] += counts[1:].copy()
    below = counts.cumsum(axis=1)
    known = below[:, -1] >= _LEAST_SIMILAR_CELLS
    usual = np.maximum.accumulate((below < 0.9 * below[:, -1:]).sum(axis=1) / 8 * known)
    return np.where(known, usual, np.inf)[octaves]


def _contrast(first: Pixels, second: Pixels) -> Plane:
    """The range of values in each cell and its neighbours, in whichever of two halved planes has less there.

    So a mark that only one of them has does not raise its own tolerance.
    """
    side = _CELL // 2
    around = np.ones((3 * side, 3 * side), np.uint8)
    one, other = (
        cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, around, anchor=(side, side))[::side, ::side]
        for plane in (first, second)
    )
    return np.minimum(one, other).astype(np.float32)


def _cell_peaks(difference: Plane, side: int) -> Plane:
    return np.ascontiguousarray(
        cv2.dilate(np.abs(difference), np.ones((side, side), np.uint8), anchor=(0, 0))[::side, ::side]
    )


def _worst_ratio(peaks: Plane, tolerances: Plane) -> float:
    return float((peaks / tolerances).max())

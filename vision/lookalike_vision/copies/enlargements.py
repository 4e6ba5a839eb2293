"""Tells whether the larger of two copies was enlarged from the smaller, or the smaller shrunk from it.

Resizing the source gives the other file, up to that file's compression. The opposite direction fits worse,
since it has to make up detail that was lost, or softens the picture a second time.
"""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.copies.orientations import Orientation
from lookalike_vision.copies.planes import ComparedFile, Plane, rms
from lookalike_vision.copies.resampling import RESAMPLERS
from lookalike_vision.shrinking import size_of

_PATCH, _LEAST_PATCH = 256, 24
"""The side of the part that is judged, in the larger picture, and its least side in the smaller."""
_ROUNDING = 0.4
"""In 8-bit levels. Below this, a smaller error is no better a fit."""
_MOST_ERROR_RATIO = 0.8
"""Of the error of enlarging to that of shrinking. Above it, shrinking the larger file gives the smaller about
as well, as for soft camera photos. It was set on other pairs than the benchmark's, as was the next."""
_RICH_SHARE = 0.7
"""A lossy file with this share of the larger picture's bytes is seldom a shrunk copy. For it, enlarging need
only fit better."""


def is_enlargement(larger: ComparedFile, smaller: ComparedFile, orientation: Orientation) -> bool:
    """Whether enlarging explains two copies better than shrinking does.

    ``orientation`` is what makes the larger look like the smaller.
    """
    large, small = larger.planes, smaller.planes.oriented(orientation.inverse)
    planes = large.luma, small.luma
    if large.alpha is not None and small.alpha is not None and not np.ptp(small.luma):
        planes = large.alpha, small.alpha  # A white logo shows only in its outline.
    large_part, small_part = _busiest_parts(*planes)
    enlarging, shrinking = _residuals(small_part, large_part), _residuals(large_part, small_part)
    # Each direction's error is the geometric mean of two. Enlarging is also judged at the smaller size, where
    # its compression counts for less. Shrinking is also judged with a smooth filter, since one that skips
    # pixels can undo an enlargement exactly.
    best = min(enlarging, key=rms)
    up = rms(best) * rms(cv2.resize(best, size_of(small_part), interpolation=cv2.INTER_AREA))
    down = math.hypot(min(map(rms, shrinking)), _ROUNDING) * math.hypot(rms(shrinking[0]), _ROUNDING)
    is_rich = not smaller.info.lossless and smaller.file_bytes > _RICH_SHARE * larger.file_bytes
    return math.sqrt(up / down) < (1 if is_rich else _MOST_ERROR_RATIO)


def _residuals(source: Pixels, target: Pixels) -> list[Plane]:
    """For each of ``RESAMPLERS``, the target minus the resized source."""
    return [cv2.subtract(target, one(source, size_of(target)), dtype=cv2.CV_32F) for one in RESAMPLERS]


def _busiest_parts(large: Pixels, small: Pixels) -> tuple[Pixels, Pixels]:
    """The same part of both, around the most detail. It is cut where their grids of pixels coincide."""
    scales = np.divide(large.shape, small.shape)
    reach = max(_LEAST_PATCH, round(_PATCH / scales.max())) // 2
    detail = np.abs(cv2.Laplacian(small, cv2.CV_32F))
    for _ in range(2):  # One box filter would have a plateau around a small thing, not a peak.
        detail = cv2.blur(detail, (reach, reach), borderType=cv2.BORDER_CONSTANT)
    in_large, in_small = [], []
    for middle, length, scale in zip(cv2.minMaxLoc(detail)[3][::-1], small.shape, scales, strict=True):
        edges = np.arange(length + 1)
        cost = np.abs(edges * scale - np.rint(edges * scale)) + np.abs(edges - middle) / (20 * reach)
        first, last = max(0, middle - reach), min(length, middle + reach)
        start, stop = int(cost[: first + 1].argmin()), last + int(cost[last:].argmin())
        in_small.append(slice(start, stop))
        in_large.append(slice(round(start * scale), round(stop * scale)))
    return np.ascontiguousarray(large[*in_large]), np.ascontiguousarray(small[*in_small])

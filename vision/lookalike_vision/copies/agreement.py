"""Checks a placement of one picture in another on the aligned pixels.

An edited copy repeats the original's fine texture wherever it was not painted over, under one flat transform.
Another shot of the same scene can come close to that, but a hand-held camera also tilts a little and takes in
something beyond the first frame. So a placement that no editor would produce needs far stronger agreement.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Floats, Pixels
from lookalike_vision.copies.placements import covered, mask_of, scaling
from lookalike_vision.copies.planes import Plane
from lookalike_vision.geometry import Box
from lookalike_vision.morphology import dilate, erode
from lookalike_vision.shrinking import shrink, size_of

_AREA = 400 * 300
"""Pictures are compared at no more pixels than this."""
_LEAST_AREA = 40 * 40
_CELLS, _LEAST_CELL = 200, 8
"""The shared area is judged in about so many cells, with sides of at least so many pixels."""
_TRACKED = 150
"""How many points the optical flow follows."""
_TEXTURE = 1.0
"""The least standard deviation of fine detail, in grey levels, that says anything about a cell."""
_ALIKE, _LEAST_ALIKE = 0.8, 0.5
"""A correlation, and the share of the textured cells that must reach it."""
_SAME, _LEAST_SAME = 0.95, 0.87
"""The same for a placement that looks like a camera's movement."""
_LEAST_CELLS = 30
_SLACK = 0.8
"""In compared pixels, how far a copy's measured placement strays from the true one."""
_DELIBERATE_TURN = math.sin(math.radians(5))
"""A greater turn was made in an editor, not by a shaking hand."""


class Agreement(NamedTuple):
    share: float
    """Of the cells that have texture in either picture, those in which it is alike."""
    matrix: Floats
    """The refined placement."""
    shown: Floats
    """(corners, 2): the outline of the part of the stored picture that the query shows, in its pixels."""
    alike: Flags
    """(rows, columns) of cells that span the stored picture: those whose texture is alike in both."""
    worst: float
    """The lowest correlation of any cell with texture."""


def agreement(query: Pixels, stored: Pixels, matrix: Floats, region: Box) -> Agreement | None:
    """Refine a placement, and tell whether the query is a copy there.

    Args:
        query: Grey.
        stored: Grey.
        matrix: (3, 3), from query to stored pixels. It may be off by a few pixels.
        region: The part of the query that seems to be a photo. What lies around it counts only if it agrees.
    """
    query_size, stored_size, whole = size_of(query), size_of(stored), Box(0, 0, *size_of(query))
    zoom, area = math.sqrt(abs(np.linalg.det(matrix))), covered(region, matrix, stored_size)[0]
    if area < _LEAST_AREA * max(1, zoom**2):
        return None
    scale = min(1, 1 / zoom, math.sqrt(_AREA / area), math.sqrt(3 * _AREA / stored.size))
    stored = shrink(stored, stored_size.scaled(scale))
    query = shrink(query, query_size.scaled(min(1, scale * zoom)))
    to_stored, to_query = scaling(stored_size, size_of(stored)), scaling(query_size, size_of(query))
    detail = _detail(stored)

    def warped(matrix: Floats) -> Floats:
        working = to_stored @ matrix @ np.linalg.inv(to_query)
        return _detail(cv2.warpAffine(query, working[:2], size_of(stored), borderMode=cv2.BORDER_REPLICATE))

    def inside(box: Box) -> Pixels:
        return erode(mask_of(box, to_stored @ matrix, size_of(stored)), 5)

    side = max(_LEAST_CELL, round(scale * math.sqrt(area / _CELLS)))
    own_power = _cell_means(detail * detail, side)
    for levels, least_share in ((1, _LEAST_ALIKE / 2), (0, _LEAST_ALIKE)):
        if (step := _correction(warped(matrix), detail, inside(region), levels)) is None:
            return None
        matrix = np.linalg.inv(to_stored) @ step @ to_stored @ matrix
        other = warped(matrix)
        other_power = _cell_means(other * other, side)
        correlation = _cell_means(detail * other, side) / np.sqrt(np.abs(own_power * other_power) + 1e-6)
        within = _cell_means(inside(region), side) == 255
        textured = within & (np.maximum(own_power, other_power) > _TEXTURE**2)
        judged = correlation[textured]
        if (alike := np.count_nonzero(judged > _ALIKE)) < max(_LEAST_CELLS, least_share * len(judged)):
            return None

    if np.mean(judged > _SAME) < _LEAST_SAME:
        photo = erode(mask_of(region, to_query, size_of(query)), 3)
        frame = mask_of(Box(0, 0, *stored_size), to_query @ np.linalg.inv(matrix), size_of(query))
        beyond = query[photo > dilate(frame, 5)]
        all_shown = covered(whole, matrix, stored_size)[0] >= 0.99 * math.prod(stored_size)
        if not _is_edit_placement(matrix, scale * math.sqrt(area), beyond, all_shown=all_shown):
            return None
    around = correlation[(_cell_means(inside(whole), side) == 255) & ~within & (own_power > _TEXTURE**2)]
    extent = region if len(around) and np.mean(around > _ALIKE) < _LEAST_ALIKE else whole
    shown = covered(extent, matrix, stored_size)[1]
    return Agreement(
        alike / len(judged), matrix, shown, textured & (correlation > _ALIKE), float(judged.min())
    )


def _is_edit_placement(matrix: Floats, length: float, beyond: Pixels, *, all_shown: bool) -> bool:
    """Whether cropping, scaling, turning and pasting give such a placement.

    Args:
        matrix: The placement.
        length: The side of the compared area, in compared pixels.
        beyond: The query's pixels that seem to be a photo's, but lie outside the stored picture.
        all_shown: Whether the query shows all of the stored picture.
    """
    across, down = matrix[:2, :2].T / np.linalg.norm(matrix[:2, :2], axis=0)[:, None]
    turn = max(np.abs(across).min(), np.abs(down).min())
    if len(beyond) > length and np.mean(np.abs(beyond - np.median(beyond)) < 6) > 0.95:
        return True  # A plain border, or the corners that turning left empty.
    return (all_shown or len(beyond) <= length) and bool(turn * length <= _SLACK or turn > _DELIBERATE_TURN)


def _detail(grey: Pixels) -> Plane:
    """The band of frequencies that outlasts compression, without the brightness that edits change."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0)
    return smooth - cv2.blur(smooth, (7, 7))


def _correction(warped: Plane, stored: Plane, mask: Pixels, levels: int) -> Floats | None:
    """The affine step that best moves one onto the other, from the optical flow of a grid of points."""
    spacing = max(3, round(math.sqrt(cv2.countNonZero(mask) / _TRACKED)))
    starts = (np.argwhere(mask[::spacing, ::spacing])[:, ::-1] * spacing).astype(np.float32)
    if len(starts) < 12:
        return None
    first, second = (cv2.addWeighted(one, 4, one, 0, 128, dtype=cv2.CV_8U) for one in (stored, warped))
    ends, status, _ = cv2.calcOpticalFlowPyrLK(
        first, second, starts, starts.copy(), winSize=(13, 13), maxLevel=levels, criteria=(3, 8, 0.03)
    )
    if (tracked := status.ravel() > 0).sum() < 8:
        return None
    step, _ = cv2.estimateAffine2D(ends[tracked], starts[tracked], ransacReprojThreshold=0.7, maxIters=150)
    if step is None or not abs(np.linalg.det(step[:, :2]) - 1) < 0.3:
        return None
    return np.vstack([step, [0, 0, 1]])


def _cell_means(values: Pixels, side: int) -> Plane:
    """For each cell. They overlap by half, so that a small picture has enough of them."""
    return cv2.blur(values, (side, side))[side // 2 :: side // 2, side // 2 :: side // 2]

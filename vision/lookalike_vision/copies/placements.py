"""Placements of one picture in another: (3, 3) affine matrices, with whole coordinates at pixel centres."""

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.copies.orientations import Orientation
from lookalike_vision.geometry import Box, Size


def scaling(old: Size, new: Size) -> Floats:
    """From a picture to the resized picture."""
    across, down = new.width / old.width, new.height / old.height
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def cutting(box: Box, orientation: Orientation) -> Floats:
    """From a picture to a box of it that is cut out and put in an orientation."""
    matrix, size = np.array([[1.0, 0, -box.x], [0, 1, -box.y], [0, 0, 1]]), orientation.size_of(box.size)
    if orientation.transposed:
        matrix = matrix[[1, 0, 2]]
    for axis, flipped in enumerate((orientation.flipped_across, orientation.flipped_down)):
        if flipped:
            matrix[axis] = [0, 0, size[axis] - 1] - matrix[axis]
    return matrix


def outline(box: Box, matrix: Floats) -> Floats:
    """float32 (4, 2): where the corners of a box are placed."""
    corners = [(box.x, box.y), (box.right, box.y), (box.right, box.bottom), (box.x, box.bottom)]
    placed: Floats = (np.array(corners) - 0.5) @ matrix[:2, :2].T + matrix[:2, 2]
    return placed.astype(np.float32)


def covered(box: Box, matrix: Floats, size: Size) -> tuple[float, Floats]:
    """The area and the (corners, 2) outline of the part of a picture that a placed box covers."""
    area, corners = cv2.intersectConvexConvex(outline(box, matrix), outline(Box(0, 0, *size), np.eye(3)))
    return area, np.reshape(corners if area > 0 else [], (-1, 2))


def mask_of(box: Box, matrix: Floats, size: Size) -> Pixels:
    """uint8 (height, width): 255 in that part."""
    corners = np.rint(outline(box, matrix).clip(-1e5, 1e5)).astype(np.int32)
    return cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), corners, (255,))


def enclosing(corners: Floats, working: Size, full: Size) -> Box:
    """The box of the full picture around points of a working copy. Points next to an edge snap to it."""
    edges = corners + 0.5
    edges = np.where(edges < 1, 0, np.where(edges > np.subtract(working, 1), working, edges))
    edges *= np.divide(full, working)
    (left, top), (right, bottom) = np.rint([edges.min(axis=0), edges.max(axis=0)]).astype(int).tolist()
    return Box(left, top, max(1, right - left), max(1, bottom - top)).inside(full)

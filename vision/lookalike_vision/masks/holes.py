"""Tells a true gap in a subject from a print or a label that the network took for something else.

It hardly moves the mean IoU, but without it about one garment in 25 has a hole in it, and a cartoon on white
loses its white parts.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.morphology import components, dilate, local_range

_LEVELS = 8
"""For each channel of the colour histograms."""
_EDGE_LEVELS = 24
"""A step in colour that parts two areas of a drawing."""
_LEAST_DETAIL = 4
"""In pixels."""
_LEAST_ROUNDNESS = 0.5
"""A detail's area over that of a circle with its perimeter. A stroke that crosses a hole has less."""


def without_false_holes(probability: Pixels, pixels: Pixels) -> Pixels:
    """Fill each enclosed hole whose colours are likelier in the subject than in the background outside it.

    ``probability`` is uint8, and ``pixels`` RGB of the same size.
    """
    count, padded = components(np.pad(~probability >> 7, 1, constant_values=1), 4)
    outside, labels = padded[0, 0], padded[1:-1, 1:-1].astype(np.intp)
    if count <= 2:
        return probability
    colours = (pixels // (256 // _LEVELS)).astype(np.intp) @ (_LEVELS**2, _LEVELS, 1)
    inner, outer = (
        np.bincount(colours[region], minlength=_LEVELS**3) / (region.sum() + 1) + 1e-5
        for region in (labels != outside, labels == outside)
    )
    votes = np.log(inner / outer).clip(-3, 3).take(colours) - 1
    filled = np.bincount(labels.ravel(), votes.ravel(), count) > 0
    filled[[0, outside]] = False
    near = dilate(filled.take(labels) * np.uint8(255), 5)
    return np.where(near & (filled.take(labels) | (labels == 0)), np.uint8(255), probability)


def drawn_figures(pixels: Pixels, ink: Pixels) -> Pixels:
    """Those shapes of a drawing that are figures, filled. ``ink`` is true on all that is not backdrop.

    The network can't tell a white belly from the inside of an O. But a figure has details: solid areas of one
    colour inside its outline, such as pupils or sleeves. Letters and rings have none, and the words in a
    badge count as one, since they all lie in one hole.
    """
    shapes = np.zeros(ink.shape, np.uint8)
    outlines = cv2.findContours(ink.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.drawContours(shapes, outlines, -1, (1,), cv2.FILLED)
    count, shape_at = components(shapes)
    _, hole_at = components(~ink, 4)
    inner = cv2.erode(shapes, np.ones((7, 7), np.uint8), borderValue=(0,))
    steps = local_range(pixels)
    flat = cv2.inRange(steps, (0, 0, 0), (_EDGE_LEVELS,) * 3) * ink
    areas, tree = cv2.findContours(flat, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    details = set()
    for number, area in enumerate(areas):
        is_solid = tree[0, number, 2] < 0 and tree[0, number, 3] < 0
        least = max(_LEAST_DETAIL, _LEAST_ROUNDNESS * cv2.arcLength(area, True) ** 2 / (4 * np.pi))
        xs, ys = np.asarray(area, np.intp)[:, 0].T
        if is_solid and cv2.contourArea(area) >= least and inner[ys, xs].all():
            x, y = xs[0], ys[0]  # Its topmost pixel. Any hole that it lies in shows just above that.
            details.add((shape_at[y, x], hole_at[max(0, y - 4) : y, x].max() or -1 - number))
    figures: Pixels = (np.bincount([shape for shape, _ in details], minlength=count) >= 2).take(shape_at)
    return figures

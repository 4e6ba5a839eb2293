"""A cut-out scaled to fit a canvas and centred on it, as a shop shows a product."""

import math

import cv2
import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Pixels
from lookalike_vision.decoding import resize
from lookalike_vision.geometry import Size
from lookalike_vision.masks import backgrounds
from lookalike_vision.shrinking import size_of

VISIBLE = 32
"""A fainter alpha, such as the fringe of a shadow, does not count towards the subject's box."""


def packshot(cut_out: Pixels, size: Size | None, margin: float, color: tuple[int, int, int]) -> Pixels:
    """uint8 RGB of ``size`` from straight RGBA. Without a size, a square that holds the subject unscaled."""
    x, y, width, height = cv2.boundingRect(cv2.inRange(cut_out, (0, 0, 0, VISIBLE), (255,) * 4))
    if size is None:
        side = math.ceil(max(width, height) / (1 - 2 * margin)) or max(cut_out.shape[:2])
        size = Size(side, side).within(math.isqrt(limits.OUTPUT_PIXELS))
    canvas = backgrounds.plain(color, size)
    if width:
        subject = Size(width, height)
        scale = fitting_scale(subject, size, margin)
        # Laid on the colour before scaling, so that the black under clear pixels can't bleed into the edge.
        laid = backgrounds.lay_over(cut_out[y : y + height, x : x + width], backgrounds.plain(color, subject))
        laid = resize(laid, subject.scaled(scale))
        left, top = np.subtract(size, size_of(laid)) // 2
        canvas[top : top + laid.shape[0], left : left + laid.shape[1]] = laid
    return canvas


def fitting_scale(subject: Size, canvas: Size, margin: float) -> float:
    """The factor at which ``subject`` just fits inside the margin, a share of the canvas's short side."""
    space = 2 * margin * min(canvas)
    return min((canvas.width - space) / subject.width, (canvas.height - space) / subject.height)

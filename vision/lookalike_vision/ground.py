"""The ground of one colour that a logo or a chart lies on."""

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels

_GROUND_LEVELS, _INK_LEVELS = 3, 12
"""Half of the border must be this near to one colour, and the foreground is what lies this far from it."""


def ground_color(pixels: Pixels) -> Floats | None:
    """The colour of the border, or None if it has no one colour."""
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    ground: Floats = np.sort(border, axis=0, kind="stable")[len(border) // 2].astype(float)
    alike = cv2.inRange(border[None], ground - _GROUND_LEVELS, ground + _GROUND_LEVELS)
    return ground if 2 * cv2.countNonZero(alike) >= len(border) else None


def bare_ground(pixels: Pixels, ground: Floats) -> Pixels:
    """uint8 (height, width): 255 where a pixel has the ground's colour."""
    return cv2.inRange(pixels, ground - _INK_LEVELS, ground + _INK_LEVELS)

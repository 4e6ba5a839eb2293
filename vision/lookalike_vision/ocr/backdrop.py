"""Lays a picture with transparent parts over a shade on which its lettering shows."""

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.decoding.picture import Picture
from lookalike_vision.morphology import erode

_SHADES = (255, 0, 128)
_LEAST_CONTRAST = 40


def over_backdrop(picture: Picture) -> Pixels:
    """uint8 RGB: the picture over white, black or grey, whichever hides the least of its outlines."""
    if (alpha := picture.alpha) is None:
        return picture.pixels
    shown = (alpha > alpha.max() // 2).astype(np.uint8)
    outline = shown > erode(shown, 3)
    over_white = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)[outline].astype(np.float32)
    own = 255 - (255 - over_white) * 255 / alpha[outline]
    shade = min(_SHADES, key=lambda one: np.count_nonzero(np.abs(own - one) < _LEAST_CONTRAST))
    return picture.over([shade] * 3)

"""Made studio shots with true masks: held-out animals and objects, laid on plain backdrops."""

import cv2
import numpy as np

from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from tests.fixtures.mask_sets import Example

_SIDE, _PADDING = 280, 60


def studio_shot(
    thing: Example, rng: np.random.Generator, backdrop: tuple[int, int, int], *, shadow=False, cord=False
) -> Example:
    """A JPEG of ``thing``, perhaps with a soft shadow, or with a loop of thin cord through its middle."""
    pixels, mask = (cv2.resize(plane, (_SIDE, _SIDE)) for plane in thing)
    pixels = np.pad(pixels, ((_PADDING,) * 2, (_PADDING,) * 2, (0, 0)))
    # The labelled outline holds a little of the photo's own background.
    mask = cv2.erode(np.pad(mask >> 7, _PADDING) * np.uint8(255), np.ones((3, 3), np.uint8))
    if cord:
        pixels[mask == 0] = rng.integers(20, 150)
        centre = np.argwhere(mask).mean(axis=0)[::-1].astype(int).tolist()
        cv2.ellipse(mask, centre, (170, 70), rng.uniform(0, 180), 0, 360, 255, 3)
    mask = cv2.GaussianBlur(mask, (0, 0), 0.6)
    alpha, light = mask[..., None] / 255, 1.0
    if shadow:
        cast = cv2.GaussianBlur(
            np.roll(mask, rng.integers(5, 15, 2), (0, 1)) / 255, (0, 0), rng.uniform(3, 9)
        )
        light = 1 - rng.uniform(0.2, 0.5) * cast[..., None]
    shot = alpha * pixels + (1 - alpha) * light * backdrop
    return Example(decode(encode(np.rint(shot).astype(np.uint8), "jpeg")).pixels, mask)

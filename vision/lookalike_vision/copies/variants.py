"""Tells a variant, such as another colourway or flavour on the same template, from an edited copy.

Both share most of their texture with the stored picture. But a copy's hues change only by a filter over the
whole picture, or under a caption or a mark. A variant shows the same texture in other hues. And an edit only
adds to the middle of a picture, while of two charts on the same axes each has lines that the other lacks.
"""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.copies.agreement import Agreement
from lookalike_vision.copies.placements import scaled, scaling
from lookalike_vision.shrinking import shrink, size_of

_SAMPLES = 4_000
"""Colours are compared at about this many pixels, so that a codec's smearing of them does not count."""
_OTHER_HUE = 10
"""The distance in chroma, in 8-bit levels, from which a colour has changed."""
_MOST_TINT, _MOST_SATURATION = 30, 2.5
"""What a filter can add to the chroma (sepia adds about 25), and multiply it by."""
_MOST_RECOLORED = 0.21
"""Of the shared texture. A translucent banner over a sixth of a photo recolours less."""
_REDRAWN, _MOST_RECOLORED_IF_REDRAWN = 0.77, 0.03
"""A lower score means that parts were redrawn. Together with that, a few changed hues make a variant."""
_MOST_MOVED_IF_REDRAWN = 0.02
_FITTING_ROUNDS = 5
_GREY = np.array([0, 128, 128], np.float32)


def is_variant(query: Pixels, stored: Pixels, found: Agreement) -> bool:
    """Whether two RGB pictures whose texture agrees differ in a way that no edit of a copy explains."""
    if found.share < _REDRAWN and found.moved > _MOST_MOVED_IF_REDRAWN:
        return True
    ours, theirs = _shared_colors(query, stored, found)
    chroma, other = ours[:, 1:], theirs[:, 1:]
    if not len(chroma) or np.abs(chroma).max() < _OTHER_HUE / 2:  # The stored one may be the greyed copy.
        return False
    changes = np.minimum(_off_hue(other, chroma), _off_hue(other - _tint(ours, other), chroma))
    most = _MOST_RECOLORED_IF_REDRAWN if found.share < _REDRAWN else _MOST_RECOLORED
    return bool(np.mean(changes > _OTHER_HUE) > most)


def _shared_colors(query: Pixels, stored: Pixels, found: Agreement) -> tuple[Floats, Floats]:
    """float32 (pixels, 3) of the stored picture and the query where their texture is alike.

    They are in YCrCb, with chroma around 0.
    """
    scale = min(1, math.sqrt(_SAMPLES / cv2.contourArea(found.shown.astype(np.float32))))
    zoom = math.sqrt(abs(np.linalg.det(found.matrix)))
    ours = shrink(stored, size := scaled(size_of(stored), scale))
    theirs = shrink(query, scaled(size_of(query), min(1, scale * zoom)))
    matrix = scaling(size_of(stored), size) @ found.matrix @ scaling(size_of(theirs), size_of(query))
    theirs = cv2.warpAffine(theirs, matrix[:2], size, borderMode=cv2.BORDER_REPLICATE)
    alike = cv2.resize(found.alike.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    first, second = (
        cv2.cvtColor(cv2.blur(one, (2, 2)), cv2.COLOR_RGB2YCrCb)[alike] for one in (ours, theirs)
    )
    return first.astype(np.float32) - _GREY, second.astype(np.float32) - _GREY


def _tint(stored: Floats, chroma: Floats) -> Floats:
    """(pixels, 2): what a filter added to the chroma, fitted robustly as a linear function of brightness."""
    terms = np.zeros((len(stored), 2, 5), np.float32)
    terms[:, :, 0] = stored[:, 1:]
    terms[:, 0, 1] = terms[:, 1, 2] = stored[:, 0] / 255
    terms[:, 0, 3] = terms[:, 1, 4] = 1 - stored[:, 0] / 255
    rows, weights = terms.reshape(-1, 5), np.ones(len(stored), np.float32)
    for _ in range(_FITTING_ROUNDS):
        weighted = rows.T * weights.repeat(2)
        fit = np.linalg.solve(weighted @ rows + 0.1 * np.eye(5, dtype=np.float32), weighted @ chroma.ravel())
        weights = 1 / (1 + np.square(chroma - (rows @ fit).reshape(-1, 2)).sum(axis=1) / 16)
    tint = (rows[:, 1:] @ fit[1:]).reshape(-1, 2)
    limited: Floats = tint / np.maximum(1, np.linalg.norm(tint, axis=1, keepdims=True) / _MOST_TINT)
    return limited


def _off_hue(chroma: Floats, stored: Floats) -> Floats:
    """How far each colour lies from the stored one at any saturation, grey included."""
    saturation = (chroma * stored).sum(axis=1) / (np.square(stored).sum(axis=1) + 1)
    distances: Floats = np.linalg.norm(
        chroma - saturation.clip(0, _MOST_SATURATION)[:, None] * stored, axis=1
    )
    return distances

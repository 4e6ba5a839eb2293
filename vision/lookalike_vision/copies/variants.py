"""Tells a variant, such as another colourway or flavour on the same template, from an edited copy.

Both share most of their texture with the stored picture. But a copy's hues change only by a filter over the
whole picture, or under a caption or a mark, while a variant shows the same texture in other hues. And an edit
paints over a picture, while each of two charts on the same axes has bare background where the other has ink.
"""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Floats, Pixels
from lookalike_vision.copies.changes import Overlay
from lookalike_vision.morphology import components, local_range
from lookalike_vision.shrinking import shrink, size_of

_GRAPHIC_BACKGROUND = 0.25
"""A picture with this share of one grey level is a graphic, such as a packshot, a chart or a page. Different
graphics are often made from one template, so they get stricter limits than photos."""
_MOST_RECOLORED, _MOST_RECOLORED_IN_GRAPHIC = 0.21, 0.025
"""Of the shared texture. A translucent banner over a sixth of a photo recolours less than the first."""
_MOST_REDRAWN = 0.002
"""Of a graphic's edge pixels."""
_PLAIN, _EDGE = 10, 24
"""The range of grey levels among a pixel's neighbours, below which it is plain and above which on an edge."""
_CAPTION = 0.2
"""The share of the height, at the top and at the bottom, that captions may cover."""
_SAMPLES = 4_000
"""Colours are compared at about this many pixels, so that a codec's smearing of them does not count."""
_OTHER_HUE = 10
"""The distance in chroma, in 8-bit levels, from which a colour has changed."""
_MOST_TINT, _MOST_SATURATION = 30, 2.5
"""What a filter can add to the chroma (sepia adds about 25), and multiply it by."""
_FITTING_ROUNDS = 5
_GREY = np.array([0, 128, 128], np.float32)


def is_variant(overlay: Overlay, changed: Flags) -> bool:
    """Whether two pictures whose texture agrees differ in a way that no edit of a copy explains."""
    grey = overlay.stored[..., 0]
    commonest = int(np.bincount(grey[overlay.inside]).argmax())
    background = (grey >= commonest - 1) & (grey <= commonest + 1)
    if background[overlay.inside].mean() < _GRAPHIC_BACKGROUND:
        return _recolored_share(overlay, overlay.alike) > _MOST_RECOLORED
    return (
        _recolored_share(overlay, overlay.alike & ~background) > _MOST_RECOLORED_IN_GRAPHIC
        or _redrawn_share(overlay, changed) > _MOST_REDRAWN
    )


def _redrawn_share(overlay: Overlay, changed: Flags) -> float:
    """The share of edge pixels that each picture has at least, where the other shows a background of both."""
    first, second = local_range(overlay.stored[..., 0]), local_range(overlay.query[..., 0])
    rows = np.flatnonzero(overlay.inside.any(axis=1))
    middle = rows[round(_CAPTION * len(rows)) : round((1 - _CAPTION) * len(rows))]

    def erased(own: Pixels, other: Pixels) -> int:
        # A sticker is plain too, but unlike a background it is changed all over.
        count, areas = components((other < _PLAIN) & overlay.inside, 4)
        is_background = np.bincount(areas[~changed], minlength=count) > np.bincount(areas.ravel()) / 3
        is_background[0] = False
        return int((is_background.take(areas) & changed & (own > _EDGE))[middle].sum())

    edges = max(int(np.count_nonzero((one > _EDGE) & overlay.inside)) for one in (first, second))
    return min(erased(first, second), erased(second, first)) / max(1, edges)


def _recolored_share(overlay: Overlay, among: Flags) -> float:
    """Of some pixels, the share whose hue differs after a tint and any change of saturation."""
    size = size_of(overlay.stored).scaled(min(1, math.sqrt(_SAMPLES / np.count_nonzero(overlay.inside))))
    shared = cv2.resize(among.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    stored, query = (
        cv2.blur(shrink(one, size), (2, 2))[shared] - _GREY for one in (overlay.stored, overlay.query)
    )
    chroma, other = stored[:, 1:], query[:, 1:]
    if not len(chroma) or np.abs(chroma).max() < _OTHER_HUE / 2:  # The stored one may be the greyed copy.
        return 0
    changes = np.minimum(_off_hue(other, chroma), _off_hue(other - _tint(stored, other), chroma))
    return float(np.mean(changes > _OTHER_HUE))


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

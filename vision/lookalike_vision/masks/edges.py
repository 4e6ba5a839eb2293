"""Carries an alpha to a picture's full size, and takes the old background's colour out of its edge.

Near the outline, a pixel is a mix of the local colours of foreground and background. Both are estimated on a
small copy, so the work at full size is confined to a thin band.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_vision.shrinking import shrink, size_of

_BAND = 3
"""The width over which an alpha is smoothed, so that only pixels well inside a side give its colour."""
_NEIGHBOURHOOD = 5
"""The width over which colours are averaged, in pairs of cells."""
_NOISE = 300.0
"""The squared colour distance below which foreground and background can't be told apart on plain ground."""
_DECONTAMINATION_SIDE = 256
_SUM_OF_COLOURS = np.array([1, 1, 1, 0], np.float32)


def enlarge(alpha: Pixels, small: Pixels, pixels: Pixels) -> Pixels:
    """uint8 alpha for RGB ``pixels``, from the ``alpha`` of their shrunken copy ``small``.

    What a soft pixel's colour lost by shrinking, measured along the line from the background's colour to the
    foreground's, is what its alpha lost. Adding that back makes a hard edge as crisp as it is in the picture.
    """
    if small.shape == pixels.shape:
        return alpha
    large = cv2.resize(alpha, size_of(pixels))
    indexes = _soft_indexes(large)
    foreground, background = _local_colours(alpha, small)
    contrast = foreground - background
    slopes = contrast * cv2.merge([255 / (np.square(contrast) @ _SUM_OF_COLOURS + _NOISE)] * 4)
    blurred = _sample(cv2.cvtColor(small, cv2.COLOR_RGB2RGBA), indexes, pixels)
    lost = pixels.reshape(-1, 3).take(indexes, axis=0) - blurred[:, :3]
    change = np.einsum("ij,ij->i", lost, _sample(slopes, indexes, pixels)[:, :3])
    smooth = large.take(indexes).astype(np.float32)
    # These bounds close in at the band's borders, so that the alpha has no step there.
    mix = np.clip(smooth + change, 4 * smooth - 3 * 255, 4 * smooth)
    large.put(indexes, (mix.clip(0, 255) + 0.5).astype(np.uint8))
    return large


def decontaminate(pixels: Pixels, alpha: Pixels) -> Pixels:
    """RGBA with the foreground's own colour along the outline, after Forte's blur fusion (ICIP 2021)."""
    rgba = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    cv2.insertChannel(alpha, rgba, 3)
    rgba = cv2.copyTo(rgba, alpha)
    rim = max(3, max(alpha.shape) // _DECONTAMINATION_SIDE | 1)
    indexes = _soft_indexes(np.minimum(alpha, cv2.blur(alpha, (rim, rim))))
    smoothed = cv2.blur(shrink(alpha, size_of(alpha).within(_DECONTAMINATION_SIDE)), (_BAND, _BAND))
    foreground, background = (
        _sample(means, indexes, pixels)[:, :3] for means in _local_colours(smoothed, pixels)
    )
    observed = _take(rgba, indexes)
    contrast = foreground - background
    # A pixel that counts as solid may still hold some background, which its colour gives away.
    spill = np.einsum("ij,ij->i", foreground - observed[:, :3], contrast) / (
        np.einsum("ij,ij->i", contrast, contrast) + _NOISE
    )
    share = np.clip(1 - spill, 0, observed[:, 3] / 255)[:, None]
    unexplained = observed[:, :3] - background - share * contrast
    rgba.reshape(-1, 4)[indexes, :3] = np.clip(foreground + share * unexplained + 0.5, 0, 255)
    return rgba


def _local_colours(smoothed: Pixels, pixels: Pixels) -> list[Floats]:
    """For foreground and background, at half the size of ``smoothed``: the local mean of RGB, and 255."""
    size = size_of(smoothed[::2, ::2])
    colours = cv2.cvtColor(shrink(pixels, size), cv2.COLOR_RGB2RGBA).astype(np.float32)
    inside = shrink(smoothed, size) / np.float32(255)
    weights = (np.square(np.square(side)) + 1e-4 for side in (inside, 1 - inside))
    return [_weighted_blur(colours, weight) for weight in weights]


def _weighted_blur(values: Floats, weight: Floats) -> Floats:
    window = (_NEIGHBOURHOOD, _NEIGHBOURHOOD)
    sums = cv2.blur(values * cv2.merge([weight] * 4), window)
    return np.asarray(sums / cv2.merge([cv2.blur(weight, window)] * 4), np.float32)


def _soft_indexes(alpha: Pixels) -> Ints:
    """The flat indices of the pixels from 1 to 254."""
    return np.flatnonzero(alpha - np.uint8(1) < 254)  # 0 wraps round to 255.


def _take(rgba: Pixels, indexes: Ints) -> Floats:
    """float32 (indexes, 4). One 32-bit read a pixel is several times quicker than indexing rows."""
    return rgba.view(np.uint32).take(indexes).view(np.uint8).reshape(-1, 4).astype(np.float32)


def _sample(values: Floats | Pixels, indexes: Ints, pixels: Pixels) -> Floats:
    """(indexes, 4) from a small map that is stretched over ``pixels``."""
    height, width = pixels.shape[:2]
    # OpenCV wants a grid with sides under 32,767, so the list is padded and folded.
    length = max(1024, len(indexes) // 30_000 + 1)
    grid = np.concatenate([indexes, np.zeros(length - len(indexes) % length, int)]).reshape(-1, length)
    rows = grid // width
    x = ((grid - rows * width).astype(np.float32) + 0.5) * (values.shape[1] / width) - 0.5
    y = (rows.astype(np.float32) + 0.5) * (values.shape[0] / height) - 0.5
    read = cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(read, np.float32).reshape(-1, 4)[: len(indexes)]

"""Fits a coarse mask to a picture's edges, and takes the old background's colour out of them.

Near the outline, a pixel is a mix of the local colours of foreground and background. Both are estimated on a
small copy, so the work at full size is confined to a thin band.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_vision.shrinking import shrink, size_of

_BAND = 3
"""The width of the band, in cells of the coarse mask."""
_NEIGHBOURHOOD = 5
"""The width over which colours are averaged, in pairs of cells."""
_NOISE = 300.0
"""The squared colour distance below which foreground and background can't be told apart on plain ground."""
_VARIANCE_WEIGHT = 2.0
"""How much each side's own variance adds to that."""
_DEAD_ZONE = 0.12
"""An alpha this near to 0 or 1 is taken for noise."""
_STEEPENED = np.rint(255 * np.linspace(-1, 2, 256).clip(0, 1)).astype(np.uint8)
"""Maps the network's probability to coverage: a region that it leans towards is solid, not see-through."""
_DECONTAMINATION_SIDE = 256
_SUM_OF_COLOURS = np.array([1, 1, 1, 0], np.float32)


def fit_edge(coarse: Pixels, pixels: Pixels) -> Pixels:
    """uint8 alpha (height, width) for RGB ``pixels``, from a uint8 probability map stretched over them."""
    prior = cv2.LUT(coarse, _STEEPENED)
    smoothed = cv2.blur(prior, (_BAND, _BAND))
    alpha = cv2.resize(smoothed, size_of(pixels))
    indexes = _soft_indexes(alpha)
    observed = _take(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), indexes)
    mix = (_sample(_colour_to_alpha(prior, smoothed, pixels), indexes, pixels) * observed) @ np.ones(
        4, np.float32
    )
    # These bounds close in at the band's borders, so that the alpha has no step there.
    ceiling = 4 * alpha.take(indexes).astype(np.float32)
    mix = np.minimum(np.maximum(mix, ceiling - 3 * 255), ceiling)
    alpha.put(indexes, (mix.clip(0, 255) + 0.5).astype(np.uint8))
    return alpha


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


def _colour_to_alpha(prior: Pixels, smoothed: Pixels, pixels: Pixels) -> Floats:
    """A linear model for each cell: four factors whose dot product with (R, G, B, 255) is an alpha, 0 to 255.

    They are the least-squares compromise between the prior and a colour's place on the line from the
    background's colour to the foreground's. Where the two are alike or mottled, the prior wins.
    """
    foreground, background = _local_colours(smoothed, pixels)
    noise = _NOISE + _VARIANCE_WEIGHT * (_variance(foreground) + _variance(background))
    contrast = foreground - background
    scale = 1 / ((np.square(contrast) @ _SUM_OF_COLOURS + noise) * (1 - 2 * _DEAD_ZONE))
    factors = contrast * cv2.merge([255 * scale] * 4)
    factors[..., 3] = (factors * background) @ _SUM_OF_COLOURS / -255 - _DEAD_ZONE / (1 - 2 * _DEAD_ZONE)
    factors = np.asarray(cv2.resize(factors, size_of(prior)), np.float32)
    factors[..., 3] += cv2.resize(noise * scale / 255, size_of(prior)) * prior
    return factors


def _local_colours(smoothed: Pixels, pixels: Pixels) -> list[Floats]:
    """For foreground and background, at half the size of ``smoothed``: mean RGB and its mean square."""
    size = size_of(smoothed[::2, ::2])
    colours = cv2.cvtColor(shrink(pixels, size), cv2.COLOR_RGB2RGBA).astype(np.float32)
    colours[..., 3] = np.square(colours) @ _SUM_OF_COLOURS
    inside = shrink(smoothed, size) / np.float32(255)
    weights = (np.square(np.square(side)) + 1e-4 for side in (inside, 1 - inside))
    return [_weighted_blur(colours, weight) for weight in weights]


def _weighted_blur(values: Floats, weight: Floats) -> Floats:
    window = (_NEIGHBOURHOOD, _NEIGHBOURHOOD)
    sums = cv2.blur(values * cv2.merge([weight] * 4), window)
    return np.asarray(sums / cv2.merge([cv2.blur(weight, window)] * 4), np.float32)


def _variance(means: Floats) -> Floats:
    variance: Floats = np.maximum(means[..., 3] - np.square(means) @ _SUM_OF_COLOURS, 0)
    return variance


def _soft_indexes(alpha: Pixels) -> Ints:
    """The flat indices of the pixels from 1 to 254."""
    return np.flatnonzero(alpha - np.uint8(1) < 254)


def _take(rgba: Pixels, indexes: Ints) -> Floats:
    """float32 (indexes, 4). One 32-bit read a pixel is several times quicker than indexing rows."""
    return rgba.view(np.uint32).take(indexes).view(np.uint8).reshape(-1, 4).astype(np.float32)


def _sample(values: Floats, indexes: Ints, pixels: Pixels) -> Floats:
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

"""Matting: from a rough mask or a trimap to an alpha that follows hair, fur and petals.

A small network draws the edge on a copy of at most 800 x 800 pixels. ``enlarge`` carries it to full size.
"""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.masks.colour_check import checked_by_colour, colour_logits
from lookalike_vision.masks.edges import enlarge
from lookalike_vision.masks.trimap import UNKNOWN, ramp, resized
from lookalike_vision.network import Network
from lookalike_vision.shrinking import shrink, size_of

_STRIDE = 16
"""The network takes sides that are multiples of this."""
WORKING_PIXELS = 800 * 800
_LONGEST_SIDE = 16_000
"""OpenCV can't sample from much longer maps."""
_FIRST_PASS_PIXELS = 300 * 300
"""A copy with over twice as many pixels is first matted at this size, where the network reaches further."""
_FIRST_PASS_SHARE = 0.6
"""How much that first alpha counts, beside the segmenter's probability, in the second pass's rough mask."""
_SOFTENING = 3.0
"""The sigma of a blur of each pass's rough mask. The network trusts a soft outline less than a sharp one."""
_REACH = 0.06
"""How far from the rough outline the network may change the mask, as a share of the mean side."""
_CAUTIOUS_REACH = 0.0033
"""The same, where the picture's colours do not bear the change out."""
_COLOUR_WEIGHT = 50
"""Levels that a unit of ``colour_logits`` adds to the first guess at a trimap's alpha."""
_POWERS = np.linspace(0, 1, 256) ** 2.5
_STEEPENED = np.rint(255 * _POWERS / (_POWERS + _POWERS[::-1])).astype(np.uint8)
"""Multiplies a probability's logit by 2.5: a region that it leans towards is solid, not see-through."""
_SNAPPED = np.rint(np.linspace(-8, 263, 256).clip(0, 255)).astype(np.uint8)
"""Takes an alpha within 3% of 0 or 1 for noise."""


def matte(network: Network, probability: Pixels, pixels: Pixels) -> Pixels:
    """uint8 alpha (height, width) for RGB ``pixels``, from a uint8 probability map stretched over them."""
    if pixels.size < 3 * probability.size / 2:  # A small figure, whose mask is finer than its pixels.
        return shrink(matte(network, probability, cv2.resize(pixels, size_of(probability))), size_of(pixels))
    small = _within(pixels, WORKING_PIXELS)
    mask = cv2.threshold(cv2.resize(probability, size_of(small)), 127, 255, cv2.THRESH_BINARY)[1]
    alpha = _coarse_to_fine(network, small, probability, *_bounds(mask, _REACH))
    least, most = _bounds(mask, _CAUTIOUS_REACH)
    alpha = checked_by_colour(alpha, np.minimum(np.maximum(alpha, least), most), small)
    return enlarge(cv2.LUT(alpha, _SNAPPED), small, pixels)


def matte_trimap(network: Network, regions: Pixels, pixels: Pixels) -> Pixels:
    """uint8 alpha for RGB ``pixels``, which keeps the known parts of a trimap stretched over them."""
    small = _within(pixels, WORKING_PIXELS)
    known = resized(regions, size_of(small))
    least, most = (np.where(known == UNKNOWN, np.uint8(level), known) for level in (0, 255))
    # Far from both known regions, a pixel's place says little and its colour says more.
    likeness = cv2.GaussianBlur(colour_logits(small, known), (0, 0), _SOFTENING)
    guess = np.minimum(
        np.maximum(cv2.add(ramp(known), _COLOUR_WEIGHT * likeness, dtype=cv2.CV_8U), least), most
    )
    alpha = enlarge(_coarse_to_fine(network, small, guess, least, most), small, pixels)
    known = resized(regions, size_of(pixels))
    return np.where(known == UNKNOWN, alpha, known)


def _within(pixels: Pixels, area: int) -> Pixels:
    size = size_of(pixels)
    long_side = round(max(size) * math.sqrt(area / math.prod(size)))
    return shrink(pixels, size.within(min(long_side, _LONGEST_SIDE)))


def _bounds(mask: Pixels, share: float) -> tuple[Pixels, Pixels]:
    """The least and the most alpha. They close in gradually, so that a strand which passes them fades out."""
    reach = max(1, round(share * math.sqrt(mask.size)))
    square, fade = np.ones((2 * reach + 1,) * 2, np.uint8), (reach | 1,) * 2
    return cv2.blur(cv2.erode(mask, square), fade), cv2.blur(cv2.dilate(mask, square), fade)


def _coarse_to_fine(
    network: Network, pixels: Pixels, probability: Pixels, least: Pixels, most: Pixels
) -> Pixels:
    prior = cv2.resize(cv2.LUT(probability, _STEEPENED), size_of(pixels))
    if math.prod(size_of(pixels)) > 2 * _FIRST_PASS_PIXELS:
        smaller = _within(pixels, _FIRST_PASS_PIXELS)
        rough, *bounds = (shrink(plane, size_of(smaller)) for plane in (prior, least, most))
        first = _solve(network, smaller, cv2.GaussianBlur(rough, (0, 0), _SOFTENING), *bounds)
        first = cv2.GaussianBlur(cv2.resize(first, size_of(pixels)), (0, 0), _SOFTENING)
        prior = cv2.addWeighted(first, _FIRST_PASS_SHARE, prior, 1 - _FIRST_PASS_SHARE, 0)
    return _solve(network, pixels, prior, least, most)


def _solve(network: Network, pixels: Pixels, prior: Pixels, least: Pixels, most: Pixels) -> Pixels:
    """The network's alpha, kept between two bounds. It runs on the box round where those differ."""
    x, y, width, height = cv2.boundingRect(most - least)
    if not width:
        return least
    box = np.s_[max(y - 8, 0) : y + height + 8, max(x - 8, 0) : x + width + 8]
    planes = np.stack([*cv2.split(pixels[box]), prior[box]])
    _, rows, columns = planes.shape
    planes = np.pad(planes, ((0, 0), (0, -rows % _STRIDE), (0, -columns % _STRIDE)), "edge")
    found = network.run(planes=planes[None] / np.float32(255))[0][0, 0, :rows, :columns]
    alpha = least.copy()
    alpha[box] = cv2.convertScaleAbs(np.maximum(found, 0), alpha=255)
    return np.minimum(np.maximum(cv2.LUT(alpha, _SNAPPED), least), most)

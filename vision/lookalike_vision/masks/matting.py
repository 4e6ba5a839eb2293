"""Matting: from a rough mask or a trimap to an alpha that follows hair, fur and petals.

A small network draws the edge on a copy of at most 800 x 800 pixels. ``enlarge`` carries it to full size.
"""

import math

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.masks.colour_check import checked_by_colour
from lookalike_vision.masks.colour_evidence import colour_evidence, colour_histograms
from lookalike_vision.masks.edges import enlarge
from lookalike_vision.masks.segmentation import components_touching
from lookalike_vision.masks.trimap import UNKNOWN, ramp, resized
from lookalike_vision.morphology import dilate, erode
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
_SOFTENING = 2.0
"""The sigma of a blur of each pass's rough mask. The network trusts a soft outline less than a sharp one."""
_REACH = 0.1, 0.05
"""How far the network may move the rough outline inwards and outwards, as shares of the mean side."""
_CAUTIOUS_REACH = 0.0033, 0.012
"""The same, where the picture's colours do not bear the change out."""
_CERTAIN, _CERTAIN_REACH = 245, 0.012
"""How far it may go into what has a higher probability than this: an eye or a print must not become a gap."""
_COLOUR_WEIGHT = 2
"""Levels that a level of ``colour_evidence`` adds to the first guess at a trimap's alpha."""
_POWERS = np.linspace(0, 1, 256) ** 2
_STEEPENED = np.rint(255 * _POWERS / (_POWERS + _POWERS[::-1])).astype(np.uint8)
"""Doubles a probability's logit: a region that it leans towards is solid, not see-through."""
_SNAPPED = np.rint(np.linspace(-8, 263, 256).clip(0, 255)).astype(np.uint8)
"""Takes an alpha within 3% of 0 or 1 for noise."""


def matte(network: Network, probability: Pixels, pixels: Pixels) -> Pixels:
    """uint8 alpha (height, width) for RGB ``pixels``, from a uint8 probability map stretched over them."""
    if pixels.size < 3 * probability.size / 2:  # A small figure, whose mask is finer than its pixels.
        return shrink(matte(network, probability, cv2.resize(pixels, size_of(probability))), size_of(pixels))
    small = _within(pixels, WORKING_PIXELS)
    stretched = cv2.resize(probability, size_of(small))
    mask, certain = (cv2.threshold(stretched, level, 255, cv2.THRESH_BINARY)[1] for level in (127, _CERTAIN))
    least, most = _bounds(mask, *_REACH)
    least = np.maximum(least, _least(certain, _CERTAIN_REACH))
    alpha = _coarse_to_fine(network, small, probability, least, most)
    alpha = checked_by_colour(alpha, _between(alpha, *_bounds(mask, *_CAUTIOUS_REACH)), small)
    alpha = cv2.LUT(alpha, _SNAPPED)
    # A wisp that hangs on nothing is a piece of the background.
    return enlarge(alpha * components_touching(alpha > 0, mask > 0), small, pixels)


def matte_trimap(network: Network, regions: Pixels, pixels: Pixels) -> Pixels:
    """uint8 alpha for RGB ``pixels``, which keeps the known parts of a trimap stretched over them."""
    small = _within(pixels, WORKING_PIXELS)
    known = resized(regions, size_of(small))
    least, most = (np.where(known == UNKNOWN, np.uint8(level), known) for level in (0, 255))
    # Far from both known regions, a pixel's place says little and its colour says more.
    evidence = colour_evidence(small, colour_histograms(small, _thickened(least, most)))
    likeness = cv2.GaussianBlur(evidence, (0, 0), _SOFTENING) - np.float32(128)
    guess = _between(cv2.add(ramp(known), _COLOUR_WEIGHT * likeness, dtype=cv2.CV_8U), least, most)
    alpha = enlarge(_coarse_to_fine(network, small, guess, least, most), small, pixels)
    known = resized(regions, size_of(pixels))
    return np.where(known == UNKNOWN, alpha, known)


def _thickened(least: Pixels, most: Pixels) -> Pixels:
    """A trimap with its known regions grown by the rim that ``colour_histograms`` skips, so strokes count."""
    return cv2.addWeighted(dilate(least, 15), 0.5, erode(most, 15), 0.5, 0)


def _within(pixels: Pixels, area: int) -> Pixels:
    size = size_of(pixels)
    long_side = round(max(size) * math.sqrt(area / math.prod(size)))
    return shrink(pixels, size.within(min(long_side, _LONGEST_SIDE)))


def _bounds(mask: Pixels, inwards: float, outwards: float) -> tuple[Pixels, Pixels]:
    """The least and the greatest alpha, if the outline may move so far."""
    return _least(mask, inwards), ~_least(~mask, outwards)


def _least(mask: Pixels, share: float) -> Pixels:
    """The least alpha. It rises gradually, so that a strand or a gap that reaches it fades out."""
    reach = max(1, round(share * math.sqrt(mask.size)))
    return cv2.blur(erode(mask, 2 * reach + 1), (reach | 1,) * 2)


def _between(alpha: Pixels, least: Pixels, most: Pixels) -> Pixels:
    return np.minimum(np.maximum(alpha, least), most)  # Quicker than clip.


def _coarse_to_fine(
    network: Network, pixels: Pixels, probability: Pixels, least: Pixels, most: Pixels
) -> Pixels:
    prior = cv2.resize(cv2.LUT(probability, _STEEPENED), size_of(pixels))
    histograms = colour_histograms(pixels, prior)
    if math.prod(size_of(pixels)) > 2 * _FIRST_PASS_PIXELS:
        smaller = _within(pixels, _FIRST_PASS_PIXELS)
        rough, *bounds = (shrink(plane, size_of(smaller)) for plane in (prior, least, most))
        first = _solve(network, smaller, histograms, cv2.GaussianBlur(rough, (0, 0), _SOFTENING), *bounds)
        first = cv2.GaussianBlur(cv2.resize(first, size_of(pixels)), (0, 0), _SOFTENING)
        prior = cv2.addWeighted(first, _FIRST_PASS_SHARE, prior, 1 - _FIRST_PASS_SHARE, 0)
    return _solve(network, pixels, histograms, prior, least, most)


def _solve(
    network: Network, pixels: Pixels, histograms: Floats, prior: Pixels, least: Pixels, most: Pixels
) -> Pixels:
    """The network's alpha, kept between two bounds. It runs on the box round where those differ."""
    x, y, width, height = cv2.boundingRect(most - least)
    if not width:
        return least
    box = np.s_[max(y - 8, 0) : y + height + 8, max(x - 8, 0) : x + width + 8]
    planes = np.stack([*cv2.split(pixels[box]), prior[box], colour_evidence(pixels[box], histograms)])
    _, rows, columns = planes.shape
    planes = np.pad(planes, ((0, 0), (0, -rows % _STRIDE), (0, -columns % _STRIDE)), "edge")
    found = network.run(planes=planes[None] / np.float32(255))[0][0, 0, :rows, :columns]
    alpha = least.copy()
    alpha[box] = cv2.convertScaleAbs(np.maximum(found, 0), alpha=255)
    return _between(cv2.LUT(alpha, _SNAPPED), least, most)

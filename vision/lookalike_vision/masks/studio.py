"""Keying: on a plain backdrop, colour alone gives a finer outline than the network, and keeps thin parts.

The network is left to decide where colour can't: on shadows, and on parts that match the backdrop.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Ints, Pixels
from lookalike_vision.geometry import Size
from lookalike_vision.masks.holes import drawn_figures
from lookalike_vision.masks.segmentation import SURE, components_touching
from lookalike_vision.morphology import components, dilate, local_range
from lookalike_vision.shrinking import shrink, size_of

_FITTED_SIZE = Size(96, 96)
_PLAIN_SHARE = 0.6
"""The share of the border that must fit the backdrop. The subject may cross the rest."""
_FAINT_LEVELS, _SAME_LEVELS, _DIFFERENT_LEVELS = 2, 5, 24
"""A pixel this near the backdrop's colour is backdrop, is likely to be, and may still be a pale edge."""
_OUTLINE_ERROR = 0.012
"""How far the network's outline may be off, as a share of the long side."""
_PALE_SHARE = 0.15
"""A subject with this share of its pixels near the backdrop's colour may have edges that barely show."""
_DEEPEST_DENT = 4
"""The deepest dent in a pale edge that is filled, in multiples of ``_OUTLINE_ERROR``."""
_LEAST_SOLIDITY = 0.92
"""Only a part that fills this share of its convex hull has dents filled. A heap of fruit has true ones."""
_DARK = 100
"""No channel of a drawing's outline reaches this."""
_CHROMA_KEY_RANGE = 60
"""A backdrop whose channels differ by this much was chosen to be unlike the subject, as white was not."""


def plain_backdrop(pixels: Pixels) -> Pixels | None:
    """The backdrop at the size of RGB ``pixels``, if their border is one colour or a smooth gradient."""
    small = shrink(pixels, _FITTED_SIZE).astype(np.float32)
    y, x = np.mgrid[-1 : 1 : _FITTED_SIZE.height * 1j, -1 : 1 : _FITTED_SIZE.width * 1j]
    terms = np.dstack([np.ones_like(x), x, y, x * x, y * y, x * y]).astype(np.float32)
    border = np.maximum(np.abs(x), np.abs(y)) > 0.93
    colours, places = small[border], terms[border]
    plain = np.abs(colours - np.median(colours, axis=0)).max(axis=1) <= _DIFFERENT_LEVELS
    # A quadratic surface, fitted again and again without the outliers.
    for tolerance in (12, _SAME_LEVELS, 3):
        if plain.mean() < _PLAIN_SHARE:
            return None
        weights = np.linalg.lstsq(places[plain], colours[plain], rcond=1e-2)[0]
        plain = np.abs(colours - places @ weights).max(axis=1) <= tolerance
    if plain.mean() < _PLAIN_SHARE:
        return None
    backdrop: Pixels = cv2.resize(np.rint(terms @ weights).clip(0, 255).astype(np.uint8), size_of(pixels))
    return backdrop


def is_artwork(pixels: Pixels, backdrop: Pixels) -> bool:
    """Whether the picture is a logo or a cartoon, which has neither shadows nor faint edges."""
    difference = _largest_channel(cv2.absdiff(pixels, backdrop))
    return _is_flat_artwork(pixels, difference) or _is_outlined(pixels, difference)


def key_out_artwork(pixels: Pixels, backdrop: Pixels, probability: Pixels, *, picked: bool) -> Pixels:
    """As ``key_out``, but colour alone draws the outline. The network only says what was ``picked``."""
    difference = _largest_channel(cv2.absdiff(pixels, backdrop))
    ink = difference > np.maximum(dilate(difference, 5) // 2, _SAME_LEVELS)
    ink |= _eroded(drawn_figures(pixels, difference > _DIFFERENT_LEVELS), 1)
    return (components_touching(ink, probability >= 128) if picked else ink) * np.uint8(255)


def key_out(pixels: Pixels, backdrop: Pixels, probability: Pixels, *, picked: bool) -> Pixels:
    """A mask of 0 and 255 from the network's ``probability``, which has the size of ``pixels``.

    Unless one subject was ``picked``, whatever clearly isn't backdrop or shadow counts too.
    """
    radius = max(2, round(_OUTLINE_ERROR * max(probability.shape)))
    difference = _largest_channel(cv2.absdiff(pixels, backdrop))
    likely = probability >= 128
    near = _dilated(likely, radius)
    unlike = (difference > _DIFFERENT_LEVELS) & ~_could_be_shadow(pixels, backdrop, difference)
    subject = likely | (unlike & near if picked else components_touching(unlike, near))

    # The backdrop's own colour is subject only where the network is sure.
    same = difference <= _FAINT_LEVELS
    core = _eroded(probability >= SURE, radius // 2)
    subject &= ~components_touching(same & ~core, ~subject)
    if np.ptp(backdrop[0, 0]) > _CHROMA_KEY_RANGE:
        subject &= ~_dilated(_eroded(same, 1), 1)
    # Beside a strong edge, what is less than half way to the subject's colour is blur or ringing.
    strongest = dilate(difference, 5)
    subject &= ~(_dilated(~subject, 2) & (difference < strongest // 2))
    if (subject & (difference <= _DIFFERENT_LEVELS)).sum() > _PALE_SHARE * subject.sum():
        subject |= _pale_dents(subject, pixels, backdrop, _DEEPEST_DENT * radius)
    return cv2.medianBlur(subject * np.uint8(255), 3)


def component_at(mask: Pixels, pixels: Pixels, backdrop: Pixels, point: tuple[slice, slice]) -> Pixels:
    """The connected component of a mask under a point, unless it is mere backdrop."""
    seeds = np.zeros(mask.shape, bool)
    seeds[point] = True
    part = components_touching(mask > 0, _dilated(seeds, 2))
    shows = (_largest_channel(cv2.absdiff(pixels, backdrop))[part] > _SAME_LEVELS).sum() > 0.1 * part.sum()
    return part * np.uint8(255 * shows)


def _pale_dents(subject: Pixels, pixels: Pixels, backdrop: Pixels, deepest: int) -> Pixels:
    """The shallow dents in the outline that are faintly, but nearly all over, unlike the backdrop.

    On a white carton, the network and the rule for ringing both follow the print instead of the faint edge.
    A dent is a gap between the subject and its convex hull. True ones show the backdrop, or a darker shadow.
    """
    hulls = np.zeros(subject.shape, np.uint8)
    for outline in cv2.findContours(subject.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        hull = cv2.convexHull(outline)
        if cv2.contourArea(outline) > _LEAST_SOLIDITY * cv2.contourArea(hull):
            cv2.fillConvexPoly(hulls, hull, (1,))
    gaps = hulls.view(np.bool_) & ~subject
    count, labels = components(gaps, 4)
    # Compression smears colour across an edge much further than brightness.
    contrast = cv2.absdiff(*(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (pixels, backdrop)))[gaps]
    depth = cv2.distanceTransform((~subject).view(np.uint8), cv2.DIST_C, 3)[gaps]
    dents = labels[gaps]

    def area(where: Pixels) -> Ints:
        return np.bincount(dents[where], minlength=count)

    pale = (contrast >= _FAINT_LEVELS) & (contrast <= _DIFFERENT_LEVELS)
    filled = (area(pale) > 1.5 * area(~pale)) & (area(depth >= 2) > 0) & (area(depth > deepest) == 0)
    gaps[gaps] = filled[dents]
    return gaps


def _is_flat_artwork(pixels: Pixels, difference: Pixels) -> bool:
    """Whether a few exact colours make up nearly all that isn't backdrop, as in a logo."""
    ink = _eroded(difference > _SAME_LEVELS, 1)
    colours = np.bincount((pixels[::2, ::2][ink[::2, ::2]] >> 2).astype(np.intp) @ (4096, 64, 1))
    return bool(colours.sum() > 50 and np.sort(colours[colours > 0])[-4:].sum() > 0.95 * colours.sum())


def _is_outlined(pixels: Pixels, difference: Pixels) -> bool:
    """Whether a dark line runs round areas of even colour, as in a cartoon."""
    ink, dark = difference > _DIFFERENT_LEVELS, _largest_channel(pixels) < _DARK
    rim = ink & _dilated(~ink, 1)
    fill = _eroded(ink & ~dark, 2)
    if fill.sum() <= (ink & dark).sum() or _dilated(ink & dark, 2)[rim].mean() < 0.9:
        return False
    steps = local_range(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    return bool((steps[fill] <= _FAINT_LEVELS).mean() > 0.5)


def _could_be_shadow(pixels: Pixels, backdrop: Pixels, difference: Pixels) -> Pixels:
    """Whether a pixel is the backdrop's colour, darkened by less than two thirds, with no sharp edge."""
    # In these ratios, the backdrop's own level is 200.
    red, green, blue = cv2.split(cv2.divide(pixels, cv2.max(backdrop, (1, 1, 1, 0)), scale=200))
    darkest, lightest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    smooth = local_range(difference) < 50
    shadow: Pixels = (lightest - darkest < 24) & (darkest > 70) & (lightest <= 200) & smooth
    return shadow


def _largest_channel(values: Pixels) -> Pixels:
    red, green, blue = cv2.split(values)
    return cv2.max(cv2.max(red, green), blue)


def _dilated(region: Pixels, radius: int) -> Pixels:
    return dilate(region.view(np.uint8), 2 * radius + 1).view(np.bool_)


def _eroded(region: Pixels, radius: int) -> Pixels:
    return ~_dilated(~region, radius)

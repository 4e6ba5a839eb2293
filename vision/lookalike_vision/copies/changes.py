"""Finds where a match differs from the stored picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints, Pixels
from lookalike_vision.copies.agreement import Agreement
from lookalike_vision.copies.placements import scaling
from lookalike_vision.geometry import Box
from lookalike_vision.morphology import dilate, local_range
from lookalike_vision.shrinking import shrink, size_of

_FITTED_PIXELS = 3_000
_NOISE, _EDGE_NOISE = 14, 0.3
"""A pixel may differ by this many levels, plus this share of the contrast around it."""
_GAP = 0.02
"""Changes that lie closer than this share of the diagonal get one box."""
_MOST_BOXES = 20


class Overlay(NamedTuple):
    """Two pictures on one grid, at the coarser one's resolution."""

    stored: Pixels
    """uint8 (height, width, 3) in YCrCb, slightly blurred."""
    query: Pixels
    inside: Flags
    """(height, width): the pixels that both show."""
    alike: Flags
    """Those of them in the cells whose texture agrees."""

    @classmethod
    def of(cls, query: Pixels, stored: Pixels, found: Agreement) -> "Overlay":
        """From the two RGB pictures."""
        zoom = math.sqrt(abs(np.linalg.det(found.matrix)))
        size = size_of(stored).scaled(min(1, 1 / zoom))
        small = shrink(query, size_of(query).scaled(min(1, zoom)))
        to_grid = scaling(size_of(stored), size)
        matrix = to_grid @ found.matrix @ scaling(size_of(small), size_of(query))
        warped = cv2.warpAffine(
            small, matrix[:2], size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        corners = np.rint(cv2.transform(found.shown[None], to_grid[:2])).astype(np.int32)
        inside = cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), corners, (1,))
        inside = cv2.erode(inside, np.ones((7, 7), np.uint8), borderValue=(0,))
        first, second = (
            cv2.GaussianBlur(cv2.cvtColor(one, cv2.COLOR_RGB2YCrCb), (3, 3), 0)
            for one in (shrink(stored, size), warped)
        )
        alike = cv2.resize(found.alike.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
        return cls(first, second, inside > 0, (inside > 0) & (alike > 0))


def changed_pixels(overlay: Overlay) -> Flags:
    """(height, width): those that differ by more than a filter over the whole picture explains."""
    stored, query, inside, alike = overlay
    places = np.flatnonzero(alike)
    places = places[:: len(places) // _FITTED_PIXELS | 1]
    if not (forward := _unexplained(stored, query, places) & inside).any():
        return forward
    # The stored one may be the one that a filter has taken colour or contrast from.
    return min(forward, _unexplained(query, stored, places) & inside, key=np.count_nonzero)


def _unexplained(source: Pixels, target: Pixels, places: Ints) -> Flags:
    """The pixels that still differ after the change of tone and colour that fits some places best."""
    luma, *chroma = cv2.split(source.astype(np.float32) - 128)
    tones = [np.full_like(luma, 128), luma, luma * luma / 128]
    changed = np.zeros(luma.shape, bool)
    # Brightness is fitted without colour, which could otherwise turn a chart's line into its background.
    for terms, wanted in zip([tones, tones + chroma, tones + chroma], cv2.split(target), strict=True):
        weights = _robust_fit(np.array([term.take(places) for term in terms]), wanted.take(places))
        predicted = cv2.convertScaleAbs(np.maximum(sum(map(np.multiply, terms, weights)), 0))
        contrast = np.minimum(local_range(predicted, 5), local_range(wanted, 5))
        changed |= cv2.absdiff(predicted, wanted) > cv2.convertScaleAbs(
            contrast, alpha=_EDGE_NOISE, beta=_NOISE
        )
    return changed


def _robust_fit(terms: Floats, wanted: Pixels) -> Floats:
    """Iteratively reweighted least squares, in which the pixels that were changed have little say."""
    weighted = terms
    for _ in range(4):
        fit: Floats = np.linalg.solve(weighted @ terms.T + 100 * np.eye(len(terms)), weighted @ wanted)
        weighted = terms / (1 + np.square((wanted - fit @ terms) / _NOISE))
    return fit.astype(np.float32)


def boxes_around(changed: Flags) -> list[Box]:
    """Those of the largest groups of changed pixels, the largest first."""
    pixels = cv2.medianBlur(changed.astype(np.uint8), 3)  # Single pixels are noise.
    gap = round(_GAP * math.hypot(*changed.shape)) | 1
    joined = dilate(pixels, gap)
    stats = cv2.connectedComponentsWithStats(joined)[2][1:].tolist()
    return [Box(*one[:4]) for one in sorted(stats, key=lambda one: -one[4])[:_MOST_BOXES]]

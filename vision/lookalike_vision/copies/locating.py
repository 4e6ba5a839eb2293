"""Finds a stored picture in a query that may be an edited copy of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision import decoding
from lookalike_vision.copies.agreement import Agreement, agreement
from lookalike_vision.copies.changes import Overlay, boxes_around, changed_pixels
from lookalike_vision.copies.keypoints import Keypoints, placement
from lookalike_vision.copies.orientations import ORIENTATIONS, Orientation
from lookalike_vision.copies.placements import covered, cutting, enclosing, outline, scaling
from lookalike_vision.copies.regions import photo_regions
from lookalike_vision.copies.variants import is_variant
from lookalike_vision.geometry import Box
from lookalike_vision.ground import ground_color
from lookalike_vision.shrinking import size_of

_QUERY_SIDE, _STORED_SIDE = 1_600, 800
_QUERY_POINTS, _STORED_POINTS = 500, 400
_MOST_REGIONS = 3
_WHITE = 250


class Difference(NamedTuple):
    """A part that differs, in the stored picture and in the query."""

    box: Box
    query_box: Box


class Location(NamedTuple):
    score: float
    """The share of the textured area that is the same in both, up to 1."""
    box: Box
    """The part of the stored picture that the query shows."""
    query_box: Box
    """Where that lies in the query. Both boxes are upright, so they enclose a part that was turned askew."""
    mirrored: bool
    worst: float
    """The correlation of the part that is least alike. It tells a page from others of the same form."""
    differences: list[Difference]
    """The largest first."""


class View:
    """A part of the query that may be a copy."""

    def __init__(self, picture: decoding.Picture, box: Box) -> None:
        self.box = box
        self.pixels = np.ascontiguousarray(picture.pixels[box.slices])
        self._keypoints: dict[bool, Keypoints] = {}

    def keypoints(self, *, mirrored: bool) -> Keypoints:
        if mirrored not in self._keypoints:
            grey = _grey(self.pixels)
            self._keypoints[mirrored] = Keypoints.of(cv2.flip(grey, 1) if mirrored else grey, _QUERY_POINTS)
        return self._keypoints[mirrored]


class MatchQuery:
    """A picture that may be an edited copy.

    Raises:
        UnreadablePictureError: It can't be decoded.
    """

    def __init__(self, source: decoding.Source) -> None:
        picture = decoding.preview(source, long_side=_QUERY_SIDE).legible()
        self._source, self._size, self._grey = source, picture.size, _grey(picture.pixels)
        self.whole = View(picture, Box(0, 0, *size_of(picture.pixels)))
        self.regions = [View(picture, box) for box in photo_regions(picture.pixels)[:_MOST_REGIONS]]
        """The photos that it seems to show among other things, the largest first."""
        ground = ground_color(picture.pixels)
        self.ground = None if ground is None or ground.min() > _WHITE else ground
        """The colour of a page, if it is not white. A transparent logo may have been laid over it."""

    def overlap(self, view: View, box: Box) -> float:
        """The share of a view that a box of the full picture covers."""
        shifted = cutting(view.box, ORIENTATIONS[0]) @ scaling(self._size, self.whole.box.size)
        return covered(box, shifted, view.box.size)[0] / math.prod(view.box.size)

    def locate(
        self, source: decoding.Source, view: View, orientation: Orientation | None = None
    ) -> Location | None:
        """Where the query shows a stored picture, if it does.

        Args:
            source: The stored picture.
            view: The part of the query that resembles it.
            orientation: If given, the view may be all of the stored picture once it is put in this
                orientation. That places even pictures with too few corners for local features.
        """
        if source == self._source:  # Also where it is too small or too plain to be compared.
            return Location(1, Box(0, 0, *self._size), Box(0, 0, *self._size), False, 1, [])
        picture = decoding.preview(source, long_side=_STORED_SIDE)
        versions = [picture.legible()]
        if picture.alpha is not None and self.ground is not None:
            versions.insert(0, replace(picture, pixels=picture.over(self.ground.tolist()), alpha=None))
        for version in versions:
            stored = _grey(version.pixels)
            for matrix in _placements(view, stored, orientation):
                if found := agreement(self._grey, stored, matrix, view.box):
                    return self._location(version, found)
        return None

    def _location(self, stored: decoding.Picture, found: Agreement) -> Location | None:
        overlay = Overlay.of(self.whole.pixels, stored.pixels, found)
        if is_variant(overlay, changed := changed_pixels(overlay)):
            return None

        def in_both(corners: Floats) -> Difference:
            in_query = cv2.transform(corners[None], np.linalg.inv(found.matrix)[:2])[0]
            box = enclosing(corners, size_of(stored.pixels), stored.size)
            return Difference(box, enclosing(in_query, size_of(self._grey), self._size))

        to_stored = scaling(size_of(overlay.stored), size_of(stored.pixels))
        differences = [in_both(outline(box, to_stored)) for box in boxes_around(changed)]
        mirrored = bool(np.linalg.det(found.matrix) < 0)
        return Location(found.share, *in_both(found.shown), mirrored, found.worst, differences)


def _placements(view: View, stored: Pixels, orientation: Orientation | None) -> Iterator[Floats]:
    """(3, 3) guesses that take the query's pixels to the stored picture's."""
    if orientation:
        yield scaling(orientation.size_of(view.box.size), size_of(stored)) @ cutting(view.box, orientation)
    keypoints = Keypoints.of(stored, _STORED_POINTS)
    for mirrored in (False, True):
        if (found := placement(view.keypoints(mirrored=mirrored), keypoints)) is not None:
            yield found @ cutting(view.box, Orientation(False, mirrored, False))


def _grey(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)

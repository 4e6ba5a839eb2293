"""Finds a picture's copies among other records, with few comparisons even where thousands look alike."""

from collections.abc import Iterator

import numpy as np

from lookalike_core.arrays import Flags, Floats
from lookalike_indexer.copies.verdicts import Checker
from lookalike_indexer.records import Record
from lookalike_vision import signature
from lookalike_vision.copies.comparing import Verdict
from lookalike_vision.copies.orientations import ORIENTATIONS
from lookalike_vision.copies.planes import THUMBNAIL_SIDE, thumbnail_tolerance

_PATIENCE = 6
"""After this many candidates in a row that are no copies, those that look less alike are not tried."""


class Neighbours:
    """Records of different files, with their signatures' points."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self.records: list[Record] = []
        self._points = np.empty((0, signature.BYTES), np.float32)
        self._thumbnails = np.empty((0, THUMBNAIL_SIDE**2), np.uint8)
        self._tolerances = np.empty(0)
        """For each thumbnail. NaN until it is loaded."""

    def add(self, record: Record, point: Floats) -> None:
        if (place := len(self.records)) == len(self._points):
            self._points = np.resize(self._points, (2 * place + 16, signature.BYTES))
        self._points[place] = point
        self.records.append(record)

    def copies_of(
        self, record: Record, point: Floats, among: Flags | None = None
    ) -> Iterator[tuple[int, Verdict]]:
        """The places of its copies, the most alike first."""
        near = signature.near_in_orientations(point, self._points[: len(self.records)])
        if among is not None:
            near &= among[:, None]
        places = np.flatnonzero(near.any(axis=1)).tolist()
        misses = 0
        for place in self._by_thumbnail(record, near) if len(places) > _PATIENCE else places:
            if verdict := self._checker.verdict(record, self.records[place]):
                misses = 0
                yield place, verdict
            elif (misses := misses + 1) == _PATIENCE:
                return

    def _by_thumbnail(self, record: Record, near: Flags) -> list[int]:
        """The near records with a close thumbnail, best first. Pages of one form often share a signature."""
        if (own := self._checker.thumbnail(record)) is None:
            return []
        self._load_thumbnails(near.sum(axis=1) > 0)
        gaps = np.full(len(near), np.inf)
        for orientation, column in zip(ORIENTATIONS, near.T, strict=True):
            places = np.flatnonzero(column)
            others, turned = self._thumbnails[places], orientation.apply(own).ravel()
            gap = (np.maximum(others, turned) - np.minimum(others, turned)).max(axis=1)
            gaps[places] = np.minimum(gaps[places], gap)
        tolerances = np.maximum(self._tolerances[: len(near)], thumbnail_tolerance(record.size))
        places = np.flatnonzero(gaps <= tolerances)
        ordered: list[int] = places[gaps[places].argsort(kind="stable")].tolist()
        return ordered

    def _load_thumbnails(self, wanted: Flags) -> None:
        if (missing := len(self._points) - len(self._tolerances)) > 0:
            self._thumbnails = np.pad(self._thumbnails, ((0, missing), (0, 0)))
            self._tolerances = np.pad(self._tolerances, (0, missing), constant_values=np.nan)
        for place in np.flatnonzero(wanted & np.isnan(self._tolerances[: len(wanted)])).tolist():
            if (thumbnail := self._checker.thumbnail(self.records[place])) is not None:
                self._thumbnails[place] = thumbnail.ravel()
                self._tolerances[place] = thumbnail_tolerance(self.records[place].size)

"""Decodes stored histograms for a search by colours, and caches the result for the next search."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.features import Bins
from lookalike_vision.features.context import REGIONS
from lookalike_vision.features.histogram import HISTOGRAM
from lookalike_vision.palette.bins import grid_of
from lookalike_vision.signature import mean_chromas

Codes: TypeAlias = tuple[bytes, bytes]
"""A picture's code of ``histogram``, and its signature. That is empty for a record without a picture."""

_CENTRE = np.pi * 0.375**2
REGION_AREAS = np.array([*[(1 - _CENTRE) / 4] * 4, _CENTRE], np.float32)
CACHE_BYTES = 2**24
"""Room for about 8,000 pictures with the default bins."""
_ENTRY_OVERHEAD = 240


class HistogramReader:
    """Reads stored codes. That is most of a search's work, so recent results are kept by code."""

    def __init__(self, bins: Bins) -> None:
        self._bins = bins
        self._row = np.dtype([("shares", "f4", bins.total), ("profiles", "u1", bins.hue * bins.saturation)])
        self._known: dict[Codes, bytes] = {}
        self._size = 0

    def read(self, pictures: Sequence[Codes]) -> tuple[Floats, Ints]:
        """(pictures, bins) shares of the opaque pixels, and the ``BinGrid.profiles`` of those."""
        known = self._known  # Another thread may replace it, but never empties it.
        if new := [codes for codes in pictures if codes not in known]:
            rows = np.empty(len(new), self._row)
            histograms, signatures = zip(*new, strict=True)
            rows["shares"] = shares = self._shares(histograms)
            rows["profiles"] = grid_of(self._bins).profiles(shares, mean_chromas(signatures))
            known.update(zip(new, rows.view(f"V{self._row.itemsize}").tolist(), strict=True))
            self._size += rows.nbytes + sum(map(len, chain(*new))) + _ENTRY_OVERHEAD * len(new)
            if self._size > CACHE_BYTES:
                self._known, self._size = {}, 0
        rows = np.frombuffer(b"".join(map(known.__getitem__, pictures)), self._row)
        return rows["shares"], rows["profiles"]

    def _shares(self, histograms: Sequence[bytes]) -> Floats:
        total = self._bins.total
        regions = HISTOGRAM.metric.unpack(histograms, REGIONS * total).reshape(-1, REGIONS, total)
        sums = regions.sum(axis=2)
        areas = REGION_AREAS * (sums > 0)  # A region may be all transparent.
        weights = areas / (areas.sum(axis=1, keepdims=True) * sums).clip(1e-9)
        shares: Floats = (weights[:, None] @ regions)[:, 0]
        return shares


reader_of = lru_cache(maxsize=2)(HistogramReader)

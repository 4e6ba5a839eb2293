"""Decodes stored histograms for a search by colours, and caches the result for the next search."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.features import Bins
from lookalike_vision.features.context import REGIONS
from lookalike_vision.features.histogram import HISTOGRAM
from lookalike_vision.palette.bins import grid_of

_CENTRE = np.pi * 0.375**2
REGION_AREAS = np.array([*[(1 - _CENTRE) / 4] * 4, _CENTRE], np.float32)
CACHE_BYTES = 2**24
"""Room for about 8,000 pictures with the default bins."""
_ENTRY_OVERHEAD = 150


class HistogramReader:
    """Reads codes of ``histogram``. That is most of a search's work, so recent results are kept by code."""

    def __init__(self, bins: Bins) -> None:
        self._bins = bins
        self._row = np.dtype([("shares", "f4", bins.total), ("slopes", "u1", bins.hue * bins.saturation)])
        self._known: dict[bytes, bytes] = {}
        self._size = 0

    def read(self, histograms: Sequence[bytes]) -> tuple[Floats, Ints]:
        """(pictures, bins) shares of the opaque pixels, and the ``BinGrid.slopes`` of those."""
        known = self._known  # Another thread may replace it, but never empties it.
        if new := [code for code in histograms if code not in known]:
            rows = np.empty(len(new), self._row)
            rows["shares"] = shares = self._shares(new)
            rows["slopes"] = grid_of(self._bins).slopes(shares)
            known.update(zip(new, rows.view(f"V{self._row.itemsize}").tolist(), strict=True))
            self._size += rows.nbytes + sum(map(len, new)) + _ENTRY_OVERHEAD * len(new)
            if self._size > CACHE_BYTES:
                self._known, self._size = {}, 0
        rows = np.frombuffer(b"".join(map(known.__getitem__, histograms)), self._row)
        return rows["shares"], rows["slopes"]

    def _shares(self, histograms: Sequence[bytes]) -> Floats:
        total = self._bins.total
        regions = HISTOGRAM.metric.unpack(histograms, REGIONS * total).reshape(-1, REGIONS, total)
        sums = regions.sum(axis=2)
        areas = REGION_AREAS * (sums > 0)  # A region may be all transparent.
        weights = areas / (areas.sum(axis=1, keepdims=True) * sums).clip(1e-9)
        shares: Floats = (weights[:, None] @ regions)[:, 0]
        return shares


reader_of = lru_cache(maxsize=2)(HistogramReader)

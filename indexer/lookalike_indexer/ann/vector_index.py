"""The owner of FAISS: one ranking's index, which is never changed once it is written.

Projected vectors lie in inverted lists as 4-bit product codes, which FAISS scans with SIMD table look-ups,
and once more as 8-bit numbers, which put the best of those in order.
"""

import io
import math
import uuid
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.sources.files import write_durably
from lookalike_indexer.storage.index_files import IndexFile, checksum, file_paths
from lookalike_vision.arrays import Bytes, Flags, Floats, Ints
from lookalike_vision.threads import CORES

_POINTS_FOR_A_LIST = 32
_USUAL_COUNT = 32
_ROUGH_CANDIDATES = 4
"""How many are taken from the lists for each one that is returned."""
_SHARED_BATCH, _BATCH_THREADS = 32, 4
"""From so many queries on, FAISS uses up to so many cores. Beyond that, Python is the limit."""
_FLAT_BELOW = 0.04
"""With a smaller share of rows allowed, lists near the query hold too few of them: all are compared."""


class DamagedIndexError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Allowed:
    """The rows of one index that a filter lets through."""

    bitmap: Bytes
    share: float


class VectorIndex:
    def __init__(self, projection: Projection, index: Any, rows: Ints) -> None:
        self.projection = projection
        self.rows = rows
        self._index = index
        self._lists: int = faiss.extract_index_ivf(index.base_index).nlist

    @staticmethod
    def training_size(count: int) -> int:
        return min(count, _POINTS_FOR_A_LIST * _list_count(count))

    @classmethod
    def train(cls, projection: Projection, sample: Floats, count: int, *, clustered: bool) -> "VectorIndex":
        """An empty index for about ``count`` vectors, from ``training_size`` projected ones."""
        faiss.omp_set_num_threads(1)
        dimensions = sample.shape[1]
        lists = min(_list_count(count), len(sample)) if clustered else 1
        index: Any = faiss.index_factory(dimensions, f"IVF{lists},PQ{dimensions // 2}x4fs,Refine(SQ8)")
        rough: Any = faiss.downcast_index(index.base_index)
        for clustering in (rough.cp, rough.pq.cp):
            clustering.niter, clustering.min_points_per_centroid = 10, 1
        index.train(sample)
        return cls(projection, index, np.empty(0, np.uint32))

    @classmethod
    def load(cls, folder: Path, file: IndexFile, *, to_extend: bool = False) -> "VectorIndex":
        """Mapped into memory, and so shared between processes, unless it is to be extended."""
        if damage := file.damage(folder):
            raise DamagedIndexError(damage)
        index_path, arrays_path = file_paths(folder, file.name)
        try:
            with np.load(arrays_path) as arrays:
                projection, rows = (
                    Projection(arrays["mean"], arrays["basis"], arrays["lost_axis"]),
                    arrays["rows"],
                )
            return cls(
                projection,
                faiss.read_index(str(index_path), 0 if to_extend else faiss.IO_FLAG_MMAP_IFC),
                rows,
            )
        except (OSError, RuntimeError) as error:  # A merge removed it just now.
            raise DamagedIndexError(f"{index_path.name} can't be read: {error}") from error

    def add(self, rows: list[int], projected: Floats) -> None:
        faiss.omp_set_num_threads(1)
        self._index.add(projected)
        self.rows = np.concatenate([self.rows, np.array(rows, np.uint32)])

    def save(self, folder: Path) -> IndexFile:
        name = uuid.uuid4().hex
        index_path, arrays_path = file_paths(folder, name)
        arrays = io.BytesIO()
        np.savez(arrays, rows=self.rows, **vars(self.projection))
        write_durably(arrays_path, arrays.getbuffer())
        write_durably(index_path, faiss.serialize_index(self._index).data)
        return IndexFile(name, checksum(index_path, arrays_path))

    def allow(self, passing: Flags) -> Allowed:
        """From a flag for each row number."""
        inside = passing[self.rows]
        return Allowed(np.packbits(inside, bitorder="little"), float(inside.mean()))

    def nearest(
        self, queries: Floats, count: int, effort: float, allowed: Allowed | None = None
    ) -> tuple[Floats, Ints]:
        """Squared distances and rows, each (queries, count). Missing neighbours are infinitely far."""
        # The setting is per thread.
        faiss.omp_set_num_threads(min(CORES, _BATCH_THREADS) if len(queries) >= _SHARED_BATCH else 1)
        # More lists are probed for more neighbours, and at least enough to hold them several times over.
        probes = effort * 2.4 * math.sqrt(self._lists * count / _USUAL_COUNT)
        probes = max(probes, 8 * count * self._lists / len(self.rows))
        if allowed is None:
            found = self._index.search(queries, count, params=_parameters(math.ceil(probes)))
        else:
            selector = faiss.IDSelectorBitmap(allowed.bitmap)
            if allowed.share < _FLAT_BELOW:
                found = self._index.refine_index.search(
                    queries, count, params=faiss.SearchParameters(sel=selector)
                )
            else:
                parameters = _parameters.__wrapped__(math.ceil(probes / allowed.share), sel=selector)
                found = self._index.search(queries, count, params=parameters)
        distances, places = found
        distances[places < 0] = np.inf
        return distances, self.rows[places]


@lru_cache(maxsize=256)
def _parameters(probes: int, **selector: Any) -> Any:
    lists = faiss.SearchParametersIVF(nprobe=probes, **selector)
    return faiss.IndexRefineSearchParameters(k_factor=_ROUGH_CANDIDATES, base_index_params=lists)


def _list_count(count: int) -> int:
    return max(1, min(round(2 * math.sqrt(count)), count // 64))

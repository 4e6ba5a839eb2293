"""The owner of FAISS: one ranking's index, which is never changed once it is written.

Projected vectors lie in inverted lists as 4-bit product codes, which FAISS scans with SIMD table look-ups. A
blend's index holds them once more as 8-bit numbers, in one mapped array, to put the best of those in order.
"""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import faiss
import msgspec
import numpy as np

from lookalike_core import forking
from lookalike_core.arrays import Bytes, Flags, Floats, Ints
from lookalike_core.threads import CORES
from lookalike_indexer.ann.clustering import Clusters, PassingPerList
from lookalike_indexer.ann.int8_matrix import int8_dots, quantised
from lookalike_indexer.ann.open_indexes import SearchParams
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.sources.files import replacing
from lookalike_indexer.storage.index_files import IndexFile, file_paths

_CODE_ERROR = 0.11
"""The share of a vector's squared length that is lost at 2 bits a number."""
_REFINED_ERROR = 0.1
"""Of the error in a distance, what is left at 8 bits, with room for vectors far from the mean."""
_SHARED_BATCH, _BATCH_THREADS = 32, 4
"""From so many queries on, FAISS uses up to so many cores. Beyond that, Python is the limit."""


class DamagedIndexError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Selector:
    """The rows of one index that a filter lets through."""

    bitmap: Bytes
    in_faiss: Any
    """FAISS's view of ``bitmap``."""
    lists: PassingPerList


class Shortlist(msgspec.Struct, gc=False):
    """One query's result from one index."""

    rows: Ints
    """The nearest first by approximate distance. It may hold deleted rows."""
    unrefined_ranks: Ints | None
    """Each row's position before it was refined. None if it was not."""
    close: int
    """How many of the rows lie within the codes' error of the last hit. If that is the whole pool, rows
    outside it do too: the query is in a cluster that is too tight for the codes to order."""


class VectorIndex:
    def __init__(
        self,
        projection: Projection,
        clusters: Clusters,
        index: Any,
        rows: Ints,
        refinement: list[Bytes] | None,
    ) -> None:
        self.projection, self.clusters = projection, clusters
        self._row_parts = [rows.astype(np.uint32, copy=False)]
        self._index = index
        self._refinement = refinement
        """In parts while vectors are added. Each row is a squared length, a scale, and 8-bit numbers."""

    @property
    def rows(self) -> Ints:
        """The row of each vector, in the order in which they were added."""
        if len(self._row_parts) > 1:
            self._row_parts = [np.concatenate(self._row_parts)]
        return self._row_parts[0]

    @classmethod
    def train(
        cls, projection: Projection, clusters: Clusters, sample: Floats, *, refined: bool
    ) -> "VectorIndex":
        """An empty index, from a sample of projected vectors."""
        faiss.omp_set_num_threads(1)
        lists, dimensions = clusters.centres.shape
        index: Any = faiss.index_factory(dimensions, f"IVF{lists},PQ{dimensions // 2}x4fs")
        index.quantizer.add(clusters.centres)
        # After the random rotation all pairs of coordinates are alike, so one codebook serves them all.
        codebook = faiss.Kmeans(2, index.pq.ksub, niter=15, max_points_per_centroid=1_000)
        codebook.train(np.ascontiguousarray(sample[:: len(sample) // 1_000 + 1]).reshape(-1, 2))
        faiss.copy_array_to_vector(np.tile(codebook.centroids.ravel(), index.pq.M), index.pq.centroids)
        index.is_trained = True
        return cls(projection, clusters, index, np.empty(0, np.uint32), [] if refined else None)

    @classmethod
    def load(cls, folder: Path, file: IndexFile, *, to_extend: bool = False) -> "VectorIndex":
        """Mapped into memory, and so shared between processes, unless it is to be extended.

        Raises:
            DamagedIndexError: A file is missing, or fails its checksum.
        """
        if damage := file.damage(folder):
            raise DamagedIndexError(damage)
        paths = file_paths(folder, file.name)
        try:
            with np.load(paths.arrays) as arrays:
                projection = Projection(*(arrays[one.name] for one in fields(Projection)))
                rows, gaps = arrays["rows"], arrays["gaps"]
            index = faiss.read_index(str(paths.lists), 0 if to_extend else faiss.IO_FLAG_MMAP_IFC)
            refinement = [np.asarray(np.load(paths.refinement, mmap_mode="r"))] if file.refined else None
        except (OSError, RuntimeError) as error:  # A merge removed it just now.
            raise DamagedIndexError(f"{paths.lists.name} can't be read: {error}") from error
        return cls(projection, Clusters(index.quantizer.reconstruct_n(), gaps), index, rows, refinement)

    def add(self, rows: Sequence[int], projected: Floats, *, threads: int) -> None:
        """Add vectors. Save and load the index before searching it."""
        faiss.omp_set_num_threads(threads)
        self._index.add(projected)
        self._row_parts.append(np.array(rows, np.uint32))
        if self._refinement is not None:
            levels, scales = quantised(projected)
            squares = np.einsum("ij,ij->i", levels, levels, dtype=np.float32)[:, None] * scales**2
            header = np.hstack([squares, -2 * np.reshape(scales, (-1, 1))]).astype("<f4")
            self._refinement.append(np.hstack([header.view(np.uint8), levels.view(np.uint8)]))

    def save(self, folder: Path) -> tuple[str, str]:
        """Write its files under a new name. Returns that name and their checksum."""
        paths = file_paths(folder, name := uuid.uuid4().hex)
        with replacing(paths.lists) as file:
            faiss.write_index(self._index, faiss.PyCallbackIOWriter(file.write))
        with replacing(paths.arrays) as file:
            arrays = {one.name: getattr(self.projection, one.name) for one in fields(Projection)}
            np.savez(file, rows=self.rows.astype(">u4"), gaps=self.clusters.gaps, **arrays)
        if parts := self._refinement:
            with replacing(paths.refinement) as file:
                header = {
                    "descr": "|u1",
                    "fortran_order": False,
                    "shape": (len(self.rows), parts[0].shape[1]),
                }
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(part.data for part in parts)
        return name, paths.checksum(bool(parts))

    def allow(self, passing: Flags) -> Selector:
        """From a flag for each row number."""
        bitmap = np.packbits(allowed := passing[self.rows], bitorder="little")
        list_of, sizes = self._lists
        counts = np.bincount(list_of.compress(allowed), minlength=len(sizes))
        return Selector(
            bitmap,
            faiss.IDSelectorBitmap(bitmap),
            PassingPerList(counts, sizes * (counts.sum() / len(list_of))),
        )

    @cached_property
    def _lists(self) -> tuple[Ints, Ints]:
        """The list of each vector, and the size of each list."""
        lists, list_of = self._index.invlists, np.empty(len(self.rows), np.uint16)
        sizes = np.array([lists.list_size(number) for number in range(lists.nlist)])
        for number in np.flatnonzero(sizes).tolist():
            list_of[faiss.rev_swig_ptr(lists.get_ids(number), sizes.item(number))] = number
        return list_of, sizes

    def nearest(self, points: Floats, params: SearchParams, selector: Selector | None) -> list[Shortlist]:
        """A shortlist for each of (queries, long) points."""
        queries = self.projection.of_queries(points, by_dot=params.by_dot)
        # The setting is per thread. In a forked child, OpenMP hangs on more than one.
        is_shared = len(queries) >= _SHARED_BATCH and not forking.is_child()
        faiss.omp_set_num_threads(min(CORES, _BATCH_THREADS) if is_shared else 1)
        lists = self.clusters.probed(
            queries, params.probes, evenly=params.by_dot, filtered=selector.lists if selector else None
        )
        distances = np.empty((len(queries), params.pool), np.float32)
        positions = np.empty(distances.shape, np.int64)
        # FAISS's Python wrapper of this call takes no selector. The codes need no distances to the centres.
        pointer = faiss.swig_ptr
        asked = len(queries), pointer(queries), params.pool, pointer(lists), None
        parameters = _parameters(lists.shape[1], selector)
        self._index.search_preassigned_c(*asked, pointer(distances), pointer(positions), False, parameters)
        return [
            self._shortlist(queries[at], distances[at], positions[at], params) for at in range(len(queries))
        ]

    def _shortlist(
        self, query: Floats, distances: Floats, positions: Ints, params: SearchParams
    ) -> Shortlist:
        if positions.item(-1) < 0:  # FAISS pads a short result with -1.
            positions = positions[positions >= 0]
        close, order, is_full = params.pool, None, len(positions) == params.pool
        if params.has_parts:
            first = np.sort(np.unique(self._row_parts[0].take(positions), return_index=True)[1])
            positions, distances = positions.take(first), distances.take(first)
        if len(positions) > params.hits:
            last_hit = distances.item(params.hits - 1)
            error = params.margin * 2 * math.sqrt(abs(last_hit) * _CODE_ERROR / len(query))
            close = int(distances.searchsorted(np.float32(last_hit + error)))
            if is_full and close == len(positions):
                close = params.pool
            if self._refinement is not None and close < params.pool:
                distances = self._refined(query, positions)
                order = distances.argsort()
                limit = distances.item(order.item(params.hits - 1)) + _REFINED_ERROR * error
                positions, close = positions.take(order), int(np.count_nonzero(distances <= limit))
        return Shortlist(self._row_parts[0].take(positions).astype(np.intp), order, close)

    def _refined(self, query: Floats, positions: Ints) -> Floats:
        """Squared distances at 8 bits, less the query's own squared length."""
        assert self._refinement
        refined = self._refinement[0].take(positions, axis=0)
        levels, scale = quantised(query[None])
        header, dots = refined[:, :8].view("<f4"), int8_dots(levels, refined.view(np.int8)[:, 8:])[0]
        distances: Floats = dots * scale * header[:, 1] + header[:, 0]
        return distances


@lru_cache(maxsize=512)
def _parameters(probes: int, selector: Selector | None) -> Any:
    return faiss.SearchParametersIVF(nprobe=probes, **({"sel": selector.in_faiss} if selector else {}))

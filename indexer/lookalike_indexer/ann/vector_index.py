"""One ranking's index, which is never changed once it is written.

Projected vectors lie in FAISS's inverted lists as 4-bit product codes. A blend's index holds them once more
as 8-bit numbers, in one mapped array, to put the best of those in order.
"""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import faiss
import msgspec
import numpy as np

from lookalike_core import forking
from lookalike_core.arrays import Bytes, Flags, Floats, Ints
from lookalike_core.threads import CORES
from lookalike_indexer.ann import clustering, fast_scan
from lookalike_indexer.ann.int8_matrix import int8_dots, quantised
from lookalike_indexer.ann.open_indexes import SearchParams
from lookalike_indexer.ann.probing import PassingPerList, nearest_lists, passing_lists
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

    parameters: Callable[[int], Any]
    """As ``fast_scan.parameters``."""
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
        index: Any,
        rows: Ints,
        refinement: list[Bytes] | None,
    ) -> None:
        self.projection = projection
        self._row_parts = [rows.astype(np.uint32, copy=False)]
        self._index, self._centres = index, faiss.downcast_index(index.quantizer)
        self._refinement = refinement
        """In parts while vectors are added. Each row is a squared length, a scale, and 8-bit numbers."""

    @property
    def rows(self) -> Ints:
        """The row of each vector, in the order in which they were added."""
        if len(self._row_parts) > 1:
            self._row_parts = [np.concatenate(self._row_parts)]
        return self._row_parts[0]

    @property
    def lists(self) -> int:
        count: int = self._index.nlist
        return count

    @classmethod
    def train(
        cls, projection: Projection, sample: Floats, lists: int, *, refined: bool, threads: int
    ) -> "VectorIndex":
        """An empty index with up to so many lists, from a sample of projected vectors."""
        faiss.omp_set_num_threads(threads)
        index = fast_scan.empty_index(clustering.fit(sample, lists), sample)
        return cls(projection, index, np.empty(0, np.uint32), [] if refined else None)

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
                rows = arrays["rows"]
            index = faiss.read_index(str(paths.lists), 0 if to_extend else faiss.IO_FLAG_MMAP_IFC)
            refinement = [np.asarray(np.load(paths.refinement, mmap_mode="r"))] if file.refined else None
        except (OSError, RuntimeError) as error:  # A merge removed it just now.
            raise DamagedIndexError(f"{paths.lists.name} can't be read: {error}") from error
        return cls(projection, index, rows, refinement)

    def add(self, rows: Sequence[int], projected: Floats, *, threads: int) -> None:
        """Add vectors. Save and load the index before searching it."""
        faiss.omp_set_num_threads(threads)
        self._index.add(projected := projected.astype(np.float32, copy=False))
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
            np.savez(file, rows=self.rows.astype(">u4"), **arrays)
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
        bitmap = np.packbits(allowed := passing.take(self.rows), bitorder="little")
        list_of, sizes = self.list_of, self._sizes
        counts = np.bincount(list_of.compress(allowed), minlength=len(sizes))
        return Selector(
            fast_scan.parameters_for(faiss.IDSelectorBitmap(bitmap)),
            PassingPerList(counts, sizes * (counts.sum() / len(list_of))),
        )

    @cached_property
    def list_of(self) -> Ints:
        """The list of each vector, as ``rows`` is its row."""
        lists, list_of = self._index.invlists, np.empty(len(self.rows), np.uint16)
        for number in range(lists.nlist):
            if size := lists.list_size(number):
                list_of[faiss.rev_swig_ptr(lists.get_ids(number), size)] = number
        return list_of

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.list_of, minlength=self.lists + 1)

    def nearest(self, points: Floats, params: SearchParams, selector: Selector | None) -> list[Shortlist]:
        """A shortlist for each of (queries, long) points."""
        queries = self.projection.of_queries(points, by_dot=params.by_dot)
        # The setting is per thread. In a forked child, OpenMP hangs on more than one.
        is_shared = len(queries) >= _SHARED_BATCH and not forking.is_child()
        faiss.omp_set_num_threads(min(CORES, _BATCH_THREADS) if is_shared else 1)
        lists = (
            passing_lists(self._centres, queries, params.probes, selector.lists)
            if selector
            else nearest_lists(self._centres, queries, params.probes)
        )
        distances = np.empty((len(queries), params.pool), np.float32)
        positions = np.empty(distances.shape, np.int64)
        # FAISS's Python wrapper of this call takes no selector. The codes need no distances to the centres.
        pointer = faiss.swig_ptr
        asked = len(queries), pointer(queries), params.pool, pointer(lists), None
        parameters = (selector.parameters if selector else fast_scan.parameters)(lists.shape[1])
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

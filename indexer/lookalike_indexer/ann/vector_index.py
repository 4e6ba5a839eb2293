"""One ranking's index, which is never changed once it is written.

Projected vectors lie in inverted lists as 4-bit product codes. A blend's index holds them once more
as 8-bit numbers, in one mapped array, to put the best of those in order.
"""

import math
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
from lookalike_indexer.ann.int8_matrix import int8_dots, quantised
from lookalike_indexer.ann.inverted_lists import InvertedLists
from lookalike_indexer.ann.open_indexes import SearchParams
from lookalike_indexer.ann.probing import nearest_lists, passing_lists
from lookalike_indexer.ann.projection import Projection
from lookalike_indexer.ann.selecting import Selector
from lookalike_indexer.storage.index_files import IndexFile, file_paths

_CODE_ERROR = 0.11
"""The share of a vector's squared length that is lost at 2 bits a number."""
_REFINED_ERROR = 0.1
"""Of the error in a distance, what is left at 8 bits, with room for vectors far from the mean."""
_SAMPLED_ROWS = 10_000
_SHARED_BATCH, _BATCH_THREADS = 32, 4
"""From so many queries on, FAISS uses up to so many cores. Beyond that, Python is the limit."""


class DamagedIndexError(Exception):
    pass


class Shortlist(msgspec.Struct, gc=False):
    """One query's result from one index."""

    rows: Ints
    """The nearest first by approximate distance. It may hold deleted rows."""
    unrefined_ranks: Ints | None
    """Each row's position before it was refined. None if it was not."""
    close: int
    """How many of the rows lie within the codes' error of the last hit. If that is the whole pool, rows
    outside it do too: the query is in a cluster that is too tight for the codes to order."""


@dataclass(frozen=True, eq=False)
class VectorIndex:
    projection: Projection
    centres: Any
    """FAISS's index of the lists' centres."""
    lists: InvertedLists
    rows: Ints
    """The row of each vector, in the order in which they were added."""
    refinement: Bytes | None
    """In that order too: a squared length, a scale, and 8-bit numbers."""

    @classmethod
    def load(cls, folder: Path, file: IndexFile) -> "VectorIndex":
        """Its codes are mapped into memory, and so shared between processes.

        Raises:
            DamagedIndexError: A file is missing, or fails its checksum.
        """
        if damage := file.damage(folder):
            raise DamagedIndexError(damage)
        paths = file_paths(folder, file.name)
        try:
            with np.load(paths.arrays) as arrays:
                projection = Projection(*(arrays[one.name] for one in fields(Projection)))
                centres, rows = faiss.deserialize_index(arrays["centres"]), arrays["rows"]
                blocks = np.asarray(np.load(paths.lists, mmap_mode="r"))
                lists = InvertedLists(arrays["codebook"], blocks, arrays["numbers"], arrays["sizes"])
            refinement = np.asarray(np.load(paths.refinement, mmap_mode="r")) if file.refined else None
        except OSError as error:  # A merge removed it just now.
            raise DamagedIndexError(f"{paths.lists.name} can't be read: {error}") from error
        return cls(projection, centres, lists, rows, refinement)

    def allow(self, passing: Flags) -> Selector:
        """From a flag for each row number."""
        share = np.count_nonzero(passing.take(self._sampled_rows)) / _SAMPLED_ROWS
        return Selector(self.lists, self.rows, passing, share)

    @cached_property
    def _sampled_rows(self) -> Ints:
        return np.sort(np.random.default_rng(0).choice(self.rows, _SAMPLED_ROWS)).astype(np.intp)

    def nearest(self, points: Floats, params: SearchParams, selector: Selector | None) -> list[Shortlist]:
        """A shortlist for each of (queries, long) points."""
        queries = self.projection.of_queries(points, by_dot=params.by_dot)
        # The setting is per thread. In a forked child, OpenMP hangs on more than one.
        is_shared = len(queries) >= _SHARED_BATCH and not forking.is_child()
        faiss.omp_set_num_threads(min(CORES, _BATCH_THREADS) if is_shared else 1)
        lists = (
            passing_lists(self.centres, queries, params.probes, selector)
            if selector
            else nearest_lists(self.centres, queries, params.probes)
        )
        faiss.omp_set_num_threads(1)
        bitmap = selector.bitmap if selector else self.lists.everything
        return [self._shortlist(queries[at], lists[at], bitmap, params) for at in range(len(queries))]

    def _shortlist(self, query: Floats, lists: Ints, bitmap: Ints, params: SearchParams) -> Shortlist:
        distances, positions = self.lists.nearest(query, lists, bitmap, params.pool)
        close, order, is_full = params.pool, None, len(positions) == params.pool
        if params.has_parts:
            first = np.sort(np.unique(self.rows.take(positions), return_index=True)[1])
            positions, distances = positions.take(first), distances.take(first)
        if len(positions) > params.hits:
            last_hit = distances.item(params.hits - 1)
            error = params.margin * 2 * math.sqrt(abs(last_hit) * _CODE_ERROR / len(query))
            close = int(distances.searchsorted(np.float32(last_hit + error)))
            if is_full and close == len(positions):
                close = params.pool
            if self.refinement is not None and close < params.pool:
                distances = self._refined(query, positions)
                order = distances.argsort()
                limit = distances.item(order.item(params.hits - 1)) + _REFINED_ERROR * error
                positions, close = positions.take(order), int(np.count_nonzero(distances <= limit))
        return Shortlist(self.rows.take(positions).astype(np.intp), order, close)

    def _refined(self, query: Floats, positions: Ints) -> Floats:
        """Squared distances at 8 bits, less the query's own squared length."""
        assert self.refinement is not None
        refined = self.refinement.take(positions, axis=0)
        levels, scale = quantised(query[None])
        header, dots = refined[:, :8].view("<f4"), int8_dots(levels, refined.view(np.int8)[:, 8:])[0]
        distances: Floats = dots * scale * header[:, 1] + header[:, 0]
        return distances

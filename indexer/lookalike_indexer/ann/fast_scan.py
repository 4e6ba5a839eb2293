"""FAISS's inverted lists of 4-bit product codes, which it scans with SIMD table look-ups."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import faiss
import numpy as np

from lookalike_core.arrays import Floats

_ONE_QUERY_AT_A_TIME = 11
"""FAISS's default packs its look-up tables anew for each list, which costs more than scanning a short one."""


def empty_index(centres: Any, sample: Floats) -> Any:
    """An index with a list for each vector of the index ``centres``, and codes that suit a sample."""
    index: Any = faiss.IndexIVFPQFastScan(centres, centres.d, centres.ntotal, centres.d // 2, 4)
    # After the random rotation all pairs of coordinates are alike, so one codebook serves them all.
    codebook = faiss.Kmeans(
        2, index.pq.ksub, niter=10, min_points_per_centroid=1, max_points_per_centroid=500
    )
    codebook.train(sample[:: len(sample) // 200 + 1].astype(np.float32).reshape(-1, 2))
    faiss.copy_array_to_vector(np.tile(codebook.centroids.ravel(), index.pq.M), index.pq.centroids)
    index.is_trained, index.implem = True, _ONE_QUERY_AT_A_TIME
    return index


def parameters_for(selector: Any = None) -> Callable[[int], Any]:
    """From a number of lists to a search's parameters, for the vectors that a FAISS selector allows."""
    options = {"sel": selector} if selector else {}
    return lru_cache(maxsize=256)(lambda probes: faiss.SearchParametersIVF(nprobe=probes, **options))


parameters = parameters_for()

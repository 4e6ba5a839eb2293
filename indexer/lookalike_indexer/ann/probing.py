"""Which of an index's lists a query scans."""

from functools import lru_cache
from typing import Any

import faiss
import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_indexer.ann.selecting import Selector

_FEWEST_GROUPS, _LISTS_PER_GROUP = 32, 5
"""A query compares itself with the centres of so many groups, or of one group for so many lists."""
_NEAR_PART, _FEWEST_NEAR = 6, 8
"""The nearest sixth of the lists that a query probes show whether a filter excludes its neighbourhood."""


def nearest_lists(centres: Any, queries: Floats, count: int) -> Ints:
    """int64 (queries, up to ``count``): the nearest first, padded with -1."""
    shape = len(queries), min(count, centres.ntotal)
    distances, lists = np.empty(shape, np.float32), np.empty(shape, np.int64)
    groups, pointer = _parameters(max(_FEWEST_GROUPS, count // _LISTS_PER_GROUP)), faiss.swig_ptr
    centres.search_c(shape[0], pointer(queries), shape[1], pointer(distances), pointer(lists), groups)
    return lists


def passing_lists(centres: Any, queries: Floats, usual: int, selector: Selector) -> Ints:
    """As ``nearest_lists``, but under a filter, and as many as the ``usual`` recall takes.

    Where those near a query hold too few, as when the filter asks for another kind of picture, the hits lie
    far away, and are spread over many lists.
    """
    lists = nearest_lists(centres, queries, usual)
    near = max(usual // _NEAR_PART, _FEWEST_NEAR)
    expected = selector.expected(lists[:, :near]).sum(axis=1)
    found = selector.counts(lists)[:, :near].sum(axis=1)
    # By chance alone, a count falls short by up to two standard deviations.
    shortfalls = (expected + 1) / (found + 1 + 2 * np.sqrt(expected))
    if shortfalls.max() > 1:
        wanted = selector.expected(lists).sum(axis=1) * shortfalls
        while True:
            totals = selector.counts(lists).cumsum(axis=1)
            is_short = (shortfalls > 1) & (totals[:, -1] < wanted)
            if not is_short.any() or lists.shape[1] == centres.ntotal:
                break
            lists = nearest_lists(centres, queries, 4 * lists.shape[1])
        needed = np.where(shortfalls > 1, (totals < wanted[:, None]).sum(axis=1) + 1, 0).clip(usual)
        lists[np.arange(lists.shape[1]) >= needed[:, None]] = -1
    return lists


@lru_cache(maxsize=256)
def _parameters(groups: int) -> Any:
    return faiss.SearchParametersIVF(nprobe=groups)

"""Divides vectors among an index's inverted lists.

Many short lists of even length hold a query's neighbours in a sixth of the codes that a few long ones need.
Their centres are too many to compare each vector with, so they lie in a small index of their own.
"""

import math
from typing import Any

import faiss
import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_indexer.ann.product_codes import codebook_for, with_codebook

_ONE_LIST_BELOW = 5_000
"""Scanning so few codes takes no longer than choosing among lists."""
_LISTS_PER_ROOT = 16
_SHORTEST_LIST = 48
"""On average. FAISS scans codes in blocks of 32."""
_MOST_LISTS = 2**16
_CENTRES_PER_GROUP, _GROUPS_TO_ADD = 256, 8
_SAMPLE_PER_LIST, _LARGEST_SAMPLE = 32, 800_000
_BATCHES, _SETTLING_BATCHES = 20, 4
_DECAY = 0.8
"""The weight that a centre's earlier members keep at the next batch."""
_STARVED, _CROWDED = 0.4, 1.5
"""The weights of such lists, over the mean."""
_SPLIT_STEP = 0.15
_ONE_QUERY_AT_A_TIME = 11
"""FAISS's default packs its look-up tables anew for each group."""


def list_count(vectors: int) -> int:
    if vectors < _ONE_LIST_BELOW:
        return 1
    return min(round(_LISTS_PER_ROOT * math.sqrt(vectors)), vectors // _SHORTEST_LIST, _MOST_LISTS)


def sample_size(lists: int) -> int:
    """How many vectors ``fit`` should get. With half as many, searches scan a third more lists."""
    return min(_SAMPLE_PER_LIST * lists, _LARGEST_SAMPLE)


def fit(sample: Floats, count: int) -> Any:
    """An index of up to ``count`` centres: mini-batch k-means (Sculley, 2010), in one pass over a sample."""
    random = np.random.default_rng(0)
    if count == 1:
        return _indexed(sample[:1].astype(np.float32))
    shuffled = random.permutation(len(sample))
    centres, weights = sample[shuffled[-count:]].astype(np.float32), np.ones(count, np.float32)
    for number, positions in enumerate(np.array_split(shuffled, _BATCHES)):
        batch = sample[positions].astype(np.float32)
        nearest = _indexed(centres).assign(batch, 1).ravel().clip(0)
        order = nearest.argsort()
        filled, starts, members = np.unique(nearest[order], return_index=True, return_counts=True)
        weights *= _DECAY
        sums = centres * weights[:, None]
        sums[filled] += np.add.reduceat(batch[order], starts)
        weights[filled] += members
        centres = sums / weights[:, None]
        if 0 < number < _BATCHES - _SETTLING_BATCHES:
            _split_crowded(centres, weights, batch, nearest, random)
    # Centres that lie too close for their codes to differ would crowd the one with members out of a probe.
    distinct = np.unique(_indexed(centres).assign(centres, 1).clip(0))
    return _indexed(centres[distinct])


def _split_crowded(
    centres: Floats, weights: Floats, batch: Floats, nearest: Ints, random: np.random.Generator
) -> None:
    """Move the centres that have few members beside those that have many, each a step towards a member."""
    loads = weights / weights.mean()
    excess = (loads[nearest] - _CROWDED).clip(0).astype(np.float64)
    count = min(np.count_nonzero(loads < _STARVED), np.count_nonzero(excess) // 4)
    if count:
        starved = loads.argsort()[:count]
        members = random.choice(len(batch), count, replace=False, p=excess / excess.sum())
        crowded = nearest[members]
        weights /= 1 + np.bincount(crowded, minlength=len(weights))
        weights[starved] = weights[crowded]
        centres[starved] = centres[crowded] + _SPLIT_STEP * (batch[members] - centres[crowded])


def _indexed(centres: Floats) -> Any:
    groups = faiss.Kmeans(
        centres.shape[1],
        len(centres) // _CENTRES_PER_GROUP or 1,
        niter=4,
        min_points_per_centroid=1,
        max_points_per_centroid=64,
    )
    groups.train(centres)
    index: Any = faiss.IndexIVFPQFastScan(groups.index, groups.d, groups.k, groups.d // 2, 4)
    with_codebook(index.pq, codebook_for(centres))
    index.is_trained, index.implem, index.nprobe = True, _ONE_QUERY_AT_A_TIME, _GROUPS_TO_ADD
    index.add(centres)
    return index

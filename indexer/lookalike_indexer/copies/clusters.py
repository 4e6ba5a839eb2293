"""Splits a collection into clusters by its stored signatures, so that copies fall into the same one."""

from collections.abc import Iterator

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.store import Store
from lookalike_vision import signature

_SORTINGS = 16
_NEIGHBOURS = 2
_AT_ONCE = 4_096


def clusters(store: Store, rows: Ints | None) -> Iterator[dict[int, bytes]]:
    """Each cluster of two or more records, as their signatures by ascending row.

    Args:
        store: The index.
        rows: Those to look among, ascending, or None for all.
    """
    rows, signatures = _read(store, rows)
    if not len(rows):
        return
    distinct, places = np.unique(np.frombuffer(signatures, f"V{signature.BYTES}"), return_inverse=True)
    labels = _linked(signature.points(distinct.tobytes()))[places]
    shared = np.flatnonzero(np.bincount(labels)[labels] > 1)
    shared = shared[labels[shared].argsort(kind="stable")]
    for members in np.split(shared, np.flatnonzero(np.diff(labels[shared])) + 1) if len(shared) else ():
        yield dict(zip(rows[members].tolist(), distinct[places[members]].tolist(), strict=True))


def _linked(points: Floats) -> Ints:
    """For each point, a label that it shares with all that a chain of near points leads to.

    The points are sorted by a locality-sensitive hash several times, and only neighbours are compared. Unlike
    buckets of equal hashes, that costs the same however many pictures are alike.
    """
    from scipy.sparse import coo_array, csgraph  # It takes 0.4 s, which other commands need not wait.

    random, centre = np.random.default_rng(0), (points.mean(axis=0) @ signature.REORIENT).mean(axis=0)
    links: Ints = np.empty((2, 0), np.int64)
    for _ in range(_SORTINGS):
        stop_if_abandoned()
        oriented = _oriented(points, random.standard_normal(signature.BYTES, np.float32))
        planes = random.standard_normal((signature.BYTES, 32), np.float32)
        order = np.packbits(oriented @ planes > centre @ planes).view(">u4").argsort()
        first, second = np.hstack([links, *_near_neighbours(oriented, order)])
        links = np.array(np.divmod(np.unique(first * len(points) + second), len(points)))
    graph = coo_array((np.ones(links.shape[1], bool), (links[0], links[1])), shape=(len(points), len(points)))
    return csgraph.connected_components(graph, directed=False)[1]


def _oriented(points: Floats, direction: Floats) -> Floats:
    """Each point in the orientation that lies furthest in a direction, the same for turned copies."""
    choices = (points @ (signature.REORIENT @ direction).T).argmax(axis=1)
    oriented = np.empty_like(points)
    for choice, matrix in enumerate(signature.REORIENT):
        chosen = np.flatnonzero(choices == choice)
        oriented[chosen] = points[chosen] @ matrix
    return oriented


def _near_neighbours(points: Floats, order: Ints) -> Iterator[Ints]:
    """(2, pairs) places of points that are near each other, and next to each other in an order."""
    for start in range(0, len(order), _AT_ONCE):
        places = order[start : start + _AT_ONCE + _NEIGHBOURS]
        part = points[places]
        for step in range(1, _NEIGHBOURS + 1):
            near = signature.are_near(part[:-step], part[step:])
            yield np.array([places[:-step][near], places[step:][near]])


def _read(store: Store, rows: Ints | None) -> tuple[Ints, bytes]:
    """Those of the rows that exist and have a picture, and their signatures joined."""
    if rows is None:
        with store.read() as reader:
            rows = reader.rows()
    found, signatures = [np.empty(0, np.int64)], []
    for start in range(0, len(rows), _AT_ONCE):
        stop_if_abandoned()
        with store.read() as reader:
            if SIGNATURE not in reader.settings.columns:
                break
            alive, codes = reader.codes([SIGNATURE], rows[start : start + _AT_ONCE].tolist())
        found.append(np.array(alive, np.int64))
        signatures.append(b"".join(codes[SIGNATURE]))
    return np.concatenate(found), b"".join(signatures)

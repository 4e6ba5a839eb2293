"""Groups the copies in a collection, from its stored signatures."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.store import Store
from lookalike_vision import signature
from lookalike_vision.arrays import Flags, Floats, Ints

_SORTINGS = 16
_NEIGHBOURS = 2
_AT_ONCE = 4_096


class Copy(NamedTuple):
    record: Record
    exact: bool
    """Whether its file is byte for byte that of the record to keep."""


class Group(NamedTuple):
    keep: Record
    """The one with the most pixels; then one with a capture date, the largest file, the first stored."""
    copies: list[Copy]
    """Best first. Each is a copy of ``keep`` itself, not only of another copy."""

    @property
    def records(self) -> list[Record]:
        return [self.keep, *(copy.record for copy in self.copies)]


def find_duplicates(store: Store, rows: Ints | None = None) -> list[Group]:
    """The groups among ascending ``rows``, or among all records, in the order of the records to keep."""
    rows, signatures = _read(store, rows)
    distinct, kinds, counts = np.unique(
        np.frombuffer(signatures, f"V{signature.BYTES}"), return_inverse=True, return_counts=True
    )
    points = signature.points(distinct.tobytes())
    links = _Links(points)

    involved = ((counts > 1) | links.any())[kinds]
    kind_of = dict(zip(rows[involved].tolist(), kinds[involved].tolist(), strict=True))
    records = dict(_records(store, rows[involved]))
    members: dict[int, list[int]] = {}
    keeper_of: dict[int, int] = {}
    for row in sorted(records, key=lambda row: _worth(records[row]), reverse=True):
        if (kind := kind_of[row]) not in keeper_of:
            keeper_of.update(dict.fromkeys(links.take_copies(kind), row))
        members.setdefault(keeper_of[kind], []).append(row)
    return [_group([records[row] for row in group]) for _, group in sorted(members.items()) if len(group) > 1]


class _Links:
    """Close pairs of points: not all of them, but enough to lead from any point to its copies."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self._free = np.ones(len(points), bool)
        random, pairs = np.random.default_rng(0), np.empty(0, np.int64)
        for _ in range(_SORTINGS if len(points) > 1 else 0):
            pairs = np.concatenate([pairs, *_close_neighbours(points, _sorted_by_hash(points, random))])
        sources, self._targets = np.divmod(np.unique(pairs), len(points))
        self._starts = sources.searchsorted(np.arange(len(points) + 1))

    def any(self) -> Flags:
        """For each point, whether it has a link."""
        return np.diff(self._starts) > 0

    def take_copies(self, first: int) -> list[int]:
        """A point and its free copies. Going no further keeps a time lapse from being one group."""
        taken, newest = [], np.array([first])
        while len(newest):
            self._free[newest] = False
            taken += newest.tolist()
            near = np.concatenate(
                [self._targets[self._starts[one] : self._starts[one + 1]] for one in newest]
            )
            if len(newest := near[self._free[near]]):
                newest = np.unique(newest)
                newest = newest[signature.are_close(self._points[newest], self._points[first])]
        return taken


def _sorted_by_hash(points: Floats, random: np.random.Generator) -> Ints:
    """An order in which copies are often neighbours: by their sides of 32 random planes.

    Unlike buckets of equal hashes, an order costs the same however many pictures are alike.
    """
    planes = random.standard_normal((signature.BYTES, 32), np.float32)
    kept, turned = planes * ~signature.MIRRORED[:, None], planes * signature.MIRRORED[:, None]
    middle = points.mean(axis=0) @ kept
    hashes = []
    for start in range(0, len(points), _AT_ONCE):
        part = points[start : start + _AT_ONCE]
        handed = part @ turned
        handed *= np.sign(handed[:, :1])  # A picture and its mirror image now agree.
        hashes.append(np.packbits(part @ kept + handed > middle).view(">u4"))
    return np.concatenate(hashes).argsort()


def _close_neighbours(points: Floats, order: Ints) -> Iterator[Ints]:
    """Pairs, both ways round, as ``one * len(points) + other``."""
    for start in range(0, len(order), _AT_ONCE):
        places = order[start : start + _AT_ONCE + _NEIGHBOURS]
        part = points[places]
        for step in range(1, _NEIGHBOURS + 1):
            close = signature.are_close(part[:-step], part[step:])
            one, other = places[:-step][close], places[step:][close]
            yield from (one * len(points) + other, other * len(points) + one)


def _read(store: Store, rows: Ints | None) -> tuple[Ints, bytes]:
    """Those rows that exist, and their signatures joined."""
    if rows is None:
        with store.read() as reader:
            rows = reader.rows()
    found, signatures = [np.empty(0, np.int64)], []
    for start in range(0, len(rows), _AT_ONCE):
        with store.read() as reader:
            alive, codes = reader.codes([SIGNATURE], rows[start : start + _AT_ONCE].tolist())
        found.append(np.array(alive, np.int64))
        signatures.append(b"".join(codes[SIGNATURE]))
    return np.concatenate(found), b"".join(signatures)


def _records(store: Store, rows: Ints) -> Iterator[tuple[int, Record]]:
    for start in range(0, len(rows), _AT_ONCE):
        with store.read() as reader:
            yield from reader.records_of(rows[start : start + _AT_ONCE].tolist())


def _worth(record: Record) -> tuple[int, bool, int]:
    return record.width * record.height, record.taken is not None, record.file_bytes


def _group(records: list[Record]) -> Group:
    keep, *rest = records
    return Group(keep, [Copy(record, record.content_hash == keep.content_hash) for record in rest])

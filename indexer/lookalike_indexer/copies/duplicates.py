"""Groups the copies in a collection: signatures propose them, and each is checked against the one to keep."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_core.threads import PixelPool, stop_if_abandoned
from lookalike_indexer.copies.clusters import clusters
from lookalike_indexer.copies.neighbours import Neighbours
from lookalike_indexer.copies.presence import age_rank, distinct_files
from lookalike_indexer.copies.verdicts import Checker
from lookalike_indexer.records import Record
from lookalike_indexer.storage.store import Store
from lookalike_vision.copies.comparing import Verdict

_SAVED_AT_ONCE = 2_000
_CLUSTERS_AT_ONCE = 8


class Copy(NamedTuple):
    record: Record
    exact: bool
    """Whether its file is byte for byte that of the record to keep."""
    how: tuple[str, ...]
    """How it differs from that record: see ``Verdict.how``. Empty for an exact copy."""


class Group(NamedTuple):
    keep: Record
    """The original. Its file exists, with the content that was indexed."""
    copies: list[Copy]
    """Exact ones first, and then the largest. Each was checked against ``keep`` itself."""
    reason: str
    """Why that one is kept, as a phrase for people, such as "it has the most pixels"."""

    @property
    def records(self) -> list[Record]:
        return [self.keep, *(copy.record for copy in self.copies)]


class _Content(NamedTuple):
    """The files that are byte for byte the same."""

    records: list[Record]
    point: Floats


def find_duplicates(store: Store, rows: Ints | None = None, *, exact: bool = False) -> list[Group]:
    """Find the groups of copies, and leave the verdicts in the index's cache.

    Args:
        store: The index.
        rows: Those to look among, ascending, or None for all.
        exact: Whether to list only files that are byte for byte the same.

    Returns:
        The groups, in the order in which the records to keep were stored.

    Raises:
        AbandonedError: The caller has stopped waiting. The next call goes on from the verdicts so far.
    """

    def stored(key: bytes) -> bytes | None:
        with store.read() as reader:
            return reader.cached(key)

    def groups_in(batch: list[tuple[list[int], Floats]]) -> list[tuple[int, Group]]:
        return [
            found for cluster in batch for found in _cluster_groups(store, checker, *cluster, exact=exact)
        ]

    def save(keep_only: set[bytes] | None = None) -> None:
        store.cache(dict(checker.unsaved.popitem() for _ in range(len(checker.unsaved))), keep_only=keep_only)

    checker, found, remaining = Checker(store.folder, stored), [], clusters(store, rows)
    try:
        for groups in PixelPool().map(
            groups_in, iter(lambda: list(islice(remaining, _CLUSTERS_AT_ONCE)), [])
        ):
            found += groups
            if len(checker.unsaved) >= _SAVED_AT_ONCE:
                save()
        if checker.unsaved and rows is None and not exact:
            save(keep_only=checker.used)
    finally:
        save()
    return [group for _, group in sorted(found, key=lambda one: one[0])]


def _cluster_groups(
    store: Store, checker: Checker, rows: list[int], points: Floats, *, exact: bool
) -> Iterator[tuple[int, Group]]:
    """The groups in one cluster, each with the row of the record to keep."""
    stop_if_abandoned()
    with store.read() as reader:
        records = reader.records_of(rows)
    point_of, row_of = dict(zip(rows, points, strict=True)), {record.id: row for row, record in records}
    alike: dict[bytes, list[Record]] = {}
    for _, record in records:
        alike.setdefault(record.content_hash, []).append(record)
    contents = [
        _Content(present, point_of[row_of[same[0].id]])
        for same in alike.values()
        if (same[1:] or not exact) and (present := distinct_files(checker, same))
    ]
    contents.sort(key=lambda content: _size_rank(content.records[0]), reverse=True)
    for keeper, copies in (
        ((content, []) for content in contents) if exact else _with_copies(checker, contents)
    ):
        if (group := _group(keeper, copies)).copies:
            yield row_of[group.keep.id], group


def _with_copies(
    checker: Checker, contents: list[_Content]
) -> Iterable[tuple[_Content, list[tuple[_Content, Verdict]]]]:
    """Split contents, the largest first, into those to keep and their copies.

    Copies of a copy are not followed, so the frames of a time lapse can't chain into one group.
    """
    neighbours = Neighbours(checker)
    for content in contents:
        neighbours.add(content.records[0], content.point)
    records = neighbours.records
    may_go = np.ones(len(contents), bool)
    keeper_of: dict[int, tuple[int, Verdict]] = {}

    def original_of(place: int) -> tuple[int, dict[int, Verdict]]:
        """Move on to a better copy for as long as there is one, and then give that one's copies."""
        passed = set()
        while True:
            passed.add(place)
            among = may_go.copy()
            among[place] = False
            copies = {}
            for other, verdict in neighbours.copies_of(records[place], contents[place].point, among):
                is_free = other not in passed and other not in keeper_of
                if is_free and _choice(records[place], records[other], verdict)[0]:
                    place = other
                    break
                copies[other] = verdict
            else:
                return place, copies

    for first in range(len(contents)):
        while may_go[first] and first not in keeper_of:
            keeper, copies = original_of(first)
            may_go[keeper] = False
            for place, verdict in copies.items():
                # A small copy can fit two originals that differ in fine print. It goes to the closer one.
                if place not in keeper_of or verdict.excess < keeper_of[place][1].excess:
                    keeper_of[place] = keeper, verdict

    groups: dict[int, list[tuple[_Content, Verdict]]] = {one: [] for one in np.flatnonzero(~may_go).tolist()}
    for place, (keeper, verdict) in sorted(keeper_of.items()):
        groups[keeper].append((contents[place], verdict))
    return ((contents[keeper], copies) for keeper, copies in groups.items())


def _size_rank(record: Record) -> tuple[int, int]:
    return record.width * record.height, record.file_bytes


def _choice(first: Record, second: Record, verdict: Verdict) -> tuple[int, str]:
    """Which of two copies to keep, 0 or 1, and why."""
    if verdict.original is not None:
        return verdict.original, verdict.reason
    # Saving a picture again can make its file larger, so between turned copies the size says nothing.
    if {"mirrored", "turned"} & set(verdict.how) and age_rank(first) != age_rank(second):
        return int(age_rank(second) < age_rank(first)), "it is the oldest file"
    return int(second.file_bytes > first.file_bytes), "it is the largest file"


def _group(keeper: _Content, copies: list[tuple[_Content, Verdict]]) -> Group:
    keep, *same = keeper.records
    listed = [Copy(record, True, ()) for record in same]
    listed += [Copy(record, False, verdict.how) for content, verdict in copies for record in content.records]
    choices = (_choice(keep, content.records[0], verdict) for content, verdict in copies)
    otherwise = "the others are no better" if copies else "the files are identical, and it came first"
    return Group(keep, listed, next((reason for which, reason in choices if which == 0), otherwise))

"""Groups the copies in a collection: signatures propose them, and each is checked against the one to keep."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from lookalike_core.arrays import Ints
from lookalike_core.threads import PixelPool, stop_if_abandoned
from lookalike_indexer.copies.candidates import Candidate, Inspector, extras_in_index
from lookalike_indexer.copies.clusters import clusters
from lookalike_indexer.copies.keeping import IDENTICAL, losses, merits, reason_to_prefer
from lookalike_indexer.copies.neighbours import Neighbours
from lookalike_indexer.copies.reading import Unchecked
from lookalike_indexer.copies.verdicts import Checker
from lookalike_indexer.records import Record
from lookalike_indexer.storage.store import Store
from lookalike_vision import signature
from lookalike_vision.copies.comparing import Verdict

_SAVED_AT_ONCE = 2_000
_CLUSTERS_AT_ONCE = 8
_T = TypeVar("_T")


class Copy(NamedTuple):
    record: Record
    how: tuple[str, ...]
    """How it differs from the record to keep, as in ``Verdict.how``. It is empty for an identical file."""
    has: list[str]
    """What it has that the record to keep lacks, as phrases for people."""

    @property
    def exact(self) -> bool:
        return not self.how


class Group(NamedTuple):
    keep: Record
    """The best picture. Its file exists."""
    copies: list[Copy]
    """Those that can go without loss: exact ones first, then the largest. Each was compared with ``keep``."""
    also_keep: list[Copy]
    """Those that have something which ``keep`` lacks."""
    reason: str
    """Why that one is kept, as a phrase for people, such as "it has the most pixels"."""


class Duplicates(NamedTuple):
    groups: list[Group]
    """In the order in which the records to keep were stored."""
    unchecked: Unchecked


_Identical = list[Candidate]
"""Files that are byte for byte the same, the best to keep first."""


def find_duplicates(store: Store, rows: Ints | None = None, *, exact: bool = False) -> Duplicates:
    """Find the groups of copies, and leave the verdicts in the index's cache.

    Args:
        store: The index.
        rows: Those to look among, ascending, or None for all.
        exact: Whether to list only files that are byte for byte the same.

    Raises:
        AbandonedError: The caller has stopped waiting. The next call goes on from the verdicts so far.
    """

    def stored(key: bytes) -> bytes | None:
        with store.read() as reader:
            return reader.cached(key)

    def groups_in(batch: list[dict[int, bytes]]) -> list[tuple[int, Group]]:
        return [found for cluster in batch for found in groups_in_cluster(cluster)]

    def groups_in_cluster(signatures: dict[int, bytes]) -> Iterator[tuple[int, Group]]:
        """Each with the row of the record to keep."""
        stop_if_abandoned()
        with store.read() as reader:
            records = reader.records_of(list(signatures))
            row_of = {record.id: row for row, record in records}
            signature_of = {record.content_hash: signatures[row] for row, record in records}
            if rows is not None:  # A record outside the filter may need a file that is inside it.
                twins = [row for digest in signature_of for row in reader.rows_with_content(digest).tolist()]
                records = reader.records_of(twins)
            in_index = {record.id: list(extras_in_index(reader, row, record)) for row, record in records}
        candidates = (
            candidate
            for digest, same in _by_hash((record.content_hash, record) for _, record in records).items()
            if same[1:] or not exact
            for candidate in inspector.candidates(same, signature_of[digest], row_of, in_index)
        )
        for group in _groups(checker, candidates, exact=exact):
            yield row_of[group.keep.id], group

    def save(keep_only: set[bytes] | None = None) -> None:
        store.cache(dict(checker.unsaved.popitem() for _ in range(len(checker.unsaved))), keep_only=keep_only)

    checker, found, remaining = Checker(store.folder, stored), [], clusters(store, rows)
    inspector = Inspector(checker)
    batches = iter(lambda: list(islice(remaining, _CLUSTERS_AT_ONCE)), [])
    try:
        for groups in PixelPool().map(groups_in, batches):
            found += groups
            if len(checker.unsaved) >= _SAVED_AT_ONCE:
                save()
        if checker.unsaved and rows is None and not exact:
            save(keep_only=checker.used)
    finally:
        save()
    found.sort(key=lambda one: one[0])
    return Duplicates([group for _, group in found], dict(sorted(checker.unchecked.items())))


def _by_hash(items: Iterable[tuple[bytes, _T]]) -> dict[bytes, list[_T]]:
    grouped: dict[bytes, list[_T]] = {}
    for digest, item in items:
        grouped.setdefault(digest, []).append(item)
    return grouped


def _groups(checker: Checker, candidates: Iterable[Candidate], *, exact: bool) -> Iterator[Group]:
    compared: list[_Identical] = []
    for same in _by_hash((one.header.content_hash, one) for one in candidates).values():
        same.sort(key=lambda one: list(merits(one, IDENTICAL)), reverse=True)
        # A RAW and a picture that was developed from it can't stand in for each other.
        if not exact and same[0].header.format != "raw":
            compared.append(same)
        elif same[1:]:
            yield _group(same, [])
    compared.sort(key=lambda same: (math.prod(same[0].record.size), same[0].record.file_bytes), reverse=True)
    yield from (
        _group(best, copies) for best, copies in _with_copies(checker, compared) if best[1:] or copies
    )


def _with_copies(
    checker: Checker, contents: list[_Identical]
) -> Iterable[tuple[_Identical, list[tuple[_Identical, Verdict]]]]:
    """Split contents, the largest first, into those to keep and their copies.

    Copies of a copy are not followed, so the frames of a time lapse can't chain into one group.
    """
    neighbours, files = Neighbours(checker), [same[0] for same in contents]
    points = signature.points(b"".join(file.signature for file in files))
    for file, point in zip(files, points, strict=True):
        neighbours.add(file.record, point)
    may_go = np.ones(len(contents), bool)
    keeper_of: dict[int, tuple[int, Verdict]] = {}

    def best_copy_of(place: int) -> tuple[int, dict[int, Verdict]]:
        """Move on to a better copy for as long as there is one, and then give that one's copies."""
        passed = set()
        while True:
            passed.add(place)
            among = may_go.copy()
            among[place] = False
            copies = {}
            for other, verdict in neighbours.copies_of(files[place].record, points[place], among):
                is_free = other not in passed and other not in keeper_of
                if is_free and reason_to_prefer(files[other], files[place], verdict):
                    place = other
                    break
                copies[other] = verdict
            else:
                return place, copies

    for first in range(len(contents)):
        while may_go[first] and first not in keeper_of:
            keeper, copies = best_copy_of(first)
            may_go[keeper] = False
            for place, verdict in copies.items():
                # A small copy can fit two originals that differ in fine print. It goes to the closer one.
                if place not in keeper_of or verdict.excess < keeper_of[place][1].excess:
                    keeper_of[place] = keeper, verdict

    groups: dict[int, list[tuple[_Identical, Verdict]]] = {
        one: [] for one in np.flatnonzero(~may_go).tolist()
    }
    for place, (keeper, verdict) in sorted(keeper_of.items()):
        groups[keeper].append((contents[place], verdict))
    return ((contents[keeper], copies) for keeper, copies in groups.items())


def _group(best: _Identical, near: list[tuple[_Identical, Verdict]]) -> Group:
    keep = best[0]
    others = [(file, verdict) for same, verdict in [(best[1:], IDENTICAL), *near] for file in same]
    copies = [Copy(file.record, verdict.how, losses(file, keep, verdict)) for file, verdict in others]
    # The reason to prefer it to another picture says more than the reason to prefer it to its twin.
    others.sort(key=lambda one: not one[1].how)
    reasons = (reason_to_prefer(keep, file, verdict) for file, verdict in others)
    reason = next(filter(None, reasons), "the others are no better")
    also_keep = [copy for copy in copies if copy.has]
    reason += ", but no file has everything" if also_keep else ""
    return Group(keep.record, [copy for copy in copies if not copy.has], also_keep, reason)

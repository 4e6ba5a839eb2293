"""The decide step: which record belongs to which file. Content counts first, and then the path.

1. A file keeps the records at its path if they have its content.
2. Records whose own path no longer has their content move to a file that has it.
3. A file whose records have not moved away, and to which none have moved, was edited: it keeps them.
4. Any other file is new.

This module finds the moves of rule 2. Once they are committed, the other rules need only the path.
"""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.backlog import Arrival, Backlog
from lookalike_indexer.building.workers import Reading, embedded_fields
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.sources.files import read_file
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.sources.walking import File, named_file
from lookalike_indexer.storage.store import Store


class Vacated(NamedTuple):
    """A path that no longer has its record's content."""

    path: bytes
    record: Record
    is_sure: bool
    """False where the file is missing, but its drive may only be offline."""


class Origin(NamedTuple):
    """The vacated path that a file's picture comes from."""

    vacated: Vacated
    is_move: bool
    """Otherwise the file may be a copy: it takes the metadata, and the old record stays."""


def origins(vacated: Sequence[Vacated], files: Sequence[File]) -> dict[bytes, Origin]:
    """Pair the old and the new paths of one content. The result is by new path.

    Among identical files, the very file that was renamed comes first, and then the most alike path.
    """
    if len(vacated) == len(files) == 1 and vacated[0].is_sure:
        return {files[0].path: Origin(vacated[0], is_move=True)}
    renamed = {_identity(file) for file in files} | {(0, file.modified_ns) for file in files}
    moved = [one for one in vacated if one.is_sure or _identity(one.record) in renamed]
    moves = _paired(moved, files)
    taken = {one.path for one in moves.values()}
    copies = _paired(
        [one for one in vacated if one.path not in taken], [file for file in files if file.path not in moves]
    )
    return {path: Origin(one, path in moves) for path, one in (moves | copies).items()}


def find_moves(store: Store, backlog: Backlog, presence: Presence, is_seen: Callable[[int], bool]) -> None:
    """Note in the backlog where each file's records come from.

    Args:
        is_seen: Whether the scan found a row's content at its path.
    """
    for group in backlog.groups():
        content = group[0].reading.content_hash
        with store.read() as reader:
            rows = [row for row in reader.rows_with_content(content).tolist() if not is_seen(row)]
            holders = {record.path: record for _, record in reversed(reader.records_of(rows)) if record.path}
            occupied = reader.records_at([arrival.file.path for arrival in group] if holders else [])
        vacated = sorted(_vacated(holders, backlog, presence), key=lambda one: one.path)
        if not vacated:
            continue
        homeless = [
            arrival
            for arrival in group
            if all(record.content_hash != content for _, record in occupied.get(arrival.file.path, ()))
        ]
        homeless.sort(key=lambda arrival: arrival.file.path in occupied)  # Rather move than overwrite.
        found = origins(vacated, [arrival.file for arrival in homeless])
        for arrival in homeless:
            match found.get(path := arrival.file.path):
                case Origin(old, is_move=True):
                    backlog.decide(path, source=old.path)
                case Origin(old):
                    backlog.decide(path, borrowed=old.record.given)
                case None:
                    backlog.decide(path)


def _vacated(holders: dict[bytes, Record], backlog: Backlog, presence: Presence) -> Iterator[Vacated]:
    for path, record in holders.items():
        if (content := backlog.content_at(path)) is None:
            state = presence.of(record).state
            if state in (State.GONE, State.DOUBTFUL):
                yield Vacated(path, record, is_sure=state is State.GONE)
            elif state is State.PRESENT and (arrival := _if_changed(path, record)):
                backlog.put(arrival)  # Half of a swap may lie outside the named paths.
                yield Vacated(path, record, is_sure=True)
        elif content != record.content_hash:
            yield Vacated(path, record, is_sure=True)


def _if_changed(path: bytes, record: Record) -> Arrival | None:
    """An indexed file that the scan has not read, if it turns out to have other content now."""
    file = named_file(path)
    if not isinstance(file, File) or file.stamp == record.stamp != 0:
        return None
    try:
        data = read_file(path, file.size)
        reading = Reading(content_hash(data), embedded_fields(file, data), None)
    except (OSError, InvalidInputError):
        return None
    return (
        Arrival(replace(file, root=record.root), reading)
        if reading.content_hash != record.content_hash
        else None
    )


def _paired(vacated: Sequence[Vacated], files: Sequence[File]) -> dict[bytes, Vacated]:
    """By ever weaker evidence: the same inode, a shorter and shorter common end of the path, the order."""
    pairs: dict[bytes, Vacated] = {}
    old, new = list(vacated), list(files)
    deepest = min(max((one.path.count(b"/") for one in side), default=0) for side in (old, new))
    keys: list[Callable[[Record | File], Hashable]] = [
        partial(_evidence, ends=ends, inode=True) for ends in (1, 0)
    ]
    keys += [partial(_evidence, ends=ends, inode=False) for ends in range(deepest, -1, -1)]
    for key in keys:
        waiting: dict[Hashable, list[Vacated]] = {}
        for one in reversed(old):
            waiting.setdefault(key(one.record), []).append(one)
        waiting.pop(None, None)
        for file in new:
            if candidates := waiting.get(key(file)):
                pairs[file.path] = candidates.pop()
        taken = {one.path for one in pairs.values()}
        old, new = (
            [one for one in old if one.path not in taken],
            [one for one in new if one.path not in pairs],
        )
        if not (old and new):
            break
    return pairs


def _evidence(file: Record | File, *, ends: int, inode: bool) -> Hashable:
    """The last ``ends`` names of a path, and on request the file's identity. None if that is not known."""
    if inode and not file.inode:
        return None
    names = (file.path or b"").split(os.fsencode(os.sep))[-ends:] if ends else []
    return *names, _identity(file) if inode else None


def _identity(file: Record | File) -> tuple[int, int]:
    """What a rename keeps and a copy does not. The time guards against an inode that is used again."""
    return file.inode, file.modified_ns

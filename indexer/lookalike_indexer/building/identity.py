"""The decide step: which record belongs to which file. The picture counts first, and then the path.

1. A file keeps the records at its path if they have its content.
2. Records whose own path no longer has their content move to a file that has it, or else to one with the very
   same pixels, as after a rename and a change of tags.
3. A file whose records have not moved away, and to which none have moved, was edited: it keeps them.
4. Any other file is new.

This module finds the moves of rule 2. Once they are committed, the other rules need only the path.
"""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.backlog import Arrival, Backlog, Origin
from lookalike_indexer.building.workers import Reading, stored_columns
from lookalike_indexer.describing import ComputedColumns
from lookalike_indexer.records import Record, content_hash, path_text
from lookalike_indexer.records.metadata import field_key
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.sources.files import embedded_fields, read_file
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.sources.walking import File, named_file
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store


class Vacated(NamedTuple):
    """A path that no longer has its record's picture."""

    path: bytes
    record: Record
    is_sure: bool
    """False where the file is missing, but its drive may only be offline."""


def may_have_moved(reader: Reader, arrival: Arrival, first_row: int) -> bool:
    """Whether a file's records depend on the rest of the scan.

    They do if it has replaced another picture at its path, or shows one that a row below ``first_row`` has.
    """
    content, computed = arrival.reading.content_hash, arrival.reading.computed
    held = reader.find_files(arrival.file.path)
    if not (held or first_row) or (held and reader.record(held[0][0]).content_hash == content):
        return False
    if (reader.rows_with_content(content) < first_row).any():
        return True
    if held:
        # New tags on the same pixels are stored at once, so that a kill loses little of a mass retagging.
        return not (computed and computed.has_pixels_of(ComputedColumns.stored(reader, held[0][0])))
    signature = computed and computed.columns.get(SIGNATURE)
    return bool(signature and (reader.rows_with_signature(signature) < first_row).any())


def find_moves(store: Store, backlog: Backlog, presence: Presence, is_seen: Callable[[int], bool]) -> None:
    """Note in the backlog where each file's records come from.

    Args:
        is_seen: Whether the scan found a row's picture at its path.
    """
    for content, group in backlog.groups("content"):
        with store.read() as reader:
            rows = [row for row in reader.rows_with_content(content).tolist() if not is_seen(row)]
            holders = _by_path(reader, rows)
            occupied = reader.records_at([arrival.file.path for arrival in group] if holders else [])
        homeless = [
            arrival.file
            for arrival in group
            if all(record.content_hash != content for _, record in occupied.get(arrival.file.path, ()))
        ]
        homeless.sort(key=lambda file: file.path in occupied)  # Rather move than overwrite.
        _pair(backlog, list(_vacated(holders, backlog, presence)), homeless)
    for signature, group in backlog.groups("signature"):
        with store.read() as reader:
            rows = [row for row in reader.rows_with_signature(signature).tolist() if not is_seen(row)]
            retagged = list(_with_same_pixels(reader, backlog, rows, group))
        for holders, homeless in retagged:
            _pair(backlog, list(_vacated(holders, backlog, presence, look_for_swaps=False)), homeless)
    for arrival in backlog.with_origin():
        with store.read() as reader:
            if arrival.origin and _is_new_photo_of_another(reader, backlog, arrival.file, arrival.origin):
                backlog.decide(arrival.file.path, arrival.origin._replace(how="merge"))


def _by_path(reader: Reader, rows: Sequence[int]) -> dict[bytes, Record]:
    """The first record of each file."""
    return {record.path: record for _, record in reversed(reader.records_of(rows)) if record.path}


def _with_same_pixels(
    reader: Reader, backlog: Backlog, rows: list[int], group: list[Arrival]
) -> Iterator[tuple[dict[bytes, Record], list[File]]]:
    """Among the files and rows of one signature, those of each picture that no move has claimed yet."""

    def stays(row: int, arrival: Arrival | None) -> bool:
        """Whether a row's path still shows its pixels."""
        shown = arrival and (arrival.reading.computed or stored_columns(reader, arrival.reading.content_hash))
        return bool(arrival) and (not shown or shown.has_pixels_of(ComputedColumns.stored(reader, row)))

    pictures: dict[Hashable, tuple[ComputedColumns, list[File]]] = {}
    for arrival in group if rows else ():
        file, (content, _, computed), origin = arrival
        held = [] if backlog.is_source(file.path) else reader.find_files(file.path)
        computed = computed or stored_columns(reader, content)
        if computed and not origin and not any(stays(row, arrival) for row, _, _ in held):
            pictures.setdefault(computed.pixel_keys[0], (computed, []))[1].append(file)
    left: dict[Hashable, list[int]] = {}
    for row, record in reader.records_of(rows) if pictures else ():
        if record.path and not backlog.is_source(record.path) and not stays(row, backlog.at(record.path)):
            left.setdefault(ComputedColumns.stored(reader, row).pixel_keys[0], []).append(row)
    for computed, files in pictures.values():
        yield _by_path(reader, sorted(row for key in computed.pixel_keys for row in left.get(key, ()))), files


def _vacated(
    holders: dict[bytes, Record], backlog: Backlog, presence: Presence, *, look_for_swaps: bool = True
) -> Iterator[Vacated]:
    for path, record in sorted(holders.items()):
        if not look_for_swaps and backlog.is_source(path):
            continue
        if (arrival := backlog.at(path)) is None:
            state = presence.of(record).state
            if state in (State.GONE, State.DOUBTFUL):
                yield Vacated(path, record, is_sure=state is State.GONE)
            elif look_for_swaps and state is State.PRESENT and (arrival := _if_changed(path, record)):
                backlog.put(arrival)  # Half of a swap may lie outside the named paths.
                yield Vacated(path, record, is_sure=True)
        elif arrival.reading.content_hash != record.content_hash:
            yield Vacated(path, record, is_sure=True)


def _pair(backlog: Backlog, vacated: Sequence[Vacated], files: Sequence[File]) -> None:
    """Give the new paths of one picture their origins among its old ones.

    Among identical files, the very file that was renamed comes first, and then the most alike path.
    """
    if not vacated:
        return
    renamed = {_identity(file) for file in files} | {(0, file.modified_ns) for file in files}
    moves = _paired([one for one in vacated if one.is_sure or _identity(one.record) in renamed], files)
    taken = {one.path for one in moves.values()}
    copies = _paired(
        [one for one in vacated if one.path not in taken], [file for file in files if file.path not in moves]
    )
    for file in files:
        old = moves.get(file.path) or copies.get(file.path)
        how: Literal["move", "copy"] = "move" if file.path in moves else "copy"
        backlog.decide(file.path, old and Origin(how, old.path, old.record.content_hash, old.record.id))


def _is_new_photo_of_another(reader: Reader, backlog: Backlog, file: File, origin: Origin) -> bool:
    """Whether a picture that was moved over an indexed file counts as an edit of that file.

    It does not if it is one of a renumbering, if a catalogue has named it, or if it is another thing of the
    same kind: one that has all the overwritten record's fields, with other values.
    """
    if origin.how != "move" or backlog.is_source(file.path):
        return False
    at = reader.records_at([file.path, origin.path])
    overwritten, moved = at.get(file.path, ()), [record for _, record in at.get(origin.path, ())]
    follower = backlog.at(origin.path)
    if not overwritten or len(moved) != 1 or (follower and follower.origin):
        return False
    name = path_text(os.path.basename(origin.path))
    if not (moved[0].id.endswith(name) or moved[0].id == os.path.splitext(name)[0]):
        return False
    fields = {field_key(name): value for name, value in moved[0].given.items()}
    theirs = [{field_key(name): value for name, value in record.given.items()} for _, record in overwritten]
    return not any(one.keys() <= fields.keys() and fields | one != fields for one in theirs)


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
    is_changed = reading.content_hash != record.content_hash
    return Arrival(replace(file, root=record.root), reading) if is_changed else None


def _paired(vacated: Sequence[Vacated], files: Sequence[File]) -> dict[bytes, Vacated]:
    """By ever weaker evidence: the same inode, a shorter and shorter common end of the path, the order."""
    if len(vacated) == len(files) == 1:
        return {files[0].path: vacated[0]}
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
        old = [one for one in old if one.path not in taken]
        new = [one for one in new if one.path not in pairs]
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
    """Inode and modification time, which a rename keeps. The time guards against a reused inode."""
    return file.inode, file.modified_ns

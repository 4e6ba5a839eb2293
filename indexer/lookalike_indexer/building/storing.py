"""Turns the files that a build has read into changes, and counts what became of them.

The changes are decided inside their transaction, since other processes may write too.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building import identity
from lookalike_indexer.building.backlog import Arrival, Origin
from lookalike_indexer.building.destination import Destination, NotSentError
from lookalike_indexer.building.labels import Label, Labeller
from lookalike_indexer.building.links import LinkTargets
from lookalike_indexer.building.summary import Summary, Tally
from lookalike_indexer.building.workers import stored_columns
from lookalike_indexer.filters import LATITUDE, LONGITUDE
from lookalike_indexer.records import Record, check_id, path_text
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.sources.walking import Failure, File
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.writing.changes import Change, Source
from lookalike_indexer.writing.commit import Refused, Status

_POSITION = LATITUDE, LONGITUDE


class IdTakenError(InvalidInputError):
    """Another record has the id that a file should get."""


class _Plan(NamedTuple):
    """A change that is still to get its file's picture and source, and the record that it is for."""

    change: Change
    record: Record | None


class Storer:
    """Stores one build's files.

    Attributes:
        first_row: Rows from this one on were written since the build began.
        left_behind: The rows and former state of the records that have taken another file for their own.
        overwritten: The paths at which records may be left without a file, since one was moved over another.
    """

    def __init__(
        self,
        destination: Destination,
        labeller: Labeller,
        presence: Presence,
        gps: bool | None,
        summary: Summary,
        fail: Callable[[File, Exception], None],
    ) -> None:
        self._destination, self._labeller, self._presence = destination, labeller, presence
        self._gps, self._summary, self._fail = gps, summary, fail
        self.tally = Tally(summary, has_catalog=labeller.catalog is not None)
        self._link_targets = LinkTargets()
        self._updated_with_product: set[str] = set()
        self.left_behind: list[tuple[int, Record]] = []
        self.overwritten: list[bytes] = []
        with destination.store.read() as reader:
            self.settings, self.first_row = reader.settings, reader.next_row

    def put(self, batch: Sequence[Arrival], *, decided: bool) -> list[tuple[Arrival, Failure | None]]:
        """Store files at their paths, in one commit.

        Args:
            decided: Whether all moves have been committed. Until then, only those files are stored whose
                identity no other file can change.

        Returns:
            The files that have to wait, each with the failure that it has if nothing changes. Those without
            a failure wait for the decision or, after it, to be described.
        """
        waiting: list[tuple[Arrival, Failure | None]] = []
        stored: list[tuple[Arrival, list[Change]]] = []

        def decide(reader: Reader) -> Iterator[list[Change]]:
            for arrival in batch:
                try:
                    if (changes := self._changes(reader, arrival, decided)) is None:
                        waiting.append((arrival, None))
                    else:
                        stored.append((arrival, changes))
                        yield changes
                except IdTakenError as error:
                    waiting.append((arrival, Failure.of(arrival.file.path, error)))
                except InvalidInputError as error:
                    self._fail(arrival.file, error)

        outcomes = self._destination.commit(decide, self.settings) if batch else []
        for (arrival, changes), outcome in zip(stored, outcomes, strict=True):
            if isinstance(outcome, Refused):
                self._fail(arrival.file, outcome)
            else:
                self._count(arrival, {one.new_id or one.id for one in changes if one.source}, outcome)
        return waiting

    def move(self, arrivals: Sequence[Arrival]) -> None:
        """Take records to their new paths, all at once. ``put`` then labels and counts them."""
        [outcome] = self._destination.commit(lambda reader: [self._moves(reader, arrivals)])
        # Where a server has refused the moves, it refuses each file's next change too, and that is listed.
        if isinstance(outcome, Refused) and not isinstance(outcome, NotSentError):
            raise InvalidInputError(f"files that were moved keep their old records for now: {outcome}")

    def _moves(self, reader: Reader, arrivals: Sequence[Arrival]) -> list[Change]:
        moves = [(arrival, arrival.origin) for arrival in arrivals if arrival.origin]
        at = reader.records_at(
            [path for arrival, origin in moves for path in (origin.path, arrival.file.path)]
        )
        wanted: dict[int, tuple[Record, str, Source]] = {}
        filled = set()
        for arrival, origin in moves:
            held = [one for one in at.get(origin.path, ()) if one[1].content_hash == origin.content_hash]
            for (row, record), id in zip(held, self._labeller.ids(arrival.file, held), strict=True):
                source = self._source(arrival, record)
                if origin.content_hash != arrival.reading.content_hash:  # It is still to get the new content.
                    source = replace(source, stamp=0)
                wanted[row] = record, id, source
                filled.add(arrival.file.path)
        claimed = {id for _, id, _ in wanted.values()}
        for path in filled:
            for row, record in at.get(path, ()):
                if row not in wanted:  # Its picture is nowhere now. It waits at a path without a file.
                    self.overwritten.append(aside := path + b".overwritten")
                    id = path_text(aside) if record.id in claimed else record.id
                    wanted[row] = record, id, replace(Source.of(record), path=aside, stamp=0)

        taken = {id for record, id, _ in wanted.values() if id == record.id}

        def is_free(id: str) -> bool:
            return id not in taken and ((holder := reader.find(id)) is None or holder in wanted)

        changes = []
        for record, id, source in wanted.values():
            if id == record.id:
                changes.append(Change(id, source=source))
            else:
                taken.add(id := id if is_free(id) else next(filter(is_free, _path_ids(source.path or b""))))
                changes.append(Change(record.id, source=source, new_id=id, product=""))
        return changes

    def _changes(self, reader: Reader, arrival: Arrival, decided: bool) -> list[Change] | None:
        """The changes to a file's records, or None if it has to wait."""
        file, (content, _, computed), origin = arrival
        if not decided and identity.may_have_moved(reader, arrival, self.first_row):
            return None
        held = [(row, reader.record(row)) for row, _, _ in reader.find_files(file.path)]
        plans: list[_Plan] = []
        for label in self._labeller.labels(reader, file, held):
            has_its_id = label.record is not None and label.record.id == label.id
            if has_its_id or (holder := reader.find(check_id(label.id))) is None:
                plans.append(self._plan(label, origin))
            elif decided:
                plans += self._plans_for_taken_id(reader, arrival, label, holder)
            else:
                return None
        for change, record in plans:
            change.source = self._source(arrival, record)
            if computed or record is None or record.content_hash != content:
                change.picture = computed = computed or stored_columns(reader, content)
                if computed is None:
                    return None
        return [one for change, _ in plans for one in self._labeller.with_product(reader, change)]

    def _plan(self, label: Label, origin: Origin | None) -> _Plan:
        change = label.change()
        if origin and origin.how == "merge":
            change.inherits, change.absorbs = origin.id, True
            self.overwritten.append(origin.path)
        elif origin and origin.how == "copy" and not label.record:
            change.inherits = origin.id
        return _Plan(change, label.record)

    def _plans_for_taken_id(self, reader: Reader, arrival: Arrival, label: Label, row: int) -> list[_Plan]:
        """The record that has the label's id takes the file for its picture, and so keeps its fields."""
        holder, own, path = reader.record(row), label.record, arrival.file.path
        change = label._replace(record=None, dropped=()).change()
        if not own and label.id == path_text(path) and self._has_another_file(holder):
            # The holder was once indexed through a link that led to its file, and that leads here now.
            change.id = next(id for id in _path_ids(path) if reader.find(id) is None)
            return [_Plan(change, None)]
        self._require_may_continue(holder, arrival, label)
        self.left_behind.append((row, holder))
        if own is None:
            return [_Plan(change, holder)]
        if not own.given or own.id == path_text(path):  # The file's own record stood for nothing else.
            change.inherits, change.absorbs = own.id, True
        return [_Plan(Change(own.id), own), _Plan(change, holder)]

    def _has_another_file(self, record: Record) -> bool:
        return bool(record.path) and self._presence.of(record).state is State.PRESENT

    def _require_may_continue(self, holder: Record, arrival: Arrival, label: Label) -> None:
        """Raises ``IdTakenError`` unless a record may take a file.

        It may if a metadata file gives its id to the file, and its old file is gone or lies below the build's
        paths. It also may if its file is gone from the same folder, as when a.jpg becomes a.png, if it has
        only the caller's vectors, or if it is an upload of this very file.
        """
        catalog, is_same = self._labeller.catalog, holder.content_hash == arrival.reading.content_hash
        if not holder.path:
            if holder.has_picture and not is_same and holder.synced_path != arrival.file.path:
                raise IdTakenError(
                    f"its id {label.id!r} belongs to an uploaded picture: choose ids that differ"
                )
            return
        state = self._presence.of(holder).state
        if is_same and state in (State.GONE, State.DOUBTFUL):
            return
        if catalog and catalog.gives(label.id):
            if state is State.GONE or self._presence.is_below_roots(holder.path):
                return
        elif state is State.GONE and os.path.dirname(holder.path) == os.path.dirname(arrival.file.path):
            return  # Such as a picture that was saved in another format.
        remedy = {
            State.GONE: ", which is gone: prune or delete its record",
            State.PRESENT: ": choose ids that differ",
        }.get(state, ", which may only be offline: delete or repoint its record, or choose ids that differ")
        raise IdTakenError(f"its id {label.id!r} belongs to {path_text(holder.path)}{remedy}")

    def _source(self, arrival: Arrival, before: Record | None) -> Source:
        file, embedded = arrival.file, arrival.reading.embedded
        gps = bool(before and before.gps) if self._gps is None else self._gps
        return Source(
            path=file.path,
            link_target=self._link_targets.of(file.path),
            modified_ns=file.modified_ns,
            depth=max(file.depth, before.depth if before and before.path == file.path else 0),
            stamp=file.stamp,
            device=file.device,
            inode=file.inode,
            gps=gps,
            embedded={name: value for name, value in embedded.items() if gps or name not in _POSITION},
        )

    def _count(self, arrival: Arrival, own_ids: set[str], outcome: dict[str, Status]) -> None:
        is_moved = bool(arrival.origin and arrival.origin.how == "move")
        for id, status in outcome.items():
            if status == "removed":
                self.tally.count([id], status)
            elif id not in own_ids:  # Another photo of the product. It is counted with its own file.
                self._updated_with_product.update([id] if status == "updated" else [])
            elif status != "added" and (is_moved or id in self._updated_with_product):
                self.tally.count([id], "updated")
                self._summary.moved += is_moved
            else:
                self.tally.count([id], status)


def _path_ids(path: bytes) -> Iterator[str]:
    """Ids for a record that can't have the one it should."""
    yield path_text(path)
    yield from (f"{path_text(path)}#{number}" for number in count(2))

"""The commit step: all that a build writes, apart from pruning.

Each call is one transaction, which looks at the records afresh, since other processes may write too.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.backlog import Arrival
from lookalike_indexer.building.labels import Label, Labeller
from lookalike_indexer.building.summary import Summary
from lookalike_indexer.building.workers import stored_description
from lookalike_indexer.describing import ComputedColumns
from lookalike_indexer.metadata_files.catalog import without_product
from lookalike_indexer.records import Record, check_id, path_text
from lookalike_indexer.sources.presence import Presence, State
from lookalike_indexer.sources.walking import Failure
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer

_POSITION = ("latitude", "longitude")


class IdTakenError(InvalidInputError):
    """Another record has the id that a file should get."""


class _Handover(NamedTuple):
    """How a record gives up its id."""

    row: int
    record: Record
    is_succeeded: bool
    """Whether the file's record continues it, with its metadata. Otherwise it stays under another id."""


class Committer:
    def __init__(
        self, store: Store, labeller: Labeller, presence: Presence, gps: bool | None, summary: Summary
    ) -> None:
        self._store, self._labeller, self._presence = store, labeller, presence
        self._gps, self._summary = gps, summary
        with store.read() as reader:
            self.settings = reader.settings
            self.first_row = reader.next_row
            """Rows from this one on were added since the build began."""

    def put(self, batch: Sequence[Arrival], *, decided: bool) -> list[tuple[Arrival, Failure | None]]:
        """Store files at their paths, and count them.

        Args:
            decided: Whether all moves have been committed. Until then, only those files are stored whose
                identity no other file can change.

        Returns:
            The files that have to wait, each with the failure that it has if nothing changes. Those without
            a failure wait for the decision or, after it, for a description.
        """
        waiting: list[tuple[Arrival, Failure | None]] = []
        if not batch:
            return waiting
        with self._store.write() as writer:
            writer.require_columns(self.settings)
            for arrival in batch:
                if not decided and self._may_have_moved(writer, arrival):
                    waiting.append((_without_stored_description(writer, arrival), None))
                    continue
                try:
                    if not self._put(writer, arrival, decided):
                        waiting.append((arrival, None))
                except IdTakenError as error:
                    waiting.append((arrival, Failure.of(arrival.file.path, error)))
                except InvalidInputError as error:
                    self._summary.failed.append(Failure.of(arrival.file.path, error))
        return waiting

    def move(self, arrivals: Sequence[Arrival]) -> None:
        """Take records to their new paths, all at once. ``put`` then labels and counts them."""
        with self._store.write() as writer:
            at = writer.records_at([path for one in arrivals for path in (one.source or b"", one.file.path)])
            moves: dict[int, tuple[Record, Arrival, str]] = {}
            for arrival in arrivals:
                file, reading, source, _ = arrival
                held = [
                    one for one in at.get(source or b"", ()) if one[1].content_hash == reading.content_hash
                ]
                for (row, record), id in zip(held, self._labeller.ids(file, held), strict=True):
                    moves[row] = record, arrival, id
            for path in {arrival.file.path for _, arrival, _ in moves.values()}:
                for row, _ in at.get(path, ()):
                    if row not in moves:  # Its picture was overwritten, and is nowhere else.
                        writer.delete(row)
                        self._summary.removed += 1

            taken = {id for record, _, id in moves.values() if id == record.id}

            def is_free(id: str) -> bool:
                return id not in taken and ((holder := writer.find(id)) is None or holder in moves)

            for row, (record, arrival, id) in moves.items():
                if id != record.id:
                    taken.add(
                        id := id if is_free(id) else next(filter(is_free, _path_ids(arrival.file.path)))
                    )
                writer.rewrite(row, replace(record, id=id, **self._place(arrival, record)))

    def _may_have_moved(self, reader: Reader, arrival: Arrival) -> bool:
        """Whether a file has replaced other content at its path, or is new but has content that is known."""
        content = arrival.reading.content_hash
        if found := reader.find_files(arrival.file.path):
            return reader.record(found[0][0]).content_hash != content
        rows = reader.rows_with_content(content) if self.first_row else None
        return rows is not None and bool(len(rows) and rows[0] < self.first_row)

    def _put(self, writer: Writer, arrival: Arrival, decided: bool) -> bool:
        """Store a file's records, unless it has to wait."""
        file, reading = arrival.file, arrival.reading
        held = [(row, writer.record(row)) for row, _, _ in writer.find_files(file.path)]
        labels = self._labeller.labels(file, held)
        handovers = {}
        for label in labels:
            if (holder := writer.find(check_id(label.id))) not in (None, label.row):
                if not decided:
                    return False
                handovers[label.id] = self._handover(writer, arrival, label, holder)
        description = reading.description
        is_stored = all(
            label.record and label.record.content_hash == reading.content_hash for label in labels
        )
        if not (
            is_stored or description or (description := stored_description(writer, reading.content_hash))
        ):
            return False
        for label in labels:
            handover = handovers.get(label.id)
            self._write(
                writer, arrival, self._take_over(writer, label, handover) if handover else label, description
            )
        return True

    def _handover(self, reader: Reader, arrival: Arrival, label: Label, row: int) -> _Handover:
        """Whether and how the record in ``row`` gives its id to a file. docs/indexing.md lists the cases."""
        holder, catalog = reader.record(row), self._labeller.catalog
        if not holder.has_picture and label.record is None:
            return _Handover(row, holder, is_succeeded=True)  # Its vectors came before its picture.
        if not holder.path:
            held = "an uploaded picture" if holder.has_picture else "a record of vectors"
            raise IdTakenError(f"its id {label.id!r} belongs to {held}: choose ids that differ")
        state, is_new = self._presence.of(holder).state, label.record is None
        is_missing = state in (State.GONE, State.DOUBTFUL)
        if is_missing and holder.content_hash == arrival.reading.content_hash:
            return _Handover(row, holder, is_new)
        if catalog and catalog.gives(label.id):
            if state is State.GONE or self._presence.is_below_roots(holder.path):
                is_spare = is_missing or self._labeller.only_listed or len(reader.find_files(holder.path)) > 1
                return _Handover(row, holder, is_new and is_spare)
        elif state is State.GONE and os.path.dirname(holder.path) == os.path.dirname(arrival.file.path):
            return _Handover(row, holder, is_new)  # Such as a picture that was saved in another format.
        remedy = {
            State.GONE: ", which is gone: prune or delete its record",
            State.PRESENT: ": choose ids that differ",
        }.get(state, ", which may only be offline: delete or repoint its record, or choose ids that differ")
        raise IdTakenError(f"its id {label.id!r} belongs to {path_text(holder.path)}{remedy}")

    def _take_over(self, writer: Writer, label: Label, handover: _Handover) -> Label:
        row, holder, is_succeeded = handover
        if is_succeeded:
            return label._replace(row=row, record=holder, given=label.over(holder.given))
        spare_id = next(id for id in _path_ids(holder.path or b"") if writer.find(id) is None)
        writer.rewrite(row, replace(holder, id=spare_id, given=without_product(holder.id, holder.given)))
        return label

    def _write(
        self, writer: Writer, arrival: Arrival, label: Label, description: ComputedColumns | None
    ) -> None:
        """Without a description, the label's record shows this picture already."""
        before = label.record
        given = label.over(arrival.borrowed) if arrival.borrowed and not before else label.given
        place = self._place(arrival, before)
        if description:
            record = description.record(label.id, given, **place)
            writer.put(label.row, record, description.columns)
        else:
            assert before is not None
            if (record := replace(before, id=label.id, given=given, **place)) != before:
                writer.put(label.row, record, {})
        if before is None:
            self._summary.added += 1
        elif arrival.source is None and _visible(before) == _visible(record):
            self._summary.unchanged += 1
        else:
            self._summary.updated += 1
            self._summary.moved += arrival.source is not None

    def _place(self, arrival: Arrival, before: Record | None) -> dict[str, Any]:
        """The fields of a record that come from its file."""
        file, embedded = arrival.file, arrival.reading.embedded
        gps = bool(before and before.gps) if self._gps is None else self._gps
        return {
            "path": file.path,
            "modified_ns": file.modified_ns,
            "embedded": {name: value for name, value in embedded.items() if gps or name not in _POSITION},
            "depth": max(file.depth, before.depth if before and before.path == file.path else 0),
            "stamp": file.stamp,
            "gps": gps,
            "device": file.device,
            "inode": file.inode,
        }


def _without_stored_description(reader: Reader, arrival: Arrival) -> Arrival:
    """The backlog need not hold what the index does."""
    if len(reader.rows_with_content(arrival.reading.content_hash)):
        return Arrival(arrival.file, arrival.reading._replace(description=None))
    return arrival


def _visible(record: Record) -> tuple[object, ...]:
    return record.id, record.content_hash, record.path, record.given, record.embedded


def _path_ids(path: bytes) -> Iterator[str]:
    """Ids for a record that can't have the one it should."""
    yield path_text(path)
    yield from (f"{path_text(path)}#{number}" for number in count(2))

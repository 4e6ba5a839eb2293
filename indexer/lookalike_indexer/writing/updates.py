"""Changes to the fields of stored records, and deletes: by id, or by a filter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.notices import mistaken_exception
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.records import Record, metadata
from lookalike_indexer.storage.listing import Span, listed
from lookalike_indexer.storage.matching import matches_of
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.writing.changes import Change
from lookalike_indexer.writing.commit import Outcome, accepted, commit

RECORDS_IN_A_COMMIT = 5_000
"""LMDB copies each page that a transaction changes, so one large delete or update could double the file."""


def update_metadata(store: Store, id: str, set: Mapping[str, Any], remove: Iterable[str]) -> Record:
    """Returns the changed record: for a product whose main photo is not indexed, that of another photo."""
    change, changed = Change(id, metadata.checked(set), tuple(remove)), []

    def decide(reader: Reader) -> Iterator[list[Change]]:
        yield [change]
        row = reader.find(id)
        changed.extend(reader.records_of(reader.rows_of_product(id).tolist() if row is None else [row]))

    accepted(commit(store, decide)[0])
    return changed[0][1]


def update_matching(store: Store, where: Filter | str, set: Mapping[str, Any], remove: Iterable[str]) -> int:
    """Change the fields of the records that pass a filter. Returns how many records changed."""
    change = Change("", metadata.checked(set), tuple(remove))
    if not (change.set or change.remove):
        raise InvalidInputError("name a field to set or to remove")
    return _change_matching(store, checked_filter(where), change)


def delete(store: Store, ids: Sequence[str], where: Filter | str | None) -> int:
    """Remove records, and return how many there were. Ids go in one commit, a filter's matches in several."""
    if ids and where is not None:
        raise InvalidInputError("delete by ids or by a filter, not by both")
    if where is not None:
        return _change_matching(store, checked_filter(where), Change("", delete=True))
    return _count_changed(commit(store, lambda _: ([Change(id, delete=True)] for id in ids)))


def _change_matching(store: Store, where: Filter, change: Change) -> int:
    """A record is changed only if it matches at that moment. Those that are added after the start stay."""
    with store.read() as reader:
        matches, generation, span = matches_of(reader, where), reader.generation, Span(0, reader.next_row)
        if not matches.count:
            return 0
        deletes_all = change.delete and matches.count == reader.count()
        if notice := mistaken_exception(reader, where, matches_all=deletes_all):
            raise InvalidInputError(
                f"nothing was {'removed' if change.delete else 'changed'}, since the filter may not spare"
                f" what it is meant to: {notice}"
            )

    def decide(reader: Reader) -> list[list[Change]]:
        nonlocal matches, generation, span
        if reader.generation != generation + 1:  # Someone else has written since.
            matches, generation = matches_of(reader, where), reader.generation - 1
        batch = list(islice(listed(reader, span, matches.passing), RECORDS_IN_A_COMMIT))
        is_last = len(batch) < RECORDS_IN_A_COMMIT
        span = span._replace(start=span.stop if is_last else batch[-1][0] + 1)
        return [[replace(change, id=record.id)] for _, record in batch]

    changed = 0
    while span.start < span.stop:
        changed += (count := _count_changed(commit(store, decide)))
        generation += bool(count)  # A commit that changes nothing takes no number.
    return changed


def _count_changed(outcomes: Iterable[Outcome]) -> int:
    return sum(status != "unchanged" for outcome in outcomes for status in accepted(outcome).values())

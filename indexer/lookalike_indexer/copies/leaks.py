"""Finds the pictures of one set that are copies or edits of pictures in another."""

from collections.abc import Iterator
from typing import NamedTuple

from lookalike_core.errors import InvalidInputError, NotFoundError, UnreadablePictureError
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.copies.matching import find_matches
from lookalike_indexer.copies.reading import Unchecked, read_current
from lookalike_indexer.filters import Filter
from lookalike_indexer.queries import RunMany
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.matching import matches_of
from lookalike_indexer.storage.store import Store

_MATCHES_EACH = 100


class Leak(NamedTuple):
    first: Record
    second: Record
    score: float


def find_leaks(
    store: Store,
    run_many: RunMany,
    first: Filter | str | None,
    second: Filter | str | None,
    *,
    one_way: bool = False,
) -> Iterator[Leak | Unchecked]:
    """Match each picture of either set against the other set, since either may hold the original.

    Yields:
        Each pair once, as it is found. At the end come the records that could not be checked, if any.

    Raises:
        InvalidInputError: A filter is not valid, or no record passes it.
    """
    if first is None or second is None:
        raise InvalidInputError("give a filter for each of the two sets")
    with store.read() as reader:
        first_rows, second_rows = (matches_of(reader, where).rows().tolist() for where in (first, second))
    for name, rows in (("first", first_rows), ("second", second_rows)):
        if not rows:
            raise InvalidInputError(f"the {name} set is empty: name an indexed folder, or a filter that fits")
    unchecked: Unchecked = {}
    reported: set[frozenset[str]] = set()
    for rows, among in [(first_rows, second), (second_rows, first)][: 1 if one_way else 2]:
        for record, data in _files(store, rows, unchecked):
            found = find_matches(store, run_many, data, where=among, k=_MATCHES_EACH, own_id=record.id)
            unchecked |= found.unchecked
            for match in found.matches:
                if (ids := frozenset((record.id, match.id))) not in reported:
                    reported.add(ids)
                    pair = (record, match.record) if rows is first_rows else (match.record, record)
                    yield Leak(*pair, match.location.score)
    if unchecked:
        yield unchecked


def _files(store: Store, rows: list[int], unchecked: Unchecked) -> Iterator[tuple[Record, bytes]]:
    """The rows' records with their files. Unreadable ones are added to ``unchecked``."""
    for row in rows:
        stop_if_abandoned()
        with store.read() as reader:
            if not (reader.has(row) and (record := reader.record(row)).has_picture):
                continue
            signature = reader.code(SIGNATURE, row)
        try:
            yield record, read_current(store.folder, record, signature)
        except (NotFoundError, UnreadablePictureError) as error:
            unchecked[record.id] = str(error)

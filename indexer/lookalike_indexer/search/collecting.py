"""Step 4 of a search: from ranked rows to hits, leaving out what the query does not want twice or at all."""

from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np

from lookalike_core import memory
from lookalike_core.arrays import Ints
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.copies.collapsing import Collapser
from lookalike_indexer.queries import Example, Hit, Query
from lookalike_indexer.records import Record, content_hash, metadata
from lookalike_indexer.search.code_cache import keys_of, rows_of
from lookalike_indexer.search.reranking import Measured, Ranked
from lookalike_indexer.storage.reader import Reader, decode_record

_RECORDS_AT_ONCE = 32
_LARGE_RECORD = 2_000
"""The bytes from which a hit's record counts towards a server's memory budget."""


class Collector:
    """Makes one query's hits."""

    def __init__(self, query: Query, reader: Reader, folder: Path) -> None:
        self._query, self._reader, self._folder = query, reader, folder
        ids = [example.id for example in query.examples if example.id is not None]
        self.left_out = set(query.after_rows)
        """The rows that can't be hits."""
        if ids or query.exclude_ids:
            self.left_out.update(
                row for row in map(reader.find, (*ids, *query.exclude_ids)) if row is not None
            )
        self._own_rows: list[int] = []
        if query.exclude_own_group:
            self._own_rows = [row for example in query.examples for row in _stored_as(example, reader)]
            self.left_out.update(self._own_rows)

    def collect(self, ranked: Iterable[Ranked]) -> tuple[list[Hit], bool]:
        """The hits among rows that come nearest first, and whether no more are wanted."""
        query, left_out, variety = self._query, self.left_out, None
        hits: list[Hit] = []
        if query.group_by or query.collapse_duplicates:
            variety = _Variety(query, self._reader, self._folder, self._own_rows)
        for measured, order in ranked:
            while len(order):
                room = min(query.k - len(hits), _RECORDS_AT_ONCE)
                places, order = order[:room], order[room:]
                if too_far := measured.distances.item(places.item(-1)) > query.max_distance:
                    places = places[measured.distances.take(places) <= np.float64(query.max_distance)]
                if left_out and not left_out.isdisjoint(rows := measured.rows.take(places).tolist()):
                    places = places[[row not in left_out for row in rows]]
                hits += self._hits(measured, places, variety)
                if too_far or len(hits) == query.k:
                    return hits, True
        return hits, False

    def _hits(self, measured: Measured, places: Ints, variety: "_Variety | None") -> list[Hit]:
        """Those of the rows that still exist and that ``variety`` admits."""
        rows = measured.rows.take(places)
        stored = self._reader.packed_records(keys_of(rows))
        if len(stored) < len(rows):
            places = places[np.isin(rows, rows := rows_of([key for key, _ in stored]))]
        packed = [one for _, one in stored]
        parts = _by_term(measured, places)
        hits = map(
            Hit, map(decode_record, packed), measured.distances.take(places).tolist(), parts, rows.tolist()
        )
        if variety is None and max(map(len, packed), default=0) <= _LARGE_RECORD:
            return list(hits)
        admitted = []
        for hit, size in zip(hits, map(len, packed), strict=True):
            if variety is None or variety.admit(hit.row, hit.record):
                if size > _LARGE_RECORD:
                    memory.hold_record(size)
                admitted.append(hit)
        return admitted


class _Variety:
    """Lets one hit through for each value of a field, or for each set of copies, counting earlier pages."""

    def __init__(self, query: Query, reader: Reader, folder: Path, own_rows: list[int]) -> None:
        self._field = metadata.field_key(query.group_by) if query.group_by else None
        self._groups = {self._group_of(record) for _, record in reader.records_of(own_rows)} - {None}
        self._copies = Collapser(reader, folder) if query.collapse_duplicates else None
        for row, record in reader.records_of(query.after_rows):
            self.admit(row, record)

    def admit(self, row: int, record: Record) -> bool:
        stop_if_abandoned()
        group = self._group_of(record)
        if group in self._groups or (self._copies and not self._copies.admit(row, record)):
            return False
        if group is not None:
            self._groups.add(group)
        return True

    def _group_of(self, record: Record) -> Hashable:
        """None for a record without the field: each of those is a group of its own."""
        if self._field is not None:
            for field, value in record.metadata.items():
                if metadata.field_key(field) == self._field:
                    return metadata.group_key(value)
        return None


def _by_term(measured: Measured, places: Ints) -> list[dict[str, float]]:
    """Each place's distances by term."""
    parts: list[dict[str, float]] = []
    for name, distances in measured.by_term.items():
        if parts:
            for own, distance in zip(parts, distances.take(places).tolist(), strict=True):
                own[name] = distance
        else:
            parts = [{name: distance} for distance in distances.take(places).tolist()]
    return parts or [{} for _ in range(len(places))]


def _stored_as(example: Example, reader: Reader) -> list[int]:
    """The row of an example's id, or the rows whose file is the example's, byte for byte."""
    if example.id is not None:
        return [reader.row_of(example.id)]
    if not isinstance(source := example.image, bytes | Path):
        return []
    rows: list[int] = reader.rows_with_content(
        content_hash(source if isinstance(source, bytes) else source.read_bytes())
    ).tolist()
    return rows

"""Step 4 of a search: from ranked rows to hits, leaving out what the query does not want twice or at all."""

from collections.abc import Hashable, Iterable
from operator import attrgetter, itemgetter
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lookalike_core import memory
from lookalike_core.arrays import Ints
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.copies.collapsing import Collapser
from lookalike_indexer.filters import keywords
from lookalike_indexer.filters.matching_lines import LineMatcher
from lookalike_indexer.queries import Example, Hit, Query
from lookalike_indexer.records import Record, content_hash, metadata
from lookalike_indexer.records.metadata import Scalar, Value
from lookalike_indexer.schema.columns import OCR
from lookalike_indexer.search.code_cache import keys_of, rows_of
from lookalike_indexer.search.phrases import admits
from lookalike_indexer.search.reranking import Measured, Ranked
from lookalike_indexer.search.scorers import Term
from lookalike_indexer.storage.layout import text_prefixes
from lookalike_indexer.storage.reader import decode_record
from lookalike_indexer.storage.rows import RowReader
from lookalike_vision.geometry import Box
from lookalike_vision.ocr import Text

_id_of, _value_of = attrgetter("id"), itemgetter(1)
_RECORDS_AT_ONCE = 32
_LARGE_RECORD = 2_000
"""The bytes from which a hit's record counts towards a server's memory budget."""


class Collector:
    """Makes one query's hits."""

    def __init__(self, query: Query, reader: RowReader, folder: Path) -> None:
        self._query, self._reader, self._folder = query, reader, folder
        self.left_out = set(query.after_rows)
        """The rows that can't be hits."""
        for id in (*map(_id_of, query.examples), *query.exclude_ids):
            if id is not None and (row := reader.find(id)) is not None:
                self.left_out.add(row)
        self._deduplicator: _Deduplicator | None = None
        self._phrases = words if query.text and (words := keywords.having(query.text)).has_phrases else None
        self._lines: LineMatcher | None = None
        if (query.text or query.boost) and text_prefixes(reader.settings):
            self._lines = LineMatcher(keywords.sought(query.text, query.boost))
        self._own_rows: list[int] = []
        if query.exclude_own_group:
            self._own_rows = [row for example in query.examples for row in _stored_as(example, reader)]
            self.left_out.update(self._own_rows)

    def collect(self, ranked: Iterable[Ranked]) -> tuple[list[Hit], bool]:
        """The hits among rows that come nearest first, and whether no more are wanted."""
        query, left_out = self._query, self.left_out
        hits: list[Hit] = []
        if query.group_by or query.collapse_duplicates or self._reader.may_repeat_ids:
            self._deduplicator = _Deduplicator(query, self._reader, self._folder, self._own_rows)
        for measured, order in ranked:
            while len(order):
                wanted = min(query.k - len(hits), _RECORDS_AT_ONCE)
                positions, order = order[:wanted], order[wanted:]
                if too_far := measured.distances.item(positions.item(-1)) > query.max_distance:
                    positions = positions[
                        measured.distances.take(positions) <= np.float64(query.max_distance)
                    ]
                if left_out and not left_out.isdisjoint(rows := measured.rows.take(positions).tolist()):
                    positions = positions[[row not in left_out for row in rows]]
                hits += self._hits(measured, positions)
                if too_far or len(hits) == query.k:
                    return hits, True
        return hits, False

    def locate(self, hits: list[Hit], terms: Iterable[Term]) -> list[Hit]:
        """The hits with the boxes of their best parts, by the first term that has parts."""
        for term in terms:
            if term.boxes:
                # A further photo's box would not fit the main photo, which the hit shows.
                rows = [hit.row for hit in hits if not hit.photo]
                codes = [self._reader.code(term.column, row) for row in rows]
                boxes = dict(zip(rows, term.boxes(codes), strict=True)) if rows else {}
                return [_with_box(hit, boxes.get(hit.row)) for hit in hits]
        return hits

    def merge(self, hits: list[Hit], others: Iterable[Hit]) -> list[Hit]:
        """One list of hits from the results of several calls of ``collect``, each on other rows."""
        both = sorted([*hits, *others], key=attrgetter("distance", "row"))
        if self._deduplicator:
            admit = _Deduplicator(self._query, self._reader, self._folder, self._own_rows).admit
            both = [hit for hit in both if admit(hit.row, hit.record)]
        return both[: self._query.k]

    def full_groups(self) -> tuple[str, list[Scalar]] | None:
        """After ``collect``: the field that hits are grouped by, and its values that can get no more hits."""
        if self._deduplicator is None or (field := self._deduplicator.field) is None:
            return None
        return field, [value for value in self._deduplicator.groups.values() if not isinstance(value, list)]

    def _hits(self, measured: Measured, positions: Ints) -> list[Hit]:
        """Those of the rows that still exist, that have the phrases, and that the deduplicator admits."""
        deduplicator = self._deduplicator
        rows = measured.rows.take(positions)
        stored = self._reader.packed_records(keys_of(rows))
        if phrases := self._phrases:
            stored = [
                (key, packed)
                for key, packed in stored
                if admits(phrases, self._reader, int.from_bytes(key), decode_record(packed))
            ]
        if len(stored) < len(rows):
            positions = positions[np.isin(rows, rows := rows_of([key for key, _ in stored]))]
        packed = list(map(_value_of, stored))
        parts = _by_term(measured, positions)
        hits: Iterable[Hit] = map(
            Hit, map(decode_record, packed), measured.distances.take(positions).tolist(), parts, rows.tolist()
        )
        if self._lines:
            hits = [self._with_line(hit, self._lines) for hit in hits]
        if self._reader.settings.with_parts:
            hits = map(_with_box, hits)
        if deduplicator is None and max(map(len, packed), default=0) <= _LARGE_RECORD:
            return list(hits)
        admitted = []
        for hit, size in zip(hits, map(len, packed), strict=True):
            if deduplicator and hit.record.product and deduplicator.lacks(hit.record.product):
                hit = self._of_product(hit)
            if deduplicator is None or deduplicator.admit(hit.row, hit.record):
                if size > _LARGE_RECORD:
                    memory.hold_record(size)
                admitted.append(hit)
        return admitted

    def _with_line(self, hit: Hit, matcher: LineMatcher) -> Hit:
        stop_if_abandoned()
        text = Text.from_bytes(stored) if (stored := self._reader.code(OCR, hit.row)) else Text()
        place = matcher.best(text.searchable())
        return hit if place is None else replace(hit, line=text.lines[place])

    def _of_product(self, hit: Hit) -> Hit:
        """The hit of a further photo becomes that of its product, if the main photo is indexed."""
        row = self._reader.find(hit.record.product)
        for _, record in self._reader.records_of([] if row is None else [row]):
            hit = replace(hit, record=record, row=row, photo=hit.record.id)
            return _with_box(hit) if self._reader.settings.with_parts else hit
        return hit


class _Deduplicator:
    """Lets one hit through for each product, value of a field, or set of copies, counting earlier pages."""

    def __init__(self, query: Query, reader: RowReader, folder: Path, own_rows: list[int]) -> None:
        self.field = metadata.field_key(query.group_by) if query.group_by else None
        self.groups: dict[Hashable, Value] = {}
        """The field's values that have their hit, by ``metadata.group_key``."""
        for _, record in reader.records_of(own_rows):
            self.groups |= self._group_of(record)
        self._products: set[str] | None = None
        """The ids of the products that have their hit, or that the query leaves out."""
        if not query.each_photo:
            examples = [reader.row_of(example.id) for example in query.examples if example.id is not None]
            self._products = {
                *query.exclude_ids,
                *(one.product or one.id for _, one in reader.records_of(examples)),
            }
        self._copies = Collapser(reader, folder) if query.collapse_duplicates else None
        for row, record in reader.records_of(query.after_rows):
            self.admit(row, record)

    def lacks(self, product: str) -> bool:
        """Whether a product is still to get its one hit."""
        return self._products is not None and product not in self._products

    def admit(self, row: int, record: Record) -> bool:
        stop_if_abandoned()
        group, product = self._group_of(record), record.product or record.id
        if self._products is not None and product in self._products:
            return False
        if not self.groups.keys().isdisjoint(group) or (self._copies and not self._copies.admit(row, record)):
            return False
        self.groups |= group
        if self._products is not None:
            self._products.add(product)
        return True

    def _group_of(self, record: Record) -> dict[Hashable, Value]:
        """An item for ``groups``. Empty for a record without the field, which is a group of its own."""
        if self.field is not None:
            for field, value in record.metadata.items():
                if metadata.field_key(field) == self.field:
                    return {metadata.group_key(value): value}
        return {}


def _with_box(hit: Hit, part: Box | None = None) -> Hit:
    """Without a part, the box is the whole picture. So it is if a caller's part misses the picture."""
    whole = Box(0, 0, *hit.record.size) if hit.record.has_picture else None
    if part and whole:
        part = part.inside(whole.size) if part.x < whole.width and part.y < whole.height else None
    return replace(hit, box=part or whole)


def _by_term(measured: Measured, positions: Ints) -> list[dict[str, float]]:
    """Each position's distances by term."""
    parts: list[dict[str, float]] = []
    for name, distances in measured.by_term.items():
        if parts:
            for own, distance in zip(parts, distances.take(positions).tolist(), strict=True):
                own[name] = distance
        else:
            parts = [{name: distance} for distance in distances.take(positions).tolist()]
    return parts or [{} for _ in range(len(positions))]


def _stored_as(example: Example, reader: RowReader) -> list[int]:
    """The row of an example's id, or the rows whose file is the example's, byte for byte."""
    if example.id is not None:
        return [reader.row_of(example.id)]
    if not isinstance(source := example.image, bytes | Path):
        return []
    rows: list[int] = reader.rows_with_content(
        content_hash(source if isinstance(source, bytes) else source.read_bytes())
    ).tolist()
    return rows

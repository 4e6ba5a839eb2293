"""The ids and the metadata that a file's records should have."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from lookalike_indexer.metadata_files.catalog import PRODUCT_FIELD, Catalog, Entry
from lookalike_indexer.records import Record, path_text
from lookalike_indexer.records.metadata import are_same, overlaid
from lookalike_indexer.sources.walking import File
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.writing.changes import Change

IdFrom: TypeAlias = Literal["path", "relative", "stem"]
Held: TypeAlias = Sequence[tuple[int, Record]]
"""The records of one file, with their rows. There are several where products share a photo."""


class Label(NamedTuple):
    """What one of a file's records should be called, and which row of the metadata file it takes."""

    id: str
    record: Record | None = None
    """The record at the file that gets this label. None where one has to be added."""
    entry: Entry | None = None
    product: str = ""
    """As ``Record.product``."""
    dropped: tuple[str, ...] = ()
    """The fields that the record had only as a photo of the product that it leaves."""

    def change(self) -> Change:
        record, entry = self.record, self.entry
        is_renamed = record is not None and record.id != self.id
        return Change(
            record.id if record else self.id,
            entry.metadata if entry else {},
            (*self.dropped, *(entry.emptied if entry else ())),
            new_id=self.id if is_renamed else None,
            product=self.product,
            alone=True,
        )

    @property
    def is_current(self) -> bool:
        if (record := self.record) is None or (record.id, record.product) != (self.id, self.product):
            return False
        entry = self.entry
        return not entry or are_same(record.given, overlaid(record.given, entry.metadata, entry.emptied))


@dataclass(frozen=True)
class Labeller:
    id_from: IdFrom | None
    catalog: Catalog | None
    only_listed: bool

    @property
    def can_relabel(self) -> bool:
        """Whether the records of a file that has not moved could get other labels."""
        return bool(self.id_from or self.catalog)

    def labels(self, reader: Reader, file: File, held: Held) -> list[Label]:
        """One for each record that the file should have, and none if it is to be left out.

        Raises:
            InvalidInputError: The file's row in the metadata fits another file too.
        """
        own = [
            Label(id, record, product=record.product if id == record.id else "")
            for id, (_, record) in zip(self.ids(file, held), held, strict=True)
        ] or [Label(_id_of(file, self.id_from or "path"))]
        if not (catalog := self.catalog):
            return own
        own = [label._replace(entry=catalog.entry_for(label.id, label.product)) for label in own]
        if any(label.entry for label in own):
            return own
        if not (entries := catalog.entries(file.path, file.root)):
            return [] if self.only_listed else own
        if entries[0].id is None:
            return [label._replace(entry=entries[0]) for label in own]

        spare = {label.id: label for label in own}
        if len(own) == 1 and (record := own[0].record) and not catalog.mentions(own[0].id):
            # The picture's one record takes its new id. A record that a row stands for never does.
            dropped = _product_fields(reader, record, catalog, entries[0])
            spare = {entries[0].id: own[0]._replace(dropped=dropped)}
        labels = []
        for entry in entries:
            label = spare.pop(id := entry.id or "", Label(id))
            labels.append(label._replace(id=id, entry=entry, product=entry.product))
        return labels + [label for label in spare.values() if label.record]

    def with_product(self, reader: Reader, change: Change) -> list[Change]:
        """A label's change, and those that give its row's fields to the rest of its product.

        A main photo's row counts for the further photos that have no row of their own. A further photo's row
        counts for a main one that was uploaded.
        """
        if not (self.catalog and (change.set or change.remove) and reader.has_products) or change.new_id:
            return [change]
        if change.product:
            row = reader.find(change.product) if self.catalog.gives(change.id) else None
            others = [one for _, one in reader.records_of([] if row is None else [row]) if not one.path]
        else:
            photos = reader.records_of(reader.rows_of_product(change.id).tolist())
            others = [
                one for _, one in photos if one.product == change.id and not self.catalog.has_row_for(one)
            ]
        return [change, *(Change(one.id, change.set, change.remove, alone=True) for one in others)]

    def ids(self, file: File, held: Held) -> list[str]:
        """The ids that records get at a file, be it theirs or the one that they move to.

        An id that is the record's path follows the path. Any other stays, unless ``id_from`` is given.
        """
        ids = []
        for _, record in held:
            if self.catalog and self.catalog.gives(record.id):
                ids.append(record.id)
            elif self.id_from and len(held) == 1:
                ids.append(_id_of(file, self.id_from))
            else:
                ids.append(path_text(file.path) if record.id == path_text(record.path or b"") else record.id)
        return ids


def _product_fields(reader: Reader, record: Record, catalog: Catalog, entry: Entry) -> tuple[str, ...]:
    """The fields that a record has to leave behind if it is to be the photo of ``entry``."""
    if record.product and record.product in (entry.id, entry.product):
        return ()
    is_renamed = not catalog.mentions(record.product) and reader.find(entry.product or entry.id or "") is None
    if record.product and not is_renamed and (row := reader.find(record.product)) is not None:
        return tuple(
            name for name, value in reader.record(row).given.items() if record.given.get(name) == value
        )
    return (PRODUCT_FIELD,) if record.given.get(PRODUCT_FIELD) == (record.product or record.id) else ()


def _id_of(file: File, id_from: IdFrom) -> str:
    if id_from == "relative":
        return path_text(file.path.removeprefix(file.root).lstrip(os.fsencode(os.sep)))
    return path_text(os.path.splitext(os.path.basename(file.path))[0] if id_from == "stem" else file.path)

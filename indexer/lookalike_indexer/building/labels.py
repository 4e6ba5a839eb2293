"""The ids and the metadata that a file's records should have."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from lookalike_indexer.metadata_files.catalog import Catalog, Entry, without_product
from lookalike_indexer.records import Record, path_text
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.sources.walking import File

IdFrom: TypeAlias = Literal["path", "relative", "stem"]
Held: TypeAlias = Sequence[tuple[int, Record]]
"""The records of one file, with their rows. There are several where products share a photo."""


class Label(NamedTuple):
    id: str
    given: Metadata
    row: int | None = None
    record: Record | None = None
    """The stored record that gets this label. None where one has to be added."""
    entry: Entry | None = None
    """The file's row in the metadata file."""

    def over(self, given: Metadata) -> Metadata:
        """What a new record's metadata becomes if it starts from ``given``."""
        return self.entry.over(given) if self.entry else given

    @property
    def is_current(self) -> bool:
        return self.record is not None and (self.id, self.given) == (self.record.id, self.record.given)


@dataclass(frozen=True)
class Labeller:
    id_from: IdFrom | None
    catalog: Catalog | None
    only_listed: bool

    @property
    def can_relabel(self) -> bool:
        """Whether the records of a file that has not moved could get other labels."""
        return bool(self.id_from or self.catalog)

    def labels(self, file: File, held: Held) -> list[Label]:
        """One for each record that the file should have, and none if it is to be left out.

        Raises:
            InvalidInputError: The file's row in the metadata fits another file too.
        """
        ids = self.ids(file, held)
        own = [Label(id, record.given, row, record) for id, (row, record) in zip(ids, held, strict=True)]
        own = own or [Label(_id_of(file, self.id_from or "path"), {})]
        entries = self.catalog.entries(file.path, file.root, [one.id for one in own]) if self.catalog else []
        if not entries:
            return [] if self.only_listed else own
        if entries[0].id is None:
            return [label._replace(given=entries[0].over(label.given), entry=entries[0]) for label in own]

        spare = {label.id: label for label in own}
        if len(own) == 1 and all(entry.id not in spare for entry in entries):
            # The picture's one record takes its new id.
            spare = {entries[0].id: own[0]._replace(given=without_product(own[0].id, own[0].given))}
        labels = []
        for entry in entries:
            label = spare.pop(id := entry.id or "", Label(id, {}))
            labels.append(label._replace(id=id, given=entry.over(label.given), entry=entry))
        return labels + [label for label in spare.values() if label.record]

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


def _id_of(file: File, id_from: IdFrom) -> str:
    if id_from == "relative":
        return path_text(file.path.removeprefix(file.root).lstrip(os.fsencode(os.sep)))
    return path_text(os.path.splitext(os.path.basename(file.path))[0] if id_from == "stem" else file.path)

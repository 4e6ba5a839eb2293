"""The one function that changes records. What a change does not name stays."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import asdict, replace

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_indexer.records import Record, check_id, metadata
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.sources import files
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_indexer.writing.changes import Change
from lookalike_vision.geometry import Size

Status: TypeAlias = Literal["added", "updated", "unchanged", "removed"]
Refused = InvalidInputError | NotFoundError
Outcome: TypeAlias = dict[str, Status] | Refused
"""What became of each record that a group of changes reached, by its new id. Or why none of them changed."""
Decide: TypeAlias = Callable[[Reader], Iterable[Sequence[Change]]]
"""Gives groups of changes, from the records as they are inside the write transaction."""

_latest_ns = 0


def steady_time_ns() -> int:
    """The time for ``Record.created_ns``. Each call gives a later one, even if the clock is set back."""
    global _latest_ns
    _latest_ns = max(_latest_ns + 1, time.time_ns())
    return _latest_ns


def commit(store: Store, decide: Decide, described_with: Settings | None = None) -> list[Outcome]:
    """Apply groups of changes in one transaction. Each group is applied whole or refused, and stops no other.

    The ids in a group name the records as they were before it, so a group can swap ids.

    Args:
        store: The index.
        decide: If it is a generator, it sees each group's result before it gives the next.
        described_with: The settings under which the changes' pictures were described.

    Raises:
        FeaturesChangedError: A rebuild has switched to other settings than those.
    """
    outcomes: list[Outcome] = []
    with store.write() as writer:
        if described_with:
            writer.require_columns(described_with)
        transaction = _Transaction(store, writer)
        for group in decide(writer):
            try:
                outcomes.append(transaction.apply(group))
            except (InvalidInputError, NotFoundError) as error:
                outcomes.append(error.with_traceback(None))
    files.drop_uploads(store, transaction.released_uploads)
    return outcomes


def accepted(outcome: Outcome) -> dict[str, Status]:
    """Raises the error of a group that was refused."""
    if isinstance(outcome, Refused):
        raise outcome
    return outcome


class _Draft(Struct, gc=False):
    """A record while a group of changes works on it."""

    row: int | None
    before: Record | None
    after: Record | None
    codes: dict[str, bytes] = {}
    """New values of its columns."""
    upload: bytes | None = None
    least_revision: int = 0


class _Transaction:
    def __init__(self, store: Store, writer: Writer) -> None:
        self._store, self._writer = store, writer
        self._drafts: dict[str, _Draft] = {}
        """The records that the current group changes, by the ids that they had before it."""
        self._new_photos: dict[str, list[int]] = {}
        """By product, the rows that this transaction has written. The postings list them only after it."""
        self._has_products = writer.has_products
        self.released_uploads: list[bytes] = []

    def apply(self, group: Sequence[Change]) -> dict[str, Status]:
        """Check a whole group of changes, and only then write it."""
        self._drafts = {}
        for change in group:
            self._draft_change(change)
        if any(change.new_id is not None for change in group):
            self._require_distinct_ids()
        statuses = {}
        for draft in self._drafts.values():
            if record := draft.after or draft.before:
                statuses[record.id] = self._write(draft)
        return statuses

    def _draft(self, id: str) -> _Draft:
        if (draft := self._drafts.get(id)) is None:
            record = None if (row := self._writer.find(id)) is None else self._writer.record(row)
            draft = self._drafts[id] = _Draft(row, record, record)
        return draft

    def _draft_change(self, change: Change) -> None:
        draft = self._draft(change.id)
        photos = []
        if self._has_products and not change.alone and (change.set or change.remove or change.delete):
            photos = [self._draft(id) for id in self._photos_of(change.id)]
        if change.delete:
            for one in (draft, *photos):
                one.after = None
            return
        if draft.after or change.picture or change.vectors:
            draft.after = self._changed(draft, change)
        elif not photos:
            raise NotFoundError(f"no picture has the id {change.id!r}")
        for photo in photos:
            photo.after = photo.after and _with_fields(photo.after, change)

    def _changed(self, draft: _Draft, change: Change) -> Record:
        created, revision = change.version or (steady_time_ns(), 0)
        record = draft.after or Record(
            check_id(change.id), b"", 0, 0, 0, None, change.set, created_ns=created, revision=revision
        )
        if change.version and created == record.created_ns:
            draft.least_revision = revision
        if change.picture or change.source or change.upload is not None:
            before, record = record, _with_picture(record, change)
            if before.has_picture and before.size != record.size:
                draft.codes |= self._resized_parts(draft, before.size, record.size)
            draft.codes |= change.picture.columns if change.picture else {}
            draft.upload = change.upload
        if change.vectors:
            for name in change.vectors if record.content_hash else ():
                if name not in self._writer.settings.caller_features:
                    raise InvalidInputError(f"its {name} is computed from its picture, so it can't be given")
            draft.codes |= change.vectors
        if change.new_id or change.product is not None:
            product = record.product if change.product is None else change.product
            record = replace(record, id=check_id(change.new_id or record.id), product=product)
        if (self._has_products or record.product) and not change.version:
            record = self._with_fields_of_product(draft.before, record)
        if change.inherits and change.inherits != change.id:
            record = self._with_inheritance(draft, record, change)
        return _with_fields(record, change) if record.given is not change.set else record

    def _with_fields_of_product(self, before: Record | None, record: Record) -> Record:
        """A photo that joins a product gains the product's fields, such as that it is sold out."""
        if before and (before.product or before.id) == (record.product or record.id):
            return record
        for id in [record.product, *self._photos_of(record.product or record.id)]:
            if id and (row := self._writer.find(id)) is not None:
                return replace(record, given=metadata.overlaid(self._writer.record(row).given, record.given))
        return record

    def _with_inheritance(self, heir: _Draft, record: Record, change: Change) -> Record:
        donor = self._draft(change.inherits or "")
        if donor.after is None:
            return record
        under, over = (record, donor.after) if change.prefers_inherited else (donor.after, record)
        record = replace(record, given=metadata.overlaid(under.given, over.given))
        if _same_file(donor.after, record) or donor.after.pixel_hash == record.pixel_hash != b"":
            own, offered = self._vectors(heir), self._vectors(donor)
            heir.codes |= own | offered if change.prefers_inherited else offered | own
            has_all = all(record.given.get(name) == value for name, value in donor.after.given.items())
            if change.absorbs and has_all and offered.items() <= heir.codes.items():
                donor.after = None
        return record

    def _vectors(self, draft: _Draft) -> dict[str, bytes]:
        """The codes of a record's own vectors."""
        codes = {
            name: draft.codes.get(name) or (b"" if draft.row is None else self._writer.code(name, draft.row))
            for name in self._writer.settings.caller_features
        }
        return {name: code for name, code in codes.items() if code}

    def _resized_parts(self, draft: _Draft, old: Size, new: Size) -> dict[str, bytes]:
        """The caller's parts with their boxes at a picture's new size, if it has kept its proportions."""
        factor, metrics = max(new) / max(old), self._writer.settings.with_parts
        if abs(factor * old.width - new.width) + abs(factor * old.height - new.height) > 1 + factor:
            return {}
        own = self._vectors(draft).items()
        return {name: metrics[name].with_scaled_boxes(code, factor) for name, code in own if name in metrics}

    def _photos_of(self, product: str) -> list[str]:
        """The ids of a product's photos, apart from its main one."""
        rows = {*self._writer.rows_of_product(product).tolist(), *self._new_photos.get(product, ())}
        return [one.id for _, one in self._writer.records_of(sorted(rows)) if one.product == product]

    def _require_distinct_ids(self) -> None:
        taken = set()
        for record in [draft.after for draft in self._drafts.values() if draft.after]:
            if record.id in taken or (
                record.id not in self._drafts and self._writer.find(record.id) is not None
            ):
                raise InvalidInputError(f"the id {record.id!r} belongs to another record")
            taken.add(record.id)

    def _write(self, draft: _Draft) -> Status:
        row, before, after, writer = draft.row, draft.before, draft.after, self._writer
        if before and before.kept and not (after and after.kept and _same_file(before, after)):
            self.released_uploads.append(before.content_hash)
        if after is None:
            assert row is not None
            writer.delete(row)
            return "removed"
        if draft.upload:
            files.keep_upload(self._store.folder, after.content_hash, draft.upload)
        status: Status = "added"
        if row is not None and before:
            is_revised = not (_same_file(before, after) and metadata.are_same(before.given, after.given))
            if is_revised or any(writer.code(name, row) != code for name, code in draft.codes.items()):
                after = replace(after, revision=max(before.revision + 1, draft.least_revision))
            elif after == before:
                return "unchanged"
            status = "unchanged" if _visible(after) == _visible(before) else "updated"
        row = writer.put(row, after, draft.codes)
        if after.product:
            self._new_photos.setdefault(after.product, []).append(row)
            self._has_products = True
        return status


def _same_file(one: Record, other: Record) -> bool:
    return one.content_hash == other.content_hash


def _with_picture(record: Record, change: Change) -> Record:
    picture, source = change.picture, change.source
    is_same = picture is None or picture.content_hash == record.content_hash
    if picture:
        record = replace(
            record,
            content_hash=picture.content_hash,
            file_bytes=picture.file_bytes,
            width=picture.size.width,
            height=picture.size.height,
            taken=picture.taken,
            pixel_hash=picture.pixel_hash,
            kept=record.kept and is_same,
        )
    if is_same and source and record.source_path and not (source.path or source.synced_path):
        source = None  # An upload of the indexed file's own bytes leaves the record with that file.
    if source:
        record = replace(record, **asdict(source))
    if not record.has_picture:
        raise InvalidInputError(f"{change.id!r} has no picture")
    return record if change.upload is None else replace(record, kept=bool(change.upload))


def _with_fields(record: Record, change: Change) -> Record:
    if not (change.set or change.remove):
        return record
    given = metadata.overlaid(record.given, change.set, change.remove)
    return replace(record, given=metadata.checked(given) if record.given else given)


def _visible(record: Record) -> tuple[object, ...]:
    """All that callers can see of a record, which leaves out what builds note about its file."""
    return record.id, record.revision, record.source_path, record.embedded, record.product

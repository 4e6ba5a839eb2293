"""Stores the caller's own vectors. A record that is wrong is refused by name, and stops no other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace
from numpy.typing import ArrayLike

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.records import SYNCED_FIELDS, SYNCED_STATE, Record, check_id, metadata
from lookalike_indexer.schema.settings import FeatureSpec, Settings
from lookalike_indexer.sources import files
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_vision.features.metrics import LARGEST_NUMBER

_NUMBERS_IN_A_COMMIT = 2**24
_RECORDS_IN_A_COMMIT = 20_000


class Refusal(NamedTuple):
    """A record that was not stored."""

    position: int
    """Its place in the call or the file, from 0."""
    id: str
    reason: str


@dataclass
class Upserted:
    """What a bulk upsert or an import did."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    failed: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """What else the user should know, such as a column that was left out."""


class Entry(Struct, gc=False):
    """A checked record on its way into the index. Untracked, so that a batch causes no long collections."""

    position: int
    record: Record
    codes: dict[str, bytes]
    whole: bool = False
    """Whether it is all that another index held, to be stored as it is."""
    emptied: tuple[str, ...] | None = None
    """Fields to remove. With them, the record's fields are laid over those that it has, and others stay."""


def upsert_vectors(
    store: Store,
    ids: Sequence[str],
    vectors: Mapping[str, Sequence[ArrayLike | None] | Floats],
    metadata: Sequence[Mapping[str, Any] | None] | None = None,
) -> Upserted:
    """Add records that have no picture, or give vectors to records that exist.

    A record that exists keeps its picture and its other vectors, and its metadata unless some is given.

    Args:
        store: The index.
        ids: One for each record. Of two equal ones, the later counts.
        vectors: For each feature, a (records, length) array or a vector for each record.
        metadata: The fields of each record.

    Raises:
        InvalidInputError: A feature is not declared, or the arguments differ in length.
    """
    with store.read() as reader:
        settings = reader.settings
    specs = [spec_of(settings, name) for name in vectors]
    for name, items in {**vectors, "metadata": ids if metadata is None else metadata}.items():
        if len(items) != len(ids):
            raise InvalidInputError(f"there are {len(ids):,} ids, but {len(items):,} entries for {name}")
    result, size = Upserted(), commit_size(specs)
    for start in range(0, len(ids), size):
        part = slice(start, start + size)
        codes = {spec.name: pack_rows(spec, vectors[spec.name][part]) for spec in specs}
        entries = []
        for place, id in enumerate(ids[part]):
            try:
                record = without_picture(id, (metadata is not None and metadata[start + place]) or {})
                entries.append(Entry(start + place, record, codes_at(codes, place)))
            except InvalidInputError as error:
                result.failed.append(Refusal(start + place, str(id), str(error)))
        commit(store, settings, entries, result)
    return result


def commit_size(specs: Iterable[FeatureSpec]) -> int:
    """How many records with these features are held in memory, and committed, at once."""
    return max(
        1, min(_RECORDS_IN_A_COMMIT, _NUMBERS_IN_A_COMMIT // max(1, sum(spec.length for spec in specs)))
    )


def spec_of(settings: Settings, name: str) -> FeatureSpec:
    if name not in settings.specs:
        held = ", ".join(settings.features) or "none"
        raise InvalidInputError(f"the index has no feature {name!r}: declare it first. It has {held}")
    return settings.specs[name]


def without_picture(id: str, given: Mapping[str, Any]) -> Record:
    if not isinstance(id, str) or not id:
        raise InvalidInputError(f"a record without a picture needs text as its id, not {id!r}")
    if not isinstance(given, Mapping):
        raise InvalidInputError("its metadata must be fields with values, such as a JSON object")
    return Record(check_id(str(id)), b"", 0, 0, 0, None, metadata.checked(given) if given else {})


def pack(spec: FeatureSpec, given: ArrayLike | None) -> bytes:
    """The code of one vector.

    Raises:
        InvalidInputError: It is missing, or has the wrong length or a number that can't be stored.
    """
    return spec.metric.pack(_checked(spec, given))


def pack_rows(
    spec: FeatureSpec, rows: Sequence[ArrayLike | None] | Floats
) -> list[bytes | InvalidInputError]:
    """For each vector its code, or what is wrong with it."""
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (spec.length,) and rows.dtype.kind in "fiu":
        with np.errstate(over="ignore"):
            table = rows.astype(np.float32, copy=False)
        largest = np.maximum(table.max(axis=1), -table.min(axis=1))
        plain = (largest > 0) & (largest <= LARGEST_NUMBER) & (spec.distance != "chi_squared")
        if plain.all():
            return list(spec.metric.pack_many(table))
        table = table.copy()
    else:
        table, plain = np.empty((len(rows), spec.length), np.float32), np.zeros(len(rows), np.bool_)
    errors = {}
    for place in np.flatnonzero(~plain).tolist():
        try:
            table[place] = _checked(spec, rows[place])
        except InvalidInputError as error:
            table[place], errors[place] = 1, InvalidInputError(str(error))  # Without the traceback's frames.
    return [errors.get(place, code) for place, code in enumerate(spec.metric.pack_many(table))]


def codes_at(codes: Mapping[str, Sequence[bytes | InvalidInputError]], place: int) -> dict[str, bytes]:
    """One record's codes, from the results of ``pack_rows``. It raises the first error among them."""
    found = {}
    for name, each in codes.items():
        if isinstance(code := each[place], InvalidInputError):
            raise code
        found[name] = code
    return found


def commit(store: Store, settings: Settings, entries: Iterable[Entry], result: Upserted) -> None:
    """Store entries in one transaction, and count them in ``result``."""
    replaced_uploads = []
    with store.write() as writer:
        writer.require_columns(settings)
        for position, record, codes, whole, emptied in map(astuple, entries):
            row, next_row = writer.find(record.id), writer.next_row
            before = None if row is None else writer.record(row)
            try:
                if not whole:
                    require_vectors(writer, row, record, codes)
                if before and emptied is not None:
                    given = metadata.checked(metadata.overlaid(before.given, record.given, emptied))
                    writer.put(row, record := replace(before, given=given), codes)
                elif not record.has_picture:
                    record = put_vectors(writer, row, record, codes)
                else:
                    if before and before.content_hash == record.content_hash:
                        record = replace(record, kept=before.kept)
                    elif before and before.kept:
                        replaced_uploads.append(before.content_hash)
                    writer.put(row, record, codes)
            except InvalidInputError as error:
                result.failed.append(Refusal(position, record.id, str(error)))
                continue
            if before is None:
                result.added += 1
            elif before == record and writer.next_row == next_row:
                result.unchanged += 1
            else:
                result.updated += 1
    files.drop_uploads(store, replaced_uploads)
    result.failed.sort()


def require_vectors(reader: Reader, row: int | None, record: Record, given: Mapping[str, bytes]) -> None:
    """Refuse an upsert over ``row`` that lacks a vector it needs, or gives one that it may not."""
    specs = reader.settings.specs
    is_synced = record.has_picture and SYNCED_STATE in record.given  # As in a build, its vectors come later.
    for name in () if is_synced else reader.settings.caller_features:
        if name not in given and specs[name].required and (row is None or not reader.code(name, row)):
            raise InvalidInputError(f"the vector for {name} is missing")
    if not given and not record.has_picture:
        raise InvalidInputError("a record needs a picture or a vector")
    for name in given:
        if specs[name].source != "caller" and (
            record.has_picture or (row is not None and reader.record(row).has_picture)
        ):
            raise InvalidInputError(f"its {name} is computed from its picture, so it can't be given")


def put_vectors(writer: Writer, row: int | None, record: Record, codes: Mapping[str, bytes]) -> Record:
    """Store a record that came without a picture, over the one in ``row``. Returns what is now stored."""
    if row is not None:
        held = writer.record(row)
        synced = {field: held.given[field] for field in SYNCED_FIELDS if field in held.given}
        record = replace(held, given=synced | record.given if record.given else held.given)
    writer.put(row, record, codes)
    return record


def _checked(spec: FeatureSpec, given: ArrayLike | None) -> Floats:
    if given is None:
        raise InvalidInputError(f"the vector for {spec.name} is missing")
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(given, np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError(f"the vector for {spec.name} must be a list of numbers") from error
    if vector.shape not in ((spec.length,), (1, spec.length)):
        shape = " x ".join(f"{side:,}" for side in vector.shape or (1,))
        raise InvalidInputError(f"the vector for {spec.name} has {shape} numbers, but needs {spec.length:,}")
    if np.isnan(vector).any():
        raise InvalidInputError(f"the vector for {spec.name} holds a NaN or a null")
    try:
        spec.metric.accept(vector := vector.ravel())  # The code scales it, as it does those of an array.
    except InvalidInputError as error:
        raise InvalidInputError(f"the vector for {spec.name} can't be stored: {error}") from error
    return vector

"""Upserts: uploaded pictures, and the caller's own vectors. A record that is wrong stops no other."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from numpy.typing import ArrayLike

from lookalike_core.arrays import Floats
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.describing import Describer
from lookalike_indexer.records import check_id, metadata
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import FeaturesChangedError
from lookalike_indexer.writing import vectors as codes
from lookalike_indexer.writing.changes import Change, Source
from lookalike_indexer.writing.commit import Outcome, commit
from lookalike_vision.embedded import read_tags
from lookalike_vision.features.parts import Parts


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


class Upsert(NamedTuple):
    """A checked and described record, ready for ``upsert``."""

    change: Change
    image: bytes | None
    settings: Settings
    """Those that it was described with."""

    @property
    def id(self) -> str:
        return self.change.id


def prepare(
    store: Store,
    image: bytes | None,
    id: str,
    given: Mapping[str, Any],
    keep: bool,
    vectors: Mapping[str, ArrayLike | Parts],
) -> Upsert:
    """Check a record and compute its columns, outside any write transaction.

    Args:
        store: The index.
        image: The picture's file. Without one, a record that exists keeps its picture.
        id: By default the picture's content hash.
        given: Fields to add or overwrite.
        keep: Whether the index keeps the file.
        vectors: The caller's own, by feature.

    Raises:
        InvalidInputError: The picture, id, metadata or a vector is wrong, or a required vector is missing.
    """
    with store.read() as reader:
        settings = reader.settings
    packed = {name: codes.pack(codes.spec_of(settings, name), vector) for name, vector in vectors.items()}
    if image is None:
        change = vector_change(id, given, packed)
    else:
        fields = metadata.checked(given)
        picture = Describer.of(settings, store.folder).describe(image)
        change = Change(
            check_id(id or picture.content_hash.hex()),
            fields,
            vectors=packed,
            picture=picture,
            upload=image if keep else b"",
            source=Source(embedded=read_tags(image)),
        )
    if "synced_state" in change.set:
        # Its sender expects an upsert to replace all fields, and would mix them.
        raise InvalidInputError("this sync is from an older version of Lookalike: upgrade it")
    with store.read() as reader:
        require_vectors(reader, change)
    return Upsert(change, image, settings)


def upsert(store: Store, upserts: Sequence[Upsert]) -> list[Outcome]:
    """Store records in one commit. Those from just before a rebuild's switch are described again."""
    while True:
        with store.read() as reader:
            settings = reader.settings
        upserts = [_described_with(settings, one, store.folder) for one in upserts]
        try:
            return commit(store, lambda _: ([one.change] for one in upserts), settings)  # noqa: B023
        except FeaturesChangedError:
            continue


def upsert_vectors(
    store: Store,
    ids: Sequence[str],
    vectors: Mapping[str, Sequence[ArrayLike | None] | Floats],
    metadata: Sequence[Mapping[str, Any] | None] | None = None,
) -> Upserted:
    """Add records that have no picture, or give vectors and fields to records that exist.

    Args:
        store: The index.
        ids: One for each record. Of two equal ones, the later counts.
        vectors: For each feature, a (records, length) array, or a vector or None for each record.
        metadata: The fields to add or overwrite in each record.

    Raises:
        InvalidInputError: A feature is not declared, or the arguments differ in length.
    """
    with store.read() as reader:
        settings = reader.settings
    specs = [codes.spec_of(settings, name) for name in vectors]
    for name, items in {**vectors, "metadata": ids if metadata is None else metadata}.items():
        if len(items) != len(ids):
            raise InvalidInputError(f"there are {len(ids):,} ids, but {len(items):,} entries for {name}")
    result, size = Upserted(), codes.commit_size(specs)
    packed: dict[str, list[bytes | InvalidInputError]] = {}

    def changes_of(reader: Reader, position: int) -> list[Change]:
        given = (metadata is not None and metadata[position]) or {}
        own = {name: each for name, each in packed.items() if vectors[name][position] is not None}
        change = vector_change(ids[position], given, codes.codes_at(own, position % size))
        require_vectors(reader, change)
        return [change]

    for start in range(0, len(ids), size):
        packed = {
            spec.name: codes.pack_rows(spec, vectors[spec.name][start : start + size]) for spec in specs
        }
        commit_rows(store, settings, enumerate(ids[start : start + size], start), changes_of, result)
    return result


def commit_rows(
    store: Store,
    settings: Settings,
    rows: Iterable[tuple[int, str]],
    changes_of: Callable[[Reader, int], list[Change]],
    result: Upserted,
) -> None:
    """Commit the changes of each row of a table, given by its position and id, and count it in ``result``."""
    sent = []

    def decide(reader: Reader) -> Iterator[list[Change]]:
        for position, id in rows:
            try:
                changes = changes_of(reader, position)
            except InvalidInputError as error:
                result.failed.append(Refusal(position, str(id), str(error)))
            else:
                sent.append((position, changes[0].id))
                yield changes

    outcomes = commit(store, decide, settings)
    for (position, id), outcome in zip(sent, outcomes, strict=True):
        if not isinstance(outcome, dict):
            result.failed.append(Refusal(position, id, str(outcome)))
        elif outcome.get(id) == "added":
            result.added += 1
        elif "updated" in outcome.values():
            result.updated += 1
        else:
            result.unchanged += 1
    result.failed.sort()


def vector_change(id: str, given: Mapping[str, Any], vectors: dict[str, bytes]) -> Change:
    """The change for a record that comes without a picture."""
    if not isinstance(id, str) or not id:
        raise InvalidInputError(f"a record without a picture needs text as its id, not {id!r}")
    if not isinstance(given, Mapping):
        raise InvalidInputError("its metadata must be fields with values, such as a JSON object")
    return Change(str(id), metadata.checked(given) if given else {}, vectors=vectors)


def require_vectors(reader: Reader, change: Change) -> None:
    """Refuse an upsert that would leave its record without a required vector, or with nothing at all."""
    settings = reader.settings
    for name in settings.caller_features:
        if name not in change.vectors and settings.specs[name].required:
            row = reader.find(change.id)
            if row is None or not reader.code(name, row):
                raise InvalidInputError(f"the vector for {name} is missing")
    if not (change.picture or change.vectors):
        raise InvalidInputError("a record needs a picture or a vector")


def _described_with(settings: Settings, one: Upsert, folder: Path) -> Upsert:
    if one.settings.picture_columns == settings.picture_columns:
        return one
    picture = Describer.of(settings, folder).describe(one.image) if one.image else None
    vectors = {name: code for name, code in one.change.vectors.items() if name in settings.caller_features}
    return Upsert(replace(one.change, picture=picture, vectors=vectors), one.image, settings)

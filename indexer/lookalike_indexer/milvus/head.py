"""The small collection that bears a published index's name, and says where its records are.

The records are in an edition: a collection of its own, for one set of features and fingerprints. The head's
entity ``LIVE`` holds the manifest of the edition that readers use, so one upsert switches them all. ``DRAFT``
holds that of an edition that is still being filled. Each further entity is a block of rows, with the stamp
that it had when it was sent. Those with still lower keys hold postings: see ``keyword_blocks``.
"""

from itertools import count, islice
from typing import Any

import msgspec

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.filters import facets
from lookalike_indexer.filters.literals import SAMPLED_VALUES
from lookalike_indexer.filters.terms import distinct_terms
from lookalike_indexer.milvus import entities, limits
from lookalike_indexer.milvus.connection import Connection
from lookalike_indexer.milvus.spaces import Space
from lookalike_indexer.records import metadata
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.search.partial import Coverage, sample_of
from lookalike_indexer.storage.reader import Reader

LIVE, DRAFT = -1, -2
FORMAT_VERSION = 1

_SAMPLE_BYTES = 2**19


class _Versioned(msgspec.Struct):
    format: int


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """All that a reader needs to know of an edition."""

    format: int = FORMAT_VERSION
    collection: str
    identity: bytes
    """That of the index that it comes from."""
    settings: Settings
    spaces: tuple[Space, ...]
    uploads: str = ""
    """The folder or URL that uploaded files are copied to, if any."""
    uploads_folder: str
    """A random name within that place, which later editions inherit."""
    largest_payload: int = 1
    """In bytes. It tells how many entities fit one message."""
    records: int = 0
    next_row: int = 0
    partial: tuple[str, ...] = ()
    """The features that some records lack."""
    feature_sets: tuple[tuple[tuple[str, ...], tuple[int, ...]], ...] = ()
    """Unless all records are alike: each set of features that some have, with a sample of their rows."""
    maps: dict[str, bytes] = {}
    """The packed ``LearnedMap`` of each derived feature."""
    keywords_stamp: int = 0
    """It changes whenever a block's postings may have. It is 0 where an older version published none."""
    has_products: bool = False
    fields: tuple[facets.Field, ...] = ()
    sampled_terms: tuple[bytes, ...] = ()
    """The fields' types and first values, from which mistakes in filters are told."""

    @property
    def collections(self) -> list[str]:
        """That of its records, and then those of their parts."""
        return list(dict.fromkeys(space.collection(self.collection) for space in self.spaces))

    def describing(self, reader: Reader, coverage: Coverage) -> "Manifest":
        """With the figures of the index as it is now."""
        records, fields = reader.count(), facets.fields(reader)
        terms, room = list(distinct_terms(reader, metadata.TYPE_TERMS)), _SAMPLE_BYTES
        for prefix in dict.fromkeys(
            metadata.kind_prefix(one.name, metadata.KINDS[one.type]) for one in fields
        ):
            values = list(islice(distinct_terms(reader, prefix), SAMPLED_VALUES))
            if (size := sum(map(len, values))) <= room:
                terms, room = terms + values, room - size
        return msgspec.structs.replace(
            self,
            settings=reader.settings,
            records=records,
            next_row=reader.next_row,
            partial=tuple(name for name in reader.settings.specs if reader.count_of(name) < records),
            feature_sets=tuple(
                (tuple(sorted(held)), tuple(sample_of(rows).tolist()))
                for held, rows in coverage.groups(reader, tuple(reader.settings.specs)).items()
            ),
            maps={name: reader.packed_map(name) for name in reader.settings.derived},
            has_products=reader.has_products,
            fields=tuple(fields),
            sampled_terms=tuple(terms),
        )


def exists(connection: Connection) -> bool:
    """Raises ``InvalidInputError`` if the name is that of somebody else's collection."""
    if (names := connection.field_names(connection.address.name)) and set(names) != entity(0, 0).keys():
        raise InvalidInputError(
            f"{connection.address} is a collection that Lookalike did not make: use another name"
        )
    return bool(names)


def entity(key: int, stamp: int, data: bytes = b"") -> dict[str, Any]:
    return {"key": key, "stamp": stamp, "payload": entities.as_texts(data) or [""], "unused": [0.0, 0.0]}


def manifest_entity(key: int, manifest: Manifest) -> dict[str, Any]:
    data = msgspec.msgpack.encode(manifest)
    return entity(key, entities.key_of(data), data)


def live_stamp(connection: Connection, *, strong: bool) -> int | None:
    """The hash of the live manifest, which is far quicker to read than the manifest."""
    level: dict[str, Any] = {"consistency_level": "Strong"} if strong else {}
    found = connection.query(connection.address.name, f"key in [{LIVE}]", ["stamp"], **level)
    return int(found[0]["stamp"]) if found else None


def read_manifest(connection: Connection, key: int) -> tuple[int, Manifest] | None:
    """Its stamp, and the manifest."""
    found = connection.query(
        connection.address.name, f"key in [{key}]", ["stamp", "payload"], consistency_level="Strong"
    )
    if not found:
        return None
    data = entities.from_texts(found[0]["payload"])
    if (version := msgspec.msgpack.decode(data, type=_Versioned).format) > FORMAT_VERSION:
        raise UnavailableError(
            f"{connection.address} has format {version}, newer than {FORMAT_VERSION}: upgrade Lookalike"
        )
    return found[0]["stamp"], msgspec.msgpack.decode(data, type=Manifest)


def sent_stamps(connection: Connection) -> dict[int, int]:
    """By block, the stamp that it had when it was sent."""
    name, stamps = connection.address.name, dict[int, int]()
    for start in count(0, limits.HITS):  # ``Connection.scan`` might miss the latest writes.
        if not connection.query(name, f"key >= {start}", ["key"], 1):
            break
        found = connection.query(name, f"key >= {start} and key < {start + limits.HITS}", ["key", "stamp"])
        stamps |= {one["key"]: one["stamp"] for one in found}
    return stamps

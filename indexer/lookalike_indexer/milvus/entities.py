"""A record as an entity of a Milvus collection.

=============== ===========================================================================================
``row``         The primary key: its row in the index
``payload``     The record and all its stored columns
``digest``      A hash of the payload, by which a publisher tells what has changed
``id_key``      A hash of its id. ``content_key`` is one of its file
``tokens``      Hashes of its metadata's terms, for equalities, of its features, and ``MOVED``
``bounds``      For each field its least value, and its greatest if it has several, for ranges and prefixes
                With ``MOVED``, also the row that the record was added in, for listings
``overflows``   Whether those two were too large for Milvus, so that only its payload can be filtered
``vector0`` ... See ``spaces``
=============== ===========================================================================================

Each part of a record is an entity in its feature's own collection, with the primary key ``part``, its vector,
and the record's ``row``, ``tokens``, ``bounds`` and ``overflows``, so that the same filters apply.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import pybase64
import xxhash

from lookalike_indexer.milvus import limits
from lookalike_indexer.milvus.spaces import Space
from lookalike_indexer.records import Record, metadata
from lookalike_indexer.schema.settings import Settings
from lookalike_vision.features.parts import MOST_PARTS

_CHUNK_BYTES = limits.TEXT_BYTES // 4 * 3


class Payload(msgspec.Struct, array_like=True, gc=False):
    record: Record
    columns: dict[str, bytes]


class Packed(NamedTuple):
    """A row that is ready to be compared with what Milvus holds."""

    row: int
    payload: Payload
    data: bytes

    @classmethod
    def of(cls, row: int, payload: Payload) -> "Packed":
        return cls(row, payload, msgspec.msgpack.encode(payload))

    @property
    def digest(self) -> int:
        return key_of(self.data)


decode_payload = msgspec.msgpack.Decoder(Payload).decode


def entities_of(rows: Sequence[Packed], settings: Settings, spaces: Sequence[Space]) -> list[dict[str, Any]]:
    codes = [one.payload.columns for one in rows]
    points = {
        space.field: space.stored_points(settings, codes).tolist() for space in spaces if not space.by_part
    }
    return [
        {
            "row": one.row,
            "payload": as_texts(one.data),
            "digest": one.digest,
            "id_key": id_key(one.payload.record.id),
            "content_key": key_of(one.payload.record.content_hash),
            **_filter_fields(one.payload, settings),
            **{field: vectors[place] for field, vectors in points.items()},
        }
        for place, one in enumerate(rows)
    ]


def part_entities(one: Packed, settings: Settings, space: Space) -> list[dict[str, Any]]:
    code, filtered = one.payload.columns.get(space.slots[0].feature), _filter_fields(one.payload, settings)
    return [
        {"part": one.row * MOST_PARTS + number, "row": one.row, space.field: point, **filtered}
        for number, point in enumerate(space.part_points(settings, code).tolist() if code else ())
    ]


def as_texts(data: bytes) -> list[str]:
    """Milvus has no type for bytes, and its texts are short."""
    starts = range(0, len(data), _CHUNK_BYTES)
    return [pybase64.b64encode_as_string(data[at : at + _CHUNK_BYTES]) for at in starts]


def from_texts(texts: Sequence[str]) -> bytes:
    return pybase64.b64decode("".join(texts), validate=True)  # Its SIMD code needs ``validate``.


def key_of(data: bytes) -> int:
    """A hash that fits an INT64 without a sign."""
    return xxhash.xxh3_64_intdigest(data) >> 1


MOVED, FIRST_ROW = key_of(b"\0moved"), "first_row"


def id_key(id: str) -> int:
    return key_of(id.encode(errors="surrogatepass"))


def feature_token(feature: str) -> int:
    return key_of(b"\0feature" + feature.encode())


def split_term(term: bytes) -> tuple[bytes, bytes]:
    """A metadata term's field with its kind, and its value."""
    end = term.index(b"\0") + 2
    return term[:end], term[end:]


class FieldKeys(NamedTuple):
    """How one field and kind of value appears in ``tokens`` and ``bounds``."""

    present: int
    several: int
    least: str
    greatest: str


@lru_cache(maxsize=1024)
def field_keys(prefix: bytes) -> FieldKeys:
    present = key_of(b"\0present" + prefix)
    return FieldKeys(present, key_of(b"\0several" + prefix), f"l{present:x}", f"g{present:x}")


def _filter_fields(payload: Payload, settings: Settings) -> dict[str, Any]:
    own_tokens = [feature_token(name) for name in payload.columns if name in settings.specs]
    own_bounds: dict[str, Any] = {}
    if payload.record.first_row is not None:
        own_tokens, own_bounds = [*own_tokens, MOVED], {FIRST_ROW: payload.record.first_row}
    values: defaultdict[bytes, list[bytes]] = defaultdict(list)
    tokens, bounds = [], {}
    for term in metadata.terms(payload.record.metadata):
        if not term.startswith(metadata.TYPE_TERMS):
            prefix, value = split_term(term)
            values[prefix].append(value)
            tokens.append(key_of(term))
    for prefix, held in values.items():
        keys = field_keys(prefix)
        tokens.append(keys.present)
        bounds[keys.least] = min(held).hex()  # Hexadecimal text sorts as its bytes do.
        if len(held) > 1:
            tokens.append(keys.several)
            bounds[keys.greatest] = max(held).hex()
    json_bytes = sum(len(key) + len(value) + len('"": "", ') for key, value in bounds.items())
    json_bytes += len(str(own_bounds))
    if len(own_tokens) + len(tokens) > limits.ARRAY_ITEMS or json_bytes >= limits.JSON_BYTES:
        return {"tokens": own_tokens, "bounds": own_bounds, "overflows": True}
    return {"tokens": own_tokens + tokens, "bounds": own_bounds | bounds, "overflows": False}

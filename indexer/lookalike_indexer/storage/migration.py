"""Moves an older database to today's format, in one transaction: a kill leaves it wholly in one format."""

import math
import re
import unicodedata

import msgspec
import xxhash
from msgspec.structs import asdict, replace

from lookalike_indexer.records import Record, metadata, path_bytes
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.schema.settings import Column, FeatureSpec, Settings
from lookalike_indexer.storage.layout import FORMAT_VERSION
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.writer import Writer
from lookalike_vision.features import Bins

_FURTHER_PHOTO = re.compile(r"(.+)#\d+", re.DOTALL)
_SYNC_FIELDS = "synced_from", "synced_name", "synced_state"
_HEX_DIGITS = str.maketrans("ghijklmnop", "0123456789")
_SCRIPTS_WITH_NEW_RULES = re.compile("[\u0590-\u06ff\u1100-\u11ff]")
"""Decomposed Hebrew, Arabic and Korean, which format 2 split into words in another way."""


class _Format1Settings(msgspec.Struct):
    bins: Bins
    columns: dict[str, Column]
    models: dict[str, str]


class _Format2SyncState(msgspec.Struct, array_like=True):
    """What format 2 kept about a synced file, in the field ``synced_state``."""

    file_bytes: int
    modified_ns: int
    depth: int
    stamp: int
    gps: bool
    device: int
    inode: int
    checksums: dict[str, int]
    """For each field that came from the file. A field that no longer fits its checksum is the user's."""


def migrate(writer: Writer) -> None:
    """Does nothing to a database of today's format. Rows, codes, models and uploads stay as they are.

    Each step deletes a table of its older format. That stops a process of the older version which still has
    the index open: each of its writes then fails, and changes nothing.
    """
    if is_format_1 := "postings" in writer.tables:
        writer.retire_table("postings")
        _describe_features(writer)
    if "ids" not in writer.tables:
        return
    writer.retire_table("ids", into="by_id")
    if not writer.is_set_up:
        return
    writer.put_meta(b"format", b"%d" % FORMAT_VERSION)
    has_old_keywords = is_format_1
    for row in writer.rows_from(0, writer.count()) if not is_format_1 else ():
        record = writer.record(row)
        if (upgraded := upgraded_record(writer, record)) is not record:
            writer.rewrite(row, upgraded)
        has_old_keywords = has_old_keywords or _has_old_keywords(upgraded)
    if has_old_keywords:  # This takes ten times as long as all the rest.
        writer.derive_postings()
    elif column := writer.settings.columns.get(SIGNATURE):
        for key, signature in writer.scan(SIGNATURE):
            writer.post_value(SIGNATURE, column, int.from_bytes(key), signature)


def _has_old_keywords(record: Record) -> bool:
    """Whether format 2 listed a record under other keywords than today's format does."""
    text = f"{record.id} {record.given} {record.embedded} {record.source_path.decode(errors='replace')}"
    return bool(record.synced_path) or (
        not text.isascii() and bool(_SCRIPTS_WITH_NEW_RULES.search(unicodedata.normalize("NFKD", text)))
    )


def upgraded_record(reader: Reader, record: Record, *, is_alone: bool = False) -> Record:
    """A record of format 2 as today's format holds it. With ``is_alone``, its main photo may come later."""
    if record.created_ns or not record.given:
        return record
    if "synced_state" in record.given:
        record = _with_sync_state(record)
    # Format 2 tied a product's photos only by their ids and by a field that they share.
    if record.source_path and "product" in record.given and (numbered := _FURTHER_PHOTO.fullmatch(record.id)):
        row = reader.find(numbered[1])
        main = {"product": numbered[1]} if is_alone else {}
        if (main if row is None else reader.record(row).given).get("product") == record.given["product"]:
            return replace(record, product=numbered[1])
    return record


def _with_sync_state(record: Record) -> Record:
    try:
        packed = bytes.fromhex(str(record.given["synced_state"]).translate(_HEX_DIGITS))
        state = asdict(msgspec.msgpack.decode(packed, type=_Format2SyncState))
        path = path_bytes(str(record.given["synced_from"]))
    except (ValueError, KeyError):
        return record
    given, embedded = metadata.overlaid(record.given, {}, _SYNC_FIELDS), dict(record.embedded)
    for name, checksum in state.pop("checksums").items():
        value = float(given[name]) if type(given.get(name)) is int else given.get(name)
        if name in given and xxhash.xxh32_intdigest(msgspec.msgpack.encode(value)) == checksum:
            embedded[name] = given.pop(name)
    embedded.pop("folder", None)
    place = {"synced_path": None if record.path else path, "file_bytes": record.file_bytes}
    return replace(record, given=given, embedded=embedded, **(state | place))


def _describe_features(writer: Writer) -> None:
    if settings := writer.meta(b"settings"):
        writer.save_settings(_described(settings))
    if unfinished := writer.meta(b"next_settings"):
        writer.save_next_settings(_described(unfinished))
    # The older version would set an index up anew if these keys were absent.
    writer.put_meta(b"settings", b"")
    writer.put_meta(b"next_settings", b"")


def _described(document: bytes) -> Settings:
    """Format 1's settings, with what its version's code said about each feature."""
    old = msgspec.json.decode(document, type=_Format1Settings)
    hue, saturation, value = old.bins
    cells = hue * saturation * value
    salient = 5 * hue * math.ceil(saturation / 2) * value + 3 * cells
    features = {  # Length, distance, code, spread, weight, dimensions in FAISS, clustered.
        "histogram": (5 * cells, "chi_squared", "root8", 2.9, 0.0, 128, True),
        "color": (5 * cells, "cosine", "skewed4", 0.15, 1.0, 128, True),
        "salient": (salient, "cosine", "skewed4", 0.19, 3.0, 128, True),
        "words": (3968, "cosine", "skewed4", 0.027, 1.5, 256, False),
        "semantic": (1024, "cosine", "skewed4", 0.09, 8.0, 256, True),
    }
    specs = {
        name: FeatureSpec(
            name=name,
            length=length,
            distance=distance,
            code=code,
            spread=spread,
            weight=weight,
            source="built_in",
            short_dimensions=short,
            clustered=clustered,
        )
        for name, (length, distance, code, spread, weight, short, clustered) in features.items()
        if name in old.columns
    }
    return Settings(old.bins, old.columns, old.models, specs, defaults=("color", "salient"))

"""Metadata between Python's own types and ``Value`` messages, for both ends of a call."""

from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime
from typing import TypeAlias

from google.protobuf.internal.containers import MessageMap

from lookalike.v1.metadata_pb2 import Value

Plain: TypeAlias = str | float | date | Collection[str]

_PLAIN_EPOCH = datetime(1970, 1, 1)
_EPOCH = _PLAIN_EPOCH.replace(tzinfo=UTC)


def fill(target: "MessageMap[str, Value]", metadata: Mapping[str, Plain]) -> None:
    """Write plain values into a message's map. A time without a zone is UTC, and a boolean becomes text."""
    for field, plain in metadata.items():
        value = target[field]
        if isinstance(plain, str):
            value.text = plain
        elif isinstance(plain, bool):
            value.text = str(plain).lower()
        elif isinstance(plain, (int, float)):
            if isinstance(plain, int) and abs(plain) > 2**53:
                raise ValueError(f"{field!r} is {plain}, which has too many digits for a number: send text")
            value.number = plain
        elif isinstance(plain, date):
            moment = plain if isinstance(plain, datetime) else datetime(*plain.timetuple()[:3])
            # FromDatetime takes five times as long, which a search pays for every hit.
            since, stamp = moment - (_EPOCH if moment.tzinfo else _PLAIN_EPOCH), value.date
            stamp.seconds, stamp.nanos = since.days * 86_400 + since.seconds, since.microseconds * 1_000
        else:
            value.tags.tags.extend(plain)


def plain(value: Value) -> str | float | datetime | list[str] | None:
    """None for a value with nothing set. Whole numbers come as ``int``."""
    match value.WhichOneof("kind"):
        case "text":
            return value.text
        case "number":
            return int(value.number) if value.number % 1 == 0 and abs(value.number) <= 2**53 else value.number
        case "tags":
            return list(value.tags.tags)
        case "date":
            return value.date.ToDatetime(UTC)
    return None


def plain_metadata(metadata: Mapping[str, Value]) -> dict[str, str | float | datetime | list[str] | None]:
    return {field: plain(metadata[field]) for field in sorted(metadata)}

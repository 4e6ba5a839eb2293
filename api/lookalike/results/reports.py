"""What an index says about itself, and what builds and bulk writes report."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lookalike.results.base import Result
from lookalike.v1 import metadata_pb2, records_pb2, values


class Feature(NamedTuple):
    dimensions: int
    default_weight: float
    fingerprint: str
    """Two indexes' vectors compare only where this is equal."""
    distance: str
    own: bool
    """Whether callers send its vectors."""
    parts: bool = False
    """Whether a record has several vectors for it."""


class Field(NamedTuple):
    name: str
    type: str
    records: int


class Info(Result):
    """The ``count`` of records, the ``features`` by name, and the metadata ``fields``.

    ``recall`` is what the search index last measured of itself, or None while every search is exact.
    ``advice`` tells what an index of an older version would gain from a rebuild. A ``published`` index is
    read from Milvus, and refuses writes and the calls that read every record.
    """

    _FIELDS = ("count", "features", "bins", "fields", "recall", "advice", "version", "published")

    count: int
    features: dict[str, Feature]
    bins: tuple[int, ...]
    fields: list[Field]
    recall: float | None
    advice: list[str]
    version: str
    published: bool

    def __init__(self, reply: records_pb2.InfoResponse) -> None:
        self.count, self.bins, self.version = reply.count, tuple(reply.bins), reply.version
        self.features = {
            one.name: Feature(
                one.dimensions, one.default_weight, one.fingerprint, one.distance, one.own, one.parts
            )
            for one in reply.features
        }
        self.fields = [Field(one.name, one.type, one.records) for one in reply.fields]
        self.recall = reply.recall if reply.HasField("recall") else None
        self.advice, self.published = list(reply.advice), reply.published


class ValueCount(NamedTuple):
    value: Any
    records: int


class Facet(Result):
    """A field's commonest ``values``, whether it has ``more``, and its ``min`` and ``max``."""

    _FIELDS = ("field", "records", "values", "more", "min", "max")

    field: str
    records: int
    values: list[ValueCount]
    more: bool
    min: Any
    max: Any

    def __init__(self, message: metadata_pb2.Facet) -> None:
        self.field, self.records, self.more = message.field, message.records, message.more
        self.values = [ValueCount(values.plain(one.value), one.records) for one in message.values]
        self.min, self.max = values.plain(message.min), values.plain(message.max)


class Refusal(NamedTuple):
    position: int
    """Its place in the call or the file, from 0."""
    id: str
    reason: str


@dataclass(repr=False)
class WriteReport(Result):
    """How many records were added and updated, and those that ``failed``, which stopped no others."""

    _FIELDS = ("added", "updated", "failed", "notices")

    added: int = 0
    updated: int = 0
    failed: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class Failure(NamedTuple):
    path: str
    reason: str


class BuildReport(Result):
    """What ``index`` did. ``warnings`` tells of all that needs a look, and ``ok`` whether nothing failed.

    ``skipped`` counts the files that were passed over, by extension. ``to_dict`` has further details,
    which ``lookalike index --help`` lists.
    """

    _FIELDS = ("added", "updated", "unchanged", "removed", "skipped", "failed")

    def __init__(self, details: dict[str, Any], lines: list[str], warnings: list[str]) -> None:
        self._details, self._lines, self.warnings = details, lines, warnings
        self.added: int = details["added"]
        self.updated: int = details["updated"]
        self.unchanged: int = details["unchanged"]
        self.removed: int = details["removed"]
        self.skipped: dict[str, int] = details["skipped"]
        self.failed = [Failure(**one) for one in details["failed"]]
        self.ok = not (self.failed or details.get("bad_rows") or details.get("spared"))

    def to_dict(self) -> dict[str, Any]:
        return dict(self._details)

    def __str__(self) -> str:
        return "\n".join(self._lines)

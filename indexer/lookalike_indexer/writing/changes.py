"""What a write says about a record, be it a build, a sync, an upsert, an import, an update or a delete."""

from typing import Any

from msgspec import Struct

from lookalike_indexer.describing import ComputedColumns
from lookalike_indexer.records import Record


class Source(Struct, frozen=True, kw_only=True, gc=False):
    """Where a record's picture came from, and the tags that it held. ``Record`` explains each attribute."""

    path: bytes | None = None
    synced_path: bytes | None = None
    link_target: bytes | None = None
    modified_ns: int = 0
    depth: int = 0
    stamp: int = 0
    device: int = 0
    inode: int = 0
    gps: bool = False
    embedded: dict[str, Any] = {}

    @classmethod
    def of(cls, record: Record) -> "Source":
        return cls(**{name: getattr(record, name) for name in cls.__struct_fields__})


class Change(Struct, gc=False):
    """Whatever a change leaves at its default stays as it is, so a writer never sends back what it has read.

    A change with a picture or a vector adds the record if there is none. For a product with several photos,
    ``set``, ``remove`` and ``delete`` reach every photo.
    """

    id: str
    set: dict[str, Any] = {}
    """Fields to add or overwrite, as ``metadata.checked`` returns them."""
    remove: tuple[str, ...] = ()
    """The names of fields to remove."""
    vectors: dict[str, bytes] = {}
    """The codes of the caller's own vectors, by feature."""
    picture: ComputedColumns | None = None
    upload: bytes | None = None
    """The picture's file, for the index to keep. Empty bytes discard the file that it has kept."""
    source: Source | None = None
    new_id: str | None = None
    product: str | None = None
    """The product of which the record becomes a further photo. An empty id makes it a record of its own."""
    inherits: str | None = None
    """A record whose fields this one gains where it lacks them. If both show one picture, its vectors too."""
    prefers_inherited: bool = False
    """Where both have a field or a vector, that of the record that is inherited from counts."""
    absorbs: bool = False
    """Remove the record that is inherited from, provided that this one then has all that it had."""
    delete: bool = False
    alone: bool = False
    """Leave the product's other photos as they are."""
    version: tuple[int, int] | None = None
    """The ``created_ns`` and ``revision`` of the exported record that this one is copied from."""

"""Creates, indexes and loads a publication's collections.

Milvus itself is the record of how they are configured. A new edition copies the settings of the one before,
whether those came from ``ClusterOptions`` or from an operator's own tools.
"""

import logging
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from pymilvus import DataType, MilvusClient

from lookalike_core.errors import UnavailableError
from lookalike_indexer.milvus import head, limits, spaces
from lookalike_indexer.milvus.connection import Connection
from lookalike_indexer.milvus.options import INDEX_TYPES, ClusterOptions
from lookalike_indexer.milvus.spaces import Space

logger = logging.getLogger(__name__)

_LONG_WAIT = 3_600.0
"""Seconds for a flush or a load."""
_LOAD_TRIES = 4
_MMAP, _REPLICAS, _GROUPS = "mmap.enabled", "collection.replica.number", "collection.resource_groups"
_SETTINGS = "mmap.", "collection.", "lazyload.", "warmup."
"""The prefixes of the properties that operators set. Milvus keeps others for itself."""
_DEFAULT_GROUP = "__default_resource_group"
_INDEX_FACTS = {"field_name", "index_name", "metric_type", "dim", "state"}
"""With the counts of rows, what ``describe_index`` tells beside the settings."""
_PAYLOAD = {
    "element_type": DataType.VARCHAR,
    "max_capacity": limits.ARRAY_ITEMS,
    "max_length": limits.TEXT_BYTES,
}

_Fields = dict[str, tuple[Any, dict[str, Any]]]
"""Each field's type and settings."""


class Configuration(NamedTuple):
    """The settings of an edition in Milvus."""

    indexes: dict[str, dict[str, Any]]
    """The type and parameters of each vector field's index."""
    properties: dict[str, str]
    """The collection's, with its mmap, replicas and resource groups."""
    mapped_fields: dict[str, bool]
    """The fields that have an mmap setting of their own."""

    def satisfies(self, options: ClusterOptions) -> bool:
        """Whether the options need no new edition. Milvus can't change these two while it serves."""
        types = {index["index_type"] for index in self.indexes.values()}
        is_mapped = self.properties.get(_MMAP, "").lower() == "true"
        return (not options.index_type or types == {options.index_type}) and options.mmap in (None, is_mapped)

    def with_options(self, options: ClusterOptions) -> "Configuration":
        indexes, properties, mapped_fields = self
        if options.index_type and not self.satisfies(ClusterOptions(options.index_type)):
            indexes = {"": _new_index(options.index_type)}
        if options.mmap is not None:
            properties, mapped_fields = properties | {_MMAP: str(options.mmap).lower()}, {}
        if options.replicas:
            properties = properties | {_REPLICAS: str(options.replicas)}
        return Configuration(indexes, properties, mapped_fields)


class Administrator:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._call = connection, connection.call
        self._default_type = "AUTOINDEX" if "zilliz" in connection.address.server else "IVF_SQ8"

    def collections(self) -> list[str]:
        return list(self._call(MilvusClient.list_collections))

    def upsert(self, collection: str, entities: list[dict[str, Any]]) -> None:
        self._call(MilvusClient.upsert, collection, entities)

    def delete(self, collection: str, keys: list[int]) -> None:
        self._call(MilvusClient.delete, collection, ids=keys)

    def delete_where(self, collection: str, expression: str) -> None:
        self._call(MilvusClient.delete, collection, filter=expression)

    def drop(self, collection: str) -> None:
        self._call(MilvusClient.drop_collection, collection)

    def ensure_head(self, index_type: str | None) -> None:
        """Make the collection that ``head`` describes, or finish making it."""
        name = self._connection.address.name
        if not head.exists(self._connection):
            schema = MilvusClient.create_schema()
            schema.add_field("key", DataType.INT64, is_primary=True)
            schema.add_field("stamp", DataType.INT64)
            schema.add_field("payload", DataType.ARRAY, **_PAYLOAD)
            schema.add_field("unused", DataType.FLOAT_VECTOR, dim=2)  # Every collection needs a vector.
            self._call(MilvusClient.create_collection, name, schema=schema)
        if not self._call(MilvusClient.list_indexes, name):
            is_automatic = (index_type or self._default_type) == "AUTOINDEX"
            index = {"index_type": "AUTOINDEX" if is_automatic else "FLAT", "metric_type": "L2"}
            self._create_index(name, "unused", index)
        self.ensure_loaded(name)

    def create_edition(self, name: str, vector_fields: Sequence[Space], configuration: Configuration) -> None:
        """Make and load the collections for what ``entities`` describes."""
        number, key = (DataType.INT64, dict[str, Any]()), (DataType.INT64, {"is_primary": True})
        filtered: _Fields = {
            "tokens": (DataType.ARRAY, {"element_type": DataType.INT64, "max_capacity": limits.ARRAY_ITEMS}),
            "bounds": (DataType.JSON, {}),
            "overflows": (DataType.BOOL, {}),
        }
        records: _Fields = {"row": key, **dict.fromkeys(("digest", "id_key", "content_key"), number)}
        records |= {**filtered, "payload": (DataType.ARRAY, _PAYLOAD)}
        self._create(name, records, [one for one in vector_fields if not one.by_part], configuration)
        for space in (one for one in vector_fields if one.by_part):
            parts: _Fields = {"part": key, "row": number, **filtered}
            self._create(space.collection(name), parts, [space], configuration)

    def _create(
        self, name: str, fields: _Fields, vector_fields: Sequence[Space], configuration: Configuration
    ) -> None:
        fields = fields | {
            one.field: (DataType.FLOAT_VECTOR, {"dim": one.dimensions}) for one in vector_fields
        }
        schema = MilvusClient.create_schema()
        for field, (kind, settings) in fields.items():
            if field in configuration.mapped_fields:
                settings = settings | {"mmap_enabled": configuration.mapped_fields[field]}
            schema.add_field(field, kind, **settings)
        self._call(MilvusClient.create_collection, name, schema=schema, properties=configuration.properties)
        usual = next(iter(configuration.indexes.values()), _new_index(self._default_type))
        for space in vector_fields:
            index = configuration.indexes.get(space.field, usual)
            self._create_index(name, space.field, index | {"metric_type": space.metric})
        if "lite" not in self._connection.version:  # Neither kind of Lite can index all of these.
            scalar = {"index_type": "AUTOINDEX" if usual["index_type"] == "AUTOINDEX" else "INVERTED"}
            for field in (one for one in ("id_key", "content_key", "tokens") if one in fields):
                self._create_index(name, field, scalar)
        self._load(name, configuration.properties)

    def configuration(self, name: str) -> Configuration:
        """A collection's settings as they are now."""
        described, indexes, mapped_fields = self._call(MilvusClient.describe_collection, name), {}, {}
        for field in described["fields"]:
            if "mmap_enabled" in field["params"]:
                mapped_fields[field["name"]] = field["params"]["mmap_enabled"]
        for index in self._indexes(name):
            if index["field_name"].startswith(spaces.FIELD_PREFIX):
                settings = {key for key in index if not key.endswith("_rows")} - _INDEX_FACTS
                indexes[index["field_name"]] = {key: index[key] for key in settings}
        properties = {key: one for key, one in described["properties"].items() if key.startswith(_SETTINGS)}
        if not self._connection.is_lite and self._is_loaded(name):  # A load's arguments set no property.
            groups = [one.resource_group for one in self._call(MilvusClient.describe_replica, name)]
            properties[_REPLICAS] = str(len(groups))
            properties.pop(_GROUPS, None)
            if (distinct := set(groups)) != {_DEFAULT_GROUP}:
                properties[_GROUPS] = ",".join(groups if len(distinct) > 1 else distinct)
        return Configuration(indexes, properties, mapped_fields)

    def ensure_loaded(self, name: str) -> None:
        """A loaded collection is left alone, since each load sets its replicas anew."""
        if not self._is_loaded(name):
            self._load(name, self.configuration(name).properties)

    def set_replicas(self, name: str, replicas: int) -> None:
        """Load a collection with this many. The property keeps the number for loads that name none."""
        self._load(name, self.configuration(name).properties | {_REPLICAS: str(replicas)})
        self._call(MilvusClient.alter_collection_properties, name, {_REPLICAS: str(replicas)})

    def finish_indexes(self, name: str) -> None:
        """Wait until searches use a new edition's real indexes. Its interim ones have a lower recall."""
        self._call(MilvusClient.flush, name, wait=_LONG_WAIT)
        # An index's state says "Finished" as soon as the rows from before its creation are indexed.
        while waiting := [one for one in self._indexes(name) if _is_building(one)]:
            if any(one["state"] == "Failed" for one in waiting):
                raise UnavailableError(f"Milvus could not build an index of {name}: see its log")
            logger.info("Milvus has indexed %(indexed_rows)d of %(total_rows)d records", waiting[0])
            time.sleep(1)
        properties = self.configuration(name).properties
        self._call(MilvusClient.release_collection, name)
        for tries_left in reversed(range(_LOAD_TRIES)):
            try:
                return self._load(name, properties)
            except UnavailableError as error:  # Milvus Lite may read an index file that it is still writing.
                if not (tries_left and "read error" in str(error)):
                    raise
                time.sleep(1)

    def _create_index(self, name: str, field: str, settings: dict[str, Any]) -> None:
        # pymilvus takes one level of "params" off, and Lite reads only those that are still nested.
        rest = {key: value for key, value in settings.items() if key != "index_type"}
        index = MilvusClient.prepare_index_params(
            field, index_type=settings["index_type"], index_name=field, params=rest
        )
        self._call(MilvusClient.create_index, name, index, sync=False)

    def _indexes(self, name: str) -> list[dict[str, Any]]:
        names = self._call(MilvusClient.list_indexes, name)
        return [self._call(MilvusClient.describe_index, name, index) for index in names]

    def _is_loaded(self, name: str) -> bool:
        return self._call(MilvusClient.get_load_state, name)["state"].name in ("Loaded", "Loading")

    def _load(self, name: str, properties: dict[str, str]) -> None:
        self._call(
            MilvusClient.load_collection,
            name,
            replica_number=int(properties.get(_REPLICAS, 0)),
            resource_groups=list(filter(None, properties.get(_GROUPS, "").split(","))),
            wait=_LONG_WAIT,
        )


def _new_index(index_type: str) -> dict[str, Any]:
    parameters = INDEX_TYPES[index_type]
    return {"index_type": index_type} | ({"params": parameters} if parameters else {})


def _is_building(index: dict[str, Any]) -> bool:
    return bool(index["pending_index_rows"] and index["indexed_rows"] < index["total_rows"])

"""The changes that a publisher makes in Milvus, through pymilvus's client."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import grpc
from pymilvus import DataType, MilvusClient, MilvusException

from lookalike_core.errors import UnavailableError, UnreachableError
from lookalike_indexer.milvus import address as addresses
from lookalike_indexer.milvus import limits, spaces
from lookalike_indexer.milvus.address import Address
from lookalike_indexer.milvus.connection import reporting_failures, without_token
from lookalike_indexer.milvus.spaces import Space

_WAIT = 60
"""The seconds for which a call is tried again while Milvus is down or limits its rate."""

logging.getLogger("pymilvus").setLevel(logging.CRITICAL)  # It logs a traceback for each error that it raises.


class Administrator:
    def __init__(self, address: Address) -> None:
        self._address = address
        authority = addresses.authority() if address.tls else None
        with self._reporting():
            self._client = MilvusClient(
                f"{'https' if address.tls else 'http'}://{address.server}",
                token=addresses.token(),
                timeout=_WAIT,
                dedicated=True,
                # A server may hang up on a client that pings while it is idle, as a following publisher is.
                grpc_options={"grpc.keepalive_permit_without_calls": 0, "grpc.use_local_subchannel_pool": 1},
                **({"server_pem_path": str(authority)} if authority else {}),
            )

    def close(self) -> None:
        self._client.close()

    def collections(self) -> list[str]:
        with self._reporting():
            return list(self._client.list_collections(timeout=_WAIT))

    def ensure_head(self) -> None:
        """Make the collection that ``head`` describes, or finish making it."""
        schema = MilvusClient.create_schema()
        schema.add_field("key", DataType.INT64, is_primary=True)
        schema.add_field("stamp", DataType.INT64)
        _add_payload(schema)
        schema.add_field("unused", DataType.FLOAT_VECTOR, dim=2)  # Every collection needs a vector.
        self._ensure(self._address.name, schema, {"unused": {"index_type": "FLAT", "metric_type": "L2"}})

    def ensure_edition(self, collection: str, vector_fields: Sequence[Space]) -> None:
        """Make a collection for what ``entities`` describes, or finish making it."""
        schema = MilvusClient.create_schema()
        schema.add_field("row", DataType.INT64, is_primary=True)
        for name in ("digest", "id_key", "content_key"):
            schema.add_field(name, DataType.INT64)
        schema.add_field(
            "tokens", DataType.ARRAY, element_type=DataType.INT64, max_capacity=limits.ARRAY_ITEMS
        )
        schema.add_field("bounds", DataType.JSON)
        schema.add_field("overflows", DataType.BOOL)
        _add_payload(schema)
        with self._reporting():
            is_lite = "lite" in str(self._client.get_server_version(timeout=_WAIT)).lower()
        inverted = ["id_key", "content_key", *([] if is_lite else ["tokens"])]  # Lite can't index an array.
        indexes: dict[str, dict[str, Any]] = {name: {"index_type": "INVERTED"} for name in inverted}
        for space in vector_fields:
            schema.add_field(space.field, DataType.FLOAT_VECTOR, dim=space.dimensions)
            indexes[space.field] = {
                "index_type": "IVF_SQ8",
                "metric_type": space.metric,
                "params": {
                    "params": {"nlist": spaces.LISTS}
                },  # pymilvus removes one level, which Lite needs.
            }
        self._ensure(collection, schema, indexes)

    def upsert(self, collection: str, entities: list[dict[str, Any]]) -> None:
        with self._reporting():
            self._client.upsert(collection, entities, timeout=_WAIT)

    def delete(self, collection: str, keys: list[int]) -> None:
        with self._reporting():
            self._client.delete(collection, ids=keys, timeout=_WAIT)

    def flush(self, collection: str) -> None:
        """Seal what was written, so that Milvus indexes it."""
        with self._reporting():
            self._client.flush(collection, timeout=60 * _WAIT)

    def drop(self, collection: str) -> None:
        with self._reporting():
            self._client.drop_collection(collection, timeout=_WAIT)

    def _ensure(self, collection: str, schema: Any, indexes: dict[str, dict[str, Any]]) -> None:
        client = self._client
        with self._reporting():
            if not client.has_collection(collection, timeout=_WAIT):
                client.create_collection(collection, schema=schema, timeout=_WAIT)
            for field, settings in indexes.items():
                if not client.list_indexes(collection, field_name=field, timeout=_WAIT):
                    wanted = MilvusClient.prepare_index_params(field, index_name=field, **settings)
                    client.create_index(collection, wanted, timeout=_WAIT)
            client.load_collection(collection, timeout=60 * _WAIT)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        with reporting_failures(self._address):
            try:
                yield
            except MilvusException as error:
                if isinstance(error.__cause__, grpc.RpcError):
                    raise error.__cause__ from None
                kind = UnreachableError if "timeout" in error.message.lower() else UnavailableError
                raise kind(
                    f"Milvus at {self._address.server} refused: {without_token(error.message)}"
                ) from None


def _add_payload(schema: Any) -> None:
    schema.add_field(
        "payload",
        DataType.ARRAY,
        element_type=DataType.VARCHAR,
        max_capacity=limits.ARRAY_ITEMS,
        max_length=limits.TEXT_BYTES,
    )

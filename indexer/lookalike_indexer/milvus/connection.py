"""Searches and queries, through Milvus's gRPC API.

pymilvus's client is not used for these. It retries and reconnects inside a call, which would hold a server's
threads past their callers' deadlines while Milvus is down.
"""

import base64
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import grpc
from pymilvus.grpc_gen import common_pb2, milvus_pb2, milvus_pb2_grpc

from lookalike_core import threads
from lookalike_core.arrays import Floats
from lookalike_core.errors import UnavailableError, UnreachableError
from lookalike_indexer.milvus import address as addresses
from lookalike_indexer.milvus import limits
from lookalike_indexer.milvus.address import Address

Columns = dict[str, Sequence[Any]]
"""For each field that was asked for, a value for each entity."""
Consistency = Literal["Strong", "Bounded"]
"""A bounded read may lag a few seconds behind the writes. A strong one waits for them all."""

_LONGEST_WAIT = 60.0
_SHARE_OF_DEADLINE = 0.8
"""Of the time that a caller has left. The rest is for telling it that Milvus did not answer."""
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", 2 * limits.MESSAGE_BYTES),
    ("grpc.max_reconnect_backoff_ms", 1_000),  # By default, gRPC waits up to two minutes to reconnect.
    ("grpc.use_local_subchannel_pool", 1),
]
_COLLECTION_NOT_FOUND, _COLLECTION_NOT_LOADED = 100, 101
_DENIED = grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED


class MissingCollectionError(UnavailableError):
    """Milvus has no collection of that name, or no longer."""


class Connection:
    """Safe to share between threads. It reconnects by itself."""

    def __init__(self, address: Address, consistency: Consistency) -> None:
        self.address, self._consistency = address, consistency
        if address.tls:
            authority = addresses.authority()
            credentials = grpc.ssl_channel_credentials(authority.read_bytes() if authority else None)
            self._channel = grpc.secure_channel(address.server, credentials, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address.server, _CHANNEL_OPTIONS)
        self._stub = milvus_pb2_grpc.MilvusServiceStub(self._channel)
        token = addresses.token()
        self._headers = [("authorization", base64.b64encode(token.encode()).decode())] if token else []

    def close(self) -> None:
        self._channel.close()

    def field_names(self, collection: str) -> list[str]:
        request = milvus_pb2.DescribeCollectionRequest(collection_name=collection)
        return [field.name for field in self._call(self._stub.DescribeCollection, request).schema.fields]

    def search(
        self,
        collection: str,
        field: str,
        vector: Floats,
        *,
        metric: str,
        probes: int,
        limit: int,
        expression: str,
        outputs: Sequence[str],
    ) -> tuple[list[int], Columns]:
        """The primary keys of the entities nearest to a vector, the nearest first, and their fields."""
        vectors = common_pb2.PlaceholderValue(
            tag="$0", type=common_pb2.PlaceholderType.FloatVector, values=[vector.astype("<f4").tobytes()]
        )
        request = milvus_pb2.SearchRequest(
            collection_name=collection,
            dsl=expression,
            dsl_type=common_pb2.DslType.BoolExprV1,
            placeholder_group=common_pb2.PlaceholderGroup(placeholders=[vectors]).SerializeToString(),
            nq=1,
            output_fields=outputs,
            search_params=_pairs(
                anns_field=field,
                metric_type=metric,
                topk=limit,
                round_decimal=-1,
                params=json.dumps({"nprobe": probes}),
            ),
            consistency_level=self._consistency,
        )
        results = self._call(self._stub.Search, request).results
        return list(results.ids.int_id.data), _columns(results.fields_data, outputs)

    def query(
        self,
        collection: str,
        expression: str,
        outputs: Sequence[str],
        *,
        strong: bool = False,
        **options: Any,
    ) -> Columns:
        """The fields of the entities that pass an expression, in any order. They must fit one message."""
        request = milvus_pb2.QueryRequest(
            collection_name=collection,
            expr=expression,
            output_fields=outputs,
            query_params=_pairs(**options),
            consistency_level="Strong" if strong else self._consistency,
        )
        return _columns(self._call(self._stub.Query, request).fields_data, outputs)

    def pages(
        self,
        collection: str,
        expression: str,
        outputs: Sequence[str],
        *,
        start: int = 0,
        size: int = limits.HITS,
    ) -> Iterator[Columns]:
        """Lazily, the entities that pass, in the order of their primary key: the first of ``outputs``."""
        key = outputs[0]
        while True:
            page = self.query(
                collection,
                f"{key} >= {start} and ({expression})" if expression else f"{key} >= {start}",
                outputs,
                limit=min(size, limits.HITS),
                iterator=True,  # Only with this is the order promised.
            )
            if not page[key]:
                return
            yield page
            start = page[key][-1] + 1

    def count(self, collection: str, expression: str = "") -> int:
        return int(self.query(collection, expression, ["count(*)"])["count(*)"][0])

    def _call(self, method: Any, request: Any) -> Any:
        reply = self._send(method, request)
        if reply.status.code == _COLLECTION_NOT_LOADED:  # As after a restart of Lite.
            self._send(
                self._stub.LoadCollection,
                milvus_pb2.LoadCollectionRequest(collection_name=request.collection_name),
            )
            reply = self._send(method, request)
        status = reply.status
        if status.code == _COLLECTION_NOT_FOUND:
            raise MissingCollectionError(f"nothing is published at {self.address}: run `lookalike publish`")
        if status.code or status.error_code:
            kind = (
                UnreachableError
                if status.retriable or status.code == _COLLECTION_NOT_LOADED
                else UnavailableError
            )
            raise kind(f"Milvus at {self.address.server} refused: {without_token(status.reason)}")
        return reply

    def _send(self, method: Any, request: Any) -> Any:
        threads.stop_if_abandoned()
        wait = min(_LONGEST_WAIT, _SHARE_OF_DEADLINE * (threads.deadline.get() - time.monotonic()))
        with reporting_failures(self.address):
            return method(request, timeout=wait, metadata=self._headers)


@contextmanager
def reporting_failures(address: Address) -> Iterator[None]:
    """Turn gRPC's errors into ours."""
    try:
        yield
    except grpc.RpcError as error:
        where, code = f"Milvus at {address.server}", error.code()
        if code in _DENIED:
            raise UnavailableError(f"{where} denied access: check {addresses.TOKEN_SETTING}") from None
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            raise UnreachableError(f"{where} did not answer in time") from None
        if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            raise UnreachableError(f"{where} is down, or the address is wrong") from None
        raise UnavailableError(f"{where} failed: {without_token(error.details() or code.name)}") from None


def without_token(text: str) -> str:
    """A message from Milvus, or from a proxy before it, made fit for a log."""
    if token := addresses.token():
        for secret in (base64.b64encode(token.encode()).decode(), token):
            text = text.replace(secret, "...")
    return text


def _pairs(**values: object) -> list[Any]:
    return [common_pb2.KeyValuePair(key=key, value=str(value)) for key, value in values.items()]


def _columns(fields: Sequence[Any], outputs: Sequence[str]) -> Columns:
    """Of the two types that are ever read: whole numbers, and arrays of text."""
    columns: Columns = dict.fromkeys(outputs, ())
    for field in fields:
        texts = [array.string_data.data for array in field.scalars.array_data.data]
        columns[field.field_name] = texts or list(field.scalars.long_data.data)
    return columns

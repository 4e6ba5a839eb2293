"""How both clients connect."""

import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions

from lookalike.v1.service_pb2 import DESCRIPTOR
from lookalike.v1.service_pb2_grpc import LookalikeStub
from lookalike_client import errors
from lookalike_client.calls import Rpcs
from lookalike_core.errors import InvalidInputError

_Channel = TypeVar("_Channel", grpc.Channel, grpc.aio.Channel)

_SERVICE = DESCRIPTOR.services_by_name["Lookalike"]
_UNTIMED = {"Tune", *(method.name for method in _SERVICE.methods if method.client_streaming)}
"""Their work grows with the collection, or with what is sent."""
# A write is never repeated: the first try may have taken effect, and another writer's after it.
_RETRIES = {
    "name": [
        {"service": _SERVICE.full_name, "method": method.name}
        for method in _SERVICE.methods
        if method.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS
    ],
    "retryPolicy": {
        "maxAttempts": 3,
        "initialBackoff": "0.1s",
        "maxBackoff": "1s",
        "backoffMultiplier": 3,
        "retryableStatusCodes": ["UNAVAILABLE"],
    },
}
_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.service_config", json.dumps({"methodConfig": [_RETRIES]})),
    # gRPC keeps only requests up to this size for another try: by default 256 KiB, less than most pictures.
    ("grpc.per_rpc_retry_buffer_size", 2**27),
    # By default the wait between tries to connect grows to two minutes during an outage.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),  # Otherwise all channels to one address share one connection.
)
_MOST_CONNECTIONS = 32
_LOOPBACK = re.compile(r"(dns:///)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)


class Tls(NamedTuple):
    """PEM files. Without ``ca``, the system's authorities are trusted. The other two are for mutual TLS."""

    ca: str | os.PathLike[str] | None = None
    certificate: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        ca, certificate, key = (Path(file).read_bytes() if file else None for file in self)
        return grpc.ssl_channel_credentials(ca, key, certificate)


class Connected(Rpcs, Generic[_Channel]):
    """What the two clients share. Each call has ``timeout`` seconds, and raises a ``CallError``."""

    _grpc: Any
    """``grpc`` or ``grpc.aio``."""

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        timeout: float | None = 60.0,
        api_key: str | None = None,
        tls: Tls | None = None,
        collection: str | None = None,
    ) -> None:
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InvalidInputError("an API key holds only printable ASCII characters")
        if collection and not (collection.isascii() and collection.isprintable()):
            raise InvalidInputError(f"{collection!r} is not the name of a collection")
        if address.lower().startswith(("http://", "https://")):
            raise InvalidInputError(
                f"{address} is a web address: give the server's gRPC one, such as 127.0.0.1:50051"
            )
        self.timeout = timeout
        self._advice = errors.advice(has_key=bool(api_key), is_tls=bool(tls), has_ca=bool(tls and tls.ca))
        headers = {"authorization": api_key and f"Bearer {api_key}", "lookalike-collection": collection}
        self._headers = tuple((name, value) for name, value in headers.items() if value) or None
        # gRPC would send even a call to this machine through ``http_proxy``.
        options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(address))))
        if tls is None:
            self._connect = partial(self._grpc.insecure_channel, address, options)
        else:
            self._connect = partial(self._grpc.secure_channel, address, tls.credentials(), options)
        self._channels: list[_Channel] = []
        self._calls_by_stub: dict[Any, int] = {}
        self._lock = threading.RLock()  # The garbage collector may end a stream while it is held.
        self._add_connection()

    @contextmanager
    def _rpc(self, method: str) -> Iterator["partial[Any]"]:
        """An RPC on the least busy connection.

        A connection stays with one of a server's workers, so concurrent calls get one each, up to a limit.
        """
        with self._lock:
            stub = min(self._calls_by_stub, key=self._calls_by_stub.__getitem__)
            if self._calls_by_stub[stub] and 0 < len(self._channels) < _MOST_CONNECTIONS:
                stub = self._add_connection()
            self._calls_by_stub[stub] += 1
        timeout = None if method in _UNTIMED else self.timeout
        try:
            with errors.converted(self._advice):
                yield partial(getattr(stub, method), timeout=timeout, metadata=self._headers)
        finally:
            with self._lock:
                self._calls_by_stub[stub] -= 1

    def _add_connection(self) -> Any:
        self._channels.append(channel := self._connect())
        self._calls_by_stub[stub := LookalikeStub(channel)] = 0
        return stub

    def _channels_to_close(self) -> list[_Channel]:
        with self._lock:
            channels, self._channels = self._channels, []
        return channels

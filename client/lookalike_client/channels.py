"""How both clients connect."""

import json
import os
import re
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions

from lookalike.v1.service_pb2 import DESCRIPTOR
from lookalike.v1.service_pb2_grpc import LookalikeStub

_Channel = TypeVar("_Channel", grpc.Channel, grpc.aio.Channel)

_SERVICE = DESCRIPTOR.services_by_name["Lookalike"]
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
)
_LOOPBACK = re.compile(r"(dns:///)?(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)


class Tls(NamedTuple):
    """PEM files. Without ``ca``, the system's authorities are trusted. The other two are for mutual TLS."""

    ca: str | os.PathLike[str] | None = None
    certificate: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        ca, certificate, key = (Path(file).read_bytes() if file else None for file in self)
        return grpc.ssl_channel_credentials(ca, key, certificate)


class Connected(Generic[_Channel]):
    """What the two clients share. Each call has ``timeout`` seconds, and raises a ``CallError``."""

    _channel: _Channel
    _flavour: Any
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
            raise ValueError("an API key holds only printable ASCII characters")
        if collection and not (collection.isascii() and collection.isprintable()):
            raise ValueError(f"{collection!r} is not the name of a collection")
        self.timeout = timeout
        headers = {"authorization": api_key and f"Bearer {api_key}", "lookalike-collection": collection}
        self._headers = tuple((name, value) for name, value in headers.items() if value) or None
        # gRPC would send even a call to this machine through ``http_proxy``.
        options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(address))))
        if tls is None:
            self._channel = self._flavour.insecure_channel(address, options)
        else:
            self._channel = self._flavour.secure_channel(address, tls.credentials(), options)
        self._stub = LookalikeStub(self._channel)

    def _invoke(self, method: str, request: object, timeout: float | None) -> Any:
        return getattr(self._stub, method)(request, timeout=timeout, metadata=self._headers)

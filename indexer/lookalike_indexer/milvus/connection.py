"""Calls to Milvus through pymilvus's client, within the caller's deadline and with our own errors.

For a search of 32 candidates, the client takes 0.5 to 0.8 ms more processor time than bare gRPC stubs.
"""

import base64
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, Literal, TypeVar

from pymilvus import MilvusClient, MilvusException

from lookalike_core import threads
from lookalike_core.arrays import Floats
from lookalike_core.errors import UnavailableError, UnreachableError
from lookalike_indexer.milvus import address as addresses
from lookalike_indexer.milvus import limits
from lookalike_indexer.milvus.address import Address

Entity = dict[str, Any]
Consistency = Literal["Strong", "Bounded"]
"""A bounded read may lag a few seconds behind the writes. A strong one waits for them all."""
_Result = TypeVar("_Result")

_WAIT, _CONNECT_WAIT = 60.0, 10.0
_SHARE_OF_DEADLINE = 0.8
"""How much of a caller's remaining time Milvus gets. The rest is for reporting a timeout."""
_MOST_CALLS_AT_ONCE = 256
_CHANNEL_OPTIONS = {
    "grpc.use_local_subchannel_pool": 1,  # Or a new channel would share a broken one's socket and backoff.
    # pymilvus's pings detect a dropped connection. Lite disconnects a client that pings while idle.
    "grpc.keepalive_permit_without_calls": 0,
    "grpc.http2.ping_timeout_ms": 5_000,
}

# Codes from Milvus's pkg/util/merr/errors.go.
_NOT_FOUND, _LEGACY_NOT_FOUND, _NOT_LOADED = 100, 4, 101
_TEMPORARY = {2, 3, 8, 9, 11, 103, 106, 401, 500, 501, 503, 600, 601, 602, *range(901, 907), 10_000, 10_001}
"""Quotas, and what a cluster says while a node restarts. It does not mark all of them as worth retrying."""
_HITS_LIMIT = re.compile(r"should be in range \[1, (\d+)\], but got")

logging.getLogger("pymilvus").setLevel(logging.CRITICAL)  # It logs a traceback for each error that it raises.


class MissingCollectionError(UnavailableError):
    """Milvus has no collection of that name, or no longer."""


class NotLoadedError(UnreachableError):
    """An operator has released the collection."""


class Connection:
    """Safe to share between threads. It connects when it is first used, and reconnects by itself."""

    def __init__(self, address: Address, consistency: Consistency) -> None:
        self.address, self._consistency = address, consistency
        self.has_answered = False
        """Whether a Milvus has ever replied. Until then, a failure may mean that the address is wrong."""
        self._most_hits = limits.HITS
        """Lowered when Milvus names a lower limit, as Zilliz Cloud's smaller plans do."""
        authority = addresses.authority() if address.tls else None
        self._tls = {"server_pem_path": str(authority)} if authority else {}
        self._client: MilvusClient | None = None
        self._connecting, self._process = threading.Lock(), os.getpid()
        self._callers = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, "milvus")

    def close(self) -> None:
        self._callers.shutdown(wait=False, cancel_futures=True)
        if self._client and os.getpid() == self._process:
            self._client.close()

    @cached_property
    def version(self) -> str:
        return str(self.call(MilvusClient.get_server_version))

    @property
    def is_lite(self) -> bool:
        return self.version.startswith("milvus_lite")

    def call(
        self, method: Callable[..., _Result], *arguments: Any, wait: float = _WAIT, **options: Any
    ) -> _Result:
        """Run a method of ``MilvusClient`` for at most ``wait`` seconds, or until the caller's deadline.

        Raises:
            UnreachableError: Milvus is down or busy, and the call may work later.
            UnavailableError: Milvus refused the call.
        """
        if os.getpid() != self._process:
            raise UnavailableError(f"{self.address} was opened before this process forked: open it after")
        threads.stop_if_abandoned()
        left = _SHARE_OF_DEADLINE * (threads.deadline.get() - time.monotonic())

        def run() -> _Result:
            return method(self._client or self._connect(), *arguments, timeout=min(wait, left), **options)

        try:
            # pymilvus retries and reconnects past its timeout, so a deadline needs another thread.
            return run() if left > wait else self._callers.submit(run).result(left)
        except Exception as error:
            raise self._translated(error) from None

    def field_names(self, collection: str) -> list[str]:
        """Empty if there is no such collection."""
        if not self.call(MilvusClient.has_collection, collection):
            return []
        return [field["name"] for field in self.call(MilvusClient.describe_collection, collection)["fields"]]

    def search(
        self,
        collection: str,
        expression: str,
        outputs: Sequence[str],
        vector: Floats,
        limit: int,
        **options: Any,
    ) -> list[Entity]:
        """The entities nearest to a vector, the nearest first. ``outputs`` begins with the primary key."""
        found: list[Entity] = []
        while len(found) < limit:
            rest = f"{outputs[0]} not in {[entity[outputs[0]] for entity in found]}" if found else ""
            wanted = limit - len(found)
            [hits] = self._read(
                MilvusClient.search,
                collection,
                _both(rest, expression),
                outputs,
                wanted,
                data=[vector],
                **options,
            )
            found += [hit["entity"] for hit in hits]
            if len(hits) < min(wanted, self._most_hits):
                break
        return found

    def query(
        self,
        collection: str,
        expression: str,
        outputs: Sequence[str],
        limit: int | None = None,
        **options: Any,
    ) -> list[Entity]:
        """Entities that pass an expression, in any order. They must fit one message."""
        return list(self._read(MilvusClient.query, collection, expression, outputs, limit, **options))

    def scan(
        self, collection: str, expression: str, outputs: Sequence[str], start: int, size: int
    ) -> Iterator[list[Entity]]:
        """Lazily, pages of the entities that pass, in the order of their primary key, ``outputs[0]``."""
        key = outputs[0]
        # Only an iterator's order is promised. Its consistency is always bounded.
        while page := self.query(
            collection, _both(f"{key} >= {start}", expression), outputs, size, iterator="True"
        ):
            yield page
            start = page[-1][key] + 1

    def count(self, collection: str, expression: str = "") -> int:
        return int(self.query(collection, expression, ["count(*)"])[0]["count(*)"])

    def _read(
        self,
        method: Callable[..., Any],
        collection: str,
        expression: str,
        outputs: Sequence[str],
        limit: int | None,
        **options: Any,
    ) -> Any:
        options = {"consistency_level": self._consistency, "output_fields": list(outputs), **options}
        may_load = True
        while True:
            asked = limit and min(limit, self._most_hits)
            try:
                return self.call(method, collection, filter=expression, limit=asked, **options)
            except NotLoadedError:
                if not (may_load and self.is_lite):  # Only Lite forgets what was loaded when it restarts.
                    raise
                self.call(MilvusClient.load_collection, collection)
                may_load = False
            except UnavailableError as error:
                if not ((named := _HITS_LIMIT.search(str(error))) and int(named[1]) < (asked or 0)):
                    raise
                self._most_hits = int(named[1])

    def _connect(self) -> MilvusClient:
        with self._connecting:
            if self._client is None:
                self._client = MilvusClient(
                    f"{'https' if self.address.tls else 'http'}://{self.address.server}",
                    token=addresses.token(),
                    timeout=_CONNECT_WAIT,
                    dedicated=True,
                    grpc_options=_CHANNEL_OPTIONS,
                    **self._tls,
                )
                self.has_answered = True
            return self._client

    def _translated(self, error: Exception) -> Exception:
        """Our error for one of pymilvus's, which lets gRPC's through or wraps them."""
        where, text = f"Milvus at {self.address.server}", _without_token(getattr(error, "message", ""))
        rpc: Any = next(
            (one for one in (error, error.__cause__, error.__context__) if hasattr(one, "details")), None
        )
        status = rpc.code().name if rpc else None
        if status in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            return UnavailableError(f"{where} denied access: check {addresses.TOKEN_SETTING}")
        if status == "DEADLINE_EXCEEDED" or isinstance(error, TimeoutError):
            return UnreachableError(f"{where} did not answer in time")
        if status in ("UNAVAILABLE", "CANCELLED"):
            return UnreachableError(f"{where} is down, or the address is wrong")
        if rpc:
            return UnavailableError(f"{where} failed: {_without_token(rpc.details() or status or '')}")
        if not isinstance(error, MilvusException):
            return error
        self.has_answered = True
        if error.code == _NOT_FOUND or error.compatible_code == _LEGACY_NOT_FOUND:
            return MissingCollectionError(f"nothing is published at {self.address}: run `lookalike publish`")
        if error.code == _NOT_LOADED:
            return NotLoadedError(
                f"{where} has released {self.address.name}: load it, or publish it with --replicas"
            )
        is_temporary = error.retriable or error.code in _TEMPORARY or "timeout" in text.lower()
        return (UnreachableError if is_temporary else UnavailableError)(f"{where} refused: {text}")


def _both(first: str, second: str) -> str:
    return f"{first} and ({second})" if first and second else first or second


def _without_token(text: str) -> str:
    """A message from Milvus, or from a proxy before it, made fit for a log."""
    if token := addresses.token():
        for secret in (base64.b64encode(token.encode()).decode(), token):
            text = text.replace(secret, "...")
    return text

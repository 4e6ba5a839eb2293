"""The blocking client."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from lookalike.v1.records_pb2 import Record
from lookalike_client import cancelling, channels
from lookalike_client.requests import Where, list_request, pages


class Client(channels.Connected[grpc.Channel]):
    """Safe to share between threads."""

    _grpc = grpc

    def call(self, method: str, request: Message) -> Any:
        with self._rpc(method) as rpc:
            return cancelling.start(rpc, request)

    def stream(self, method: str, request: Any) -> Iterator[Any]:
        with self._rpc(method) as rpc:
            yield from cancelling.start(rpc, request if isinstance(request, Message) else iter(request))

    def records(self, *, where: Where = None) -> Iterator[Record]:
        """Every record that matches, fetched a page at a time."""
        for page in pages(partial(self.call, "List"), list_request(where)):
            yield from page.records

    def close(self) -> None:
        for channel in self._channels_to_close():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

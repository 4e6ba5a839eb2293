"""The blocking client."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Concatenate, ParamSpec, Self

import grpc
from google.protobuf.message import Message

from lookalike.v1.records_pb2 import Record, UpsertRequest, UpsertResponse
from lookalike_client import calls, cancelling, channels
from lookalike_client.calls import Call, Reply
from lookalike_client.requests import Where

_P = ParamSpec("_P")


def _unary(build: Callable[_P, Call[Reply]]) -> Callable[Concatenate["Client", _P], Reply]:
    def method(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> Reply:
        call = build(*args, **kwargs)
        reply: Reply = self.call(call.method, call.request)
        return reply

    return calls.documented(method, build)


def _stream(build: Callable[_P, Call[Reply]]) -> Callable[Concatenate["Client", _P], Iterator[Reply]]:
    def method(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> Iterator[Reply]:
        call = build(*args, **kwargs)
        yield from self.stream(call.method, call.request)

    return calls.documented(method, build)


def _cancellable(rpc: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A stub's method with its options, made to obey the context's ``Cancellation`` if there is one."""
    cancellation = cancelling.current.get()
    if cancellation and isinstance(rpc, partial):  # A service in this process is called directly.
        return partial(cancellation.call, rpc.func, **rpc.keywords)
    return rpc


class Client(channels.Connected[grpc.Channel]):
    """Safe to share between threads."""

    _flavour = grpc

    search = _unary(calls.search)
    search_stream = _stream(calls.search_stream)
    batch_search = _unary(calls.batch_search)
    crop = _unary(calls.crop)
    saliency = _unary(calls.saliency)
    mask = _unary(calls.mask)
    collage = _unary(calls.collage)
    palette = _unary(calls.palette)
    relations = _unary(calls.relations)
    tag = _unary(calls.tag)
    match = _unary(calls.match)
    duplicates = _stream(calls.duplicates)
    upsert = _unary(calls.upsert)
    update_metadata = _unary(calls.update_metadata)
    delete = _unary(calls.delete)
    get = _unary(calls.get)
    list_page = _unary(calls.list_page)
    count = _unary(calls.count)
    facets = _unary(calls.facets)
    info = _unary(calls.info)
    add_feature = _unary(calls.add_feature)
    list_collections = _unary(calls.list_collections)
    create_collection = _unary(calls.create_collection)
    drop_collection = _unary(calls.drop_collection)

    def call(self, method: str, request: Message) -> Any:
        """Send a ready request to the RPC of a name, such as "Search", and return its reply."""
        with self._rpc(method, self.timeout) as rpc:
            return _cancellable(rpc)(request)

    def stream(self, method: str, request: Message) -> Iterator[Any]:
        """The same, for an RPC that streams its replies."""
        with self._rpc(method, self.timeout) as rpc:
            yield from _cancellable(rpc)(request)

    def upsert_many(self, requests: Iterable[UpsertRequest]) -> Iterator[UpsertResponse]:
        """Stream ``upsert_request``s, with no deadline. They are sent as the answers are iterated."""
        with self._rpc("UpsertStream", None) as rpc:
            yield from _cancellable(rpc)(iter(requests))

    def records(self, *, where: Where = None) -> Iterator[Record]:
        """Every record that matches, fetched a page at a time."""
        token = ""
        while True:
            page = self.list_page(where=where, page_size=1_000, page_token=token)
            yield from page.records
            if not (token := page.next_page_token):
                return

    def close(self) -> None:
        for channel in self._channels_to_close():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

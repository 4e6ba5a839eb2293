"""The asyncio client."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable
from typing import Any, Concatenate, ParamSpec, Self

import grpc

from lookalike.v1.records_pb2 import Record, UpsertRequest, UpsertResponse
from lookalike_client import calls, channels
from lookalike_client.calls import Call, Reply
from lookalike_client.requests import Where

_P = ParamSpec("_P")


def _unary(
    build: Callable[_P, Call[Reply]],
) -> Callable[Concatenate["AsyncClient", _P], Coroutine[Any, Any, Reply]]:
    async def method(self: "AsyncClient", /, *args: _P.args, **kwargs: _P.kwargs) -> Reply:
        call = build(*args, **kwargs)
        with self._rpc(call.method, self.timeout) as rpc:
            reply: Reply = await rpc(call.request)
        return reply

    return calls.documented(method, build)


def _stream(
    build: Callable[_P, Call[Reply]],
) -> Callable[Concatenate["AsyncClient", _P], AsyncIterator[Reply]]:
    async def method(self: "AsyncClient", /, *args: _P.args, **kwargs: _P.kwargs) -> AsyncIterator[Reply]:
        call = build(*args, **kwargs)
        with self._rpc(call.method, self.timeout) as rpc:
            async for reply in rpc(call.request):
                yield reply

    return calls.documented(method, build)


class AsyncClient(channels.Connected[grpc.aio.Channel]):
    """``Client`` for asyncio. Make it inside the running loop."""

    _flavour = grpc.aio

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

    async def upsert_many(
        self, requests: Iterable[UpsertRequest] | AsyncIterable[UpsertRequest]
    ) -> AsyncIterator[UpsertResponse]:
        """Stream ``upsert_request``s, with no deadline. They are sent as the answers are iterated."""
        with self._rpc("UpsertStream", None) as rpc:
            async for reply in rpc(requests):
                yield reply

    async def records(self, *, where: Where = None) -> AsyncIterator[Record]:
        """Every record that matches, fetched a page at a time."""
        token = ""
        while True:
            page = await self.list_page(where=where, page_size=1_000, page_token=token)
            for record in page.records:
                yield record
            if not (token := page.next_page_token):
                return

    async def close(self) -> None:
        for channel in self._channels_to_close():
            await channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

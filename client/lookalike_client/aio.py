"""The asyncio client."""

from collections.abc import AsyncIterator
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from lookalike.v1.records_pb2 import Record
from lookalike_client import channels
from lookalike_client.requests import Where, list_request


class AsyncClient(channels.Connected[grpc.aio.Channel]):
    """``Client`` for asyncio. Make it inside the running loop."""

    _grpc = grpc.aio

    async def call(self, method: str, request: Message) -> Any:
        with self._rpc(method) as rpc:
            return await rpc(request)

    async def stream(self, method: str, request: Any) -> AsyncIterator[Any]:
        with self._rpc(method) as rpc:
            async for reply in rpc(request):
                yield reply

    async def records(self, *, where: Where = None) -> AsyncIterator[Record]:
        """Every record that matches, fetched a page at a time."""
        request = list_request(where)
        while True:
            page = await self.call("List", request)
            for record in page.records:
                yield record
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def close(self) -> None:
        for channel in self._channels_to_close():
            await channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

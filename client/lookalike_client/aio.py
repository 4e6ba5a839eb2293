"""The asyncio client."""

from collections.abc import AsyncIterator
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from lookalike.v1.records_pb2 import Record
from lookalike_client import channels
from lookalike_client.requests import Where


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

"""Blocking work as HTTP replies: threads that notice when their caller goes, and errors as JSON."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

from grpc import StatusCode
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lookalike_server.hosting.admission import LANES
from lookalike_server.messages import status
from lookalike_vision.errors import LookalikeError

_Out = TypeVar("_Out")
IsWanted: TypeAlias = Callable[[], bool]

# Beyond the lanes there is always room for refusing a call.
_threads = ThreadPoolExecutor(sum(LANES.values()) + 16, "web")

_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.FAILED_PRECONDITION: 503,
}


def refusal(error: LookalikeError) -> Response:
    code = _STATUSES.get(status.code_of(error), 500)
    headers = {"www-authenticate": "Bearer"} if code == 401 else None
    return Response(_error_line(error), code, headers, "application/json")


async def in_thread(receive: Receive, work: Callable[[IsWanted], _Out]) -> _Out:
    """The request's body must have been read, or be of no use."""

    async def wait_for_hangup() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    hangup = asyncio.create_task(wait_for_hangup())
    try:
        return await asyncio.wrap_future(_threads.submit(work, lambda: not hangup.done()))
    finally:
        hangup.cancel()


class Lines(Response):
    """JSON Lines, sent as fast as the caller reads. A failure after the first line is the last line."""

    def __init__(self, work: Callable[[IsWanted, Callable[[bytes], None]], None]) -> None:
        self._work = work
        self._started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()

        def write(line: bytes) -> None:
            asyncio.run_coroutine_threadsafe(self._send(send, line), loop).result()

        try:
            await in_thread(receive, lambda is_wanted: self._work(is_wanted, write))
        except LookalikeError as error:
            if not self._started:
                raise
            await self._send(send, _error_line(error))
        await self._send(send, b"")

    async def _send(self, send: Send, line: bytes) -> None:
        if not self._started:
            self._started = True
            headers = [(b"content-type", b"application/jsonl")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": line, "more_body": bool(line)})


def _error_line(error: LookalikeError) -> bytes:
    told = status.item_error(error)
    return json.dumps({"error": {"code": told.code, "message": told.message}}).encode() + b"\n"

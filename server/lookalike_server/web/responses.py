"""HTTP responses from blocking work, which runs in a thread and stops when its caller disconnects."""

import asyncio
import json
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from typing import Any, TypeAlias, TypeVar

from grpc import StatusCode
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from lookalike_core.errors import LookalikeError
from lookalike_server.hosting.admission import THREADS
from lookalike_server.hosting.gate import Gate
from lookalike_server.messages import status

_Out = TypeVar("_Out")
IsWanted: TypeAlias = Callable[[], bool]

_threads = ThreadPoolExecutor(THREADS, "web")

_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.FAILED_PRECONDITION: 503,
    StatusCode.UNAVAILABLE: 503,
}


def error_fields(error: LookalikeError) -> dict[str, Any]:
    item = status.item_error(error)
    return {"error": {"code": item.code, "message": item.message}}


def error_response(error: LookalikeError, code: int | None = None) -> Response:
    code = code or _STATUSES.get(error.code, 500)
    headers = {"www-authenticate": "Bearer"} if code == 401 else None
    return Response(_error_line(error), code, headers, "application/json")


async def in_thread(receive: Receive, work: Callable[[IsWanted], _Out]) -> _Out:
    """Run ``work``, which can ask whether the caller is still connected. Any unread body is discarded."""

    async def wait_for_hangup() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    hangup = asyncio.create_task(wait_for_hangup())
    try:
        return await asyncio.wrap_future(_threads.submit(work, lambda: not hangup.done()))
    finally:
        hangup.cancel()


class MemoryAccounting:
    """Middleware that gives each request a memory account, and closes it once the reply is sent."""

    def __init__(self, application: ASGIApp, gate: Gate) -> None:
        self._application, self._gate = application, gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["account"] = self._gate.open_account()
        try:
            await self._application(scope, receive, send)
        finally:
            self._gate.close_account(scope["account"])


class StreamedResponse(Response):
    """Parts that are sent as fast as the caller reads. A failure after the first is sent as the last."""

    def __init__(
        self, parts: Callable[[IsWanted, Callable[[], object]], Generator[bytes, None, None]], media_type: str
    ) -> None:
        """``parts`` is given a function that ends the reply, for when its caller has stopped reading."""
        self._parts, self._content_type = parts, media_type.encode()
        self._started = False
        self._cancelled: Future[None] = Future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()

        def write_all(is_wanted: IsWanted) -> None:
            with closing(self._parts(is_wanted, self._cancel)) as parts:
                for part in parts:
                    sending = asyncio.run_coroutine_threadsafe(self._send(send, part), loop)
                    wait([sending, self._cancelled], return_when=FIRST_COMPLETED)
                    if sending.cancel():
                        return

        try:
            await in_thread(receive, write_all)
        except LookalikeError as error:
            if not self._started:
                raise
            await self._send(send, _error_line(error))
        if not self._cancelled.done():  # Otherwise the connection is closed, with the reply unfinished.
            await self._send(send, b"")

    def _cancel(self) -> None:
        with suppress(InvalidStateError):
            self._cancelled.set_result(None)

    async def _send(self, send: Send, part: bytes) -> None:
        if not self._started:
            self._started = True
            headers = [(b"content-type", self._content_type)]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": part, "more_body": bool(part)})


def _error_line(error: LookalikeError) -> bytes:
    return json.dumps(error_fields(error)).encode() + b"\n"

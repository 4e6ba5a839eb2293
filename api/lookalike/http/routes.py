"""Answers ``POST /v1/NAME`` and ``GET /openapi.json``."""

from codecs import BOM_UTF8
from collections.abc import Callable, Generator
from functools import cache
from itertools import count, islice
from typing import Any, get_args

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route

from lookalike.calls.base import Calls
from lookalike.http import description, forms, replies
from lookalike.http.operations import Operation, operations_of
from lookalike.http.session import GatedRpcs, GatedSession
from lookalike.inputs import Format
from lookalike_core.errors import InvalidInputError, LookalikeError, NotFoundError
from lookalike_server.hosting.gate import Caller, Gate, Method, hiding_internal_errors
from lookalike_server.web import requests
from lookalike_server.web.requests import FORM, JSON
from lookalike_server.web.responses import IsWanted, StreamedResponse, error_response, in_thread
from lookalike_server.web.thumbnails import Thumbnail

BODY_VALUES = 2_000_000
"""Room for a batch of 1,000 vectors of 1,536 numbers."""

_VALUE_BYTES = 100
"""About what a value of a request takes as a Python object."""
_ITEMS_AT_ONCE = 1_000
_PICTURE_HINT = '. A picture is {"id": ID}, {"image": BASE64} or a file in a form, and never a path or a URL'
_FORMATS = {f"image/{format}": format for format in get_args(Format)}
_STATUSES = {"FAILED_PRECONDITION": 409}
"""The released routes answer 503, which has clients and proxies try again in vain."""


def routes(database: type[Calls], public_url: str | None, gate: Gate) -> list[BaseRoute]:
    """``public_url`` is where browsers reach the server, if not where its callers do."""
    operations = operations_of(database)
    described = cache(lambda: description.describe(operations.values()))

    def root(request: Request) -> str:
        return (public_url or f"{request.scope['scheme']}://{request.headers['host']}").rstrip("/")

    async def call(request: Request) -> Response:
        if (operation := operations.get(name := request.path_params["name"])) is None:
            raise NotFoundError(f"HTTP offers no call {name!r}: choose from {', '.join(operations)}")
        try:
            return await _Exchange(database, gate, operation, request, root(request)).answer()
        except LookalikeError as error:
            return error_response(error, _STATUSES.get(error.status))

    async def describe(request: Request) -> Response:
        return Response(
            msgspec.json.encode(described() | {"servers": [{"url": root(request)}]}), media_type=JSON
        )

    return [Mount("/v1", routes=[Route("/{name}", call, methods=["POST"])]), Route("/openapi.json", describe)]


def _hint(problem: str, operation: Operation) -> str:
    """What to add to msgspec's message. One about a nested value ends with its place."""
    if "unknown field" in problem and " - at " not in problem:
        return f". It takes {', '.join(operation.request_type.__struct_fields__) or 'no parameters'}"
    return _PICTURE_HINT if "got `str`" in problem and "`object" in problem else ""


class _Exchange:
    """One request, from its key to its reply."""

    def __init__(
        self, database: type[Calls], gate: Gate, operation: Operation, request: Request, root: str
    ) -> None:
        self._database, self._gate, self._operation = database, gate, operation
        self._request, self._root, self._account = request, root, request.scope["account"]
        self._method = Method(operation.title, streams=operation.streams)
        self._authorization = request.headers.get("authorization", "")
        # This refuses a stranger before the body is read. Whether the key may write is asked at each RPC.
        self._caller: Caller = gate.authorize(self._method, self._authorization, requests.collection(request))

    async def answer(self) -> Response:
        self._body = await requests.read_body(self._request, self._account)
        if self._operation.streams:
            return StreamedResponse(self._parts, JSON)
        return await in_thread(self._request.receive, self._reply)

    def _reply(self, is_wanted: IsWanted) -> Response:
        with hiding_internal_errors():
            result = self._call(is_wanted)
            kind = self._request.headers.get("accept", "")
            if self._operation.draws and kind in _FORMATS:
                return Response(result.encode(_FORMATS[kind]), media_type=kind)
            thumbnails = self._thumbnails(self._session.rpcs.collection)
            body = msgspec.json.encode(replies.reply(result, self._session.notices, thumbnails))
        self._account.hold(len(body))
        return Response(body, media_type=JSON)

    def _parts(self, is_wanted: IsWanted, cancel: Callable[[], object]) -> Generator[bytes, None, None]:
        """An iterator's items as one JSON document, of which only a part is in memory at a time."""
        gate = self._gate
        with hiding_internal_errors():
            items = self._call(is_wanted)
        with gate.call(self._method, self._caller, None, self._account, is_wanted, cancel) as stream:
            thumbnails = self._thumbnails(stream.collection)
            for number in count():
                self._session.rpcs.account = account = gate.open_account()
                try:
                    if not (some := replies.as_json(list(islice(items, _ITEMS_AT_ONCE)), thumbnails)):
                        break
                    part = (b"," if number else b'{"result":[') + msgspec.json.encode(some)[1:-1]
                    with stream.slot.waiting():
                        yield part
                finally:
                    gate.close_account(account)
            notices = msgspec.json.encode(self._session.notices)
            yield b'%s],"notices":%s}' % (b"" if number else b'{"result":[', notices)

    def _call(self, is_wanted: IsWanted) -> Any:
        try:
            self._asked = self._decoded()
        except LookalikeError as error:
            self._gate.refused(self._method, error)
            raise
        rpcs = GatedRpcs(self._gate, self._authorization, self._caller.collection, self._account, is_wanted)
        self._session = GatedSession(rpcs)
        return self._operation.call(self._database(self._session), self._asked)

    def _decoded(self) -> Any:
        operation, body, kind = self._operation, self._body, requests.media_type(self._request)
        if body and kind not in (JSON, FORM):
            raise InvalidInputError(f"send the request with 'content-type: {JSON}', or as {FORM}")
        try:
            if kind == FORM:
                content_type = self._request.headers["content-type"]
                return forms.decode(body, content_type, operation.request_type, self._charge)
            self._charge(body)
            if body.startswith(BOM_UTF8):  # As in a file that was saved on Windows.
                del body[: len(BOM_UTF8)]
            return operation.decode(body or b"{}")
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            hint = _hint(str(error), operation)
            raise InvalidInputError(f"not a valid request for {operation.name}: {error}{hint}") from None

    def _charge(self, text: bytes | bytearray) -> None:
        """Count the memory that some JSON will take once it is parsed."""
        self._account.hold(_VALUE_BYTES * requests.count_values(text, BODY_VALUES))

    def _thumbnails(self, collection: str | None) -> Callable[[str], str]:
        keys, asked = self._gate.keys, getattr(self._asked, "thumbnail", None) or Thumbnail()
        return asked.urls(
            f"{self._root}/", collection or "", keys.signer(self._authorization) if keys else None
        )

"""``POST /api/METHOD``: the RPCs that only read, with messages in protobuf's JSON form."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from lookalike_server import quotas
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import API, writes
from lookalike_server.web.answering import IsWanted, Lines, in_thread
from lookalike_vision import limits, threads
from lookalike_vision.errors import AbandonedError, ExhaustedError, InvalidInputError, NotFoundError

BODY_BYTES = quotas.UPLOAD_BYTES * 4 // 3 + 2**20
"""The largest upload in base64, and the rest of its request."""
BODY_VALUES = 500_000
"""JSON is parsed in Python, where a value costs far more than its bytes."""

_METHODS = {method.name: method for method in API.methods if not writes(method)}


class Calls:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    async def answer(self, request: Request) -> Response:
        name = request.path_params["method"]
        if name not in _METHODS:
            raise NotFoundError(f"HTTP offers no method {name!r}: choose from {', '.join(_METHODS)}")
        self._gate.check_key(name, request.headers.get("authorization"), writes=False)
        method, body = _METHODS[name], await _body(request)
        if method.server_streaming:
            return Lines(partial(self._replies, method, body))
        return await in_thread(request.receive, partial(self._reply, method, body))

    def _reply(self, method: MethodDescriptor, body: bytearray, is_wanted: IsWanted) -> Response:
        message = _parsed(method, body)
        with self._gate.call(method.name, message, is_wanted):
            reply = self._gate.service.method(method.name)(message)
            return Response(_line(reply), media_type="application/json")

    def _replies(
        self, method: MethodDescriptor, body: bytearray, is_wanted: IsWanted, write: Callable[[bytes], None]
    ) -> None:
        message = _parsed(method, body)
        with self._gate.call(method.name, message, is_wanted):
            for reply in self._gate.service.method(method.name)(message):
                threads.stop_if_abandoned()
                write(_line(reply))


async def _body(request: Request) -> bytearray:
    # A form on another site can't send this type, and a script there must first ask, and is refused.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise InvalidInputError("send the request with 'content-type: application/json'")
    _require_room(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _require_room(len(body))
    except ClientDisconnect:
        raise AbandonedError("the request was cut short") from None
    return body


def _require_room(size: int) -> None:
    if size > BODY_BYTES:
        raise ExhaustedError(f"a request may have {BODY_BYTES:,} bytes: send a smaller picture")


def _parsed(method: MethodDescriptor, body: bytearray) -> Any:
    values = sum(map(body.count, (b",", b"[", b"{")))
    limits.require_between("the number of values in the request", values, 0, BODY_VALUES)
    try:
        fields = msgspec.json.decode(body or b"{}", type=dict[str, Any])
        return json_format.ParseDict(fields, GetMessageClass(method.input_type)())
    except (ValueError, OverflowError, RecursionError, json_format.ParseError) as error:
        raise InvalidInputError(f"not a valid {method.input_type.name}: {error}") from None


def _line(reply: Message) -> bytes:
    fields = json_format.MessageToDict(reply, always_print_fields_with_no_presence=True)
    return msgspec.json.encode(fields) + b"\n"

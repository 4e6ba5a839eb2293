"""``POST /api/METHOD``: the RPCs that only read, with messages in protobuf's JSON form."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec
import numpy as np
from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from lookalike_core import limits
from lookalike_core.errors import AbandonedError, ExhaustedError, InvalidInputError, NotFoundError
from lookalike_server import quotas
from lookalike_server.hosting.gate import API, COLLECTION_HEADER, Gate, Method
from lookalike_server.memory import Account
from lookalike_server.web.responses import IsWanted, JsonLinesResponse, in_thread

BODY_BYTES = quotas.UPLOAD_BYTES * 4 // 3 + 2**20
"""The largest upload in base64, and the rest of its request."""
BODY_VALUES = 500_000
"""JSON is parsed in Python, where a value costs far more than its bytes."""

_BODY_COPIES = 4
"""A body is held as it came, as JSON's text, decoded from base64, and inside protobuf."""
_PICTURE_HOLDERS = {"source", "sources", "examples", "searches", "options", "mask", "backdrop"}
"""The fields that lead from a request to an ``image``."""
_Path: TypeAlias = tuple[str | int, ...]
_METHODS = {rpc.name: rpc for rpc in API.methods if not Method.of(rpc).writes}


class Calls:
    """The route of ``/api/METHOD``."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    async def answer(self, request: Request) -> Response:
        name, headers, account = request.path_params["method"], request.headers, request.scope["account"]
        if name not in _METHODS:
            raise NotFoundError(f"HTTP offers no method {name!r}: choose from {', '.join(_METHODS)}")
        method = Method.of(rpc := _METHODS[name])
        collection = request.query_params.get("collection") or headers.get(COLLECTION_HEADER)
        caller = self._gate.authorize(method, headers.get("authorization"), collection)
        body = await _body(request, account)

        def reply(is_wanted: IsWanted) -> Response:
            message = _parsed(rpc, body)
            with self._gate.call(method, caller, message, account, is_wanted) as call:
                answer = call.answer(message)
                account.hold_message(answer.ByteSize())  # JSON takes as much again.
                return Response(_line(answer), media_type="application/json")

        def replies(is_wanted: IsWanted, cancel: Callable[[], object]) -> Generator[bytes, None, None]:
            message = _parsed(rpc, body)
            with self._gate.call(method, caller, message, account, is_wanted, cancel) as call:
                yield from call.stream(message, _line)

        return JsonLinesResponse(replies) if method.streams else await in_thread(request.receive, reply)


async def _body(request: Request, account: Account) -> bytearray:
    # Another site's form can't send this type, and its script would fail the CORS preflight.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise InvalidInputError("send the request with 'content-type: application/json'")
    _require_body_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            account.hold(_BODY_COPIES * len(chunk))
            body += chunk
            _require_body_size(len(body))
    except ClientDisconnect:
        raise AbandonedError("the request was cut short") from None
    return body


def _require_body_size(size: int) -> None:
    if size > BODY_BYTES:
        raise ExhaustedError(f"a request may have {BODY_BYTES:,} bytes: send a smaller picture")


def _parsed(method: MethodDescriptor, body: bytearray) -> Any:
    text = np.frombuffer(body, np.uint8)
    values = sum(int(np.count_nonzero(text == mark)) for mark in b",[{")
    limits.require_between("the number of values in the request", values, 0, BODY_VALUES)
    try:
        fields = msgspec.json.decode(body or b"{}", type=dict[str, Any])
        pictures = list(_take_pictures(fields))
        request = json_format.ParseDict(fields, GetMessageClass(method.input_type)())
    except (ValueError, OverflowError, RecursionError, json_format.ParseError) as error:
        raise InvalidInputError(f"not a valid {method.input_type.name}: {error}") from None
    for path, data in pictures:
        holder: Any = request
        for step in path:
            holder = holder[step] if isinstance(step, int) else getattr(holder, step)
        holder.image = data
    return request


def _take_pictures(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, bytes]]:
    """Decode the pictures in a request's JSON, and leave them blank there.

    Protobuf's parser takes nine times as long over base64, and holds the GIL meanwhile.
    """
    if isinstance(value, list):
        for place, item in enumerate(value):
            yield from _take_pictures(item, (*path, place))
    elif isinstance(value, dict):
        for name in _PICTURE_HOLDERS & value.keys():
            yield from _take_pictures(value[name], (*path, name))
        if isinstance(value.get("image"), str):
            with suppress(msgspec.ValidationError):  # Protobuf also reads base64's URL-safe form.
                data, value["image"] = msgspec.convert(value["image"], bytes), ""
                yield path, data


def _line(reply: Message) -> bytes:
    fields = json_format.MessageToDict(reply, always_print_fields_with_no_presence=True)
    return msgspec.json.encode(fields) + b"\n"

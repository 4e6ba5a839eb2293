"""``POST /api/METHOD``: the RPCs that only read, with messages in protobuf's JSON form."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from starlette.requests import Request
from starlette.responses import Response

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_server.hosting.gate import API, Gate, Method
from lookalike_server.web import requests
from lookalike_server.web.responses import IsWanted, StreamedResponse, in_thread

BODY_VALUES = 500_000
"""JSON is parsed in Python, where a value costs far more than its bytes."""

_PICTURE_HOLDERS = {"source", "sources", "examples", "searches", "options", "mask", "backdrop", "trimap"}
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
        caller = self._gate.authorize(method, headers.get("authorization"), requests.collection(request))
        if requests.media_type(request) != requests.JSON:
            raise InvalidInputError(f"send the request with 'content-type: {requests.JSON}'")
        body = await requests.read_body(request, account)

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

        if method.streams:
            return StreamedResponse(replies, "application/jsonl")
        return await in_thread(request.receive, reply)


def _parsed(method: MethodDescriptor, body: bytearray) -> Any:
    requests.count_values(body, BODY_VALUES)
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

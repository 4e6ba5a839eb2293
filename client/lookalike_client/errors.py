"""The client's errors, converted from gRPC's in one place."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from lookalike.v1.picture_pb2 import Error
from lookalike_core.errors import LookalikeError


class CallError(LookalikeError):
    """A call failed. Its text names the cause and the remedy, and ``code`` is its gRPC status.

    Its kinds are ``InvalidRequestError`` for an option that is wrong or past a limit, that one's
    ``UnreadablePictureError``, ``NotFoundError`` for an unknown id or a stored picture whose file is gone or
    has changed, and ``UnreachableError``.
    """

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


class InvalidRequestError(CallError, ValueError):
    """The request is wrong or past a limit."""


class UnreadablePictureError(InvalidRequestError):
    """The bytes that were sent are not a whole picture in a supported format."""


class NotFoundError(CallError, LookupError):
    """No picture has the id, or its file is gone."""


class UnreachableError(CallError):
    """The server, or the Milvus behind it, can't be reached, or did not answer before the deadline."""


def error_for(code: grpc.StatusCode, message: str, trailers: Iterable[Any]) -> CallError:
    cause = dict(map(tuple, trailers)).get("lookalike-cause")
    if cause == "picture":
        return UnreadablePictureError(code, message)
    if code == grpc.StatusCode.UNAVAILABLE and cause != "backend":
        message = f"the server can't be reached: {message}"
    kinds = {
        grpc.StatusCode.INVALID_ARGUMENT: InvalidRequestError,
        grpc.StatusCode.NOT_FOUND: NotFoundError,
        grpc.StatusCode.UNAVAILABLE: UnreachableError,
        grpc.StatusCode.DEADLINE_EXCEEDED: UnreachableError,
    }
    return kinds.get(code, CallError)(code, message)


def item_error(error: Error) -> CallError:
    """The failure of one item among many."""
    code = next(code for code in grpc.StatusCode if code.value[0] == error.code)
    return error_for(code, error.message, ())


@contextmanager
def converted() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise error_for(error.code(), error.details() or "", error.trailing_metadata() or ()) from None

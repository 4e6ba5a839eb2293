"""gRPC's failures as Lookalike's errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc

from lookalike.v1.picture_pb2 import Error
from lookalike_core import errors
from lookalike_core.errors import LookalikeError, UnreachableError

_KINDS = {kind.status: kind for kind in LookalikeError.__subclasses__() if kind.__module__ == errors.__name__}
_KINDS |= dict.fromkeys(("UNAVAILABLE", "DEADLINE_EXCEEDED"), UnreachableError)


def error_for(code: grpc.StatusCode, message: str, trailers: Iterable[Any] = ()) -> LookalikeError:
    """The error that the server raised, as far as its status and trailing metadata tell."""
    cause = dict(map(tuple, trailers)).get("lookalike-cause")
    if cause == "picture":
        return errors.UnreadablePictureError(message)
    if code == grpc.StatusCode.UNAVAILABLE and cause != "backend":
        message = f"the server can't be reached: {message}"
    error = _KINDS.get(code.name, LookalikeError)(message)
    error.status = code.name
    return error


def item_error(error: Error) -> LookalikeError:
    """The failure of one item among many."""
    return error_for(next(code for code in grpc.StatusCode if code.value[0] == error.code), error.message)


@contextmanager
def converted() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise error_for(error.code(), error.details() or "", error.trailing_metadata() or ()) from None

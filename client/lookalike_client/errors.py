"""gRPC's failures as Lookalike's errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import grpc

from lookalike.v1.picture_pb2 import Error
from lookalike_core import errors
from lookalike_core.errors import LookalikeError, UnreachableError

_KINDS = {kind.status: kind for kind in LookalikeError.__subclasses__() if kind.__module__ == errors.__name__}
_KINDS |= dict.fromkeys(("UNAVAILABLE", "DEADLINE_EXCEEDED"), UnreachableError)


def _error_for(code: grpc.StatusCode, message: str, cause: object) -> LookalikeError:
    """The error that the server raised, as far as its status and cause tell."""
    if cause == errors.UnreadablePictureError.cause:
        return errors.UnreadablePictureError(message)
    if code == grpc.StatusCode.UNAVAILABLE and cause != UnreachableError.cause:
        message = f"the server can't be reached: {message}"
    if code == grpc.StatusCode.UNIMPLEMENTED:
        message = f"the server is older than this call, so upgrade it: {message}"
    error = _KINDS.get(code.name, LookalikeError)(message)
    error.status = code.name
    return error


def item_error(error: Error) -> LookalikeError:
    """The failure of one item among many."""
    code = next(code for code in grpc.StatusCode if code.value[0] == error.code)
    return _error_for(code, error.message, error.cause)


def advice(*, has_key: bool, is_tls: bool, has_ca: bool) -> dict[str, str]:
    """What a caller who connects like this may have forgotten, by a phrase in the failure's message."""
    found = {} if has_key else {"needs an API key": "Pass api_key=, or set LOOKALIKE_API_KEY for the command"}
    if not is_tls:
        hung_up = "If the server uses TLS, write its address as tls://HOST:PORT"
        found |= dict.fromkeys(("Socket closed", "Connection reset"), hung_up)
    elif not has_ca:  # gRPC tells only of the last address that it tried, which may hide a bad certificate.
        found["failed to connect"] = (
            "If no public authority signed its certificate, name yours in Tls(ca=) or LOOKALIKE_CLIENT_CA"
        )
    return found


@contextmanager
def converted(advice: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        trailers: Any = error.trailing_metadata() or ()
        cause = dict(map(tuple, trailers)).get("lookalike-cause")
        details = error.details() or ""
        message = ". ".join([details, *(text for phrase, text in advice.items() if phrase in details)])
        failure = _error_for(error.code(), message, cause)
        try:
            raise failure from None
        finally:
            # gRPC's error is a live call, which can't be pickled. tblib, as under Dask, would try to.
            failure.__context__ = None

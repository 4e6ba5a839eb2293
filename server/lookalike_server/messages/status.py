"""Errors as gRPC reports them."""

from collections.abc import Iterator
from contextlib import contextmanager

from lookalike.v1.picture_pb2 import Error
from lookalike_core import errors
from lookalike_core.errors import LookalikeError


def trailers_of(error: LookalikeError) -> tuple[tuple[str, str], ...]:
    trailers = (("lookalike-cause", error.cause),) if error.cause else ()
    if isinstance(error, errors.UnreachableError):  # Further tries would only run into the caller's deadline.
        return (*trailers, ("grpc-retry-pushback-ms", "-1"))
    return trailers


def message_of(error: LookalikeError) -> str:
    """The error's text, cut to fit a header however long the ids or filters that it quotes."""
    text = str(error).encode(errors="replace").decode()
    return text if len(text) <= 600 else f"{text[:300]} ... {text[-300:]}"


def item_error(error: LookalikeError) -> Error:
    return Error(code=error.code.value[0], message=message_of(error), cause=error.cause)


@contextmanager
def reported_in(field: Error) -> Iterator[None]:
    """Turn an expected failure into one item's ``error`` field, so that the other items go on."""
    try:
        yield
    except (errors.AbandonedError, errors.ExhaustedError):
        raise
    except LookalikeError as error:
        field.CopyFrom(item_error(error))

"""Errors as gRPC reports them."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from lookalike.v1.picture_pb2 import Error
from lookalike_vision.errors import InvalidInputError, LookalikeError, NotFoundError, UnreadablePictureError


def code_of(error: LookalikeError) -> grpc.StatusCode:
    if isinstance(error, InvalidInputError):
        return grpc.StatusCode.INVALID_ARGUMENT
    return (
        grpc.StatusCode.NOT_FOUND if isinstance(error, NotFoundError) else grpc.StatusCode.FAILED_PRECONDITION
    )


def trailers_of(error: LookalikeError) -> tuple[tuple[str, str], ...]:
    return (("lookalike-cause", "picture"),) if isinstance(error, UnreadablePictureError) else ()


def message_of(error: LookalikeError) -> str:
    """Short enough for a header, however long the ids or filters that it quotes."""
    text = str(error).encode(errors="replace").decode()
    return text if len(text) <= 600 else f"{text[:300]} ... {text[-300:]}"


def item_error(error: LookalikeError) -> Error:
    return Error(code=code_of(error).value[0], message=message_of(error))


@contextmanager
def reported_in(field: Error) -> Iterator[None]:
    """Turn an expected failure into one item's ``error`` field, so that the other items go on."""
    try:
        yield
    except LookalikeError as error:
        field.CopyFrom(item_error(error))

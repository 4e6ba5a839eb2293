"""The pictures that a command is given, each of which succeeds or fails alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeVar

from lookalike.v1.picture_pb2 import Source
from lookalike_cli.reporting import Report
from lookalike_client import NotFoundError, UnreadablePictureError, stored
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.threads import PixelPool

_Reply = TypeVar("_Reply")


class Input(NamedTuple):
    name: str
    is_stored: bool

    @property
    def picture(self) -> Path | Source:
        return stored(self.name) if self.is_stored else Path(self.name)

    @property
    def fields(self) -> dict[str, Any]:
        """How its line of JSON starts."""
        return {} if self is NO_PICTURE else {"id" if self.is_stored else "image": self.name}

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem


NO_PICTURE = Input("search", False)
"""Stands for a search by colours or words alone."""


def inputs_of(images: Sequence[Path] | None, ids: Sequence[str] | None) -> list[Input]:
    if not images and not ids:
        raise InvalidInputError("name at least one picture file, or a stored one with --id")
    return [*(Input(str(path), False) for path in images or ()), *(Input(id, True) for id in ids or ())]


def answered(
    inputs: Sequence[Input], ask: Callable[[Input], _Reply], report: Report
) -> Iterator[tuple[Input, _Reply]]:
    """Ask about several at once, and keep their order. Those that fail are reported and passed over."""

    def attempt(one: Input) -> _Reply | Exception:
        try:
            return ask(one)
        except (OSError, NotFoundError, UnreadablePictureError) as error:
            return error

    for one, reply in zip(inputs, PixelPool().map(attempt, inputs), strict=True):
        if isinstance(reply, Exception):
            report.failure(one.fields, one.name, getattr(reply, "strerror", None) or str(reply))
        else:
            yield one, reply


def named(error: UnreadablePictureError, inputs: Sequence[Input]) -> UnreadablePictureError:
    """The server knows sent pictures only by their place in the list."""
    message = re.sub(r"^picture (\d+)", lambda found: inputs[int(found[1]) - 1].name, str(error))
    return UnreadablePictureError(error.code, message)


@contextmanager
def checked_options() -> Iterator[None]:
    """Protobuf and the client refuse a wrong value with ``ValueError``."""
    try:
        yield
    except ValueError as error:
        raise InvalidInputError(str(error)) from None

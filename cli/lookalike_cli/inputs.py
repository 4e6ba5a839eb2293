"""The pictures that a command is given, each of which succeeds or fails alone."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import lookalike
from lookalike_cli.reporting import Report
from lookalike_core.errors import InvalidInputError

if TYPE_CHECKING:
    from lookalike_client.pictures import Picture

_Reply = TypeVar("_Reply")


class Input(NamedTuple):
    name: str
    kind: Literal["image", "id", "describe", "none"]

    @property
    def picture(self) -> "Picture":
        return lookalike.stored(self.name) if self.kind == "id" else Path(self.name)

    @property
    def fields(self) -> dict[str, Any]:
        """How its line of JSON starts."""
        return {} if self.kind == "none" else {self.kind: self.name}


NO_PICTURE = Input("search", "none")
"""Stands for a search by colours or words alone."""


def inputs_of(images: Sequence[Path] | None, ids: Sequence[str] | None) -> list[Input]:
    if not images and not ids:
        raise InvalidInputError("name at least one picture file, or a stored one with --id")
    files = [file for path in images or () for file in _files(path)]
    return [*(Input(file, "image") for file in files), *(Input(id, "id") for id in ids or ())]


def _files(path: Path) -> list[str]:
    """A folder stands for the pictures that a build would find in it."""
    if not os.path.isdir(path):  # noqa: PTH112 - Path raises for a name that is too long
        return [str(path)]
    from lookalike_indexer.sources.walking import walk

    if found := sorted(os.fsdecode(one.path) for one in walk([bytes(path)])):
        return found
    raise InvalidInputError(f"the folder {path} holds no pictures")


def answered(
    inputs: Sequence[Input], ask: Callable[[Input], _Reply], report: Report
) -> Iterator[tuple[Input, _Reply]]:
    """Ask about several at once, and keep their order. Those that fail are reported and passed over."""
    from lookalike_core.threads import PixelPool

    def attempt(one: Input) -> _Reply | Exception:
        try:
            return ask(one)
        except (OSError, lookalike.NotFoundError, lookalike.UnreadablePictureError) as error:
            return error

    for one, reply in zip(inputs, PixelPool().map(attempt, inputs), strict=True):
        if isinstance(reply, Exception):
            reason = getattr(reply, "strerror", None) or str(reply)
            report.failure(one.fields, one.name, "; ".join([reason, *getattr(reply, "__notes__", ())]))
        else:
            yield one, reply

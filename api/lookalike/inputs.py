"""The short forms in which callers give paths, shapes, canvases and names."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

from lookalike.v1 import crop_pb2
from lookalike_client import requests
from lookalike_core.checking import known_as
from lookalike_core.errors import InvalidInputError

FilePath: TypeAlias = str | os.PathLike[str]
Shape: TypeAlias = str | tuple[int, int]
"""``"16:9"`` is a shape. ``"320x180"`` and ``(320, 180)`` are an exact size in pixels."""
Canvas: TypeAlias = tuple[int, int] | int | str
"""``(1600, 900)`` or ``"1600x900"``. The layout "rows" can do with a width alone."""
Format: TypeAlias = Literal["jpeg", "png", "webp", "avif"]
Layout: TypeAlias = Literal["mosaic", "rows", "scatter"]
Quality: TypeAlias = Literal["fast", "best"]
Progress: TypeAlias = Callable[[str, int, int | None], object]
"""Is told the stage, how many of its pictures are done, and their total once that is known."""


@known_as("str")
class Text(str):
    """Text that never names a file. It marks a parameter in which a ``str`` is a path or something else.

    HTTP passes a caller's text to such a parameter as this class, and offers no other that takes a path.
    """


def path_of(path: FilePath) -> Path:
    return Path(expanded(path))


def expanded(path: FilePath) -> str:
    """With ``~`` for the home folder, as a shell would have it. A URL stays as it is."""
    return os.path.expanduser(path)  # noqa: PTH111 - Path raises for a name such as "~copy.jpg"


def shapes(asked: Shape | Sequence[Shape] | None) -> list[crop_pb2.CropOptions.Shape]:
    is_one = isinstance(asked, str) or (asked and not isinstance(asked[0], str | tuple | list))
    listed: Any = [asked] if is_one else asked or ()
    return [requests.shape(one if isinstance(one, str) else "{}x{}".format(*one)) for one in listed]


def sides(canvas: Canvas) -> dict[str, Any]:
    """The fields ``width`` and, if there is one, ``height``."""
    parts: Any = canvas.lower().split("x") if isinstance(canvas, str) else canvas
    try:
        numbers = [int(part) for part in parts] if isinstance(parts, tuple | list) else [parts]
        return dict(zip(("width", "height")[: len(numbers)], numbers, strict=True))
    except ValueError:
        raise InvalidInputError(f"{canvas!r} should be written like 1600x900") from None


def one_or_many(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def weighted(texts: str | Mapping[str, float]) -> dict[str, float]:
    """One text has the weight 1."""
    return {texts: 1} if isinstance(texts, str) else {text: float(weight) for text, weight in texts.items()}


def weights(ranking: str | Mapping[str, float] | None) -> dict[str, float] | None:
    """Weights by feature, from a dict or from text such as ``"color"`` or ``"content=2,color=1"``."""
    if not isinstance(ranking, str):
        return None if ranking is None else weighted(ranking)
    parts = [part.partition("=") for part in names(ranking)]
    try:
        return {name.strip(): float(weight) if sign else 1.0 for name, sign, weight in parts}
    except ValueError:
        raise InvalidInputError(f"{ranking!r} should be written like color=1,salient=2") from None


def names(given: str | Sequence[str]) -> list[str]:
    """From a list, or from text such as ``"color,words"``."""
    listed = given.split(",") if isinstance(given, str) else given
    return [name.strip() for name in listed if name.strip()]


def feature_names(features: str | Sequence[str]) -> list[str]:
    """Those of built-in features, in which case does not count."""
    return [name.lower() for name in names(features)]


def enum(kind: str, word: str | None) -> Any:
    """The name of an enum's value, such as "LAYOUT_ROWS" for "layout" and "rows"."""
    return f"{kind}_{word or 'unspecified'}".upper()


def positive(name: str, number: int | None) -> int:
    """In a request 0 means the default, so a caller's own 0 is refused here."""
    if number is not None and number < 1:
        raise InvalidInputError(f"{name} is {number}, but must be 1 or more")
    return number or 0

"""Command-line options as the API's option messages."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lookalike.v1.search_pb2 import Example
from lookalike_cli.parsing import numbers
from lookalike_client import (
    Box,
    CollageOptions,
    CropOptions,
    MaskOptions,
    RelationsOptions,
    example,
    requests,
    stored,
)
from lookalike_vision.errors import InvalidInputError


def weights(text: str) -> dict[str, float]:
    parts = [part.partition("=") for part in text.split(",") if part.strip()]
    try:
        return {name.strip().lower(): float(weight) if sign else 1.0 for name, sign, weight in parts}
    except ValueError:
        raise InvalidInputError(f"{text!r} should be written like color=1,salient=2") from None


def box(text: str) -> Box:
    x, y, width, height = numbers(text, ",", 4, "X,Y,WIDTH,HEIGHT")
    return Box(x=x, y=y, width=width, height=height)


def crop_options(
    shapes: Sequence[str], format: str | None, long_side: int | None, **more: Any
) -> CropOptions:
    shaped = map(requests.shape, shapes)
    return CropOptions(shapes=shaped, format=enum("format", format), long_side=long_side or 0, **more)


def mask_options(outputs: Sequence[str], long_side: int | None, **more: Any) -> MaskOptions:
    return MaskOptions(
        outputs=[enum("output", output) for output in outputs], long_side=long_side or 0, **more
    )


def collage_options(size: str, layout: str, format: str | None, **more: Any) -> CollageOptions:
    """``size`` may be a width alone."""
    sides: dict[str, Any] = dict(
        zip(("width", "height"), numbers(size, "x", 1 + ("x" in size.lower()), "1600x900"), strict=False)
    )
    return CollageOptions(layout=enum("layout", layout), format=enum("format", format), **sides, **more)


def relations_options(drawn: bool, long_side: int | None, **more: Any) -> RelationsOptions:
    return RelationsOptions(
        format=enum("format", "jpeg" if drawn else None), long_side=long_side or 0, **more
    )


def weighted(text: str, is_stored: bool, sign: int) -> Example:
    """A file or an id, which may end in ``=WEIGHT``. An unwanted example counts half by default."""
    name, weight = found.groups() if (found := re.fullmatch(r"(.+)=(\d*\.?\d+)", text)) else (text, None)
    return example(
        stored(name) if is_stored else name, weight=sign * float(weight or (1 if sign > 0 else 0.5))
    )


def enum(kind: str, word: str | None) -> Any:
    """Protobuf takes an enum's value by its name."""
    return f"{kind}_{word or 'unspecified'}".upper()


def background(text: str) -> tuple[list[str], dict[str, Any]]:
    """The output that a background's name asks for, and the options that go with it."""
    if (word := text.lower().replace("gray", "grey")) in ("blur", "grey"):
        return [word], {}
    if Path(text).is_file():
        return ["picture"], {"backdrop": requests.source(text)}
    if Path(text).suffix[1:].isalpha():
        raise InvalidInputError(f"there is no file {text}")
    return ["color"], {"color": text}


def format_of(file: Path) -> str:
    formats = {".jpg": "jpeg", ".jpeg": "jpeg", ".png": "png", ".webp": "webp"}
    if file.suffix.lower() not in formats:
        raise InvalidInputError(f"{file} must end in one of {', '.join(formats)}")
    return formats[file.suffix.lower()]

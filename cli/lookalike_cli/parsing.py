"""Numbers, boxes and weights as people type them."""

import re
from typing import Any

from lookalike_core.errors import InvalidInputError

_PRINTED_BOX = re.compile(r"^(\d+)x(\d+)\+(\d+)\+(\d+)$")


def numbers(text: str, separator: str, count: int, example: str) -> Any:
    """A tuple of ``count`` whole numbers."""
    parts = [part.strip() for part in text.lower().split(separator)]
    if len(parts) != count or not all(part.isdecimal() and len(part) < 10 for part in parts):
        raise InvalidInputError(f"{text!r} should be written like {example}")
    return tuple(int(part) for part in parts)


def fractions(text: str, example: str) -> Any:
    """A tuple of numbers."""
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise InvalidInputError(f"{text!r} should be written like {example}") from None


def box(text: str | None) -> Any:
    """From ``X,Y,W,H``, or from ``WxH+X+Y`` as commands print it."""
    if not text:
        return None
    return numbers(_PRINTED_BOX.sub(r"\3,\4,\1,\2", text), ",", 4, "X,Y,WIDTH,HEIGHT or WIDTHxHEIGHT+X+Y")


def weighted(wanted: list[str] | None, unwanted: list[str] | None) -> list[tuple[str, float]]:
    """Files, ids or sentences, each of which may end in ``=WEIGHT``. Unwanted ones count half by default."""
    parsed = []
    for texts, sign, usual in ((wanted, 1, 1), (unwanted, -1, 0.5)):
        for text in texts or ():
            found = re.fullmatch(r"(.+)=(\d*\.?\d+)", text)
            parsed.append((found[1], sign * float(found[2])) if found else (text, sign * usual))
    return parsed

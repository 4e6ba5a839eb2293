"""Colours as people write them."""

import re

from PIL import ImageColor

from lookalike_vision.errors import InvalidInputError


def parse_color(text: str) -> tuple[int, int, int]:
    """Red, green and blue from a CSS colour such as ``dark red``, ``#c0392b`` or ``rgb(1, 2, 3)``."""
    plain = re.sub(r"(?i)^(?=[0-9a-f]{6}$)", "#", "".join(text.split()))  # A shell takes # for a comment.
    try:
        red, green, blue = ImageColor.getrgb(plain)[:3]
    except ValueError:
        raise InvalidInputError(f"{text!r} is not a colour: use a CSS name or #rrggbb") from None
    return min(red, 255), min(green, 255), min(blue, 255)

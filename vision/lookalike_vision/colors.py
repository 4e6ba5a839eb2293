"""Colours as people write them."""

import re

from PIL import ImageColor

from lookalike_core.errors import InvalidInputError

_TYPICAL = {
    "red": "#d81820",
    "orange": "#f08020",
    "yellow": "#f0d820",
    "green": "#389830",
    "blue": "#2868d0",
    "purple": "#803ca8",
    "pink": "#f890b8",
    "brown": "#784820",
    "beige": "#e0d0b0",
}


def parse_color(text: str) -> tuple[int, int, int]:
    """Red, green and blue from a CSS colour such as ``dark red``, ``#c0392b`` or ``rgb(1, 2, 3)``.

    Raises:
        InvalidInputError: The text is no colour.
    """
    plain = re.sub(r"(?i)^(?=[0-9a-f]{6}$)", "#", "".join(text.split()))  # A shell takes # for a comment.
    try:
        red, green, blue = ImageColor.getrgb(plain)[:3]
    except ValueError:
        raise InvalidInputError(f"{text!r} is not a colour: use a CSS name or #rrggbb") from None
    return min(red, 255), min(green, 255), min(blue, 255)


def parse_search_color(text: str) -> tuple[int, int, int]:
    """As ``parse_color``, but a basic name is the colour that people mean by it.

    CSS's brown is a red, its beige is nearly white, and its blue is more vivid than any sky.
    """
    return parse_color(_TYPICAL.get(text.strip().lower(), text))

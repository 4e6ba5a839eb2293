"""Lists of numbers as people type them."""

from lookalike_vision.errors import InvalidInputError


def numbers(text: str, separator: str, count: int, example: str) -> list[int]:
    parts = [part.strip() for part in text.lower().split(separator)]
    if len(parts) != count or not all(part.isdecimal() and len(part) < 10 for part in parts):
        raise InvalidInputError(f"{text!r} should be written like {example}")
    return [int(part) for part in parts]

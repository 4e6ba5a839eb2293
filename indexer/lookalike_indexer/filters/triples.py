"""Relationships as terms, so that any pattern of them is a span.

Each triple is filed in its three rotations, since any choice of its parts starts one of them. A grade of its
score comes first, so that the surest pictures are found without reading the others.
"""

from collections.abc import Iterator

from lookalike_vision.relations import Pattern, Relations

GRADES = 50


def terms(stored: bytes) -> Iterator[bytes]:
    for labels, score in Relations.from_bytes(stored).findable().items():
        grade = min(int((1 - score) * GRADES), GRADES - 1)
        yield from (_term(grade, turn, labels[turn:] + labels[:turn]) for turn in range(3))


def starts(pattern: Pattern) -> list[bytes]:
    """For each grade, the surest first, what the terms that fit start with."""
    turn = min(range(3), key=lambda turn: [part is None for part in pattern[turn:] + pattern[:turn]])
    known = tuple(filter(None, pattern[turn:] + pattern[:turn]))
    return [_term(grade, turn, known) for grade in range(GRADES)]


def _term(grade: int, turn: int, labels: tuple[str, ...]) -> bytes:
    return bytes([grade, turn]) + b"".join(label.encode() + b"\0" for label in labels)

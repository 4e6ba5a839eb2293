"""Relationships as terms, so that any pattern of them is a range of the inverted index.

Each (subject, predicate, object) is indexed in its three rotations, since any choice of its parts is a prefix
of one of them. Its score, quantised to a grade, comes first, so that the most confident pictures are found
without reading the others.
"""

from collections.abc import Iterator

from lookalike_vision.relations import Pattern, Relations

GRADES = 50


def terms(stored: bytes) -> Iterator[bytes]:
    """The terms of one picture's stored relationships."""
    for labels, score in Relations.from_bytes(stored).findable().items():
        grade = min(int((1 - score) * GRADES), GRADES - 1)
        yield from (_term(grade, shift, labels[shift:] + labels[:shift]) for shift in range(3))


def prefixes(pattern: Pattern) -> list[bytes]:
    """For each grade, the most confident first, the prefix of the terms that fit the pattern."""
    shift = min(range(3), key=lambda shift: [part is None for part in pattern[shift:] + pattern[:shift]])
    known = tuple(filter(None, pattern[shift:] + pattern[:shift]))
    return [_term(grade, shift, known) for grade in range(GRADES)]


def _term(grade: int, shift: int, labels: tuple[str, ...]) -> bytes:
    return bytes([grade, shift]) + b"".join(label.encode() + b"\0" for label in labels)

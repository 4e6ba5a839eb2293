"""The words that a picture shows."""

from typing import Any, NamedTuple

from lookalike.results.base import Box, Result, box_of
from lookalike.v1 import ocr_pb2


class TextLine(NamedTuple):
    text: str
    box: Box
    score: float
    """From 0.5 to 1: how sure the reading is."""


class PictureText(Result):
    """The ``lines`` of a picture, in reading order. ``text`` is all of them, as is ``str`` of it."""

    _FIELDS = ("text", "lines", "truncated")

    lines: list[TextLine]
    truncated: bool
    """Whether the picture holds more than the limit, so that its smallest print was left out."""

    def __init__(self, message: ocr_pb2.PictureText) -> None:
        self.lines, self.truncated = list(map(line_of, message.lines)), message.truncated

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def __str__(self) -> str:
        return self.text


def line_of(line: Any) -> TextLine:
    """From the message, or from the library's own line."""
    return TextLine(line.text, box_of(line.box), line.score)

"""The text of a picture, as it is stored."""

import re
from itertools import pairwise

import msgspec

from lookalike_vision.geometry import Box

_LINE_END_HYPHEN = re.compile(r"(?<=[^\W\d_])-\n(?=[^\W\d_])")


class Line(msgspec.Struct, array_like=True, frozen=True, gc=False):
    text: str
    box: Box
    """Around it, in pixels of the upright, full-size picture."""
    score: float
    """The recogniser's mean confidence in its characters, from 0 to 1."""


class Text(msgspec.Struct, array_like=True, frozen=True):
    lines: tuple[Line, ...] = ()
    """In reading order."""
    truncated: bool = False
    """Whether the picture holds more than the limit, so that its smallest print was left out."""

    def searchable(self) -> list[str]:
        """Each line's text. A word that is hyphenated at its end follows once more, whole."""
        texts = [line.text for line in self.lines]
        for place, (text, following) in enumerate(pairwise(texts)):
            if text[-1] == "-" and _LINE_END_HYPHEN.search(f"{text}\n{following}"):
                texts[place] += f" {text.split()[-1][:-1]}{following.split()[0]}"
        return texts

    def running(self) -> set[str]:
        """All lines as one text, with and without the hyphens at their ends, which may split a word."""
        text = "\n".join(line.text for line in self.lines)
        return {text, _LINE_END_HYPHEN.sub("", text)}

    def to_bytes(self) -> bytes:
        """Never empty, so that a picture without text differs from one that has not been read."""
        return msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Text":
        return _decode(stored)


_decode = msgspec.msgpack.Decoder(Text).decode

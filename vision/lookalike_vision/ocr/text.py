"""The text of a picture, as it is stored."""

import msgspec

from lookalike_vision.geometry import Box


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

    def to_bytes(self) -> bytes:
        """Never empty, so that a picture without text differs from one that has not been read."""
        return msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Text":
        return _decode(stored)


_decode = msgspec.msgpack.Decoder(Text).decode

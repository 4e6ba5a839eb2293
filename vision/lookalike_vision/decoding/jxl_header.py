"""The header of a JPEG XL codestream (ISO/IEC 18181-1), which no Python binding of libjxl gives in full."""

from dataclasses import dataclass
from typing import TypeAlias

from lookalike_vision.decoding.color_spaces import D65, PRIMARIES, Chromaticity, ColorSpace

_Choices: TypeAlias = tuple[tuple[int, int], ...]
"""Four ways to code a number, of which two bits pick one: an offset, and how many bits are added to it."""

_LONGEST_HEADER = 2**14
_SIDE = ((1, 9), (1, 13), (1, 18), (1, 30))
_ENUM = ((0, 0), (1, 0), (2, 4), (18, 6))
_COORDINATE = ((0, 19), (2**19, 19), (2**20, 20), (2**21, 21))
_SHAPES = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_WHITES = {10: (1 / 3, 1 / 3), 11: (0.314, 0.351)}
_GREY, _XYB, _CUSTOM = 1, 2, 2
_ALPHA, _SPOT_COLOR, _SENSOR_MOSAIC = 0, 2, 5


@dataclass
class JxlHeader:
    size: tuple[int, int]
    """Before turning."""
    orientation: int = 1
    animated: bool = False
    bits: int = 8
    depth_place: int = 0
    """At which bit of the codestream the depth is written, if it is."""
    extra_channels: int = 0
    other_channels: bool = False
    """Whether it has more than colour and one alpha, such as depth or spot colours."""
    premultiplied: bool = False
    xyb: bool = True
    """Whether the pixels are stored in the codec's own lossy colour space."""
    has_profile: bool = False
    space: ColorSpace | None = None
    """None for sRGB, and where there is an ICC profile."""


def read_header(codestream: bytes) -> JxlHeader:
    """Raises EOFError if the bytes end too soon."""
    bits = _Bits(codestream[:_LONGEST_HEADER])
    bits.read(16)  # The signature.
    header = JxlHeader(_size(bits))
    if bits.read(1):  # Everything has its default.
        return header
    if bits.read(1):
        header.orientation = 1 + bits.read(3)
        if bits.read(1):
            _size(bits)  # The size to show it at.
        if bits.read(1):
            _skip_preview(bits)
        header.animated = bool(bits.read(1))
        if header.animated:
            _skip_animation(bits)
    header.depth_place = bits.place
    header.bits = _depth(bits)
    bits.read(1)
    header.extra_channels = bits.number(((0, 0), (1, 0), (2, 4), (1, 12)))
    channels = [_extra_channel(bits) for _ in range(header.extra_channels)]
    header.other_channels = [kind for kind, _ in channels] not in ([], [_ALPHA])
    header.premultiplied = any(premultiplied for _, premultiplied in channels)
    header.xyb = bool(bits.read(1))
    if not bits.read(1):  # The colour space is not the default.
        header.has_profile = bool(bits.read(1))
        header.space = None if header.has_profile else _color_space(bits)
    return header


def with_twelve_bits(codestream: bytes, header: JxlHeader) -> bytes:
    """An 8-bit XYB codestream marked as 12-bit. XYB pixels are floats, so only their rounding changes."""
    byte, bit = divmod(header.depth_place + 2, 8)
    return codestream[:byte] + bytes([codestream[byte] | 1 << bit]) + codestream[byte + 1 :]


class _Bits:
    """Reads bits from the lowest of each byte upwards."""

    def __init__(self, data: bytes) -> None:
        self._value, self._length = int.from_bytes(data, "little"), 8 * len(data)
        self.place = 0

    def read(self, count: int) -> int:
        self.place += count
        if self.place > self._length:
            raise EOFError("its header ends too soon")
        self._value, result = self._value >> count, self._value & (1 << count) - 1
        return result

    def number(self, choices: _Choices) -> int:
        offset, count = choices[self.read(2)]
        return offset + self.read(count)


def _size(bits: _Bits) -> tuple[int, int]:
    small = bits.read(1)

    def side() -> int:
        return 8 * (bits.read(5) + 1) if small else bits.number(_SIDE)

    height, shape = side(), _SHAPES[bits.read(3)]
    return height * shape[0] // shape[1] if shape else side(), height


def _skip_preview(bits: _Bits) -> None:
    side = ((16, 0), (32, 0), (1, 5), (33, 9)) if bits.read(1) else ((1, 6), (65, 8), (321, 10), (1345, 12))
    bits.number(side)
    if not bits.read(3):
        bits.number(side)


def _skip_animation(bits: _Bits) -> None:
    for counts in ((0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32)):  # Two parts of the rate, and the loops.
        bits.read(counts[bits.read(2)])
    bits.read(1)


def _depth(bits: _Bits) -> int:
    if not bits.read(1):
        return bits.number(((8, 0), (10, 0), (12, 0), (1, 6)))
    depth = bits.number(((32, 0), (16, 0), (24, 0), (1, 6)))
    bits.read(4)  # How many of a float's bits are its exponent.
    return depth


def _extra_channel(bits: _Bits) -> tuple[int, bool]:
    """Its kind, and whether it is an alpha that the colours are already multiplied by."""
    if bits.read(1):
        return _ALPHA, False
    kind = bits.number(_ENUM)
    _depth(bits)
    bits.number(((0, 0), (3, 0), (4, 0), (1, 3)))  # Its subsampling.
    bits.read(8 * bits.number(((0, 0), (0, 4), (16, 5), (48, 10))))  # Its name.
    if kind == _SPOT_COLOR:
        bits.read(64)
    elif kind == _SENSOR_MOSAIC:
        bits.number(((1, 0), (0, 2), (3, 4), (19, 8)))
    return kind, kind == _ALPHA and bool(bits.read(1))


def _color_space(bits: _Bits) -> ColorSpace | None:
    def point() -> Chromaticity:
        x, y = ((number >> 1 ^ -(number & 1)) / 1e6 for number in [bits.number(_COORDINATE) for _ in "xy"])
        return x, y

    if (kind := bits.number(_ENUM)) == _XYB:
        return None
    code = bits.number(_ENUM)
    white = point() if code == _CUSTOM else _WHITES.get(code, D65)
    code = 1 if kind == _GREY else bits.number(_ENUM)
    primaries = (point(), point(), point()) if code == _CUSTOM else PRIMARIES.get(code, PRIMARIES[1])
    if bits.read(1):
        return ColorSpace(primaries, white, gamma=1e7 / max(1, bits.read(24)))
    return ColorSpace(primaries, white, transfer=bits.number(_ENUM))

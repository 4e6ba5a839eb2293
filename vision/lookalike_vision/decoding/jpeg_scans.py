"""Edits the scans of a JPEG before it is decoded: to skip needless detail, and to mend a missing end."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PROGRESSIVE_FRAME, _SCAN, _END = 0xC2, 0xDA, 0xD9
_BETWEEN_SCANS = {0xC4, 0xCC, 0xDB, 0xDD, 0xFE}
"""The tables, restart intervals and comments that may follow a scan that is not the last."""
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


class _Segment(NamedTuple):
    kind: int
    header: bytes
    """It starts with its own length."""
    data_start: int
    end: int
    """Where the next marker starts. A scan's coded data runs from ``data_start`` to here."""


def without_detail(jpeg: bytes) -> bytes:
    """A progressive JPEG without the data that counts for nothing at an eighth of its size.

    There each block of a full-size channel is one pixel, its mean. The decoder would still unpack all of the
    block's detail, which takes two thirds of its time. A cut-off file stays cut off.
    """
    kept, start, full_size = [], 0, set[bytes]()
    for kind, header, data_start, end in _segments(jpeg):
        if kind == _PROGRESSIVE_FRAME:
            channels, finest = zip(header[8::3], header[9::3], strict=False), max(header[9::3], default=0)
            full_size = {bytes([name]) for name, sampling in channels if sampling == finest}
        elif kind == _SCAN and header[3:4] in full_size and any(header[-3:-2]):
            # The header stays, or the decoder would smooth the blocks to make up for the missing scan.
            kept.append(jpeg[start:data_start])
            start = end
    return b"".join([*kept, jpeg[start:]])


def with_end_marker(jpeg: bytes, channels: int) -> bytes | None:
    """The file up to where its last scan breaks off, with an end marker. None if that scan has not begun."""
    finished: set[tuple[int, int]] = set()  # The (channel, coefficient) pairs that have their last bit.
    scanning = progressive = False
    for kind, header, _, end in _segments(jpeg):
        progressive |= kind == _PROGRESSIVE_FRAME
        if kind == _SCAN and len(header) == int.from_bytes(header[:2]) >= 8:
            scanning = True
            first, last, bits = header[-3:] if progressive else (0, 63, 0)
            if bits % 16 == 0:
                finished |= {(name, at) for name in header[3:-3:2] for at in range(first, last + 1)}
            if len(finished) >= 64 * channels:
                return jpeg[:end] + bytes([0xFF, _END])
        elif scanning and kind not in _BETWEEN_SCANS:
            break
    return None


def is_cut_off(jpeg: bytes) -> bool:
    """Whether the file ends before its end marker."""
    return any(segment.end == len(jpeg) for segment in _segments(jpeg))


def _segments(jpeg: bytes) -> Iterator[_Segment]:
    marker = _MARKER.search(jpeg, 2)
    while marker and marker[0][1] != _END:
        kind, after = marker[0][1], marker.end()
        header = jpeg[after : after + int.from_bytes(jpeg[after : after + 2])]
        marker = _MARKER.search(jpeg, after + len(header))
        yield _Segment(kind, header, after + len(header), marker.start() if marker else len(jpeg))

"""Empties the scans of a progressive JPEG that count for nothing at an eighth of its size.

There each block of a full-size channel is one pixel, its mean. The decoder would still unpack all of the
block's detail, which takes two thirds of its time.
"""

import re

_FRAME, _SCAN, _END = 0xC2, 0xDA, 0xD9
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def without_detail(jpeg: bytes) -> bytes:
    """A cut-off file comes back as it is, for the decoder to refuse."""
    kept, start, full_size = [], 0, set[bytes]()
    marker = _MARKER.search(jpeg, 2)
    while marker and marker[0][1] != _END:
        kind, after = marker[0][1], marker.end()
        header = jpeg[after : after + int.from_bytes(jpeg[after : after + 2])]
        marker = _MARKER.search(jpeg, after + len(header))
        if kind == _FRAME:
            channels = list(zip(header[8::3], header[9::3], strict=False))
            full_size = {bytes([name]) for name, sampling in channels if sampling == max(header[9::3])}
        elif kind == _SCAN and marker and header[3:4] in full_size and any(header[-3:-2]):
            # The header stays, or the decoder would smooth the blocks to make up for the missing scan.
            kept.append(jpeg[start : after + len(header)])
            start = marker.start()
    return b"".join([*kept, jpeg[start:]]) if marker else jpeg

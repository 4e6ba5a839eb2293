"""The nested boxes that HEIF, AVIF, JPEG XL and Canon's CR3 files are made of (ISO/IEC 14496-12)."""

import struct
from collections.abc import Iterator


def boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The kind and the content of each box that lies directly in ``data``."""
    place, view = 0, memoryview(data)
    while place + 8 <= len(view):
        (length, kind), start = struct.unpack_from(">I4s", view, place), place + 8
        if length == 1:
            length, start = int.from_bytes(view[start : start + 8]), start + 8
        place = place + length if length else len(view)
        if place < start:
            return
        yield kind, view[start:place]


def first_box(data: bytes | memoryview, kind: bytes, prefix: bytes = b"") -> memoryview:
    """What follows ``prefix`` in the first box of this kind that starts with it. Empty if there is none."""
    found = (body for one, body in boxes(data) if one == kind and body[: len(prefix)] == prefix)
    return next(found, memoryview(b""))[len(prefix) :]

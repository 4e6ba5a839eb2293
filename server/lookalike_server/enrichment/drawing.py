"""The memory that drawing takes."""

from contextlib import AbstractContextManager, nullcontext

from lookalike_server import memory
from lookalike_vision import decoding
from lookalike_vision.geometry import Size

PIXEL_BYTES = 16
"""For each drawn pixel: the picture, a canvas, the encoder's copy and the file."""


def reserve_memory(
    picture: bytes, drawn: Size, *, long_side: int | None = None, pixel_bytes: float = PIXEL_BYTES
) -> AbstractContextManager[None]:
    """Wait for the memory to decode a picture at ``long_side``, or at ``drawn``, and to draw from it."""
    if memory.current.get() is None:
        return nullcontext()
    decoded = decoding.memory_needed(picture, long_side or max(drawn))
    return memory.reserve(decoded + round(pixel_bytes * drawn.width * drawn.height))

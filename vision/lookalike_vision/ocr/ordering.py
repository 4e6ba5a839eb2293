"""Puts lines in reading order, by recursive XY cuts (Nagy and Seth, 1984)."""

from collections.abc import Sequence

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.ocr.strips import Strip

_COLUMN_WIDTH = 5
"""In line heights. Anything narrower, such as the prices on a receipt, is read with the rows beside it."""


def reading_order(strips: Sequence[Strip]) -> list[int]:
    """The strips' places: column by column, and in a column row by row, as seen with most of them level."""
    if not strips:
        return []
    x, y, length, height, angle = np.array(strips).T
    turn = np.angle((length**2 * np.exp(1j * angle)).sum())
    centres = (x + 1j * y) * np.exp(-1j * turn)
    # Lines' boxes overlap those above and below, but their middles don't.
    spans = [
        np.column_stack([middle - half, middle + half])
        for middle, half in ((centres.real, length / 2 - height / 4), (centres.imag, height / 5))
    ]
    order: list[int] = []
    waiting: list[Ints] = [np.arange(len(strips))]
    while waiting:
        block = waiting.pop()
        narrowest = _COLUMN_WIDTH * np.median(height[block])
        if halves := _cut(block, spans[0], narrowest) or _cut(block, spans[1], 0):
            waiting += reversed(halves)
        else:
            order += block[centres.real[block].argsort()].tolist()
    return order


def _cut(block: Ints, spans: Floats, narrowest: float) -> tuple[Ints, ...]:
    """The block's lines before and after its widest gap along an axis. Empty if it has none."""
    block = block[spans[block, 0].argsort()]
    starts, reach = spans[block, 0], np.maximum.accumulate(spans[block, 1])
    wide_enough = np.minimum(reach[:-1] - starts[0], reach[-1] - starts[1:]) >= narrowest
    gaps = (starts[1:] - reach[:-1]) * wide_enough
    return tuple(np.split(block, [gaps.argmax() + 1])) if (gaps > 0).any() else ()

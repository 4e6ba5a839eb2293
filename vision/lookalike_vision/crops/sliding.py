"""The best place for a window along one axis: kept regions first, then faces, then the most worth."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lookalike_vision.arrays import Floats

Starts: TypeAlias = tuple[int, int]
"""The first and last pixel at which the window may start."""

_RAMP = np.linspace(0, 1, 33)
_CELL_EDGES = np.arange(256.0)
# In units of worth, of which a whole picture has up to three.
_CUT_COST = 0.3
_OFF_CENTRE_COST = 0.15
_TOO_LONG_COUNT = 0.01


class Span(NamedTuple):
    """Pixels ``start`` to ``end`` (exclusive) to hold whole, and the wider stretch that it looks best in."""

    start: int
    end: int
    roomy_start: int
    roomy_end: int


def slide(total: Floats, cut_costs: Floats, side: int, length: int, needs: Sequence[Sequence[Span]]) -> int:
    """Where to start a window of ``length`` on an axis of ``side`` pixels.

    ``total`` is the running total of worth at evenly spaced edges; ``cut_costs`` are for the cells between.
    Of each list in ``needs`` in turn, as many spans are held whole as the earlier lists allow.
    """
    if length == side:
        return 0
    ranges = [(0, side - length)]
    left_out: list[Span] = []
    for spans in needs:
        if spans:
            ranges, all_held = _holding_most(ranges, spans, length)
            left_out += [] if all_held else spans
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return ranges[0][0]

    starts = np.rint(np.concatenate([first + (last - first) * _RAMP for first, last in ranges]))
    cells = len(total) - 1
    edges = _CELL_EDGES[: cells + 1] * (side / cells)
    ends, centres = starts + length, edges[1:] - side / cells / 2
    scores = np.interp(ends, edges, total) - np.interp(starts, edges, total)
    scores -= np.interp(starts, centres, cut_costs[0]) + np.interp(ends, centres, cut_costs[1])
    # Among windows that hold much the same, take the one with the worth in its middle.
    whole = total.item(-1)
    middle = side * (cells + 0.5 - total.sum() / whole) / cells if whole > 0 else side / 2
    scores -= np.square(starts - (middle - length / 2)) * (_OFF_CENTRE_COST / side**2)
    if left_out:
        firsts, lasts = np.array([span[:2] for span in left_out]).T[..., None]
        shown = np.minimum(lasts, ends) - np.maximum(firsts, starts)
        scores -= _CUT_COST * ((shown > 0) & (shown < np.minimum(lasts - firsts, length))).sum(axis=0)
    return int(starts[scores.argmax()])


def _holding_most(ranges: list[Starts], spans: Sequence[Span], length: int) -> tuple[list[Starts], bool]:
    """The parts of ``ranges`` that hold the most spans with the most room, and whether that is all spans."""
    # A span longer than the window is best shown by its middle, and counts for less than any that fits.
    counted = sorted(
        (span, 1.0) if span.end - span.start <= length else (_middle(span, length), _TOO_LONG_COUNT)
        for span in spans
    )
    most = 0.0
    best: list[tuple[Starts, list[Span]]] = []
    for first, last in ranges:
        # A window can move on until it meets the start of a span or the end of its range, and lose nothing.
        for start in {min(span.start, last) for span, _ in counted if span.start >= first}:
            held = [each for each in counted if each[0].start >= start and each[0].end <= start + length]
            count = sum([weight for _, weight in held])
            if count > most + 1e-9:
                most, best = count, []
            if held and count > most - 1e-9:
                best.append(((first, last), [span for span, _ in held]))
    if not best:
        return ranges, False
    narrowed = {_with_room(allowed, held, length) for allowed, held in best}
    return sorted(narrowed), len(best[0][1]) == len(spans)


def _middle(span: Span, length: int) -> Span:
    start = (span.start + span.end - length) // 2
    return Span(start, start + length, start, start + length)


def _with_room(allowed: Starts, held: Sequence[Span], length: int) -> Starts:
    """The starts that give the spans their room. Where there is too little, both ends give way alike."""
    starts, ends, roomy_starts, roomy_ends = zip(*held, strict=True)
    first, last = max(ends) - length, min(starts)
    after, before = max(roomy_ends) - length - first, last - min(roomy_starts)
    share = min(1, (last - first) / max(1, after + before))
    first, last = sorted((round(first + after * share), round(last - before * share)))
    return min(max(first, allowed[0]), allowed[1]), max(min(last, allowed[1]), allowed[0])

"""The best place for a window along one axis: kept regions first, then faces, then the most worth."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np

from lookalike_core.arrays import Floats, Pixels

Starts: TypeAlias = tuple[int, int]
"""The first and last pixel at which the window may start."""

_RAMP = np.linspace(0, 1, 33)
# In units of worth, of which a whole picture has up to three.
_CUT_COST = 0.3
_EDGE_COSTS = ((0.08 / 255, 0.08 / 255), (0.16 / 255, 0.08 / 255))
"""Left, right, top and bottom, for each level of attention cut through. It spares heads we missed."""
_OFF_CENTRE_COST = 0.15
_TOO_LONG_COUNT = 0.01


class Span(NamedTuple):
    """Pixels ``start`` to ``end`` (exclusive) to hold whole, and the wider stretch that it looks best in."""

    start: int
    end: int
    roomy_start: int
    roomy_end: int


class Window(NamedTuple):
    """A window of ``length`` pixels, to be placed on an axis of ``side`` pixels."""

    axis: int
    """0 is x."""
    side: int
    length: int
    total: Floats
    """(cells + 1,): the running total of worth at evenly spaced edges."""
    peaks: Pixels
    """(cells,): the most attention in each cell between those."""
    needs: Sequence[Sequence[Span]]
    """Of each list in turn, as many spans are held whole as the earlier lists allow."""


def slide(windows: Sequence[Window]) -> list[int]:
    """Where to start each window. They are scored together, which takes little longer than one alone."""
    if not windows:
        return []
    allowed = [_allowed(window) for window in windows]
    owners = [place for place, (ranges, _) in enumerate(allowed) for _ in ranges]
    first, last = np.array([one for ranges, _ in allowed for one in ranges]).T[..., None]
    starts = np.rint(first + (last - first) * _RAMP)
    scores = _scores(windows, owners, starts)
    for row, owner in enumerate(owners):
        if left_out := allowed[owner][1]:
            length = windows[owner].length
            firsts, lasts = np.array([span[:2] for span in left_out]).T[..., None]
            shown = np.minimum(lasts, starts[row] + length) - np.maximum(firsts, starts[row])
            scores[row] -= _CUT_COST * ((shown > 0) & (shown < np.minimum(lasts - firsts, length))).sum(
                axis=0
            )
    best: dict[int, tuple[float, int]] = {}
    for row, (owner, place) in enumerate(zip(owners, scores.argmax(axis=1).tolist(), strict=True)):
        if owner not in best or scores.item(row, place) > best[owner][0]:
            best[owner] = scores.item(row, place), int(starts.item(row, place))
    return [start for _, start in best.values()]


def _allowed(window: Window) -> tuple[list[Starts], list[Span]]:
    """The ranges of starts that meet a window's needs best, and the lists of spans that they can't hold."""
    ranges = [(0, window.side - window.length)]
    left_out: list[Span] = []
    for spans in window.needs:
        if spans and window.length < window.side:
            ranges, all_held = _holding_most(ranges, spans, window.length)
            left_out += [] if all_held else spans
    return ranges, left_out


def _scores(windows: Sequence[Window], owners: list[int], starts: Floats) -> Floats:
    """For (ranges, places) starts, each row being of the window that ``owners`` names."""
    # All windows' cells are laid end to end, so that one interpolation serves them all.
    totals = np.concatenate([window.total for window in windows])
    peaks = np.concatenate([window.peaks for window in windows])
    offsets = [0, *accumulate(len(window.total) for window in windows)]
    sums, each = np.add.reduceat(totals, offsets[:-1]).tolist(), []
    for owner in owners:
        axis, side, length, total, _, _ = windows[owner]
        cells, whole, offset = len(total) - 1, total.item(-1), offsets[owner]
        middle = side * (cells + 0.5 - sums[owner] / whole) / cells if whole > 0 else side / 2
        scale, first_cell = cells / side, offset - owner
        each.append(
            (0, length, *_EDGE_COSTS[axis], scale, offset, first_cell, cells - 1, middle - length / 2, side)
        )
    columns = np.array(each).T[..., None]
    scale, offset, first_cell, last_cell, centred, side = columns[4:]
    sides, steps = (starts + columns[:2]) * scale, np.arange(len(totals), dtype=np.float64)
    before = np.interp(sides + offset, steps, totals)
    cells_cut = np.minimum(np.maximum(sides - 0.5, 0), last_cell) + first_cell
    cut = np.interp(cells_cut, steps[: len(peaks)], peaks) * columns[2:4]
    # Among windows that hold much the same, take the one with the worth in its middle.
    off_centre = np.square((starts - centred) / side) * _OFF_CENTRE_COST
    scores: Floats = before[1] - before[0] - cut[0] - cut[1] - off_centre
    return scores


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

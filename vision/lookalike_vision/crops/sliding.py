"""Positions a crop along one axis: it holds kept regions first, then faces, then the most importance."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np

from lookalike_core.arrays import Floats, Pixels

Range: TypeAlias = tuple[int, int]
"""The first and last pixel at which the window may start."""

_CANDIDATES = np.linspace(0, 1, 33)
"""The positions that are scored in each range, as fractions of it."""

# Costs are in units of importance, of which a whole picture has up to three.
_CUT_SPAN_COST = 0.3
"""For each face or kept region that is shown only in part."""
_EDGE_COSTS = ((0.08 / 255, 0.08 / 255), (0.16 / 255, 0.08 / 255))
"""Per level of attention that the left, right, top and bottom edges cut. It protects undetected heads."""
_OFF_CENTER_COST = 0.15
_OVERSIZE_WEIGHT = 0.01
"""What the middle of a span that is longer than the window counts for, where a whole span counts 1."""


class Span(NamedTuple):
    """Pixels ``start`` to ``end`` (exclusive) to hold whole, and the same with a margin, such as headroom."""

    start: int
    end: int
    margin_start: int
    margin_end: int


class SlidingWindow(NamedTuple):
    """A window of ``length`` pixels, to be placed on an axis of ``side`` pixels."""

    axis: int
    """0 is x."""
    side: int
    length: int
    cumulative: Floats
    """From ``Importance.cumulative``."""
    peaks: Pixels
    """From ``Importance.peaks``."""
    required: Sequence[Sequence[Span]]
    """Groups of spans, by priority. As many of a group are held whole as the earlier groups allow."""


def slide(windows: Sequence[SlidingWindow]) -> list[int]:
    """Where to start each window. They are scored together, which takes little longer than one alone."""
    if not windows:
        return []
    allowed = [_allowed(window) for window in windows]
    owners = [place for place, (ranges, _) in enumerate(allowed) for _ in ranges]
    first, last = np.array([one for ranges, _ in allowed for one in ranges]).T[..., None]
    starts = np.rint(first + (last - first) * _CANDIDATES)
    scores = _scores(windows, owners, starts)
    for row, owner in enumerate(owners):
        if left_out := allowed[owner][1]:
            length = windows[owner].length
            firsts, lasts = np.array([span[:2] for span in left_out]).T[..., None]
            shown = np.minimum(lasts, starts[row] + length) - np.maximum(firsts, starts[row])
            is_cut = (shown > 0) & (shown < np.minimum(lasts - firsts, length))
            scores[row] -= _CUT_SPAN_COST * is_cut.sum(axis=0)
    best: dict[int, tuple[float, int]] = {}
    for row, (owner, place) in enumerate(zip(owners, scores.argmax(axis=1).tolist(), strict=True)):
        if owner not in best or scores.item(row, place) > best[owner][0]:
            best[owner] = scores.item(row, place), int(starts.item(row, place))
    return [start for _, start in best.values()]


def _allowed(window: SlidingWindow) -> tuple[list[Range], list[Span]]:
    """The ranges of starts that hold the most required spans, and the spans of groups that don't all fit."""
    ranges = [(0, window.side - window.length)]
    left_out: list[Span] = []
    for spans in window.required:
        if spans and window.length < window.side:
            ranges, all_held = _holding_most(ranges, spans, window.length)
            left_out += [] if all_held else spans
    return ranges, left_out


def _scores(windows: Sequence[SlidingWindow], owners: list[int], starts: Floats) -> Floats:
    """Importance less costs, for (ranges, candidates) starts. ``owners`` is each row's window."""
    # All windows' cells are laid end to end, so that one interpolation serves them all.
    cumulatives = np.concatenate([window.cumulative for window in windows])
    peaks = np.concatenate([window.peaks for window in windows])
    offsets = [0, *accumulate(len(window.cumulative) for window in windows)]
    sums, each = np.add.reduceat(cumulatives, offsets[:-1]).tolist(), []
    for owner in owners:
        axis, side, length, cumulative, _, _ = windows[owner]
        cells, whole, offset = len(cumulative) - 1, cumulative.item(-1), offsets[owner]
        centroid = side * (cells + 0.5 - sums[owner] / whole) / cells if whole > 0 else side / 2
        scale, first_cell = cells / side, offset - owner
        each.append(
            (0, length, *_EDGE_COSTS[axis], scale, offset, first_cell, cells - 1, centroid - length / 2, side)
        )
    columns = np.array(each).T[..., None]
    ends, edge_costs = columns[:2], columns[2:4]
    scale, offset, first_cell, last_cell, centred, side = columns[4:]
    edges = (starts + ends) * scale  # (2, ranges, candidates): each window's two edges, in cells.
    steps = np.arange(len(cumulatives), dtype=np.float64)
    before = np.interp(edges + offset, steps, cumulatives)
    cells_cut = np.minimum(np.maximum(edges - 0.5, 0), last_cell) + first_cell
    cut = np.interp(cells_cut, steps[: len(peaks)], peaks) * edge_costs
    # Among windows that hold much the same, take the one with the importance in its middle.
    off_centre = np.square((starts - centred) / side) * _OFF_CENTER_COST
    scores: Floats = before[1] - before[0] - cut[0] - cut[1] - off_centre
    return scores


def _holding_most(ranges: list[Range], spans: Sequence[Span], length: int) -> tuple[list[Range], bool]:
    """The parts of ``ranges`` that hold the most spans, with margins, and whether that is all spans."""
    counted = sorted(
        (span, 1.0) if span.end - span.start <= length else (_middle(span, length), _OVERSIZE_WEIGHT)
        for span in spans
    )
    most = 0.0
    best: list[tuple[Range, list[Span]]] = []
    for first, last in ranges:
        # Some best window starts where a span starts or where its range ends, so only those are tried.
        for start in {min(span.start, last) for span, _ in counted if span.start >= first}:
            held = [each for each in counted if each[0].start >= start and each[0].end <= start + length]
            count = sum([weight for _, weight in held])
            if count > most + 1e-9:
                most, best = count, []
            if held and count > most - 1e-9:
                best.append(((first, last), [span for span, _ in held]))
    if not best:
        return ranges, False
    narrowed = {_with_margins(allowed, held, length) for allowed, held in best}
    return sorted(narrowed), len(best[0][1]) == len(spans)


def _middle(span: Span, length: int) -> Span:
    start = (span.start + span.end - length) // 2
    return Span(start, start + length, start, start + length)


def _with_margins(allowed: Range, held: Sequence[Span], length: int) -> Range:
    """The starts that also hold the spans' margins.

    If those don't fit, the larger gives way first, since a face's box may be off to either side.
    """
    starts, ends, margin_starts, margin_ends = zip(*held, strict=True)
    first, last = max(ends) - length, min(starts)
    after, before, room = max(margin_ends) - length - first, last - min(margin_starts), last - first
    after = min(after, max(room // 2, room - before))
    first, last = first + after, last - min(before, room - after)
    return min(max(first, allowed[0]), allowed[1]), max(min(last, allowed[1]), allowed[0])

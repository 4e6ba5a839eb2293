"""Guillotine templates: a canvas cut in two, again and again, until each picture has a cell.

Cells are numbered so that each cut separates a run of them: cut ``k`` parts ``first[k]..k`` from
``k + 1..last[k]``. Each cell, and the canvas, includes one gap on its right and below, so cuts are thin.
"""

from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints
from lookalike_core.errors import InvalidInputError
from lookalike_vision.collage.options import CollageOptions
from lookalike_vision.geometry import Box

_AXIS_NOISE = 0.35
"""How far from its ideal log aspect a cell may be and still be cut either way."""


class Templates(NamedTuple):
    """Many templates of n cells at once. Each array is (templates, n - 1), one entry a cut."""

    first: Ints
    last: Ints
    vertical: Flags
    """Whether the cut runs from top to bottom."""
    split: Floats
    """The share of the divided cell that lies left of the cut, or above it."""

    def cells(self, index: int, split: Floats, options: CollageOptions) -> list[Box] | None:
        """One template, cut at ``split``, in whole pixels. None if its gaps leave some cell no room."""
        first, last, vertical = (part[index].tolist() for part in self[:3])
        shares = split.tolist()
        inner, gap = options.inner, options.gap
        cuts = sorted(range(len(first)), key=lambda cut: last[cut] - first[cut])
        least = {(cell, cell): (gap + 1, gap + 1) for cell in range(len(first) + 1)}
        for cut in cuts:
            (w1, h1), (w2, h2) = least[first[cut], cut], least[cut + 1, last[cut]]
            least[first[cut], last[cut]] = (w1 + w2, max(h1, h2)) if vertical[cut] else (max(w1, w2), h1 + h2)
        whole = (0, len(first))
        if least[whole][0] > inner.width + gap or least[whole][1] > inner.height + gap:
            return None

        boxes = {whole: (inner.x, inner.y, inner.width + gap, inner.height + gap)}
        for cut in reversed(cuts):
            x, y, w, h = boxes.pop((first[cut], last[cut]))
            before, after = (first[cut], cut), (cut + 1, last[cut])
            if vertical[cut]:
                at = min(max(round(w * shares[cut]), least[before][0]), w - least[after][0])
                boxes[before], boxes[after] = (x, y, at, h), (x + at, y, w - at, h)
            else:
                at = min(max(round(h * shares[cut]), least[before][1]), h - least[after][1])
                boxes[before], boxes[after] = (x, y, w, at), (x, y + at, w, h - at)
        return [Box(x, y, w - gap, h - gap) for _, (x, y, w, h) in sorted(boxes.items())]


def random_template(count: int, options: CollageOptions) -> tuple[Box, ...]:
    """``count`` cells of varied size that fill the canvas of ``options``, with its gap, margin and seed."""
    if options.height is None:
        raise InvalidInputError("a template needs a height")
    options.require_room(count)
    rng = np.random.default_rng(options.seed)
    templates = random_templates(rng.uniform(1, 3, (1, count)), np.zeros((1, count)), options, rng)
    return tuple(templates.cells(0, templates.split[0], options) or grid_cells(count, options))


def random_templates(
    areas: Floats, log_aspects: Floats, options: CollageOptions, rng: np.random.Generator
) -> Templates:
    """Cut at random, so that the cells have ``areas`` (relative) and tend to ``log_aspects``.

    Both are (templates, n). All cells of one depth are cut at once, in all templates.
    """
    batch, count = areas.shape
    area_before, aspect_before = np.zeros((2, areas.size + 1))
    np.cumsum(areas, out=area_before[1:])
    np.cumsum(log_aspects, out=aspect_before[1:])
    noise = rng.uniform(-_AXIS_NOISE, _AXIS_NOISE, areas.size)
    first, last = np.zeros((2, areas.size), np.intp)
    vertical, split = np.zeros(areas.size, np.bool_), np.zeros(areas.size)

    start = np.arange(0, areas.size if count > 1 else 0, count)
    end = start + count
    log_aspect = np.full(len(start), options.log_aspect)
    draws = rng.uniform(0.15, 0.85, areas.size)
    while len(start):
        length = end - start
        where, draws = draws[: len(start)], draws[len(start) :]
        cut = start + (where * (length - 1)).astype(np.intp)
        middle = cut + 1
        base = area_before[start]
        share = (area_before[middle] - base) / (area_before[end] - base)
        wide = log_aspect + noise[cut] > (aspect_before[end] - aspect_before[start]) / length
        first[cut], last[cut], vertical[cut], split[cut] = start, end - 1, wide, share
        sign = np.where(wide, 1.0, -1.0)
        log_aspect = np.concatenate((log_aspect + sign * np.log(share), log_aspect + sign * np.log1p(-share)))
        start, end = np.concatenate((start, middle)), np.concatenate((middle, end))
        unfinished = end - start > 1
        start, end, log_aspect = start[unfinished], end[unfinished], log_aspect[unfinished]
    cuts = np.arange(areas.size).reshape(batch, count)[:, :-1]
    return Templates(first[cuts] % count, last[cuts] % count, vertical[cuts], split[cuts])


def grid_cells(count: int, options: CollageOptions) -> list[Box]:
    """An even grid, which fits even where gaps take up most of the canvas."""
    inner, gap, most = options.inner, options.gap, options.densest_grid
    for_squares, fewest = round((count * most.height / most.width) ** 0.5), -(-count // most.width)
    rows = min(max(for_squares, fewest), count, most.height)
    cells = []
    for row in range(rows):
        columns = (count + row) // rows
        top, bottom = ((inner.height + gap) * edge // rows for edge in (row, row + 1))
        for column in range(columns):
            left, right = ((inner.width + gap) * edge // columns for edge in (column, column + 1))
            cells.append(Box(inner.x + left, inner.y + top, right - left - gap, bottom - top - gap))
    return cells

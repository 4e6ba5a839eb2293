"""Draws the best triples over the picture."""

from itertools import cycle

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Box, Size
from lookalike_vision.relations.triples import Relations, Thing
from lookalike_vision.shrinking import size_of

_COLORS = ((0, 230, 118), (64, 196, 255), (255, 128, 171), (255, 234, 0), (255, 171, 64), (179, 136, 255))
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw(pixels: Pixels, relations: Relations, k: int) -> Pixels:
    """A copy of RGB ``pixels``, of any size, with the first ``k`` triples: a labelled box for each object,
    and an arrow with the predicates for each pair, in its subject's colour."""
    size = size_of(pixels)
    line = max(1, round(max(size) / 450))
    pairs: dict[tuple[Thing, Thing], list[str]] = {}
    for triple in relations.triples[: max(k, 0)]:
        pairs.setdefault((triple.subject, triple.object), []).append(triple.predicate)
    colors = dict(zip(dict.fromkeys(thing for pair in pairs for thing in pair), cycle(_COLORS)))

    drawn = pixels.copy()
    captions = []
    for thing, color in colors.items():
        box = thing.box_in(size)
        cv2.rectangle(drawn, box, color, line)
        captions.append((thing.label, box.x, box.y, color))
    for pair, predicates in pairs.items():
        start, end = (np.reshape(thing.box, (2, 2)).mean(0) * size for thing in pair)
        tip = min(0.5, 10 * line / (float(np.linalg.norm(end - start)) + 1))
        color = colors[pair[0]]
        cv2.arrowedLine(
            drawn, start.astype(int).tolist(), end.astype(int).tolist(), color, line, cv2.LINE_AA, 0, tip
        )
        x, y = (0.6 * start + 0.4 * end).astype(int).tolist()
        captions.append((", ".join(predicates), x, y, color))

    taken: list[Box] = []
    scale = max(0.4, max(size) / 1300)
    for text, x, y, color in captions:
        (width, height), descent = cv2.getTextSize(text, _FONT, scale, line)
        label = _free_place(Box(x, y, width + 4 * line, height + descent + 2 * line), taken, size)
        taken.append(label)
        cv2.rectangle(drawn, label, color, cv2.FILLED)
        origin = (label.x + 2 * line, label.y + line + height)
        cv2.putText(drawn, text, origin, _FONT, scale, (0, 0, 0), line, cv2.LINE_AA)
    return drawn


def _free_place(wanted: Box, taken: list[Box], size: Size) -> Box:
    """Moved into the picture, and up or down to the nearest place that hides no other caption."""
    x = max(0, min(wanted.x, size.width - wanted.width))
    lowest = max(0, size.height - wanted.height)
    near = [box for box in taken if box.x < x + wanted.width and x < box.right]
    tops = [wanted.y, *(box.bottom for box in near), *(box.y - wanted.height for box in near)]
    tops = [max(0, min(top, lowest)) for top in tops]
    free = [top for top in tops if not any(box.y < top + wanted.height and top < box.bottom for box in near)]
    return wanted._replace(x=x, y=min(free or tops, key=lambda top: abs(top - wanted.y)))

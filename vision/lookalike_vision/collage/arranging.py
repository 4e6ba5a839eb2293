"""From pictures and options to tiles, by the chosen layout."""

from collections.abc import Sequence

import numpy as np

from lookalike_core.errors import InvalidInputError
from lookalike_vision.collage.assignment import Costs
from lookalike_vision.collage.mosaic import mosaic
from lookalike_vision.collage.options import Collage, CollageOptions, Item, Tile
from lookalike_vision.collage.rows import rows
from lookalike_vision.collage.scatter import scatter
from lookalike_vision.crops import largest_boxes
from lookalike_vision.geometry import Box, Size

_LEAST_WEIGHT = 1e-3
"""Of the largest weight. Below it a picture would be a speck."""


def arrange(items: Sequence[Item], options: CollageOptions) -> Collage:
    """Lay the pictures out. The same items and options give the same collage.

    Args:
        items: The pictures' sizes, scenes and weights.
        options: The canvas and the layout.

    Returns:
        A tile for each item, in their order.

    Raises:
        InvalidInputError: The canvas has no room for so many, or a layout that crops lacks a scene.
    """
    options.require_room(len(items))
    sizes = [item.size for item in items]
    scenes = [item.scene for item in items if item.scene is not None]
    if options.crops and len(scenes) < len(items):
        raise InvalidInputError(f"the layout {options.layout} crops, so each picture needs its scene")
    weights = np.array([item.weight for item in items], dtype=np.float64)
    weights = np.maximum(weights / weights.max(), _LEAST_WEIGHT)
    aspects = np.array([width / height for width, height in sizes])

    match options.layout:
        case "mosaic":
            boxes = mosaic(Costs(sizes, scenes, weights), options)
        case "rows":
            boxes = rows(aspects, weights, options)
        case "scatter":
            boxes = scatter(aspects, weights, options)

    if options.crops:
        crops = largest_boxes(list(zip(scenes, sizes, strict=True)), [box.size for box in boxes])
    else:
        crops = [Box(0, 0, *size) for size in sizes]
    height = options.height or boxes[-1].bottom + options.margin
    return Collage(Size(options.width, height), tuple(map(Tile, boxes, crops)), options.background)


def rank_weights(count: int, layout: str = "mosaic") -> list[float]:
    """Weights for search hits, best first. Rows show rank by their order, so theirs are equal."""
    return [1.0 if layout == "rows" else rank**-0.7 for rank in range(1, count + 1)]

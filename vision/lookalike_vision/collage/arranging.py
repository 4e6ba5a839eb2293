"""From pictures and options to tiles, by the chosen layout."""

from collections.abc import Sequence

import numpy as np

from lookalike_vision.collage.framing import Profiles
from lookalike_vision.collage.model import Collage, CollageOptions, Item, Tile
from lookalike_vision.collage.mosaic import mosaic
from lookalike_vision.collage.rows import rows
from lookalike_vision.collage.scatter import scatter
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.geometry import Box, Size

_LEAST_WEIGHT = 1e-3
"""Of the largest weight. Below it a picture would be a speck."""


def arrange(items: Sequence[Item], options: CollageOptions) -> Collage:
    """Lay the pictures out. The same items and options give the same collage."""
    options.require_room(len(items))
    sizes = np.array([item.size for item in items], dtype=np.float64)
    weights = np.array([item.weight for item in items], dtype=np.float64)
    weights = np.maximum(weights / weights.max(), _LEAST_WEIGHT)
    aspects = sizes[:, 0] / sizes[:, 1]

    if options.crops:
        scenes = [item.scene for item in items if item.scene is not None]
        if len(scenes) < len(items):
            raise InvalidInputError(f"the layout {options.layout} crops, so each picture needs its scene")
        profiles = Profiles(scenes)
        if options.layout == "mosaic":
            boxes = mosaic(aspects, weights, profiles, options)
        else:
            boxes = rows(aspects, weights, options)
        crops = profiles.crops([item.size for item in items], [box.size for box in boxes])
    else:
        if options.layout == "scatter":
            boxes = scatter(sizes * np.sqrt(weights)[:, None], options)
        else:
            boxes = rows(aspects, weights, options)
        crops = [Box(0, 0, *item.size) for item in items]

    height = options.height or boxes[-1].bottom + options.margin
    return Collage(Size(options.width, height), tuple(map(Tile, boxes, crops)), options.background)


def rank_weights(count: int, layout: str = "mosaic") -> list[float]:
    """Weights for search hits, best first. Rows show rank by their order, so theirs are equal."""
    return [1.0 if layout == "rows" else rank**-0.6 for rank in range(1, count + 1)]

"""Draw a collage."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Pixels
from lookalike_vision.collage.options import Collage, Tile
from lookalike_vision.decoding import Source, decode_region


def render(
    collage: Collage,
    sources: Sequence[Source | Callable[[], Source | None]],
    *,
    map: Callable[..., Iterable[Any]] = map,
) -> Pixels:
    """uint8 (height, width, 3) RGB. ``sources`` follow the tiles.

    A source can be a function, called when its tile is drawn; if it gives None, the tile stays background.
    Each picture is decoded at the size of its tile. Pass a thread pool's ``map`` to do so in parallel.
    """
    limits.require_output_size("the collage", *collage.size)
    canvas = np.empty((collage.size.height, collage.size.width, 3), np.uint8)
    canvas[:] = np.full((collage.size.width, 3), collage.background, np.uint8)
    jobs = zip(collage.tiles, sources, strict=True)
    drawn = map(lambda job: _draw(job[0], job[1], collage.background), jobs)
    for (box, _), pixels in zip(collage.tiles, drawn, strict=True):
        if pixels is not None:
            canvas[box.slices] = pixels
    return canvas


def _draw(
    tile: Tile, source: Source | Callable[[], Source | None], background: tuple[int, int, int]
) -> Pixels | None:
    if (data := source() if callable(source) else source) is None:
        return None
    return decode_region(data, tile.crop, tile.box.size).over(background)

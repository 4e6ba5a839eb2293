"""Finds lines of text: a quick look at the whole picture, and a close one only where that leaves doubt.

The detector is DBNet (Liao et al., 2020), which marks the core of each line: its box, shrunk.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.threads import stop_if_abandoned
from lookalike_vision.geometry import Box, Size
from lookalike_vision.network import Network
from lookalike_vision.ocr.strips import Strip
from lookalike_vision.shrinking import shrink, size_of

_BLOCK = 32
_TILE, _TILE_OVERLAP = 1_536, 64

_QUICK_SCALE = 0.4
_QUICK_SIDES = (288, 600)
_QUICK_PIXELS = 6_000_000
_MOST_ENLARGED = 1.5
_CLOSE_ZOOM = 2.5
_HINT = 0.05
_CORE = 0.3
_LINE = 0.5
_SURE = 0.8
_SURE_CORE_HEIGHT = 5
_CONTEXT = 12
_UNCLIP = 1.6
_CLOSE_PIXELS = 24_000_000


def quick_size(picture: Size) -> Size:
    """The size at which the whole picture is looked at."""
    short = min(picture)
    wanted = min(max(short * _QUICK_SCALE, _QUICK_SIDES[0]), _QUICK_SIDES[1], short * _MOST_ENLARGED)
    scale = min(wanted / short, math.sqrt(_QUICK_PIXELS / math.prod(picture)))
    return Size(*(max(1, round(side * scale)) for side in picture))


def cores(network: Network, pixels: Pixels, size: Size) -> Pixels:
    """uint8 (height, width): the chance, out of 255, that each pixel of a copy of ``size`` is in a core."""
    padded = Size(*(max(1, round(side / _BLOCK)) * _BLOCK for side in size))
    copy, chances = shrink(pixels, padded), np.empty(padded[::-1], np.uint8)
    for rows, own_rows in _tiles(padded.height):
        for columns, own_columns in _tiles(padded.width):
            stop_if_abandoned()
            [found] = network.run(pixels=cv2.cvtColor(copy[rows, columns], cv2.COLOR_RGB2RGBA)[None])
            chances[rows, columns][own_rows, own_columns] = cv2.convertScaleAbs(found[0, 0], alpha=255)[
                own_rows, own_columns
            ]
    return cv2.resize(chances, size)


def has_hints(quick: Pixels) -> bool:
    return bool(quick.max() > 255 * _HINT)


def strips(network: Network, pixels: Pixels, quick: Pixels) -> list[Strip]:
    """The lines in uint8 RGB pixels, given the ``cores`` of their quick look."""
    size, small = size_of(pixels), size_of(quick)
    zoom = min(_CLOSE_ZOOM, math.sqrt(_CLOSE_PIXELS / quick.size))
    close = Size(round(small.width * zoom), round(small.height * zoom))
    doubtful, sure = (quick > 255 * _HINT).astype(np.uint8), np.zeros_like(quick)
    for outline, core, score in _outlined(quick):
        if score >= _SURE and core.height >= _SURE_CORE_HEIGHT:
            cv2.fillPoly(sure, [outline], (255,))
            cv2.fillPoly(doubtful, [_unclipped(core).corners.round().astype(np.int32)], (0,))
    chances = cv2.resize(quick, close)
    for region in _regions(doubtful):
        edges = region.to_relative(small)
        target, source = Box.from_relative(edges, close), Box.from_relative(edges, size)
        seen = cores(network, pixels[source.slices], target.size)
        kept = cv2.resize(np.minimum(sure[region.slices], quick[region.slices]), target.size)
        chances[target.slices] = np.maximum(seen, kept)
    scale = max(size) / max(close)
    found = (_unclipped(core) for _, core, score in _outlined(chances) if score >= _LINE and core.height >= 3)
    across, down = size.width / close.width, size.height / close.height
    return [
        Strip((x + 0.5) * across - 0.5, (y + 0.5) * down - 0.5, length * scale, height * scale, angle)
        for x, y, length, height, angle in found
    ]


def _tiles(length: int) -> Iterator[tuple[slice, slice]]:
    """Overlapping parts of an axis, which bound the network's memory. With each, the part that counts."""
    for start in range(0, length, _TILE):
        first = max(0, start - _TILE_OVERLAP)
        yield slice(first, start + _TILE + _TILE_OVERLAP), slice(start - first, start - first + _TILE)


def _outlined(chances: Pixels) -> Iterator[tuple[Pixels, Strip, float]]:
    """Each core's outline, the least rectangle around it, and the mean chance in that."""
    mask = (chances > 255 * _CORE).astype(np.uint8)
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (length, height), degrees = cv2.minAreaRect(outline)
        turns = round(degrees / 90)
        degrees -= 90 * turns
        length, height = (height + 1, length + 1) if turns % 2 else (length + 1, height + 1)
        if height > 1.5 * length:  # Upwards is tried second, since Chinese and Japanese run downwards.
            length, height, degrees = height, length, degrees + 90
        core = Strip(x, y, length, height, math.radians(degrees))
        inside = core.cut_from(chances, Size(math.ceil(length), math.ceil(height)))
        yield outline, core, cv2.mean(inside)[0] / 255


def _unclipped(core: Strip) -> Strip:
    """The line's own box."""
    margin = _UNCLIP * core.length * core.height / (core.length + core.height)
    return core._replace(length=core.length + margin, height=core.height + margin)


def _regions(doubtful: Pixels) -> list[Box]:
    """Boxes that don't overlap, around the marked pixels and some context."""
    mask = cv2.dilate(doubtful, np.ones((2 * _CONTEXT + 1,) * 2, np.uint8))
    while True:
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        boxes = [Box(*cv2.boundingRect(outline)) for outline in outlines]
        if all(mask[box.slices].all() for box in boxes):
            return boxes
        for box in boxes:
            mask[box.slices] = 1

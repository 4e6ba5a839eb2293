"""Runs DBNet (Liao et al., 2020), which marks the core of each line of text: its box, shrunk."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_core.threads import stop_if_abandoned
from lookalike_vision.geometry import Size
from lookalike_vision.network import Network
from lookalike_vision.ocr.strips import Strip
from lookalike_vision.shrinking import shrink

_CORE, LINE, _UNCLIP = 0.3, 0.5, 1.6
"""PP-OCR's own settings: the least chance of a core's pixel, their least mean, and how far a core grows."""
_BLOCK = 32
"""Each side of the network's input is a multiple."""
_TILE, _TILE_OVERLAP = 1_536, 64


def chances_of(network: Network, pixels: Pixels, size: Size) -> Pixels:
    """uint8 (height, width): the chance, out of 255, that each pixel of a copy of ``size`` is in a core."""
    padded = Size(*(max(1, round(side / _BLOCK)) * _BLOCK for side in size))
    copy, chances = shrink(pixels, padded), np.empty(padded[::-1], np.uint8)
    for rows, own_rows in _tiles(padded.height):
        for columns, own_columns in _tiles(padded.width):
            stop_if_abandoned()
            [found] = network.run(pixels=cv2.cvtColor(copy[rows, columns], cv2.COLOR_RGB2RGBA)[None])
            own = own_rows, own_columns
            chances[rows, columns][own] = cv2.convertScaleAbs(found[0, 0][own], alpha=255)
    return cv2.resize(chances, size)


def cores_in(chances: Pixels) -> Iterator[Strip]:
    """The least rectangle around each core."""
    mask = (chances > 255 * _CORE).astype(np.uint8)
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (length, height), degrees = cv2.minAreaRect(outline)
        turns = round(degrees / 90)
        degrees -= 90 * turns
        length, height = (height + 1, length + 1) if turns % 2 else (length + 1, height + 1)
        if height > 1.5 * length:  # Upwards is tried second, since Chinese and Japanese run downwards.
            length, height, degrees = height, length, degrees + 90
        yield Strip(x, y, length, height, math.radians(degrees))


def mean_chance(chances: Pixels, core: Strip) -> float:
    """From 0 to 1."""
    return cv2.mean(core.cut_from(chances, Size(math.ceil(core.length), math.ceil(core.height))))[0] / 255


def unclipped(core: Strip) -> Strip:
    """The line's own box."""
    margin = _UNCLIP * core.length * core.height / (core.length + core.height)
    return core._replace(length=core.length + margin, height=core.height + margin)


def _tiles(length: int) -> Iterator[tuple[slice, slice]]:
    """Overlapping parts of an axis, which bound the network's memory. With each, the part that counts."""
    for start in range(0, length, _TILE):
        first = max(0, start - _TILE_OVERLAP)
        yield slice(first, start + _TILE + _TILE_OVERLAP), slice(start - first, start - first + _TILE)

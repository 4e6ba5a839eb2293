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
"""Each side of the network's input is a multiple."""
_TILE, _TILE_OVERLAP = 1_536, 64
_CORE, _LINE, _UNCLIP = 0.3, 0.5, 1.6
"""PP-OCR's own settings: the least chance of a core's pixel, their least mean, and how far a core grows."""

_QUICK_SCALE, _QUICK_SIDES, _QUICK_PIXELS = 0.4, (384, 576), 6_000_000
"""The quick look's short side is that share of the picture's, within those bounds."""
_QUICK_ENLARGED, _CLOSE_ENLARGED = 1.5, 2.4
"""The most that a small picture is enlarged for each look."""
_CLOSE_ZOOM, _CLOSE_PIXELS = 2.8, 32_000_000
_HINT = 0.03
"""Without this chance somewhere, a picture has no text. Seven in ten holiday photos end here."""
_SURE, _SURE_HEIGHT = 0.8, 5
"""A core with this mean chance and so many rows in the quick look needs no close one."""
_FAR, _HUGE_HEIGHT = 3, 10
"""A line is huge if its core has so many rows in a look that many times smaller than the quick one."""
_CONTEXT = 16
"""How many of the quick look's pixels around a hint are looked at with it."""


def spot(spotter: Network, pixels: Pixels) -> Pixels | None:
    """A quick look at uint8 RGB pixels, as ``_cores`` gives it. None if it shows no hint of text."""
    quick = _cores(spotter, pixels, _quick_size(size_of(pixels)))
    return quick if _has_hint(quick) else None


def huge_strips(spotter: Network, pixels: Pixels) -> list[Strip]:
    """Lines that are so high that they fall apart in the quick look. Some are blocks of small print."""
    size = size_of(pixels)
    far = _cores(spotter, pixels, size.within(math.ceil(max(_quick_size(size)) / _FAR)))
    cores = (core for core in _rectangles(far) if core.height >= _HUGE_HEIGHT and _mean(far, core) >= _LINE)
    return [_unclipped(core).scaled(size_of(far), size) for core in cores]


def strips(detector: Network, pixels: Pixels, quick: Pixels, known: list[Strip]) -> Iterator[list[Strip]]:
    """The lines in uint8 RGB pixels, given what ``spot`` saw in them, apart from those that are ``known``.

    First come those around hints, and then, if the caller goes on, those around the faintest traces. In each
    list the highest is first.
    """
    size, small = size_of(pixels), size_of(quick)
    doubtful, sure = (quick > 0).astype(np.uint8), np.zeros_like(quick)
    for core in _rectangles(quick):
        if core.height >= _SURE_HEIGHT and _mean(quick, core) >= _SURE:
            cv2.fillPoly(sure, [core.polygon], (1,))
            cv2.fillPoly(doubtful, [_unclipped(core).polygon], (0,))
    for strip in known:
        cv2.fillPoly(doubtful, [strip.scaled(size, small).polygon], (0,))
    regions = _regions(doubtful)

    zoom = min(_CLOSE_ZOOM, _CLOSE_ENLARGED * max(size) / max(small), math.sqrt(_CLOSE_PIXELS / quick.size))
    close = Size(round(small.width * zoom), round(small.height * zoom))
    for hinted in (True, False):
        chances = cv2.resize(quick, close) if hinted else np.zeros(close[::-1], np.uint8)
        for region in (one for one in regions if _has_hint(quick[one.slices]) == hinted):
            edges = region.to_relative(small)
            target, source = Box.from_relative(edges, close), Box.from_relative(edges, size)
            seen = _cores(detector, pixels[source.slices], target.size)
            kept = cv2.resize(quick[region.slices] * sure[region.slices], target.size)
            chances[target.slices] = np.maximum(seen, kept)
        cores = (core for core in _rectangles(chances) if core.height >= 3 and _mean(chances, core) >= _LINE)
        found = [_unclipped(core).scaled(close, size) for core in cores]
        new = (strip for strip in found if not any(one.holds(strip) for one in known))
        yield sorted(new, key=lambda strip: -strip.height)


def _quick_size(picture: Size) -> Size:
    """The size at which the whole picture is looked at."""
    short = min(picture)
    wanted = min(max(short * _QUICK_SCALE, _QUICK_SIDES[0]), _QUICK_SIDES[1], short * _QUICK_ENLARGED)
    scale = min(wanted / short, math.sqrt(_QUICK_PIXELS / math.prod(picture)))
    return Size(*(max(1, round(side * scale)) for side in picture))


def _cores(network: Network, pixels: Pixels, size: Size) -> Pixels:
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


def _has_hint(quick: Pixels) -> bool:
    """Whether a quick look may well hold text."""
    return bool(quick.max() > 255 * _HINT)


def _tiles(length: int) -> Iterator[tuple[slice, slice]]:
    """Overlapping parts of an axis, which bound the network's memory. With each, the part that counts."""
    for start in range(0, length, _TILE):
        first = max(0, start - _TILE_OVERLAP)
        yield slice(first, start + _TILE + _TILE_OVERLAP), slice(start - first, start - first + _TILE)


def _rectangles(chances: Pixels) -> Iterator[Strip]:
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


def _mean(chances: Pixels, core: Strip) -> float:
    """From 0 to 1."""
    return cv2.mean(core.cut_from(chances, Size(math.ceil(core.length), math.ceil(core.height))))[0] / 255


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

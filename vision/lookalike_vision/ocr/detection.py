"""The second pass of text detection: a close look at the parts that the quick one left in doubt."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from lookalike_core.arrays import Pixels
from lookalike_vision.geometry import Box
from lookalike_vision.morphology import dilate
from lookalike_vision.network import Network
from lookalike_vision.ocr.cores import LINE, chances_of, cores_in, mean_chance, unclipped
from lookalike_vision.ocr.spotting import has_hint
from lookalike_vision.ocr.strips import Strip
from lookalike_vision.shrinking import size_of

_ZOOM, _MOST_ENLARGED, _PIXELS = 2.8, 2.4, 32_000_000
"""The close look's scale over the quick one's, its limit over the picture's, and its largest area."""
_SURE, _SURE_HEIGHT = 0.8, 5
"""A core with this mean chance and so many rows in the quick look needs no close one."""
_CONTEXT = 16
"""How many of the quick look's pixels around a hint are looked at with it."""


def strips(detector: Network, pixels: Pixels, quick: Pixels, known: list[Strip]) -> Iterator[list[Strip]]:
    """The lines in uint8 RGB pixels, given what ``spot`` saw in them, apart from those that are ``known``.

    First come those around hints, and then, if the caller goes on, those around the faintest traces. In each
    list the highest is first.
    """
    size, small = size_of(pixels), size_of(quick)
    doubtful, sure = (quick > 0).astype(np.uint8), np.zeros_like(quick)
    for core in cores_in(quick):
        if core.height >= _SURE_HEIGHT and mean_chance(quick, core) >= _SURE:
            cv2.fillPoly(sure, [core.polygon], (1,))
            cv2.fillPoly(doubtful, [unclipped(core).polygon], (0,))
    for strip in known:
        cv2.fillPoly(doubtful, [strip.scaled(size, small).polygon], (0,))
    regions = _regions(doubtful)

    zoom = min(_ZOOM, _MOST_ENLARGED * max(size) / max(small), math.sqrt(_PIXELS / quick.size))
    close = small.scaled(zoom)
    for hinted in (True, False):
        chances = cv2.resize(quick, close) if hinted else np.zeros(close[::-1], np.uint8)
        for region in (one for one in regions if has_hint(quick[one.slices]) == hinted):
            edges = region.to_relative(small)
            target, source = Box.from_relative(edges, close), Box.from_relative(edges, size)
            seen = chances_of(detector, pixels[source.slices], target.size)
            kept = cv2.resize(quick[region.slices] * sure[region.slices], target.size)
            chances[target.slices] = np.maximum(seen, kept)
        cores = (
            core for core in cores_in(chances) if core.height >= 3 and mean_chance(chances, core) >= LINE
        )
        found = [unclipped(core).scaled(close, size) for core in cores]
        new = (strip for strip in found if not any(one.holds(strip) for one in known))
        yield sorted(new, key=lambda strip: -strip.height)


def _regions(doubtful: Pixels) -> list[Box]:
    """Boxes that don't overlap, around the marked pixels and some context."""
    mask = dilate(doubtful, 2 * _CONTEXT + 1)
    while True:
        outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        boxes = [Box(*cv2.boundingRect(outline)) for outline in outlines]
        if all(mask[box.slices].all() for box in boxes):
            return boxes
        for box in boxes:
            mask[box.slices] = 1

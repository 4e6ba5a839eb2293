"""One picture as the features see it. What they share is computed once, and only if one asks."""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core import limits
from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_vision.decoding import PREVIEW_SIDE, Picture, Source, preview, resize
from lookalike_vision.geometry import Box, Size
from lookalike_vision.lazy import LazyProperty
from lookalike_vision.models import Models
from lookalike_vision.scene import Scene
from lookalike_vision.scene_network import Analysis, analyse

REGIONS = 5
SIGLIP_SIDE = 224


class Bins(NamedTuple):
    hue: int = 8
    saturation: int = 12
    value: int = 3

    @property
    def total(self) -> int:
        return math.prod(self)

    def check(self) -> None:
        for name, count, levels in zip(self._fields, self, (180, 256, 256), strict=True):
            limits.require_between(f"the number of {name} bins", count, 1, levels)
        limits.require_between("the product of the bin counts", self.total, 2, limits.HISTOGRAM_BINS)


class ImageContext:
    def __init__(
        self, decode: Callable[[int], Picture], bins: Bins, models: Models, source: Source = b""
    ) -> None:
        """``decode`` gives the picture halved until it fits a long side, as ``decoding.preview`` does.

        ``source`` is its whole file, if it has one.
        """
        self.source = source
        self.within = cache(lambda long_side: decode(long_side).legible())
        self.picture = self.within(PREVIEW_SIDE)
        self.bins = bins
        self.models = models

    @classmethod
    def of(cls, source: Source, bins: Bins, models: Models, region: Box | None = None) -> "ImageContext":
        return cls(partial(preview, source, region), bins, models, source)

    @LazyProperty
    def analysis(self) -> Analysis:
        """The one pass of the scene network."""
        return analyse(self.models["scene"], self.picture.pixels)

    @LazyProperty
    def scene(self) -> Scene:
        return self.analysis.scene

    @LazyProperty
    def siglip(self) -> tuple[Pixels, list[Floats]]:
        """The one pass of SigLIP 2's picture tower: the pixels that it saw, and its outputs."""
        picture = self.picture
        if min(picture.pixels.shape[:2]) < min(SIGLIP_SIDE, *picture.size):
            picture = self.within(2 * PREVIEW_SIDE)  # The preview has fewer pixels than the model reads.
        pixels = resize(picture.pixels, Size(SIGLIP_SIDE, SIGLIP_SIDE))
        return pixels, self.models["description"].run(pixels=pixels[None])

    @LazyProperty
    def hsv(self) -> tuple[Pixels, ...]:
        """Three planes in OpenCV's 8-bit ranges."""
        return tuple(cv2.split(cv2.cvtColor(self.picture.pixels, cv2.COLOR_RGB2HSV)))

    @LazyProperty
    def cells(self) -> Ints:
        """uint16 (height, width): each pixel's place in an array of (region, hue, saturation, value)."""
        cells: Pixels = _region_offsets(self.picture.pixels.shape[:2], self.bins.total).copy()
        for plane, table in zip(self.hsv, _bin_offsets(self.bins), strict=True):
            cells += cv2.LUT(plane, table)
        return cells

    @LazyProperty
    def counts(self) -> Floats:
        """(region, hue, saturation, value): how many pixels fall there."""
        return self.tally(self.cells, REGIONS)

    def tally(self, cells: Ints, groups: int, weights: Floats | None = None) -> Floats:
        """float32 (group, hue, saturation, value) sums. A pixel counts only as far as it is opaque."""
        if (alpha := self.picture.alpha) is not None and alpha.any():
            weights = alpha * (1 / 255 if weights is None else weights / 255)
        sums = np.bincount(
            cells.ravel(), None if weights is None else weights.ravel(), groups * self.bins.total
        )
        return sums.astype(np.float32).reshape(groups, *self.bins)


@lru_cache(maxsize=64)
def _region_offsets(shape: tuple[int, int], stride: int) -> Ints:
    """The corners clockwise from the top left, and then the central ellipse."""
    height, width = shape
    x, y = width // 2, height // 2
    regions = np.zeros(shape, np.uint8)
    regions[:y, x:], regions[y:, x:], regions[y:, :x] = 1, 2, 3
    cv2.ellipse(regions, (x, y), (int(0.375 * width), int(0.375 * height)), 0, 0, 360, (4,), -1)
    return regions * np.uint16(stride)


@lru_cache(maxsize=4)
def _bin_offsets(bins: Bins) -> list[Ints]:
    strides = (bins.saturation * bins.value, bins.value, 1)
    return [
        (np.minimum(np.arange(256), levels - 1) * count // levels * stride).astype(np.uint16)
        for count, levels, stride in zip(bins, (180, 256, 256), strides, strict=True)
    ]

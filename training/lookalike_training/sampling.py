"""Random choices that several trainers make."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_core.arrays import Pixels

_Item = TypeVar("_Item")


def pick(rng: Generator, items: Sequence[_Item]) -> _Item:
    return items[int(rng.integers(len(items)))]


def batches_of_one_shape(
    items: Sequence[_Item], shape_of: Callable[[_Item], Hashable], size: int
) -> Callable[[Generator], list[_Item]]:
    """A function that draws ``size`` items which can be stacked. Every item is equally likely."""
    by_shape: dict[Hashable, list[_Item]] = {}
    for item in items:
        by_shape.setdefault(shape_of(item), []).append(item)

    def draw(rng: Generator) -> list[_Item]:
        alike = by_shape[shape_of(pick(rng, items))]
        return [alike[number] for number in rng.integers(len(alike), size=size)]

    return draw


def retoned(rng: Generator, pixels: Pixels, *, gamma: float, exposure: float, tint: float) -> Pixels:
    """RGB in another light. Each option is the standard deviation of the logarithm of that change."""
    levels = np.linspace(0, 1, 256)[:, None, None] ** math.exp(rng.normal(0, gamma))
    gains = 255 * np.exp(rng.normal(0, exposure) + rng.normal(0, tint, 3))
    return cv2.LUT(pixels, (levels * gains).clip(0, 255).astype(np.uint8))

"""Pairs of views that show the same thing, from which ``content`` learns what to ignore."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from lookalike_core.arrays import Pixels
from lookalike_training.sampling import pick, retoned
from lookalike_training.scene.examples import Example
from lookalike_vision.decoding import resize
from lookalike_vision.geometry import Box, Size
from lookalike_vision.morphology import dilate

PLACES = ("scene_", "osie_")
"""How the stems of the attention sets' places and everyday scenes start."""

_TURNED = 1 / 3
"""The share of altered views that lie on their side, as photos do that lost their orientation tag."""


def view_pairs(examples: Sequence[Example]) -> Iterator[tuple[Pixels, Pixels]]:
    """Each place whole and each photo of COCO and CCP close up, then with another frame, light or ground.

    Close-ups show single things and textures, as shop photos do. Whole everyday scenes rarely do, and an
    embedding that is fitted to those alone has no room for what tells one product from the next.
    """
    rng = np.random.default_rng(0)
    for example in examples:
        if example.is_street_fashion:
            yield _garment_pair(example, pick(rng, examples), rng)
        elif example.path.stem.startswith(PLACES):
            yield example.pixels, altered(example.pixels, 0.5, rng)
        elif example.path.parent.name == "coco":
            close = _close_up(example.pixels, rng)
            yield close, _on_a_border(close, rng) if rng.random() < 0.5 else altered(close, 0.6, rng)


def moved_person(example: Example, other: Example, rng: Generator) -> Pixels:
    """The person of a street fashion photo in the street of ``other``, whose own person is painted over."""
    hidden = dilate(_person(other).astype(np.uint8), 5)
    # The street beside the person is the nearest thing to what stood behind them.
    street = np.where(hidden[..., None], np.roll(other.pixels, other.size.width // 2, axis=1), other.pixels)
    moved = np.where(_person(example)[..., None], example.pixels, resize(street, example.size))
    return altered(moved, 0.9, rng, turned=0)


def altered(pixels: Pixels, least_side: float, rng: Generator, turned: float = _TURNED) -> Pixels:
    """A crop that keeps at least that share of each side, in another light, perhaps mirrored or turned."""
    height, width = np.ceil(rng.uniform(least_side, 1, 2) * pixels.shape[:2]).astype(int)
    top, left = rng.integers(pixels.shape[0] - height + 1), rng.integers(pixels.shape[1] - width + 1)
    view = retoned(rng, pixels[top : top + height, left : left + width], gamma=0.25, exposure=0.15, tint=0.05)
    view = view[:, :: rng.choice([-1, 1])]
    return np.ascontiguousarray(np.rot90(view, rng.choice([1, 3])) if rng.random() < turned else view)


def _close_up(pixels: Pixels, rng: Generator) -> Pixels:
    height, width = pixels.shape[:2]
    side = rng.uniform(0.3, 0.6) * math.sqrt(height * width)
    x, y = rng.beta(3, 3, 2) * (width, height)
    return _cut(pixels, _box_at(x, y, side, Size(width, height), rng))


def _on_a_border(pixels: Pixels, rng: Generator) -> Pixels:
    """Smaller, on white as in a catalogue or on another plain colour."""
    down, across = (rng.uniform(0, 0.25, 2) * pixels.shape[:2]).astype(int)
    colour = [255] * 3 if rng.random() < 0.6 else rng.integers(256, size=3).tolist()
    return cv2.copyMakeBorder(pixels, down, down, across, across, cv2.BORDER_CONSTANT, value=colour)


def _garment_pair(example: Example, other: Example, rng: Generator) -> tuple[Pixels, Pixels]:
    """A part of what the person wears: in the street, and cut out on white or on a part of ``other``."""
    person = _person(example)
    row, column = rng.choice(np.argwhere(person))
    box = _box_at(column, row, rng.uniform(0.15, 0.45) * example.size.height, example.size, rng)
    worn = _cut(example.pixels, box)
    ground = resize(_close_up(_close_up(other.pixels, rng), rng), box.size)
    moved = np.where(_cut(person, box)[..., None], worn, ground if rng.random() < 0.5 else np.uint8(255))
    return worn, altered(moved, 0.9, rng)


def _person(example: Example) -> Pixels:
    mask: Pixels = resize(example.layers["subject"].values[0], example.size) > 0.5
    return mask


def _box_at(x: float, y: float, side: float, photo: Size, rng: Generator) -> Box:
    """About square, and as near to being centred on the point as the photo allows."""
    sides = np.minimum(np.ceil(side * np.exp(rng.uniform(-0.2, 0.2) * np.array([1, -1]))), photo)
    corner = np.clip(np.array([x, y]) - sides / 2, 0, photo - sides)
    return Box(*map(int, corner), *map(int, sides))


def _cut(pixels: Pixels, box: Box) -> Pixels:
    return np.ascontiguousarray(pixels[box.slices])

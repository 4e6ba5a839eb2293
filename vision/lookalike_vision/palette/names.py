"""How alike two colours look to people: whether they have the same name, and how close their shades are."""

from functools import cache

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels

_EXAMPLES = {
    "red": "ff0000 e01820 c0392b d84a48 b01030 8b1010 601018 f03818 a83c44",
    "orange": "ff8000 ffa500 f06820 d87818 f8a858 d88848 c05c18 e09020 f88858",
    "yellow": "ffff00 ffd700 e8d020 f8f070 d0b828 f8f098 e0c858 e8e840",
    "green": "00ff00 20a020 008000 104818 70b030 a0e040 90d890 587830 304820 789868 80902c 30b868 b8e0a8",
    "teal": "008080 00ffff 40e0d0 20a8a0 084848 58a098 a0e8e0",
    "blue": "0000ff 2060e0 1e90ff 000080 102850 3870a8 68a0e0 87ceeb b0d0f0 506890 1098d0 3848b0 7890e0",
    "purple": "800080 8020c0 a060d8 c8a0e8 401050 785090 c020d0 6040a8 782860",
    "pink": "ffc0cb ff80b8 ff1493 ff30e0 e06890 d898a8 c83078 f8b8e8 f89090",
    "brown": "8b4513 603810 402410 a07040 806048 784028 886820 584430 986050",
    "beige": "f5f0d0 e0d0a8 d2b48c b8a078 f0d0b0 c8c0a0",
    "white": "ffffff f0f0f0 f8f4ec e8f0f8",
    "grey": "c8c8c8 a8a8a8 808080 606060 484848 788088 888078 a8b0b8",
    "black": "000000 181818 282828 181c28 241c18",
}
"""The eleven basic colour terms of English, with teal and beige, each with colours that span it."""

_NAME_SIGMA = 5.0
"""How wide the border between two names is. This and ``_SHADE_RADIUS`` are in ``_perceptual``'s units."""
_SHADE_RADIUS = 18.0
"""The distance at which one shade counts as a quarter of another."""
_CHROMA_SCALE = 45.0
"""Chroma is compressed logarithmically above about this."""


class Shades:
    """A list of colours, named once so that many can be compared with it."""

    def __init__(self, colors: Pixels) -> None:
        """``colors`` is (colours, 3) RGB, with levels from 0 to 255."""
        self._points = _perceptual(colors)
        self._names = _names(self._points)

    def same_name(self, others: "Shades") -> Floats:
        """(own, others): how surely two colours have the same name, from 0 to 1.

        A distance won't do for this: the blue of a sky is further from pure blue than orange is from red.
        """
        overlap: Floats = self._names @ others._names.T / np.square(self._names).sum(axis=1, keepdims=True)
        return overlap.clip(max=1)

    def similarity(self, others: "Shades") -> Floats:
        """(own, others): 1 for the same shade, falling towards 0 with a long tail."""
        return 1 / np.square(1 + squared_distances(self._points, others._points) / _SHADE_RADIUS**2)


def lab(colors: Pixels) -> Floats:
    """(colours, 3) CIELAB from RGB levels of 0 to 255."""
    return np.asarray(cv2.cvtColor((colors / 255).astype(np.float32)[None], cv2.COLOR_RGB2Lab)[0], np.float64)


def squared_distances(first: Floats, second: Floats) -> Floats:
    """(first, second) for two lists of points."""
    squares: Floats = (
        np.square(first).sum(axis=1)[:, None] - 2 * first @ second.T + np.square(second).sum(axis=1)
    )
    return squares


def _perceptual(colors: Pixels) -> Floats:
    """CIELAB with its chroma compressed, as in DIN99, since it overstates how vivid colours differ."""
    points = lab(colors)
    chroma = np.hypot(points[:, 1], points[:, 2]).clip(1e-6) / _CHROMA_SCALE
    points[:, 1:] *= (np.log1p(chroma) / chroma)[:, None]
    return points


def _names(points: Floats) -> Floats:
    """(points, names): how likely each name is, by the distance to its nearest example."""
    examples, starts = _examples()
    nearest = np.minimum.reduceat(squared_distances(points, examples), starts, axis=1)
    weights = np.exp((nearest - nearest.min(axis=1, keepdims=True)) / (-2 * _NAME_SIGMA**2))
    names: Floats = weights / weights.sum(axis=1, keepdims=True)
    return names


@cache
def _examples() -> tuple[Floats, list[int]]:
    """All examples as points, and where each name's start."""
    groups = [np.frombuffer(bytes.fromhex(codes), np.uint8).reshape(-1, 3) for codes in _EXAMPLES.values()]
    return _perceptual(np.concatenate(groups)), np.cumsum([0, *map(len, groups[:-1])]).tolist()

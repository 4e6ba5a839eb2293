"""Fits a coarse mask to a picture's edges, and takes the old background's colour out of them.

Near the outline, a pixel is a mix of the person's local colour and the background's. Both are estimated on a
small copy, so the work at full size is confined to a thin band.
"""

import cv2
import numpy as np

from lookalike_vision.arrays import Floats, Ints, Pixels
from lookalike_vision.portraits.shrinking import shrink, size_of

_BAND = 5
"""The width of the band, in cells of the coarse mask."""
_NEIGHBOURHOOD = 7
"""The width over which colours are averaged, in pairs of cells."""
_NOISE = 300.0
"""The squared colour distance below which person and background can't be told apart."""
_TEXTURE = 1.0
_HAZE = 0.1
_UNMIX_SIDE = 256
_ROW = 1024


def fit_edge(coarse: Pixels, pixels: Pixels) -> Pixels:
    """uint8 alpha (height, width) for contiguous RGB ``pixels``, from a uint8 mask stretched over them."""
    size = size_of(pixels)
    depth = cv2.blur(_stretched(coarse, 0.2), (_BAND, _BAND))
    alpha = cv2.resize(depth, size)
    places = _soft_places(alpha)
    inwards = alpha.take(places) / np.float32(255)

    cells = _Cells(places, pixels)
    person, background = (cells.sample(colours) for colours in _local_colours(depth, pixels))
    prior = cells.sample(coarse)[:, 0] / np.float32(255)
    seen = pixels.reshape(-1, 3).take(places, axis=0).astype(np.float32)

    apart = person[:, :3] - background[:, :3]
    doubt = _NOISE + _TEXTURE * (person[:, 3] + background[:, 3])
    # Least squares between what the colours say and what the network said.
    along = np.einsum("ij,ij->i", seen - background[:, :3], apart)
    mix = (along + doubt * prior) / (np.einsum("ij,ij->i", apart, apart) + doubt)
    mix = (mix - _HAZE) / (1 - 2 * _HAZE)
    # These bounds close in at the band's borders, so that the alpha has no step there.
    mix = np.clip(mix, np.maximum(3 * inwards - 2, 0), np.minimum(3 * inwards, 1))
    alpha.put(places, (255 * mix + 0.5).astype(np.uint8))
    return alpha


def unmix(pixels: Pixels, alpha: Pixels) -> Pixels:
    """RGBA with the person's own colour in the soft pixels, after Forte's blur fusion (ICIP 2021)."""
    people = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    cv2.insertChannel(alpha, people, 3)
    people = cv2.copyTo(people, alpha)
    places = _soft_places(alpha)
    cells = _Cells(places, pixels)
    depth = shrink(alpha, size_of(alpha).within(_UNMIX_SIDE))
    person, background = (cells.sample(colours)[:, :3] for colours in _local_colours(depth, pixels))
    listed = people.reshape(-1, 4)
    seen = listed.take(places, axis=0)
    share = seen[:, 3:] / np.float32(255)
    unexplained = seen[:, :3] - background - share * (person - background)
    listed[places, :3] = np.clip(person + share * unexplained + 0.5, 0, 255)
    return people


def _soft_places(alpha: Pixels) -> Ints:
    """The flat indices of the pixels from 1 to 254."""
    return np.flatnonzero(alpha - np.uint8(1) < 254)


def _stretched(coarse: Pixels, cut: float) -> Pixels:
    levels = np.clip((np.linspace(0, 1, 256) - cut) / (1 - 2 * cut), 0, 1)
    return cv2.LUT(coarse, np.rint(255 * levels).astype(np.uint8))


def _local_colours(depth: Pixels, pixels: Pixels) -> list[Floats]:
    """For the person and for the background, at half the mask's size: mean RGB and its variance."""
    size = size_of(depth[::2, ::2])
    colours = cv2.cvtColor(shrink(pixels, size), cv2.COLOR_RGB2RGBA).astype(np.float32)
    colours[..., 3] = _squared_length(colours)
    inwards = shrink(depth, size) / np.float32(255)
    found = []
    for side in (inwards, 1 - inwards):
        weight = np.square(np.square(side)) + 1e-4
        total = cv2.blur(weight, (_NEIGHBOURHOOD,) * 2)
        means = cv2.blur(colours * cv2.merge([weight] * 4), (_NEIGHBOURHOOD,) * 2) / cv2.merge([total] * 4)
        means[..., 3] = np.maximum(means[..., 3] - _squared_length(means), 0)
        found.append(means)
    return found


def _squared_length(colours: Floats) -> Floats:
    length: Floats = np.square(colours) @ np.array([1, 1, 1, 0], np.float32)
    return length


class _Cells:
    """Reads small maps, stretched over a picture, at some of its pixels."""

    def __init__(self, places: Ints, pixels: Pixels) -> None:
        height, width = pixels.shape[:2]
        self._count = len(places)
        # OpenCV wants a grid with short sides, so the list is padded and folded.
        row = max(_ROW, self._count // 30_000 + 1)
        rows, columns = np.divmod(np.pad(places, (0, row - self._count % row)).reshape(-1, row), width)
        self._x = (columns.astype(np.float32) + 0.5) / width
        self._y = (rows.astype(np.float32) + 0.5) / height

    def sample(self, values: Floats) -> Floats:
        """(places, channels)."""
        x, y = self._x * values.shape[1] - 0.5, self._y * values.shape[0] - 0.5
        read = cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return read.reshape(x.size, -1)[: self._count]

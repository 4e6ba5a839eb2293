"""Runs the portrait network and keeps its answer in a small form.

The ONNX file takes ``pixels``, uint8 RGB (1, rows, columns, 3), and ``guide`` (see ``canonical_face``). Its
first two outputs are logits: ``person``, (1, 1, rows / 2, columns / 2), and ``anybody``, (1, 1). Its
``mean_mask`` property holds the mean mask.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.errors import UnavailableError
from lookalike_vision.geometry import Box, Size
from lookalike_vision.network import Network
from lookalike_vision.portraits.canonical_face import guide_channels, mean_mask_from_text
from lookalike_vision.scene import Scene
from lookalike_vision.scene_network import input_size
from lookalike_vision.shrinking import shrink, size_of

SEGMENT_SIDE = 800
"""A long side at which to decode a picture for ``segment``. More pixels add little."""

_AREA = 192 * 256
_CLOSER_LOOK_BELOW = 0.5
"""People whose window is a smaller share of the picture than this get a second pass, on that window alone."""
_MARGIN = 0.08
_SMALLEST_WINDOW = 0.15
_SURE = 230
_SMALLEST_SHARE = 0.04
"""A separate figure smaller than this share of the largest is a bystander or a speck."""

_Window = tuple[float, float, float, float]
_WHOLE: _Window = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Where the people are, in about 50 KB, whatever the picture's size."""

    probability: Pixels
    """uint8 (rows, columns), stretched over ``window``: the chance of a person, times 255."""
    window: _Window = _WHOLE
    """Left, top, right and bottom in fractions of the upright picture. Nobody is outside it."""

    @property
    def found(self) -> bool:
        return bool(self.probability.max() >= 128)

    def box(self, size: Size) -> Box | None:
        """The box round all of the people in a picture of ``size``, or None when nobody was found."""
        return _in_pixels(self.extent(), size) if self.found else None

    def extent(self) -> _Window:
        """The edges of the people, in the form of ``window``."""
        x, y, width, height = cv2.boundingRect(self.probability >> 7)
        left, top, right, bottom = self.window
        across, down = np.divide((right - left, bottom - top), size_of(self.probability)).tolist()
        return left + x * across, top + y * down, left + (x + width) * across, top + (y + height) * down

    def area(self, size: Size) -> tuple[slice, slice]:
        """The rows and columns of ``window`` in a picture of ``size``."""
        box = _in_pixels(self.window, size)
        return slice(box.y, box.bottom), slice(box.x, box.right)


_NOBODY = Segmentation(np.zeros((1, 1), np.uint8))


def segment(network: Network, pixels: Pixels, scene: Scene) -> Segmentation:
    """The people in uint8 RGB (height, width, 3) of any size. ``scene`` gives the faces' landmarks."""
    if "mean_mask" not in network.metadata:
        raise UnavailableError(f"{network.path.name} is not a portrait model: make one with its trainer")
    first, anybody = _look(network, pixels, scene.landmarks, _WHOLE)
    if not first.found:
        return _NOBODY
    left, top, right, bottom = window = _window_round(first, size_of(pixels))
    if (right - left) * (bottom - top) >= _CLOSER_LOOK_BELOW:
        return first if anybody > 0 else _NOBODY
    second, anybody_closer = _look(network, pixels, scene.landmarks, window)
    return second if anybody + anybody_closer > 0 else _NOBODY


def _look(network: Network, pixels: Pixels, landmarks: Floats, window: _Window) -> tuple[Segmentation, float]:
    """One pass over a window, and the logit that anybody is in it."""
    box = _in_pixels(window, size_of(pixels))
    size = input_size(box.size, _AREA)
    inside = (landmarks - window[:2]) / np.subtract(window[2:], window[:2])
    inside = inside[(np.abs(inside.mean(axis=1) - 0.5) < 0.5).all(axis=1)]
    guide = guide_channels(inside * size, size, mean_mask_from_text(network.metadata["mean_mask"]))
    seen = shrink(pixels[box.y : box.bottom, box.x : box.right], size)
    person, anybody, *_ = network.run(pixels=seen[None], guide=guide[None])
    probability = cv2.convertScaleAbs(1 + np.tanh(cv2.resize(person[0, 0], size) / 2), alpha=127.5)
    return Segmentation(_without_specks(probability), window), anybody.item()


def _without_specks(probability: Pixels) -> Pixels:
    """Keep the figures that the network is sure of somewhere, and that are not tiny beside others."""
    count, labels = cv2.connectedComponents(probability >> 7, ltype=cv2.CV_16U)
    sure = np.bincount(labels[probability >= _SURE], minlength=count)
    kept = sure > _SMALLEST_SHARE * sure.max()
    near = cv2.dilate(kept.view(np.uint8).take(labels), np.ones((7, 7), np.uint8))
    cleared: Pixels = probability * near
    cleared[(cleared >= 128) & ~kept.take(labels)] = 0
    return cleared


def _window_round(people: Segmentation, size: Size) -> _Window:
    """Their extent with a margin, no narrower than half its length, on whole pixels inside the picture."""
    corners = np.reshape(people.extent(), (2, 2)) * size
    sides = corners[1] - corners[0]
    length = max(sides.max(), _SMALLEST_WINDOW * math.sqrt(size.width * size.height))
    sides = np.minimum(np.maximum(sides + 2 * _MARGIN * length, 0.6 * length), size)
    start = np.clip(corners.mean(axis=0) - sides / 2, 0, size - sides)
    (left, top), (right, bottom) = (np.floor(start) / size).tolist(), (np.ceil(start + sides) / size).tolist()
    return left, top, min(right, 1.0), min(bottom, 1.0)


def _in_pixels(window: _Window, size: Size) -> Box:
    """The nearest box that is not empty."""
    left, top, right, bottom = (round(edge * side) for edge, side in zip(window, size * 2, strict=True))
    left, top = min(left, size.width - 1), min(top, size.height - 1)
    return Box(left, top, max(1, right - left), max(1, bottom - top))

"""Finds the people with the portrait network.

The ONNX file takes ``pixels``, uint8 RGB (1, rows, columns, 3), and ``guide`` (see ``canonical_face``). Its
first two outputs are logits: ``person``, (1, 1, rows / 2, columns / 2), and ``anybody``, (1, 1). Its
``mean_mask`` property holds the mean mask.
"""

import cv2
import numpy as np

from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.errors import UnavailableError
from lookalike_vision.network import Network
from lookalike_vision.portraits.canonical_face import guide_channels, mean_mask_from_text
from lookalike_vision.portraits.local_colours import colour_evidence
from lookalike_vision.portraits.segmentation import (
    NOTHING,
    WHOLE,
    Segmentation,
    Window,
    as_probability,
    is_blank,
    relative_to,
    share_of,
    slices,
    window_round,
    without_specks,
)
from lookalike_vision.scene import Scene
from lookalike_vision.scene_network import input_size
from lookalike_vision.shrinking import shrink, size_of

_AREA = 192 * 256
_CLOSER_LOOK_BELOW = 0.7
"""People whose window is a smaller share of the picture than this get a second pass, on that window alone."""
_ANYBODY = 1.5
"""The verdict's least logit. Most training views show somebody, so the network leans that way."""
_MARGIN = 0.08
_COLOUR_WEIGHT = 0.8
_CLOSE_UP_FROM = 0.38
"""People who fill this share of a window show few gaps, and colour would only fray their hair."""


def segment(network: Network, pixels: Pixels, scene: Scene) -> Segmentation:
    """Find the people that a picture is of.

    Args:
        network: The model ``portrait``.
        pixels: uint8 RGB (height, width, 3) of any size.
        scene: The picture's scene, for its faces' landmarks.

    Returns:
        Their segmentation, whose ``found`` is false if there is nobody.

    Raises:
        UnavailableError: ``network`` is another kind of model.
    """
    if "mean_mask" not in network.metadata:
        raise UnavailableError(f"{network.path.name} is not a portrait model: make one with its trainer")
    first, anybody = _look(network, pixels, scene.landmarks, WHOLE)
    if not first.found:
        return NOTHING
    window = window_round(first.extent(), size_of(pixels), _MARGIN)
    if share_of(window) >= _CLOSER_LOOK_BELOW:
        return first if anybody > _ANYBODY else NOTHING
    second, anybody_closer = _look(network, pixels, scene.landmarks, window)
    return second if anybody + anybody_closer > 2 * _ANYBODY else NOTHING


def _look(network: Network, pixels: Pixels, landmarks: Floats, window: Window) -> tuple[Segmentation, float]:
    """One pass over a window, and the logit that anybody is in it."""
    pixels = pixels[slices(window, size_of(pixels))]
    size = input_size(size_of(pixels), _AREA)
    inside = relative_to(landmarks, window)
    inside = inside[(np.abs(inside.mean(axis=1) - 0.5) < 0.5).all(axis=1)]
    guide = guide_channels(inside * size, size, mean_mask_from_text(network.metadata["mean_mask"]))
    seen = shrink(pixels, size)
    if is_blank(seen):
        return NOTHING, 0.0
    person, anybody, *_ = network.run(pixels=seen[None], guide=guide[None])
    logits = cv2.resize(person[0, 0], size)
    if 0 < (logits > 0).mean() < _CLOSE_UP_FROM:
        logits += _COLOUR_WEIGHT * colour_evidence(logits, seen)
    return Segmentation(without_specks(as_probability(logits, size)), window), anybody.item()

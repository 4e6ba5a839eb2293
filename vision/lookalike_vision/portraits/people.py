"""Finds the people with a cascade: the quick portrait network, then DINOv2 where that is in doubt.

The portrait network draws fine outlines, but loses limbs in unusual poses and keeps furniture and bystanders.
A decoder on DINOv2 knows what belongs to a person, but draws coarsely and takes seven times as long.
"""

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import UnavailableError
from lookalike_vision.geometry import RelativeBox
from lookalike_vision.masks.segmentation import (
    NOTHING,
    WHOLE,
    Segmentation,
    area_of,
    as_probability,
    is_blank,
    stability,
    without_specks,
    zoom_window,
)
from lookalike_vision.morphology import local_range
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.portraits.person_maps import PersonMap, context_map, portrait_map
from lookalike_vision.scene import Scene
from lookalike_vision.shrinking import shrink, size_of

_CONTEXT = Network(SHIPPED_WEIGHTS / "portrait_context.onnx")

_ABSENT_BELOW, _PRESENT_ABOVE = -2.0, 5.0
"""Logits of the portrait network's ``presence``. Between them, DINOv2 is asked too."""
_LEAST_PRESENCE = 2.0
"""For the mean ``presence`` of both networks. At 0, a stray hand or a far speck would count as somebody."""
_FACELESS_PRESENT_ABOVE, _FACELESS_LEAST_PRESENCE = 8.0, 4.4
"""An empty garment has a person's shape, so where no face shows, both verdicts must be surer."""
_CONTEXT_SHARE = 0.8
"""DINOv2's weight in the presence that must reach ``_FACELESS_LEAST_PRESENCE``.
It is the better at telling whether clothes are worn."""
_UNSURE_LOGIT, _MOST_UNSURE = 2.0, 2.4
"""DINOv2 is asked when the pixels within ``_UNSURE_LOGIT`` of 0 would make a band of over ``_MOST_UNSURE``
pixels along the outline. That gains 4 of IoU on everyday photos, and 1.5 on close-ups."""

_MARGIN = 0.09
_PORTRAIT_ZOOM_BELOW, _CONTEXT_ZOOM_BELOW = 0.7, 0.15
"""When the people's window is a smaller share of the picture than this, a network runs again on it alone."""

_CONTEXT_WEIGHT = 0.6
"""DINOv2's part in the mean of both networks' logits."""
_BIAS = 0.4
"""Added to that mean, since their training labels often lack what a person holds."""


def segment(network: Network, pixels: Pixels, scene: Scene, *, context: Network = _CONTEXT) -> Segmentation:
    """Find the people that a picture is of.

    Args:
        network: The model ``portrait``.
        pixels: uint8 RGB (height, width, 3) of any size.
        scene: The picture's scene, for its faces' landmarks.
        context: The model ``portrait_context``, by default the shipped one. It runs only on hard scenes.

    Returns:
        Their segmentation, whose ``found`` is false if there is nobody.

    Raises:
        UnavailableError: ``network`` or ``context`` is another kind of model.
    """
    if "mean_mask" not in network.metadata:
        raise UnavailableError(f"{network.path.name} is not a portrait model: make one with its trainer")
    whole = portrait_map(network, pixels, scene.landmarks, WHOLE)
    if whole.presence < _ABSENT_BELOW or is_blank(shrink(pixels, size_of(whole.logits))):
        return NOTHING

    def zoomed(window: RelativeBox) -> PersonMap:
        if area_of(window) >= _PORTRAIT_ZOOM_BELOW:
            return whole
        return portrait_map(network, pixels, scene.landmarks, window)

    has_face = len(scene.faces) > 0
    if whole.presence > _PRESENT_ABOVE and (window := _people_window(whole, pixels)):
        detail = zoomed(window)
        if (has_face or detail.presence > _FACELESS_PRESENT_ABOVE) and _is_confident(detail.logits):
            return _segmentation(detail.logits, detail.window)

    if context.metadata.get("kind") != "portrait_context":
        raise UnavailableError(f"{context.path.name} is not a context decoder: make one with its trainer")
    overview = context_map(context, pixels, WHOLE)
    if not (window := _people_window(overview, pixels) or _people_window(whole, pixels)):
        return NOTHING
    detail = zoomed(window)
    zoom = area_of(window) < _CONTEXT_ZOOM_BELOW
    coarse = context_map(context, pixels, window) if zoom else overview
    if np.mean([one.presence for one in (whole, detail, overview, coarse)]) < _LEAST_PRESENCE:
        return NOTHING
    worn = _CONTEXT_SHARE * coarse.presence + (1 - _CONTEXT_SHARE) * detail.presence
    if not has_face and detail.presence <= _FACELESS_PRESENT_ABOVE and worn < _FACELESS_LEAST_PRESENCE:
        return NOTHING
    logits = (1 - _CONTEXT_WEIGHT) * detail.logits
    logits += _CONTEXT_WEIGHT * coarse.logits_in(detail.window, size_of(logits))
    return _segmentation(logits + _BIAS, detail.window)


def _people_window(found: PersonMap, pixels: Pixels) -> RelativeBox | None:
    """A window round the people in a map of the whole picture, or None if it has nobody."""
    people = Segmentation(_probability(found.logits))
    return zoom_window(people.extent(), size_of(pixels), _MARGIN) if people.found else None


def _is_confident(logits: Floats) -> bool:
    """Whether the map is unsure of little more than a thin line along the outline."""
    unsure = np.count_nonzero(np.abs(logits) < _UNSURE_LOGIT)
    both_sides = local_range((logits > 0).view(np.uint8))
    return bool(unsure < _MOST_UNSURE * np.count_nonzero(both_sides) / 2)


def _segmentation(logits: Floats, window: RelativeBox) -> Segmentation:
    return Segmentation(_probability(logits), window, confidence=stability(logits))


def _probability(logits: Floats) -> Pixels:
    return without_specks(as_probability(logits, size_of(logits)))

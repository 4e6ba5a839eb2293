"""Finds what a picture is of, or the one thing that a box or a point picks."""

import math
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_vision.decoding import Picture
from lookalike_vision.geometry import Box, RelativeBox, Size
from lookalike_vision.masks import studio
from lookalike_vision.masks.affinity import votes_of_similar_patches
from lookalike_vision.masks.cut_outs import all_parts, own_alpha, picked_parts
from lookalike_vision.masks.holes import without_false_holes
from lookalike_vision.masks.segmentation import (
    NOTHING,
    SEGMENT_SIDE,
    SURE,
    WHOLE,
    Segmentation,
    area_of,
    as_probability,
    is_blank,
    only_components,
    relative_to,
    slices,
    stability,
    window_of,
    without_specks,
    zoom_window,
)
from lookalike_vision.masks.subject_inputs import at_cells, patch_grid, patch_tokens, prompt_planes
from lookalike_vision.morphology import components
from lookalike_vision.network import Network
from lookalike_vision.shrinking import shrink, size_of

SUBJECT_MODELS = ("subject_backbone", "subject")
"""The names of the two networks that ``segment_subject`` takes."""

_ZOOM_BELOW = 0.4
"""A subject whose window is a smaller share of the picture than this gets a second pass, on that window.
That gains 0.5 of IoU over all photos, and 9 on small subjects."""
_MARGIN = 0.15
"""Around the subject in that window, as a share of its longer side."""
_BIAS = 0.6
"""Added to the logits, which are too low for things unlike the training set. It gains 0.25 of IoU."""
_VOTE_WEIGHT = 0.25
"""Of similar patches' votes, added to the logits. It gains 0.15 of IoU on photos, and more on thin parts."""
_ROUGHNESS = 0.15
"""A rough box is grown on each side by this share of its mean side."""
_AT_BOX = 0.4
"""A component is at a rough box if they overlap by this share of the smaller of the two."""


class Point(NamedTuple):
    x: int
    y: int


Pick: TypeAlias = Box | Point | None


def segment_subject(backbone: Network, decoder: Network, picture: Picture, pick: Pick = None) -> Segmentation:
    """Find what a picture is of: a product, an animal, a car, a person with what they hold.

    Args:
        backbone: The model ``subject_backbone``.
        decoder: The model ``subject``.
        picture: Decoded at any size. If it is a cut-out already, its own alpha is kept.
        pick: A box round one subject of several, or a point on it, in pixels of the full-size picture.

    Returns:
        The segmentation, whose ``found`` is false if nothing stands out.

    Raises:
        InvalidInputError: ``pick`` misses the picture.
        UnavailableError: ``decoder`` is another kind of model.
    """
    if decoder.metadata.get("kind") != "subject":
        raise UnavailableError(f"{decoder.path.name} is not a subject model: make one with its trainer")
    corners = _relative_corners(pick, picture.size)
    if (alpha := own_alpha(picture)) is not None:
        if corners is None:
            return all_parts(alpha)
        return picked_parts(alpha, corners) or _run_networks(backbone, decoder, picture.pixels, corners)
    size = size_of(picture.pixels).within(SEGMENT_SIDE)
    pixels = shrink(picture.pixels, size)
    if is_blank(pixels):
        return NOTHING
    found = _run_networks(backbone, decoder, picture.pixels, corners)
    if (backdrop := studio.plain_backdrop(pixels)) is None:
        return found
    is_artwork = studio.is_artwork(pixels, backdrop)
    key = studio.key_out_artwork if is_artwork else studio.key_out
    mask = key(pixels, backdrop, found.whole(size), picked=corners is not None)
    if corners is not None and len(corners) == 1:
        mask = studio.component_at(mask, pixels, backdrop, slices(window_of(corners), size))
    return Segmentation(mask, confidence=1.0 if is_artwork else found.confidence)


def segment_around(backbone: Network, decoder: Network, picture: Picture, box: Box) -> Segmentation:
    """Find the thing at a rough box, which may hold only a piece of it, or much else.

    The answer is those connected components of the picture's subject that lie at the box, whole. If there are
    none, it is what a slightly larger box picks. The other arguments are as for ``segment_subject``.
    """
    subject = segment_subject(backbone, decoder, picture)
    count, labels = components(subject.probability >> 7)
    edges = relative_to(np.reshape(box.to_relative(picture.size), (2, 2)), subject.window) * size_of(labels)
    (left, top), (right, bottom) = np.rint(edges).astype(int).clip(0)
    inside = np.bincount(labels[top:bottom, left:right].ravel(), minlength=count)
    is_at_box = inside > _AT_BOX * np.minimum(np.bincount(labels.ravel()), np.prod(edges[1] - edges[0]))
    is_at_box[0] = False
    if not is_at_box.any():
        margins = round(2 * _ROUGHNESS * math.sqrt(box.width * box.height))
        grown = box.centered(Size(box.width + margins, box.height + margins))
        return segment_subject(backbone, decoder, picture, grown)
    return replace(subject, probability=only_components(subject.probability, labels, is_at_box))


def _relative_corners(pick: Pick, size: Size) -> Floats | None:
    """(2, 2) for a box's corners, or (1, 2) for a point."""
    if isinstance(pick, Box):
        return np.reshape(pick.to_relative(size), (2, 2))
    if pick is not None and not (0 <= pick.x < size.width and 0 <= pick.y < size.height):
        raise InvalidInputError(f"the point {tuple(pick)} misses the {size.width}x{size.height} picture")
    return None if pick is None else (np.array([pick]) + 0.5) / size


def _run_networks(
    backbone: Network, decoder: Network, pixels: Pixels, corners: Floats | None
) -> Segmentation:
    """Run the networks on a window: around the picked box, or around what a first pass finds."""

    def run(window: RelativeBox) -> Segmentation:
        cropped = pixels[slices(window, size_of(pixels))]
        grid = patch_grid(size_of(cropped))
        place = np.zeros(0) if corners is None else relative_to(corners, window).ravel().clip(0, 1)
        prompt = prompt_planes(grid, place)
        tokens, colors = patch_tokens(backbone, cropped, grid), at_cells(cropped, grid)
        logits = decoder.run(tokens=tokens[None], pixels=colors[None], prompt=prompt[None])[0][0, 0]
        if corners is None:  # A pick is often one of several things that look alike.
            logits += _VOTE_WEIGHT * votes_of_similar_patches(logits, tokens, grid)
        probability = as_probability(logits + _BIAS, Size(*(3 * side // 2 for side in size_of(colors))))
        if len(place) == 2:
            probability = _component_under(probability, place)
        # The threshold follows a weak answer down, or a pick on a building would find nothing.
        probability = without_specks(probability, min(SURE, int(probability.max()) - 25))
        probability = without_false_holes(probability, shrink(colors, size_of(probability)))
        return Segmentation(probability, window, confidence=stability(logits + _BIAS))

    if corners is not None and len(corners) == 2:
        return run(zoom_window(window_of(corners), size_of(pixels), _MARGIN))
    first = run(WHOLE)
    if not first.found:
        return NOTHING
    window = zoom_window(first.extent(), size_of(pixels), _MARGIN)
    if area_of(window) >= _ZOOM_BELOW:
        return first
    second = run(window)
    # The first pass chose the subject and the second outlined it. Either may have gone wrong.
    return replace(second if second.found else first, confidence=min(first.confidence, second.confidence))


def _component_under(probability: Pixels, point: Floats) -> Pixels:
    """Without the other connected components, unless ``point``, in fractions of the map, is on none."""
    _, labels = components(probability >> 7)
    picked = labels[slices(window_of(point[None]), size_of(probability))].item()
    return np.where((labels > 0) & (labels != picked), np.uint8(0), probability) if picked else probability

"""Pictures that are cut out already. Their own alpha is a better edge than any that a network could draw."""

import cv2
import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints, Pixels
from lookalike_vision.decoding import Picture
from lookalike_vision.masks.segmentation import NOTHING, SEGMENT_SIDE, Segmentation, slices, window_of
from lookalike_vision.morphology import components
from lookalike_vision.shrinking import shrink, size_of

_CUT_OUT_FROM = 0.08
"""A picture with this share of clear pixels is a cut-out already. Rounded corners alone stay under it."""
_WHOLE_FROM = 0.9
"""A segmentation that covers this share of a part means all of it."""
_SPECK = 0.002
"""A smaller share of all that shows is no part of its own."""


def own_alpha(picture: Picture) -> Pixels | None:
    """A small copy of the alpha, if it outlines a subject. Clear side bars or a round crop only frame one."""
    if picture.alpha is None:
        return None
    alpha = shrink(picture.alpha, size_of(picture.alpha).within(SEGMENT_SIDE))
    if (alpha < 16).mean() < _CUT_OUT_FROM:
        return None
    x, y, width, height = cv2.boundingRect(alpha >> 7)
    if width < 0.98 * alpha.shape[1] and height < 0.98 * alpha.shape[0]:
        return alpha
    solid = alpha[y : y + height, x : x + width] >= 128
    down, across = ((2 * np.arange(side) + 1) / side - 1 for side in solid.shape)
    ellipse = down[:, None] ** 2 + across**2 <= 1
    return alpha if solid.mean() < 0.995 and (solid == ellipse).mean() < 0.99 else None


def all_parts(alpha: Pixels) -> Segmentation:
    return Segmentation(cv2.threshold(alpha, 0, 255, cv2.THRESH_BINARY)[1], keeps_alpha=True)


def picked_parts(alpha: Pixels, corners: Floats) -> Segmentation | None:
    """The part of a cut-out under a point, or the parts mostly inside a box.

    None if the pick means only a piece of one part, which the networks must find.
    """
    labels, areas = _parts(alpha)
    inside = np.bincount(labels[slices(window_of(corners), size_of(alpha))].ravel(), minlength=len(areas) + 1)
    if not (inside := inside[1:]).any():
        return NOTHING
    kept = inside > (0.7 * areas if len(corners) == 2 else 0)
    if not 0 < areas[kept].sum() < 0.98 * areas.sum() or inside[kept].sum() < 0.5 * inside.sum():
        return None
    return _only(alpha, labels, kept)


def snapped_to_parts(found: Segmentation, picture: Picture) -> Segmentation:
    """The parts of a cut-out that ``found`` nearly covers, if it covers little else. Otherwise ``found``."""
    if found.keeps_alpha or (alpha := own_alpha(picture)) is None:
        return found
    labels, areas = _parts(alpha)
    inside = np.bincount(labels[found.whole(size_of(alpha)) >= 128], minlength=len(areas) + 1)[1:]
    kept = inside > _WHOLE_FROM * areas
    return _only(alpha, labels, kept) if inside[kept].sum() > 0.98 * inside.sum() else found


def _parts(alpha: Pixels) -> tuple[Ints, Ints]:
    """The number of each pixel's connected component, counted from 1, and the area of each."""
    _, labels = components(alpha >> 6)
    return labels, np.bincount(labels.ravel())[1:]


def _only(alpha: Pixels, labels: Ints, kept: Flags) -> Segmentation:
    """Some parts, with all the faint hair, shadow and specks that are nearer to them than to another part."""
    areas = np.bincount(labels.ravel())[1:]
    near, far = (
        cv2.distanceTransform(np.append(True, ~side).take(labels).view(np.uint8), cv2.DIST_L1, 3)
        for side in (kept, ~kept & (areas > _SPECK * areas.sum()))
    )
    return all_parts(alpha * (near < far))

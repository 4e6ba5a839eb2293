"""Which of a photo's objects it is of, and which of its people."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.labelling.instances import Instances
from lookalike_vision.morphology import dilate

_RIVAL = 0.4
"""An object with this share of the leading one's prominence is a subject too."""
_BYSTANDER = 0.33
"""A person with a smaller share of the leading person's prominence is background."""
WORN = ("backpack", "handbag", "tie", "cell phone")
_NEVER_HELD = (
    *("person", "car", "bus", "truck", "train", "airplane", "boat", "traffic light", "bench", "chair"),
    *("potted plant", "tv", "laptop", "keyboard", "refrigerator", "toilet", "microwave", "clock", "vase"),
)
_RIDDEN = ("bicycle", "motorcycle", "horse", "elephant", "surfboard")


def subject_mask(instances: Instances, attention: Floats) -> Pixels:
    """uint8, 255 on the most prominent objects with their riders and what they hold. It needs some masks."""
    names = instances.names[: len(instances.masks)]
    prominence = _prominence(instances, attention)
    chosen = prominence >= _RIVAL * prominence.max()
    touching, people = _touching(instances.masks), names == "person"
    chosen |= people & touching[chosen & np.isin(names, _RIDDEN)].any(axis=0)
    chosen |= ~np.isin(names, _NEVER_HELD) & touching[chosen & people].any(axis=0)
    return _joined(instances.masks[chosen])


def people_mask(instances: Instances, attention: Floats) -> Pixels:
    """uint8, 255 on the people who are not bystanders, with what they wear. It needs some masks."""
    names = instances.names[: len(instances.masks)]
    prominence = _prominence(instances, attention) * (names == "person")
    chosen = prominence > _BYSTANDER * prominence.max()
    chosen |= np.isin(names, WORN) & _touching(instances.masks)[chosen].any(axis=0)
    return _joined(instances.masks[chosen])


def _prominence(instances: Instances, attention: Floats) -> Floats:
    """Attention alone favours any small face, and area alone the furniture, so both count."""
    masks = instances.masks
    looked_at = (masks * cv2.resize(attention, masks.shape[:0:-1])).sum(axis=(1, 2))
    prominence: Floats = looked_at**0.7 * masks.sum(axis=(1, 2)) ** 0.3
    return prominence


def _touching(masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(objects, objects): whether two come within a few pixels of each other."""
    grown = np.stack([dilate(mask.view(np.uint8), 3).ravel() for mask in masks])
    touching: NDArray[np.bool_] = grown.astype(np.float32) @ grown.T.astype(np.float32) > 10
    return touching


def _joined(masks: NDArray[np.bool_]) -> Pixels:
    """Their union, without the hairline cracks that separate masks leave between them."""
    union = np.where(masks.any(axis=0), 255, 0).astype(np.uint8)
    shared = sum(dilate(mask.view(np.uint8), 3) for mask in masks)
    union[np.greater(shared, 1)] = 255
    return cv2.medianBlur(union, 3)

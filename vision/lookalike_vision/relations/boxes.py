"""Overlaps of boxes, and the relations head's geometric inputs. Boxes are arrays of ``RelativeBox``."""

import numpy as np

from lookalike_core.arrays import Floats

GEOMETRY = 36
"""How many numbers ``geometry`` gives for a pair of boxes."""

_LEAST_SIDE = 0.004


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of (..., 4) boxes, which broadcast."""
    shared = _intersection_sides(first, second).clip(0).prod(-1)
    return np.asarray(shared / (_sides(first).prod(-1) + _sides(second).prod(-1) - shared))


def covered(boxes: Floats, others: Floats) -> Floats:
    """The share of each of (..., 4) boxes that lies in the other. They broadcast."""
    return np.asarray(_intersection_sides(boxes, others).clip(0).prod(-1) / _sides(boxes).prod(-1))


def geometry(subjects: Floats, objects: Floats, aspect: float | Floats) -> Floats:
    """float32 (..., GEOMETRY), each near unit scale. ``aspect`` is width over height, or (..., 1) of them."""
    subjects, objects = np.broadcast_arrays(subjects, objects)
    own, other, shared = _sides(subjects), _sides(objects), _intersection_sides(subjects, objects)
    shift = (objects[..., :2] + objects[..., 2:] - subjects[..., :2] - subjects[..., 2:]) / 2
    area = shared.clip(0).prod(-1, keepdims=True)
    scales = np.log(np.concatenate([own, other], -1))
    true_shift = np.concatenate([shift[..., :1] * aspect, shift[..., 1:]], -1)
    parts = [
        4 * subjects - 2,
        4 * objects - 2,
        scales + 1.3,
        scales[..., ::2] - scales[..., 1::2] + np.log(aspect),
        np.log(own / other),
        2 * np.arcsinh(shift / own),
        2 * np.arcsinh(shift / other),
        np.arcsinh(2 * (objects - subjects) / np.tile(own, 2)),
        np.arcsinh(2 * (objects - subjects) / np.tile(other, 2)),
        np.arcsinh(2 * shared / np.minimum(own, other)),
        1.5 * true_shift / (np.linalg.norm(true_shift, axis=-1, keepdims=True) + 0.01),
        np.abs(2 * np.arcsinh(shift[..., :1] / (own + other)[..., :1])),
        3 * area / own.prod(-1, keepdims=True) - 1,
        3 * area / other.prod(-1, keepdims=True) - 1,
        5 * iou(subjects, objects)[..., None] - 1,
    ]
    return np.concatenate(parts, -1, dtype=np.float32)


def attention_maps(boxes: Floats, rows: int, columns: int) -> Floats:
    """float32 (boxes, rows, columns): the share of each cell that the box covers."""

    def along(axis: int, count: int) -> Floats:
        start = boxes[:, axis, None] * count - np.arange(count)
        return np.asarray((start + _sides(boxes)[:, axis, None] * count).clip(0, 1) - start.clip(0, 1))

    return (along(1, rows)[:, :, None] * along(0, columns)[:, None]).astype(np.float32)


def _sides(boxes: Floats) -> Floats:
    return np.asarray(np.maximum(boxes[..., 2:] - boxes[..., :2], _LEAST_SIDE))


def _intersection_sides(first: Floats, second: Floats) -> Floats:
    """The width and height of the boxes' intersection. Each is negative where they lie apart."""
    return np.asarray(
        np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    )

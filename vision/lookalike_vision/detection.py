"""Finds the separate things in a picture, such as products, or a person's top, bottom, shoes and bag.

``object_finder.onnx`` takes DINOv2's ``tokens``, as (1, rows, columns, 1152). For each patch it gives
``logits``, that the patch is the centre of a thing of each of ``KINDS``, and ``reach``, the distances in
patches from its centre to that thing's left, top, right and bottom.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_vision.geometry import RelativeBox, Size
from lookalike_vision.masks.segmentation import area_of, is_blank
from lookalike_vision.masks.subject_inputs import BACKBONE, patch_grid, patch_tokens
from lookalike_vision.morphology import dilate
from lookalike_vision.network import SHIPPED_WEIGHTS, Network
from lookalike_vision.relations.boxes import covered, iou
from lookalike_vision.shrinking import size_of

KINDS = ("object", "top", "bottom", "dress", "shoes", "bag")
MOST_OBJECTS = 12

DETECTOR = Network(SHIPPED_WEIGHTS / "object_finder.onnx")

_CLOTHES = ("top", "bottom", "dress")
_LEAST_SCORE, _SURE = 0.35, 0.6
"""The least score of a detection, and of an object that lies inside a surer one."""
_LEAST_PROMINENCE, _STRAY_SHOES = 0.18, 0.26
"""The least ``prominence`` of a detection, and of shoes that are not below somebody's clothes."""
_SAME_THING, _OVERLAPPING = 0.6, 0.45
"""With the first IoU, patches vote for one box. With the second, the less sure of two boxes is dropped."""
_INSIDE = 0.7
"""A box lies inside another if this share of it does."""
_STRIDE = 2.5
"""The box of a pair of shoes is at most this many times as large as theirs together."""
_HEM = 0.05
"""How far above the lower edge of the clothes their shoes may end, as a share of the picture's height."""
_BYSTANDER = 0.25
"""Clothes that are a smaller share of the largest in the picture are taken for a bystander's."""


class Detection(NamedTuple):
    box: RelativeBox
    kind: str
    score: float

    @property
    def prominence(self) -> float:
        return self.score * math.pow(area_of(self.box), 0.25)


def patch_centres(grid: Size) -> Floats:
    """(rows, columns, 2): x and y, in fractions of the picture."""
    return (np.dstack(np.meshgrid(*map(np.arange, grid))) + 0.5) / grid


def detect(pixels: Pixels, detector: Network = DETECTOR) -> list[Detection]:
    """The things in uint8 RGB (height, width, 3) of any size, the most prominent first."""
    if is_blank(pixels):
        return []
    grid = patch_grid(size_of(pixels))
    tokens = patch_tokens(BACKBONE, pixels, grid)[1:].reshape(1, grid.height, grid.width, -1)
    logits, reach = (output[0] for output in detector.run(tokens=tokens))
    return detections_in(logits, reach)


def detections_in(logits: Floats, reach: Floats) -> list[Detection]:
    """From the detector's outputs for one picture."""
    grid = size_of(logits)
    boxes = (np.tile(patch_centres(grid), 2) + reach * (-1, -1, 1, 1) / (grid * 2)).clip(0, 1)
    kept: list[Detection] = []
    for one in _peaks(boxes, (1 + np.tanh(logits / 2)) / 2):
        if not any(_is_part(one, other) for other in kept):
            kept.append(one)
    found = _without_bystanders(list(_paired(kept)))
    # What is at the side of a picture is seldom what it was taken for.
    found.sort(key=lambda one: one.prominence * (2 - abs(one.box[0] + one.box[2] - 1)), reverse=True)
    return found[:MOST_OBJECTS]


def _peaks(boxes: Floats, scores: Floats) -> Iterator[Detection]:
    """The local maxima, the surest first. Each box is a weighted mean of those that agree with it."""
    best = scores.max(axis=2)
    is_peak = (best >= _LEAST_SCORE) & (best == dilate(best, 3))
    for peak in sorted(zip(*is_peak.nonzero(), strict=True), key=lambda peak: -best[peak]):
        votes = best**2 * (iou(boxes[peak], boxes) >= _SAME_THING)
        votes[peak] = best[peak] ** 2
        box = np.tensordot(votes, boxes) / votes.sum()
        yield Detection(tuple(box.tolist()), KINDS[scores[peak].argmax()], float(best[peak]))


def _is_part(one: Detection, surer: Detection) -> bool:
    """Whether it only repeats a surer detection, or is a piece of it, such as a label on a carton."""
    box, other = np.array(one.box), np.array(surer.box)
    if iou(box, other) > _OVERLAPPING:
        return True
    if one.kind == "object":
        return bool(covered(box, other) > _INSIDE and one.score < _SURE)
    is_layer = one.kind == surer.kind or (surer.kind == "dress" and one.kind in _CLOTHES)
    return is_layer and bool(max(covered(box, other), covered(other, box)) > _INSIDE)


def _paired(found: list[Detection]) -> Iterator[Detection]:
    """Two shoes that are no more than a stride apart become one detection."""
    waiting = list(found)
    while waiting:
        one = waiting.pop(0)
        for other in waiting:
            lefts, tops, rights, bottoms = zip(one.box, other.box, strict=True)
            both = min(lefts), min(tops), max(rights), max(bottoms)
            is_near = area_of(both) < _STRIDE * (area_of(one.box) + area_of(other.box))
            if one.kind == other.kind == "shoes" and is_near:
                waiting.remove(other)
                one = one._replace(box=both)
                break
        yield one


def _without_bystanders(found: list[Detection]) -> list[Detection]:
    """Drop faint things, and what the people in the background wear."""
    largest = max((area_of(one.box) for one in found if one.kind in _CLOTHES), default=0)
    clothes = [
        one
        for one in found
        if one.kind in _CLOTHES
        and one.prominence >= _LEAST_PROMINENCE
        and area_of(one.box) >= _BYSTANDER * largest
    ]

    def is_kept(one: Detection) -> bool:
        if one.kind in _CLOTHES:
            return one in clothes
        near = [box for box, _, _ in clothes if one.box[0] < box[2] and one.box[2] > box[0]]
        if one.kind == "shoes" and near:  # However small, they count if they are below somebody's clothes.
            return one.box[3] > max(box[3] for box in near) - _HEM
        return one.prominence >= (_STRAY_SHOES if one.kind == "shoes" else _LEAST_PROMINENCE)

    return list(filter(is_kept, found))

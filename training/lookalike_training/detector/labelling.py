"""Photos with the teacher's boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_training.files import read_picture, written_whole
from lookalike_vision.detection import KINDS
from lookalike_vision.relations.boxes import covered, iou

_SIDE = 768
_DOUBTFUL, _LIKELY, _SURE = 0.05, 0.15, 0.3
"""The teacher's scores. A box between the first two is taught as neither a thing nor background."""
_BAG_TRUST = 0.65
"""The teacher takes many a sleeve for a bag."""
_HIDDEN = 0.5


class Labelled(NamedTuple):
    pixels: Pixels
    boxes: Floats
    """(things, 4): left, top, right and bottom, in fractions of the picture."""
    kinds: Ints
    """Places in ``KINDS``."""
    certainties: Floats
    """From 0, for a box that is only kept out of the loss, to 1."""

    def cropped(self, left: int, top: int, right: int, bottom: int) -> "Labelled":
        window = np.divide((left, top, right, bottom), self.pixels.shape[1::-1] * 2)
        boxes = ((self.boxes.reshape(-1, 2, 2) - window[:2]) / (window[2:] - window[:2])).reshape(-1, 4)
        certainties = self.certainties * (covered(self.boxes, window) > 1 - _HIDDEN)
        return Labelled(self.pixels[top:bottom, left:right].copy(), boxes.clip(0, 1), self.kinds, certainties)

    def under(self, box: Floats, kind: int) -> "Labelled":
        """With the box of a thing that was drawn over the others."""
        certainties = self.certainties * (covered(self.boxes, box) < _HIDDEN)
        boxes = np.vstack([self.boxes, box])
        return Labelled(self.pixels, boxes, np.append(self.kinds, kind), np.append(certainties, 1))


def unlabelled(pixels: Pixels) -> Labelled:
    return Labelled(pixels, np.zeros((0, 4)), np.zeros(0, int), np.zeros(0))


def label_photos(photos: Sequence[Path], work: Path) -> list[Labelled]:
    """The teacher's answers are kept in ``work`` by the photos' names, so a second run goes on from there."""
    if len({photo.name for photo in photos}) < len(photos):
        raise InvalidInputError("two of the photos have the same name: rename one")
    files = {photo: work / "boxes" / f"{photo.name}.npy" for photo in photos}
    pixels = {photo: read_picture(photo, _SIDE).legible().pixels for photo in photos}
    if missing := [photo for photo, file in files.items() if not file.exists()]:
        from lookalike_training.detector.teacher import Teacher

        teacher = Teacher()
        missing.sort(key=lambda photo: pixels[photo].shape[0] <= pixels[photo].shape[1])
        for start in range(0, len(missing), 2):
            pair = missing[start : start + 2]
            for photo, boxes in zip(pair, teacher.label([pixels[one] for one in pair]), strict=True):
                with written_whole(files[photo]) as file:
                    np.save(file, boxes)
    return [_cleaned(pixels[photo], np.load(file)) for photo, file in files.items()]


def _cleaned(pixels: Pixels, answers: Floats) -> Labelled:
    """One box for each thing. People get none, since their garments stand for them."""
    boxes, by_kind = answers[:, :4], np.delete(answers[:, 4:], 1, axis=1)
    by_kind[:, KINDS.index("bag")] *= _BAG_TRUST
    scores, kinds, people = by_kind.max(axis=1), by_kind.argmax(axis=1), answers[:, 5]
    kept: list[int] = []
    for one in np.argsort(-scores).tolist():
        inside = np.maximum(covered(boxes[one], boxes[kept]), covered(boxes[kept], boxes[one]))
        # A shirt under a jacket is no second top.
        layered = (inside > 0.75) & (kinds[kept] == kinds[one]) & (KINDS[kinds[one]] != "object")
        is_new = not (layered | (iou(boxes[one], boxes[kept]) > 0.5)).any()
        if is_new and scores[one] >= max(_DOUBTFUL, people[one]):
            kept.append(one)
    certainties = np.where(scores < _LIKELY, 0, np.minimum(scores / _SURE, 1) ** 0.5)
    return Labelled(pixels, boxes[kept], kinds[kept], certainties[kept])

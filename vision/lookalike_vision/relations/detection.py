"""Box attention (BAR-CNN, Kolesnikov et al.): the detector runs once, and a light head for each subject."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Floats, Ints, Pixels
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_vision.decoding import resize
from lookalike_vision.geometry import RelativeBox, Size
from lookalike_vision.models import Models
from lookalike_vision.network import Network
from lookalike_vision.relations.boxes import attention_maps, geometry, iou
from lookalike_vision.relations.ranking import rank
from lookalike_vision.relations.triples import Relations, Thing
from lookalike_vision.relations.vocabulary import Vocabulary, vocabulary_of

DETECTOR_SIDE = 576
"""The long side at which the detector sees a picture. A panorama gets up to twice as much."""
RELATIONS_SIDE = 2 * DETECTOR_SIDE
"""A picture halved until it fits this still has all that the detector sees."""
MOST_OBJECTS = 32

_LEAST_SCORE = 0.1
_NMS_IOU = 0.6
"""Non-maximum suppression drops a detection that overlaps a likelier one of its class by more."""
_SUBJECT_IOU = 0.25
"""The least overlap between a caller's box and the object that it picks."""


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects of a picture, the likeliest first, and what the head reads of it."""

    labels: Ints
    """Indexes into ``Vocabulary.objects``."""
    scores: Floats
    boxes: Floats
    states: Floats
    """(objects, width): the decoder's last state for each."""
    grid: Floats
    """(width, rows, columns): the encoder's features."""
    aspect: float

    def things(self, vocabulary: Vocabulary) -> list[Thing]:
        return [
            Thing(vocabulary.objects[label].name, score, tuple(box))
            for label, score, box in zip(self.labels, self.scores.tolist(), self.boxes.tolist(), strict=True)
        ]

    def head_inputs(self, subjects: Ints) -> dict[str, NDArray[Any]]:
        return {
            "subjects": subjects,
            "labels": self.labels,
            "geometry": geometry(self.boxes[subjects, None], self.boxes, self.aspect),
            "maps": attention_maps(self.boxes, *self.grid.shape[1:]),
            "states": self.states,
            "grid": self.grid,
        }


def detect(models: Models, pixels: Pixels, subject: RelativeBox | None = None) -> Relations:
    """The objects and the ranked triples of RGB ``pixels``.

    Args:
        models: Includes ``detector`` and ``relations``.
        pixels: uint8 (height, width, 3).
        subject: A box, in fractions of the picture. Only the triples of the object that fits it best are
            given, and none if no object does.

    Raises:
        InvalidInputError: The box is empty or leaves the picture.
        UnavailableError: The head was trained for another detector.
    """
    if subject is not None and not (0 <= subject[0] < subject[2] <= 1 and 0 <= subject[1] < subject[3] <= 1):
        raise InvalidInputError(
            f"the subject's box is {subject}, but must be left < right and top < bottom, from 0 to 1"
        )
    _require_match(models["detector"], models["relations"])
    return relate(models, run_detector(models["detector"], pixels), pixels.shape[1] / len(pixels), subject)


def relate(
    models: Models, outputs: list[Floats], aspect: float, subject: RelativeBox | None = None
) -> Relations:
    """Rank the relationships between the objects in the outputs of ``run_detector``."""
    head = models["relations"]
    vocabulary = vocabulary_of(head)
    found = select(outputs, classes_of(models["detector"]), vocabulary, aspect)
    subjects = np.arange(len(found.labels))
    if subject is not None:
        fit = iou(found.boxes, np.array(subject))
        best_first = np.argsort(-fit * found.scores)
        subjects = best_first[fit[best_first] >= _SUBJECT_IOU][:1]
    probabilities = np.zeros((0, len(found.labels), len(vocabulary.predicates)))
    if len(subjects):
        probabilities = head.run(**found.head_inputs(subjects))[0]
    return rank(found.things(vocabulary), subjects, probabilities, vocabulary)


def run_detector(detector: Network, pixels: Pixels) -> list[Floats]:
    return detector.run(pixels=resize(pixels, detector_size(pixels))[None])


def detector_size(pixels: Pixels) -> Size:
    height, width = pixels.shape[:2]
    short, long = sorted((height, width))
    scale = np.clip(DETECTOR_SIDE / 2 / short, DETECTOR_SIDE / long, RELATIONS_SIDE / long)
    return Size(max(32, round(width * scale)), max(32, round(height * scale)))


def classes_of(detector: Network) -> list[str]:
    if "classes" not in detector.metadata:
        raise UnavailableError(
            f"{detector.path} is not a detector: put a DETR checkpoint in the models folder, as detector/"
        )
    return list(json.loads(detector.metadata["classes"]))


def select(outputs: list[Floats], classes: list[str], vocabulary: Vocabulary, aspect: float) -> Detections:
    """The detector's likely objects of the vocabulary's classes, after non-maximum suppression."""
    probabilities, centred, states, grid = outputs
    probabilities = probabilities[:, [classes.index(entry.name) for entry in vocabulary.objects]]
    labels, scores = probabilities.argmax(1), probabilities.max(1)
    centres, halves = centred[:, :2], centred[:, 2:] / 2
    boxes = np.hstack([centres - halves, centres + halves]).clip(0, 1)
    likely = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _LEAST_SCORE)]
    repeats = iou(boxes[likely, None], boxes[likely]) > _NMS_IOU
    repeats &= labels[likely, None] == labels[likely]
    kept = likely[~np.tril(repeats, -1).any(1)][:MOST_OBJECTS]
    return Detections(labels[kept], scores[kept], boxes[kept], states[kept], grid, aspect)


def _require_match(detector: Network, head: Network) -> None:
    classes = classes_of(detector)
    if missing := [entry.name for entry in vocabulary_of(head).objects if entry.name not in classes]:
        reason = f"with other classes (this one has no {', '.join(missing[:3])})"
    elif head.metadata["checkpoint"] != detector.metadata["checkpoint"]:
        reason = "with other weights"
    else:
        return
    raise UnavailableError(
        f"the relations head {head.path} was trained for a detector {reason}: train one for this detector "
        "with python -m lookalike_training.relations, and put it in the models folder as relations.onnx"
    )

"""One training set, turned into pairs of objects under a vocabulary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_core.arrays import Flags, Floats, Ints
from lookalike_core.errors import InvalidInputError
from lookalike_training.relations.records import Record
from lookalike_vision.relations import Vocabulary
from lookalike_vision.relations.boxes import geometry, iou
from lookalike_vision.relations.detection import Detections
from lookalike_vision.relations.vocabulary import ObjectClass, Predicate

UNKNOWN = 0
"""The row of a class that a set never labels. It learns from pairs whose true class is hidden."""

_BATCH = 256
_HIDDEN_SHARE = 0.1
_JITTER = 0.05
_STRANGER_WEIGHT = 0.5


class Pairs(NamedTuple):
    labels: Ints
    """(pairs, 2): the subject's row, then the object's."""
    boxes: Floats
    aspects: Floats
    targets: Flags
    """(pairs, 1 + predicates): related at all, then by each predicate."""

    def take(self, chosen: Ints | Flags) -> "Pairs":
        return Pairs._make(values[chosen] for values in self)

    @staticmethod
    def joined(parts: Sequence["Pairs"]) -> "Pairs":
        return Pairs(*(np.concatenate(values) for values in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Photo:
    found: Detections
    subjects: Ints
    targets: Flags
    """(subjects, objects, 1 + predicates)."""


class Examples:
    """Classes outside the vocabulary keep rows of their own: a hat on a head teaches "on" too."""

    def __init__(
        self, records: Sequence[Record], vocabulary: Vocabulary, found: Mapping[Record, Detections]
    ) -> None:
        self._vocabulary = vocabulary
        self._predicates = _places(vocabulary.predicates)
        names = {word: vocabulary.objects[place].name for word, place in _places(vocabulary.objects).items()}
        words = sorted({label for record in records for label in record.labels})
        rows: dict[str | None, int] = {}
        self._rows = {word: rows.setdefault(names.get(word, word), len(rows) + 1) for word in words}
        self.rows = np.array([rows.get(one.name, rows.get(one.like, UNKNOWN)) for one in vocabulary.objects])
        self._mirror = np.array([0, *(1 + self._mirrored(one.name) for one in vocabulary.predicates)])

        labelled = Pairs.joined(
            [
                _pairs(self._labels(record), record.boxes, record.aspect, self._targets(record))
                for record in records
            ]
        )
        self.related = labelled.take(labelled.targets[:, 0])
        if not self.related.targets[:, 1:].any():
            raise InvalidInputError("a set has no known predicate: see --vocabulary and --own-words")
        self.acts, self.undergoes = (self._seen(self.related.labels[:, end], len(rows) + 1) for end in (0, 1))

        photos = (self._photo(record, found[record]) for record in records if record in found)
        self.photos = [photo for photo in photos if len(photo.subjects) and len(photo.found.labels) > 1]
        pools = [labelled.take(np.flatnonzero(self.acts[labelled.labels[:, 0]].any(1)))]
        if self.photos:
            pools.append(Pairs.joined([self._detected(photo) for photo in self.photos]))
        # A pool's unrelated pairs weigh what they do beside its related ones, which keeps chances true.
        self._unrelated = [
            (pool.take(~related), (~related).sum() / related.sum())
            for pool in pools
            if 0 < (related := pool.targets[:, 0]).sum() < len(related)
        ]

    def draw(self, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Related pairs, unrelated ones, and subjects with a stranger for object; jittered and mirrored."""

        def some(pairs: Pairs, count: int) -> Pairs:
            return pairs.take(rng.integers(len(pairs.labels), size=count))

        strangers, others = some(self.related, _BATCH // 4), some(self.related, _BATCH // 4)
        strangers.labels[:, 1], strangers.boxes[:, 1] = others.labels[:, 1], others.boxes[:, 1]
        strangers.targets[:] = False
        parts = [(some(self.related, _BATCH), 1.0), (strangers, _STRANGER_WEIGHT)]
        parts += [(some(pool, _BATCH // 2), weight) for pool, weight in self._unrelated]
        labels, boxes, aspects, targets = Pairs.joined([pairs for pairs, _ in parts])

        boxes = boxes + np.tile(boxes[..., 2:] - boxes[..., :2], 2) * rng.normal(0, _JITTER, boxes.shape)
        mirrored = rng.random(len(boxes)) < 0.5
        boxes[mirrored, :, ::2] = 1 - boxes[mirrored, :, 2::-2]
        targets[mirrored] = targets[mirrored][:, self._mirror]
        boxes = boxes.clip(0, 1).astype(np.float32)
        return {
            "labels": np.where(rng.random(labels.shape) < _HIDDEN_SHARE, UNKNOWN, labels),
            "geometry": geometry(boxes[:, 0], boxes[:, 1], aspects),
            "targets": targets,
            "weights": np.concatenate(
                [
                    np.full(len(pairs.labels), weight / len(pairs.labels), np.float32)
                    for pairs, weight in parts
                ]
            ),
        }

    def _mirrored(self, name: str) -> int:
        opposite = " ".join({"left": "right", "right": "left"}.get(word, word) for word in name.split(" "))
        return self._predicates.get(opposite, self._predicates[name])

    def _labels(self, record: Record) -> Ints:
        return np.array([self._rows[label] for label in record.labels])

    def _targets(self, record: Record) -> Flags:
        targets = np.zeros((len(record.labels), len(record.labels), len(self._mirror)), bool)
        for subject, predicate, target in record.triples:
            targets[subject, target, [0, 1 + self._predicates.get(predicate, -1)]] = True
        return targets

    def _seen(self, rows: Ints, count: int) -> Flags:
        """(rows, predicates): what each class was labelled with, and every trivial predicate of the set."""
        seen = np.zeros((count, len(self._mirror) - 1), bool)
        np.logical_or.at(seen, rows, self.related.targets[:, 1:])
        return np.asarray(
            seen | (seen.any(0) & np.array([one.trivial for one in self._vocabulary.predicates]))
        )

    def _photo(self, record: Record, found: Detections) -> Photo:
        """A detection takes on the triples of each labelled object of its class that it overlaps by half."""
        labels = self.rows[found.labels]
        same = (iou(found.boxes[:, None], record.boxes) >= 0.5) & (labels[:, None] == self._labels(record))
        subjects = np.flatnonzero(self.acts[labels].any(1))
        targets = np.einsum("sa,ob,abp->sop", same[subjects], same, self._targets(record))
        return Photo(found, subjects, targets)

    def _detected(self, photo: Photo) -> Pairs:
        found = photo.found
        return _pairs(self.rows[found.labels], found.boxes, found.aspect, photo.targets, photo.subjects)


def _places(entries: Sequence[ObjectClass | Predicate]) -> dict[str, int]:
    synonyms = {word: place for place, entry in enumerate(entries) for word in entry.synonyms}
    return synonyms | {entry.name: place for place, entry in enumerate(entries)}


def _pairs(labels: Ints, boxes: Floats, aspect: float, targets: Flags, subjects: Ints | None = None) -> Pairs:
    """Each of the subjects, or else each object, with every other object."""
    subjects = np.arange(len(labels)) if subjects is None else subjects
    rows, columns = np.nonzero(subjects[:, None] != np.arange(len(labels)))
    ends = np.stack([subjects[rows], columns], 1)
    return Pairs(
        labels[ends], boxes[ends], np.full((len(ends), 1), aspect, np.float32), targets[rows, columns]
    )

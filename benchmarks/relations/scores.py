"""How relationships are scored: predicates for true pairs, and whole triples from pixels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch

from lookalike_training.relations.model import Expert, chances_of
from lookalike_training.relations.records import Record
from lookalike_vision.relations import Relations, Vocabulary
from lookalike_vision.relations.boxes import geometry, iou

Guess = Callable[[Record, list[tuple[int, int]]], list[tuple[float, str]]]
"""A score and one predicate for each (subject, object) of a record."""


def predicate_recall(records: Sequence[Record], guess: Guess, top: int = 50) -> float:
    """Percent of the labelled triples among a picture's best guesses, which are one for each labelled pair.

    A guess finds one triple, so those that the set repeats count as missed, as in Lu et al.'s own scoring.
    """
    found = 0
    for record in records:
        pairs = sorted({(subject, target) for subject, _, target in record.triples})
        best = sorted(zip(guess(record, pairs), pairs, strict=True), reverse=True)[:top]
        found += sum(
            (subject, predicate, target) in record.triples for (_, predicate), (subject, target) in best
        )
    return 100 * found / sum(len(record.triples) for record in records)


def frequency_guess(training: Sequence[Record]) -> Guess:
    """The commonest predicate of the two classes, or else of all."""
    counts: dict[tuple[str, str] | None, Counter[str]] = defaultdict(Counter)
    for record in training:
        for subject, predicate, target in record.triples:
            for key in (None, (record.labels[subject], record.labels[target])):
                counts[key][predicate] += 1

    def guess(record: Record, pairs: list[tuple[int, int]]) -> list[tuple[float, str]]:
        seen = (
            counts[record.labels[subject], record.labels[target]] or counts[None] for subject, target in pairs
        )
        return [(one.most_common(1)[0][1] / one.total(), one.most_common(1)[0][0]) for one in seen]

    return guess


def layout_guess(expert: Expert, vocabulary: Vocabulary) -> Guess:
    rows = dict(zip((one.name for one in vocabulary.objects), expert.rows.tolist(), strict=True))

    @torch.no_grad()
    def guess(record: Record, pairs: list[tuple[int, int]]) -> list[tuple[float, str]]:
        ends = np.array(pairs).T
        labels = torch.tensor([rows[label] for label in record.labels])[torch.as_tensor(ends)]
        shapes = torch.as_tensor(geometry(*record.boxes[ends], record.aspect))
        scores, places = chances_of(expert.layout(*labels, shapes)).max(1)
        return [
            (score, vocabulary.predicates[place].name)
            for score, place in zip(scores.tolist(), places, strict=True)
        ]

    return guess


def triples_found(record: Record, relations: Relations, top: int) -> int:
    """Labelled triples among the best: labels right, both boxes at IoU 0.5, and each guess used once."""
    missing = list(record.triples)
    for triple in relations.triples[:top]:
        boxes = np.array([triple.subject.box, triple.object.box])
        for subject, predicate, target in missing:
            named = (record.labels[subject], predicate, record.labels[target]) == triple.labels
            if named and iou(boxes, record.boxes[[subject, target]]).min() >= 0.5:
                missing.remove((subject, predicate, target))
                break
    return len(record.triples) - len(missing)

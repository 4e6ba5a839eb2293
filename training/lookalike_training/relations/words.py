"""The vocabulary that a head is trained for."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from lookalike_core.errors import InvalidInputError
from lookalike_training.relations.records import Record
from lookalike_vision.relations import Vocabulary
from lookalike_vision.relations.vocabulary import ObjectClass, Predicate

COCO = Path(__file__).with_name("coco.json")
"""COCO's classes, V-COCO's verbs, and VRD's predicates merged where they mean the same."""


def read_vocabulary(path: Path, classes: Sequence[str]) -> Vocabulary:
    """``classes`` are the detector's. A file that lists no objects gets them all."""
    try:
        given = msgspec.json.decode(path.read_bytes(), type=Vocabulary)
    except msgspec.DecodeError as error:
        raise InvalidInputError(f"{path} is not a vocabulary: {error}") from error
    vocabulary = Vocabulary(given.predicates, given.objects or _named(classes))
    objects = [one.name for one in vocabulary.objects]
    predicates = [one.name for one in vocabulary.predicates]
    likened = {one.like for one in given.objects if one.like}
    implied = {name for one in given.predicates for name in one.implies}
    faults = {
        "classes that the detector lacks (see --own-words)": set(objects) - set(classes),
        "a 'like' that is none of its classes": likened - set(objects),
        "an 'implies' that is none of its predicates": implied - set(predicates),
        "names twice": {name for names in (objects, predicates) for name in names if names.count(name) > 1},
    }
    for fault, names in faults.items():
        if names:
            raise InvalidInputError(f"{path} has {fault}: {', '.join(sorted(names)[:5])}")
    return vocabulary


def own_words(records: Iterable[Record], classes: Sequence[str]) -> Vocabulary:
    """The detector's classes, and the records' predicates as they stand."""
    predicates = {predicate for record in records for _, predicate, _ in record.triples}
    return Vocabulary(tuple(map(Predicate, sorted(predicates))), _named(classes))


def _named(classes: Sequence[str]) -> tuple[ObjectClass, ...]:
    return tuple(ObjectClass(name) for name in dict.fromkeys(classes) if name != "N/A")

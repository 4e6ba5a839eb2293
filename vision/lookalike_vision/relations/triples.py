"""The objects and the relationships of one picture, small enough to store with its record."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from lookalike_vision.geometry import Box, RelativeBox, Size

_STEPS = 65_535
_THING = np.dtype([("label", "<u2"), ("score", "<u2"), ("box", "<u2", 4)])
_TRIPLE = np.dtype([("ends", "u1", 2), ("predicate", "<u2"), ("score", "<u2"), ("sure", "?")])


class Thing(NamedTuple):
    """A detected object."""

    label: str
    score: float
    box: RelativeBox

    def box_in(self, picture: Size) -> Box:
        """In whole pixels, inside the picture and never empty."""
        return Box.from_relative(self.box, picture)


class Triple(NamedTuple):
    subject: Thing
    predicate: str
    object: Thing
    score: float
    """0 to 1: the product of the objects' and the predicate's probabilities, less for a trivial one."""
    sure: bool
    """Whether a search should find the picture by it."""

    @property
    def labels(self) -> tuple[str, str, str]:
        return self.subject.label, self.predicate, self.object.label


@dataclass(frozen=True)
class Relations:
    objects: tuple[Thing, ...] = ()
    """The likeliest first."""
    triples: tuple[Triple, ...] = ()
    """The best first."""

    def findable(self) -> dict[tuple[str, str, str], float]:
        """Each (subject, predicate, object) that a search should find, with its best score."""
        found: dict[tuple[str, str, str], float] = {}
        for triple in self.triples:
            if triple.sure:
                found.setdefault(triple.labels, triple.score)
        return found

    def to_bytes(self) -> bytes:
        """The words used, 12 bytes for an object and 7 for a triple. Numbers keep 16 bits."""
        words = sorted({thing.label for thing in self.objects} | {t.predicate for t in self.triples})
        places = {thing: place for place, thing in enumerate(self.objects)}
        things = [
            (words.index(label), round(score * _STEPS), [round(edge * _STEPS) for edge in box])
            for label, score, box in self.objects
        ]
        triples = [
            ((places[subject], places[target]), words.index(predicate), round(score * _STEPS), sure)
            for subject, predicate, target, score, sure in self.triples
        ]
        return msgspec.msgpack.encode([words, np.array(things, _THING).data, np.array(triples, _TRIPLE).data])

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Relations":
        words, things, triples = msgspec.msgpack.decode(stored)
        objects = tuple(
            Thing(words[label], score / _STEPS, tuple((box / _STEPS).tolist()))
            for label, score, box in np.frombuffer(things, _THING).tolist()
        )
        found = tuple(
            Triple(objects[subject], words[predicate], objects[target], score / _STEPS, sure)
            for (subject, target), predicate, score, sure in np.frombuffer(triples, _TRIPLE).tolist()
        )
        return cls(objects, found)

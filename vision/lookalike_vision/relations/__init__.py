"""Who does what to what in a picture: ``detect`` ranked triples, and ``parse_relation`` to ask for one."""

from lookalike_vision.relations.detection import RELATIONS_SIDE, detect
from lookalike_vision.relations.drawing import draw
from lookalike_vision.relations.parsing import Pattern, parse_relation
from lookalike_vision.relations.triples import Relations, Thing, Triple
from lookalike_vision.relations.vocabulary import Vocabulary, vocabulary_of

__all__ = [
    "RELATIONS_SIDE",
    "Pattern",
    "Relations",
    "Thing",
    "Triple",
    "Vocabulary",
    "detect",
    "draw",
    "parse_relation",
    "vocabulary_of",
]

"""Who does what to what in a picture: ``detect`` ranked triples, and ``parse_relation`` to ask for one."""

from lookalike_vision.relations.detection import RELATIONS_SIDE, detect
from lookalike_vision.relations.drawing import draw
from lookalike_vision.relations.parsing import Pattern, parse_relation
from lookalike_vision.relations.triples import Edges, Relations, Thing, Triple, edges_of
from lookalike_vision.relations.vocabulary import Vocabulary, vocabulary_of

__all__ = [
    "RELATIONS_SIDE",
    "Edges",
    "Pattern",
    "Relations",
    "Thing",
    "Triple",
    "Vocabulary",
    "detect",
    "draw",
    "edges_of",
    "parse_relation",
    "vocabulary_of",
]

"""Turns the head's probabilities into a ranked list of triples, the most informative first."""

from collections.abc import Sequence

import numpy as np

from lookalike_core.arrays import Floats, Ints
from lookalike_vision.relations.triples import Relations, Thing, Triple
from lookalike_vision.relations.vocabulary import Vocabulary

MOST_TRIPLES = 100
"""Past this many, a triple is kept only if a search would otherwise miss its labels."""

_LEAST_SCORE = 0.01
_SURE_OBJECT = 0.8
"""The detector's score from which an object is sure. A search finds only triples of two sure objects."""
_TRIVIAL_WEIGHT = 0.25
_IMPLIED_WEIGHT = 0.25
"""An implied predicate, such as "on" for "ride", gets this share of the other's probability."""


def rank(things: Sequence[Thing], subjects: Ints, probabilities: Floats, vocabulary: Vocabulary) -> Relations:
    """``probabilities`` is (subjects, things, predicates), and ``subjects`` holds indexes in ``things``.

    A doubtful object is kept only as the partner of a sure one.
    """
    predicates = vocabulary.predicates
    confidence = np.array([thing.score for thing in things])
    probabilities = probabilities * (subjects[:, None] != np.arange(len(things)))[..., None]
    probabilities *= (np.maximum(confidence[subjects, None], confidence) >= _SURE_OBJECT)[..., None]
    sure = probabilities >= [predicate.sure_from for predicate in predicates]
    sure &= (np.minimum(confidence[subjects, None], confidence) >= _SURE_OBJECT)[..., None]

    indexes = {predicate.name: index for index, predicate in enumerate(predicates)}
    for index, predicate in enumerate(predicates):
        for implied in map(indexes.__getitem__, predicate.implies):
            sure[..., implied] |= sure[..., index]
            probabilities[..., implied] = np.maximum(
                probabilities[..., implied], _IMPLIED_WEIGHT * probabilities[..., index]
            )

    weights = [_TRIVIAL_WEIGHT if predicate.trivial else 1.0 for predicate in predicates]
    scores = probabilities * weights * (confidence[subjects, None] * confidence)[..., None]
    candidates = np.argwhere(sure | (scores >= _LEAST_SCORE))
    triples: list[Triple] = []
    findable = set()
    for row, column, index in candidates[np.argsort(-scores[*candidates.T], kind="stable")].tolist():
        score, is_sure = scores.item(row, column, index), sure.item(row, column, index)
        triple = Triple(things[subjects[row]], predicates[index].name, things[column], score, is_sure)
        if len(triples) < MOST_TRIPLES or (is_sure and triple.labels not in findable):
            triples.append(triple)
        if is_sure:
            findable.add(triple.labels)
    used = {thing for triple in triples for thing in (triple.subject, triple.object)}
    return Relations(
        tuple(thing for thing in things if thing.score >= _SURE_OBJECT or thing in used), tuple(triples)
    )

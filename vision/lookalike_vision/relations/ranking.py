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
_TRIVIAL_WEIGHT = 0.25
_IMPLIED_WEIGHT = 0.25


def rank(things: Sequence[Thing], subjects: Ints, chances: Floats, vocabulary: Vocabulary) -> Relations:
    """``chances`` is (subjects, things, predicates), and ``subjects`` holds places in ``things``.

    A doubtful object is kept only as the partner of a sure one.
    """
    predicates = vocabulary.predicates
    found = np.array([thing.score for thing in things])
    chances = chances * (subjects[:, None] != np.arange(len(things)))[..., None]
    chances *= (np.maximum(found[subjects, None], found) >= _SURE_OBJECT)[..., None]
    sure = chances >= [predicate.sure_from for predicate in predicates]
    sure &= (np.minimum(found[subjects, None], found) >= _SURE_OBJECT)[..., None]

    places = {predicate.name: place for place, predicate in enumerate(predicates)}
    for place, predicate in enumerate(predicates):
        for implied in map(places.__getitem__, predicate.implies):
            sure[..., implied] |= sure[..., place]
            chances[..., implied] = np.maximum(chances[..., implied], _IMPLIED_WEIGHT * chances[..., place])

    weights = [_TRIVIAL_WEIGHT if predicate.trivial else 1.0 for predicate in predicates]
    scores = chances * weights * (found[subjects, None] * found)[..., None]
    candidates = np.argwhere(sure | (scores >= _LEAST_SCORE))
    triples: list[Triple] = []
    findable = set()
    for row, column, place in candidates[np.argsort(-scores[*candidates.T], kind="stable")].tolist():
        score, is_sure = scores.item(row, column, place), sure.item(row, column, place)
        triple = Triple(things[subjects[row]], predicates[place].name, things[column], score, is_sure)
        if len(triples) < MOST_TRIPLES or (is_sure and triple.labels not in findable):
            triples.append(triple)
        if is_sure:
            findable.add(triple.labels)
    used = {thing for triple in triples for thing in (triple.subject, triple.object)}
    return Relations(
        tuple(thing for thing in things if thing.score >= _SURE_OBJECT or thing in used), tuple(triples)
    )

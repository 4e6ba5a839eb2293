import numpy as np

from lookalike_vision.relations import Thing, Vocabulary
from lookalike_vision.relations.ranking import MOST_TRIPLES, rank
from lookalike_vision.relations.vocabulary import Predicate

WORDS = Vocabulary((Predicate("ride", implies=("on",)), Predicate("on"), Predicate("next to", trivial=True)))
PERSON, HORSE = Thing("person", 1.0, (0, 0, 0.5, 0.5)), Thing("horse", 0.9, (0, 0.2, 1, 1))


def ranked(chances, horse=HORSE):
    return rank([PERSON, horse], np.array([0]), np.array([[[1.0, 1, 1], chances]]), WORDS)


def test_an_action_outranks_a_likelier_trivial_triple_and_nothing_relates_to_itself():
    assert [triple.labels for triple in ranked([0.4, 0, 0.9]).triples] == [
        ("person", predicate, "horse") for predicate in ("ride", "next to", "on")
    ]


def test_a_search_finds_what_is_sure_and_what_that_implies():
    assert {predicate for _, predicate, _ in ranked([0.6, 0, 0.1]).findable()} == {"ride", "on"}
    assert {predicate for _, predicate, _ in ranked([0.1, 0, 0.6]).findable()} == {"next to"}
    assert not ranked([0.9, 0.9, 0.9], HORSE._replace(score=0.5)).findable()


def test_a_crowd_does_not_push_a_findable_triple_out():
    things = [*(PERSON._replace(box=(0, 0, 1, 1 / side)) for side in range(1, 20)), HORSE]
    chances = np.zeros((20, 20, 3))
    chances[:19, :19, 0], chances[0, 19, 2] = 0.9, 0.6
    relations = rank(things, np.arange(20), chances, WORDS)
    assert ("person", "next to", "horse") in relations.findable()
    assert len(relations.triples) == MOST_TRIPLES + 2  # The other is the implied "on".

import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_vision.relations import Vocabulary, parse_relation
from lookalike_vision.relations.vocabulary import ObjectClass, Predicate


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("person ride horse", ("person", "ride", "horse")),
        ("A man is riding a horse.", ("person", "ride", "horse")),
        ("<person, ride, horse>", ("person", "ride", "horse")),
        ("person-sit-dining_table", ("person", "sit", "dining table")),
        ("a person beside a horse", ("person", "next to", "horse")),
        ("people sitting on benches", ("person", "sit", "bench")),
        ("cat lying on the sofa", ("cat", "lay", "couch")),
        ("children standing in front of buses", ("person", "in front of", "bus")),
        ("woman talking on her phone", ("person", "talk on phone", "cell phone")),
        ("person talk on phone *", ("person", "talk on phone", None)),
        ("person cutting with a knife", ("person", "cut with", "knife")),
        ("girl carries teddy bears", ("person", "carry", "teddy bear")),
        ("dog eats a hot dog", ("dog", "eat", "hot dog")),
        ("person skateboarding", ("person", "skateboard", None)),
        ("riding a bike", (None, "ride", "bicycle")),
        ("cat bed", ("cat", None, "bed")),
        ("someone holding something", ("person", "hold", None)),
        ("* * horse", (None, None, "horse")),
        ("* ride *", (None, "ride", None)),
        ("* * *", (None, None, None)),
    ],
)
def test_everyday_forms(vocabulary, text, pattern):
    assert parse_relation(text, vocabulary) == pattern


def test_every_name_and_synonym_means_its_own_entry(vocabulary):
    for entry in vocabulary.objects:
        for word in (entry.name, *entry.synonyms):
            assert parse_relation(f"{word} * {word}", vocabulary) == (entry.name, None, entry.name)
    for entry in vocabulary.predicates:
        for word in (entry.name, *entry.synonyms):
            assert parse_relation(f"person {word} cup", vocabulary) == ("person", entry.name, "cup")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("person ride hrose", "no object 'hrose': the nearest are horse"),
        ("persn ride horse", "no subject 'persn': the nearest are person"),
        ("person ridng a horse", "no predicate 'ridng': the nearest are ride"),
        ("person riding a brown horse", "no object 'brown horse': the nearest are horse"),
        ("", "not a relation"),
        ("horse", "not a relation"),
        ("teddy bear", "not a relation"),
        ("* * * *", "there is no"),
        ("person " * 1000, "from 0 to 200"),
    ],
)
def test_what_cannot_be_read_is_explained(vocabulary, text, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        parse_relation(text, vocabulary)


def test_a_users_own_words():
    own = Vocabulary((Predicate("wear"),), (ObjectClass("Person"), ObjectClass("t-shirt")))
    assert parse_relation("a person wearing T-shirts", own) == ("Person", "wear", "t-shirt")

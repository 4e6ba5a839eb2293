"""Searches by description, with the real model."""

import numpy as np
import pytest

import lookalike
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.schema.settings import FeatureSpec
from lookalike_indexer.search import examples
from lookalike_indexer.search.typed import spelled_out
from lookalike_vision.features.description import DESCRIPTION
from lookalike_vision.features.metrics import unit


@pytest.fixture(scope="module")
def described(photos, tmp_path_factory):
    collection = Collection.create(
        tmp_path_factory.mktemp("described") / "index", features=["color", "description"]
    )
    for name in ("astronaut", "chelsea", "coffee", "rocket", "motorcycle_left", "motorcycle_right"):
        collection.add((photos / f"{name}.jpg").read_bytes(), id=name, metadata={"name": name})
    return collection


def ids(hits):
    return [hit.id for hit in hits]


def test_a_sentence_finds_its_picture_under_filters_and_on_pages(described):
    cat = Example(description="a cat")
    hits = described.search(cat)
    assert hits[0].id == "chelsea"
    assert hits[0].feature_distances == {"sentence": hits[0].distance}
    assert ids(described.search(cat, where="name != chelsea")) == ids(hits[1:])
    assert ids(described.search(cat, k=2, after_rows=[hit.row for hit in hits[:2]])) == ids(hits[2:4])


def test_a_sentence_moves_a_pictures_hits_towards_it_or_away(described):
    def places(*sentences):
        return {
            id: place for place, id in enumerate(ids(described.search(Example(id="astronaut"), *sentences)))
        }

    plain = places()
    assert places(Example(description="a motorcycle"))["motorcycle_right"] < plain["motorcycle_right"]
    assert places(Example(description="a motorcycle", weight=3))["motorcycle_right"] <= 1
    assert plain["rocket"] < places(Example(description="a rocket", weight=-2))["rocket"]


def test_a_wrong_sentence_fails_only_its_own_search(described):
    blank, found = described.run_many([Query([Example(description=text)]) for text in (" ", "a rocket")])
    assert isinstance(blank, InvalidInputError)
    assert found[0].id == "rocket"
    with pytest.raises(InvalidInputError, match="one of"):
        Example(id="rocket", description="in red")
    with pytest.raises(InvalidInputError, match="weight above 0"):
        described.search(Example(description="a cat", weight=-1))


def test_the_index_serves_queries_that_lie_far_from_all_rows(own, monkeypatch):
    """A caller's feature stands in for ``description``, and vectors in another cone for sentences."""
    own.declare("mine", 768)
    make = own.kind(768, offset=4)
    own.add(mine=make(5_000))
    own.merge()
    far = unit(make(20) - make(20) + 12 * np.random.default_rng(1).standard_normal(768, np.float32))
    monkeypatch.setattr(FeatureSpec, "text", DESCRIPTION.text)
    monkeypatch.setattr(examples, "sentence_vectors", lambda texts, *_: far[list(map(int, texts))])
    assert own.recall([[Example(description=str(n))] for n in range(20)]) >= 0.97
    assert own.recall([[Example(description=str(n)), Example(id=str(n))] for n in range(20)]) >= 0.97


def test_a_search_box_finds_by_sentence_and_by_keyword(described):
    assert ids(described.search(typed="a cat"))[0] == "chelsea"
    assert ids(described.search(typed="chelsea"))[0] == "chelsea"
    assert ids(described.search(typed="a motorbike -left"))[0] == "motorcycle_right"
    assert "motorcycle_left" not in ids(described.search(typed="a motorbike -left"))
    assert ids(described.search(typed='a cat "rocket"')) == ["rocket"]


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"describe": "a cat"}, ""),
        ({"describe": "a tractor in a barn"}, "no picture fits"),
        ({"typed": "a tractor in a barn"}, "no picture fits"),
        ({"describe": "a cat", "where": "name != chelsea"}, "no picture fits"),
        ({"typed": "chelsea"}, ""),
        ({"describe": "a cat without a hat"}, ""),
        ({"describe": "eine Katze ohne Hut"}, "--unlike-text"),
        ({"typed": "a cat, not dogs"}, "after a minus"),
        ({"describe": "a cat's nose"}, ""),
        ({"describe": {"a cat": 1, "a hat": -0.5}}, ""),
    ],
)
def test_a_sentence_that_fits_nothing_or_says_no_gets_a_notice(described, options, told):
    with lookalike.open(described.folder) as db:
        notices = " ".join(db.search(**options).notices)
    assert told in notices if told else not notices


@pytest.mark.parametrize(
    ("sentence", "wanted", "unwanted"),
    [
        ("a machine without a rocket", "a machine", "a rocket"),
        ("a man with no hat on a beach", "a man on a beach", "hat"),
        ("a road without cars and without people", "a road", "cars, people"),
        ("a cat, no dogs", "a cat", "dogs"),
        ("a no parking sign", "a no parking sign", None),
        ('a poster of "love without end"', 'a poster of "love without end"', None),
    ],
)
def test_what_a_sentence_excludes_counts_against_a_hit(described, sentence, wanted, unwanted):
    spelled = [
        Example(description=text, weight=weight) for text, weight in ((wanted, 1), (unwanted, -0.5)) if text
    ]
    query = Query(examples=[Example(description=sentence)])
    assert list(spelled_out(query, described.settings).examples) == spelled
    found, expected = (described.search(*one) for one in (query.examples, spelled))
    assert [hit.distance for hit in found] == [hit.distance for hit in expected]


def test_a_typed_word_after_without_raises_no_record(described):
    assert ids(described.search(typed="a machine rocket"))[0] == "rocket"
    assert "rocket" not in ids(described.search(typed="a machine without rocket"))[:2]

import asyncio

import numpy as np
import pytest

import lookalike
from tests.fixtures.labelled import LENGTH, add_labelled, precision


@pytest.fixture
def own(db):
    """Beside the six photos, 120 records with labels and the caller's vectors."""
    db.add_feature("mine", LENGTH, required=False)
    add_labelled(db, 120)
    return db


def ranking(db):
    return {name: one.default_weight for name, one in db.info().features.items() if one.default_weight}


def hits(db, *examples, **options):
    return [(hit.id, hit.distance) for hit in db.search(*examples, **options)]


def test_tuning_improves_new_queries_and_undo_goes_back(own):
    ranked, found, before = ranking(own), hits(own, lookalike.stored("r0")), precision(own)
    done = own.tune("kind", features="mine")
    assert done.changed and done.ranking == ranking(own) == {"tuned": 1}
    assert (done.features, done.records, done.labels) == (["mine"], 120, 12)
    assert [one.held_out for one in done.checks] == ["records", "labels"]
    assert all(one.map_before < 0.5 < 0.9 < one.map_after for one in done.checks)
    assert before < 0.5 < 0.95 < precision(own)
    assert own.tune(undo=True).changed
    assert (ranking(own), hits(own, lookalike.stored("r0"))) == (ranked, found)
    assert "tuned" not in own.info().features
    assert own.tune(undo=True).notices == ["there is nothing to undo"]


def test_pairs_teach_as_labels_do_despite_stray_ones(own):
    random = np.random.default_rng(0)
    right = [(f"r{n}", f"r{(n + 12 * step) % 120}") for n in range(120) for step in random.integers(1, 10, 2)]
    stray = [(f"r{first}", f"r{second}") for first, second in random.integers(0, 120, (25, 2))]
    done = own.tune(pairs=[*right, *stray, ("r0", "gone")])
    assert done.changed and precision(own) > 0.9
    assert done.notices == ["pairs with an id that no record has, such as 'gone', were left out: 1"]


def test_saved_weights_are_the_default_until_each_is_undone(db):
    first, by_color = ranking(db), hits(db, lookalike.stored("coffee"), by={"color": 3, "content": 1})
    assert db.tune(weights={"Color": 3, "content": 1, "salient": 0}).ranking == {"color": 3, "content": 1}
    assert hits(db, lookalike.stored("coffee")) == by_color
    assert not db.tune(weights={"color": 3, "content": 1}).changed
    assert db.tune(weights="histogram").ranking == ranking(db) == {"histogram": 1}
    assert db.tune(undo=True).ranking == {"color": 3, "content": 1}
    assert db.tune(undo=True).ranking == first


def test_what_cannot_be_learned_from_is_refused_with_its_cause(own):
    own.update("kind >= 0", {"shop": "one"})
    own.update("kind >= 0", {"rare": False})
    for id in ("r0", "r1"):
        own.update_metadata(id, {"rare": True})
    for arguments, cause in [
        ({"same": "rare"}, "nearly all the records have one label"),
        ({}, "give one of"),
        ({"same": "kind", "undo": True}, "give one of"),
        ({"same": "knid"}, "no record has a value of 'knid'.*kind"),
        ({"same": "shop"}, "all records have the same 'shop'"),
        ({"same": "kind", "where": "kind < 2"}, "too few labels.* 20 records.* at least 30"),
        ({"same": "kind", "features": "color"}, "too few labels.* 0 records with color"),
        ({"same": "kind", "features": "nine"}, "no feature 'nine'"),
        ({"pairs": [("a", "b")]}, "no pair names two records"),
        ({"pairs": [("r0", "r0")]}, "too few labels"),
        ({"pairs": [("r0", "r1", "r2")]}, "a pair is two ids"),
        ({"pairs": [(f"r{n}", "r0") for n in range(120)]}, "belong together"),
        ({"weights": {"color": 0}}, "needs a weight above 0"),
        ({"weights": {"color": float("nan")}}, "must be finite"),
        ({"weights": "tuned"}, "no feature 'tuned'"),
        ({"undo": True, "where": "kind = 1"}, "say what to learn from"),
    ]:
        with pytest.raises(lookalike.InvalidRequestError, match=cause):
            own.tune(**arguments)
    assert "tuned" not in own.info().features


def test_asyncio_can_tune(own):
    assert asyncio.run(lookalike.AsyncDatabase(own).tune("kind")).changed

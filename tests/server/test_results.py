"""What ``import lookalike`` gives for a search, by its quick way and by a request."""

import pickle

import numpy as np
import pytest

import lookalike


def outcome(search, *examples, **options):
    try:
        return search(*examples, **options).to_dict()
    except lookalike.CallError as error:
        return type(error), str(error)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 2, "by": {"color": 1}},
        {"where": "widht > 1"},
        {"where": "(("},
        {"effort": 0},
        {"by": "shape"},
    ],
    ids=str,
)
def test_ids_and_arrays_give_what_a_server_does(collection, address, options):
    color = collection.vectors("coffee")["color"]
    vectors = [color, color.astype(np.float64), color[:5], color * np.nan, color[None], color.tolist()]
    with lookalike.open(collection.folder) as local, lookalike.connect(address) as remote:
        for id in ("coffee", "nobody", "", "\ud800"):
            example = lookalike.stored(id)
            assert outcome(local.search, example, **options) == outcome(remote.search, example, **options)
        for one in ({"color": vector} for vector in vectors):
            assert outcome(local.search, vectors=one, **options) == outcome(
                remote.search, vectors=one, **options
            )


@pytest.mark.parametrize(
    "options",
    [{"k": 2}, {"where": "widht > 1"}, {"crop": "1:1", "collage": (300, 200), "mask": True, "k": 2}],
)
def test_a_pickled_result_keeps_its_fields(db, options):
    found = db.search(lookalike.stored("coffee"), **options)
    data = pickle.dumps(found)
    assert pickle.loads(data).to_dict() == found.to_dict()
    assert b"lookalike_indexer" not in data
    assert b"lookalike_server" not in data


def test_a_pickled_result_keeps_the_pixels_that_it_had(db):
    coffee = lookalike.stored("coffee")
    drawn, undrawn, record = pickle.loads(
        pickle.dumps([db.crop(coffee, (40, 30), format="png"), db.crop(coffee, "1:1"), db.get("coffee")])
    )
    assert drawn.image.size == (40, 30)
    for one in (undrawn, record):
        with pytest.raises(lookalike.CallError, match="the index is closed"):
            one.encode()

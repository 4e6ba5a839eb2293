import numpy as np
import pytest

import lookalike


def test_many_ids_give_arrays_with_a_row_for_each(db):
    ids = ["rocket", "coffee", "rocket"] * 400
    arrays, coffee = db.vectors(ids), db.vectors("coffee")
    assert arrays.keys() == coffee.keys()
    for name, array in arrays.items():
        assert (array.shape, array.dtype) == ((1_200, len(coffee[name])), np.float32)
        assert np.allclose(array[1::3], coffee[name], atol=1e-6)
    assert np.array_equal(db.vectors(np.array(ids[:2]), "content"), arrays["content"][:2])
    assert db.vectors("coffee", "content") == coffee["content"]
    assert db.vectors([], "content").shape == (0, len(coffee["content"]))


def test_a_record_without_the_feature_has_a_row_of_nan(db):
    db.add_feature("mine", 2, distance="dot", required=False)
    db.upsert(id="coffee", vectors={"mine": [1, 2]})
    assert np.array_equal(db.vectors(["rocket", "coffee"], "mine"), [[np.nan] * 2, [1, 2]], equal_nan=True)
    with pytest.raises(lookalike.NotFoundError, match="has no 'mine'"):
        db.vectors("rocket", "mine")


def test_an_unknown_id_or_feature_is_named(db):
    with pytest.raises(lookalike.NotFoundError, match="nobody"):
        db.vectors(["coffee", "nobody"])
    with pytest.raises(lookalike.InvalidRequestError, match="no feature 'contents'"):
        db.vectors(["coffee"], "contents")

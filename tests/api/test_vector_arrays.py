import numpy as np
import pytest

import lookalike
from lookalike.v1.records_pb2 import UpsertVectorsRequest
from lookalike_client import Client, arrays


def test_many_ids_give_arrays_with_a_row_for_each(db):
    ids = ["rocket", "coffee", "rocket"] * 400
    found, coffee = db.vectors(ids), db.vectors("coffee")
    assert found.keys() == coffee.keys()
    for name, array in found.items():
        assert (array.shape, array.dtype) == ((1_200, len(coffee[name])), np.float32)
        assert np.allclose(array[1::3], coffee[name], atol=1e-6)
    assert np.array_equal(db.vectors(np.array(ids[:2]), "content"), found["content"][:2])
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


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_each_wrong_row_of_an_array_is_named_and_the_others_are_stored(db, monkeypatch, form):
    monkeypatch.setattr(arrays, "_MOST_ROWS", 3)
    db.add_feature("mine", 2, distance="dot", required=False)
    rows = np.asfortranarray(np.arange(16.0).reshape(8, 2))
    rows[5, 0] = np.nan
    ids = ["coffee", "a", "", "b", "c", "d", "e", "f"]
    fields = [{"n": 0}, {"n": None}, None, {"n": 3}, {"long": "." * 70_000}, {}, {"n": 6}, None]
    report = db.upsert_many(ids, vectors={"mine": form(rows)}, metadata=fields)
    assert (report.added, report.updated) == (3, 1)
    assert [(one.position, one.id) for one in report.failed] == [(1, "a"), (2, ""), (4, "c"), (5, "d")]
    assert "NaN" in report.failed[3].reason
    assert np.array_equal(db.vectors(["coffee", "b", "e", "f"], "mine"), rows[[0, 3, 6, 7]])
    assert [db.get(id).metadata["n"] for id in ("coffee", "b", "e")] == [0, 3, 6]


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_an_array_crosses_the_wire_in_few_calls_of_limited_size(address, monkeypatch, form):
    monkeypatch.setattr(arrays, "_MOST_BYTES", 100_000)
    sizes, call = [], Client.call
    with lookalike.connect(address) as db:
        db.add_feature("mine", 100, distance="dot", required=False)
        monkeypatch.setattr(
            Client, "call", lambda self, rpc, sent: sizes.append(sent.ByteSize()) or call(self, rpc, sent)
        )
        rows = form(np.ones((600, 100)))
        assert db.upsert_many([*map(str, range(600))], vectors={"mine": rows}).added == 600
    assert len(sizes) == 3 and max(sizes) < 102_000


def test_none_in_a_list_leaves_out_only_that_vector(db):
    for name in ("front", "back"):
        db.add_feature(name, 2, distance="dot", required=False)
    vectors = {"front": [[1, 2], [3, 4], None], "back": [[5, 6], None, None]}
    report = db.upsert_many(["a", "b", "c"], vectors=vectors)
    assert (report.added, report.failed) == (2, [(2, "c", "a record needs a picture or a vector")])
    assert db.vectors("b") == {"front": [3, 4]}


@pytest.mark.parametrize("wrong", [{"x": 1}, [10**400, 1], [1, [2]]], ids=["object", "huge", "nested"])
def test_a_row_that_is_not_numbers_stops_no_other(db, wrong):
    db.add_feature("mine", 2, required=False)
    report = db.upsert_many(["a", "b"], vectors={"mine": [wrong, [1, 2]]})
    assert (report.added, report.failed) == (1, [(0, "a", "the vector for mine must be a list of numbers")])


def test_bytes_that_are_not_whole_vectors_are_refused(client):
    client.add_feature("mine", 2, required=False)
    request = UpsertVectorsRequest(rows=[{"id": "a"}, {"id": "b"}], vectors={"mine": bytes(12)})
    with pytest.raises(lookalike.InvalidRequestError, match="12 bytes for mine are not 2 vectors"):
        client.call("UpsertVectors", request)

"""Searches by the caller's own vectors, alone and blended."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.ann.open_indexes import problems
from lookalike_indexer.configuring import declaring
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.writing import upserts

PLAIN = {"cosine": lambda a, b: cdist(a, b, "cosine"), "dot": lambda a, b: -a @ b.T, "euclidean": cdist}


@pytest.mark.parametrize("distance", PLAIN)
@pytest.mark.parametrize(("length", "size"), [(3, 1e9), (200, 1e-6)])
def test_each_distance_finds_what_plain_arithmetic_does(own, distance, length, size):
    own.declare("mine", length, distance=distance, code="float32")
    make = own.kind(length, radius=size, offset=size)
    stored, queries = make(3_000), make(20)
    own.add(mine=stored[:2_900])
    assert own.merge()
    own.add(mine=stored[2_900:])
    recalls = []
    for query, plain in zip(queries, PLAIN[distance](np.float64(queries), np.float64(stored)), strict=True):
        exact = own.search(Example(vectors={"mine": query}), exact=True)
        slack = {"abs": 1e-5} if distance == "cosine" else {"rel": 1e-4, "abs": 0}
        assert [hit.distance for hit in exact] == pytest.approx(np.sort(plain)[:10], **slack)
        recalls.append(
            np.mean(
                [hit.distance <= exact[-1].distance for hit in own.search(Example(vectors={"mine": query}))]
            )
        )
    assert np.mean(recalls) >= 0.97


@pytest.mark.parametrize("second", ["cosine", "euclidean", "dot"])
def test_a_blend_ranks_the_rows_that_have_either_feature(own, second):
    own.declare("a", 96, weight=1)
    own.declare("b", 16, distance=second, weight=1)
    a, b = own.kind(96), own.kind(16)
    own.add(a=a(300))
    own.add(a=a(4_000), b=b(4_000))
    own.add(b=b(300))
    assert set(own.merge()) == {"a", "b", *["a+b"] * (second == "cosine")}
    queries = [[Example(vectors={"a": one, "b": other})] for one, other in zip(a(15), b(15), strict=True)]
    for weights in (None, {"a": 1, "b": 5}):
        assert own.recall(queries, weights=weights) >= 0.97
    every = own.search(*queries[0], k=10_000)
    assert sorted(int(hit.id) for hit in every) == list(range(4_600))
    assert [hit.distance for hit in every] == sorted(hit.distance for hit in every)
    assert [hit.id for hit in own.search(*queries[0], k=300, exact=True)] == [hit.id for hit in every[:300]]
    assert own.search(Example(id="0"))[0].feature_distances.keys() == {"a"}
    with pytest.raises(InvalidInputError, match="uses b, which the record '0' lacks"):
        own.search(Example(id="0"), weights={"b": 1})
    assert list(problems(own.collection.store)) == []


def test_a_feature_that_few_rows_have_is_scanned(own):
    own.declare("common", 32)
    own.declare("rare", 32)
    make = own.kind(32)
    own.add(common=make(2_000))
    own.add(common=make(4), rare=make(4))
    assert set(own.merge()) == {"common"}
    assert {hit.id for hit in own.search(Example(id="2000"), weights={"rare": 1})} == {"2001", "2002", "2003"}


@pytest.mark.parametrize("distance", PLAIN)
@pytest.mark.parametrize("weights", [(1, 1), (1, -0.5), (1, -0.5, -0.5, -0.5)])
def test_the_index_follows_several_examples(own, distance, weights):
    own.declare("mine", 96, distance=distance)
    make = own.kind(96, offset=1)
    own.add(mine=make(4_000))
    own.merge()
    queries = [
        [Example(vectors={"mine": make(1)[0]}, weight=weight) for weight in weights] for _ in range(15)
    ]
    assert own.recall(queries) >= 0.97


def test_effort_and_filters(own):
    own.declare("mine", 96)
    make = own.kind(96)
    own.add(mine=make(6_000))
    own.merge()
    queries = make(15)
    assert own.recall(queries, effort=20) == 1
    assert own.recall(queries, effort=0.1) >= 0.5
    for most in (3_000, 300, 6):
        assert own.recall(queries, where=f"n < {most}") >= 0.97


def test_vectors_blend_with_a_picture(collection, photos):
    declaring.declare_vectors(collection.store, "mine", 2, required=False)
    ids = ["coffee", "rocket", "chelsea"]
    upserts.upsert_vectors(collection.store, ids, {"mine": np.float32([[1, 0], [0, 1], [-1, 0]])})
    picture, mine = photos / "coffee.jpg", {"mine": [0, 1]}
    assert len(collection.search(picture)) > 3
    assert [hit.id for hit in collection.search(Example(vectors=mine))] == ["rocket", "coffee", "chelsea"]
    together = collection.search(Example(image=picture, vectors=mine))
    apart = collection.search(picture, Example(vectors=mine))
    assert [hit.id for hit in together] == [hit.id for hit in apart]
    assert [hit.id for hit in together if "mine" in hit.feature_distances] == ["coffee", "rocket", "chelsea"]
    assert {"mine", "salient"} <= together[0].feature_distances.keys()
    with pytest.raises(InvalidInputError, match="uses mine, so the example needs a vector"):
        collection.search(picture, weights={"mine": 1, "color": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examples": [Example(image=b"")]}, "no feature that is computed from pictures"),
        ({"examples": [Example(vectors={"mien": [1, 2]})]}, "no feature 'mien'; it has mine"),
        ({"examples": [Example(vectors={"mine": ["a", "b"]})]}, "the vector for mine can't be used"),
        ({"examples": [Example(description="a dog")]}, "--quality best"),
        ({"examples": [], "colors": [((0, 0, 0), None)]}, "--features color"),
    ],
)
def test_a_search_that_the_index_cannot_do_says_why(own, options, message):
    own.declare("mine", 2)
    own.add(mine=np.float32([[1, 2]]))
    with pytest.raises(InvalidInputError, match=message):
        own.collection.run(Query(**options))


@pytest.mark.parametrize("where", ["n >= 9000", "n >= 9000 or n < 150", "n < 9000"])
def test_a_filter_may_ask_for_another_kind_than_the_query(own, where):
    own.declare("mine", 96)
    common, rare = own.kind(96, offset=3), own.kind(96, offset=3)
    own.add(mine=common(9_000))
    own.add(mine=rare(3_000))
    own.merge()
    assert min(own.recall(make(12), where=where) for make in (common, rare)) >= 0.97

"""Records that lack some features of a blend."""

import numpy as np
import pytest

from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example

WEIGHTS = {"near": 1, "far": 1}


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """3,000 records, of which every third lacks ``far``, a feature whose distances are 100 times as large."""
    collection = Collection.create(tmp_path_factory.mktemp("uneven") / "index", features=[])
    vectors = np.random.default_rng(0).normal(size=(2, 3_000, 16))
    for name in WEIGHTS:
        collection.add_feature(name, 16, distance="euclidean", required=False)
    collection.upsert_vectors(
        [*map(str, range(3_000))], {"near": vectors[0]}, [{"n": n} for n in range(3_000)]
    )
    whole = [number for number in range(3_000) if number % 3]
    collection.upsert_vectors([*map(str, whole)], {"far": 100 * (5 + vectors[1, whole])})
    collection.merge()
    return collection, vectors


def example(vectors, number):
    return Example(vectors={"near": vectors[0, number], "far": 100 * (5 + vectors[1, number])})


@pytest.mark.parametrize("exact", [False, True])
def test_each_is_found_by_what_it_has(uneven, exact):
    collection, vectors = uneven
    for number in range(6):
        hit = collection.search(example(vectors, number), weights=WEIGHTS, exact=exact)[0]
        assert (hit.id, len(hit.feature_distances)) == (str(number), 2 if number % 3 else 1)


def test_filters_and_pages_take_in_both_kinds(uneven):
    collection, vectors = uneven
    options = {"weights": WEIGHTS, "where": "n < 30"}
    hits = collection.search(example(vectors, 1), k=40, **options)
    assert sorted(int(hit.id) for hit in hits) == list(range(30))
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
    assert 5 < np.mean([place for place, hit in enumerate(hits) if int(hit.id) % 3 == 0]) < 24
    assert (
        collection.search(example(vectors, 1), k=5, after_rows=[hit.row for hit in hits[:5]], **options)
        == hits[5:10]
    )

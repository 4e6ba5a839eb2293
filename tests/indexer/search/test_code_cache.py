"""Searches give the same whether their codes come from LMDB or from the cache."""

import gc

import numpy as np
import pytest

from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_indexer.search import code_cache
from lookalike_indexer.storage.reader import Reader


@pytest.fixture
def make(own):
    own.declare("mine", 96)
    own.add(mine=(make := own.kind(96))(3_000))
    own.merge()
    return make


@pytest.fixture
def reads(monkeypatch):
    """The rows that are read from LMDB."""
    keys, values = [], Reader.values
    monkeypatch.setattr(Reader, "values", lambda self, name, own: keys.extend(own) or values(self, name, own))
    return keys


def reads_of_a_third_search(collection, example, reads):
    collection.search(
        example, exact=True, where="n >= 0"
    )  # Only a process that has read many codes keeps any.
    for _ in range(3):
        reads.clear()
        collection.search(example)
    return len(reads)


def test_codes_are_read_once(own, make, reads):
    example = Example(vectors={"mine": make(1)[0]})
    first = own.search(example)
    assert reads_of_a_third_search(own.collection, example, reads) == 0
    assert own.search(example) == first


def test_deleted_and_replaced_records_are_not_found_by_their_cached_codes(own, make):
    example = Example(vectors={"mine": (query := make(1)[0])})
    own.search(example, exact=True, where="n >= 0")
    for _ in range(3):
        nearest = [hit.id for hit in own.search(example, k=40)]
    own.collection.delete(*nearest[:20])
    own.collection.upsert_vectors(nearest[20:], {"mine": np.tile(-query, (20, 1))})
    for where in (None, "n < 100"):
        found, exact = (own.search(example, where=where, exact=exact) for exact in (False, True))
        assert [hit.id for hit in found] == [hit.id for hit in exact]
        assert not {hit.id for hit in found} & set(nearest)


def test_the_cache_follows_a_collection_that_outgrows_it(own, make, reads):
    assert own.recall(make(3)) >= 0.97
    own.add(mine=(newer := make(1_000)))
    own.merge()
    example = Example(vectors={"mine": newer[-1]})
    assert reads_of_a_third_search(own.collection, example, reads) == 0
    assert own.search(example)[0].id == "3999"


def test_collections_share_the_limit_and_give_their_room_back(own, make, reads, request):
    gc.collect()
    code_cache.set_limit(code_cache.bytes_in_use() + 500_000)
    request.addfinalizer(lambda: code_cache.set_limit(code_cache.MOST_BYTES))
    example = Example(vectors={"mine": make(1)[0]})
    first, second = (Collection(own.collection.folder) for _ in range(2))
    assert reads_of_a_third_search(first, example, reads) == 0
    assert reads_of_a_third_search(second, example, reads) > 0
    del first
    gc.collect()
    assert reads_of_a_third_search(second, example, reads) == 0


@pytest.mark.parametrize("distance", ["cosine", "dot", "euclidean"])
def test_rows_that_wait_for_a_merge_are_found_through_the_cache(own, distance):
    own.declare("mine", 96, code="int8", distance=distance)
    make = own.kind(96)
    own.add(mine=make(6_000))
    own.merge()
    for query in make(120):
        own.search(Example(vectors={"mine": query}))
    own.add(mine=(newer := make(500)))
    own.collection.delete("6003")
    with own.collection.store.read() as reader:
        assert own.collection._searcher._cache.holds(reader, "mine")
    for query in newer[:8]:
        found, true = (own.search(Example(vectors={"mine": query}), exact=exact) for exact in (False, True))
        assert [hit.id for hit in found if hit.row >= 6_000] == [hit.id for hit in true if hit.row >= 6_000]
        assert "6003" not in [hit.id for hit in found]

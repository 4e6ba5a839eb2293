"""Filters give the same from the fields in memory as from LMDB, whatever is written in between."""

import gc

import numpy as np
import pytest

from lookalike_indexer.search import code_cache
from lookalike_indexer.search.filter_cache import FilterCache
from lookalike_indexer.storage import layout, postings
from lookalike_indexer.storage.matching import matches_of

WARM_UP = [f"n >= -{n} and mixed != x{n} and (tags ^= t or brand ^= b or mixed > -{n})" for n in range(1, 9)]


def fields_of(random):
    fields = {
        "n": int(random.integers(1_000)),
        "Brand" if random.random() < 0.5 else "brand": f"b{random.integers(12)}",
        "tags": [f"t{one}" for one in random.integers(9, size=random.integers(4))],
        "mixed": [0, 2.5, "x", "", True, [1, 7]][random.integers(6)],
    }
    return {name: value for name, value in fields.items() if random.random() < 0.9}


def filters_of(random):
    low, high = sorted(random.integers(-10, 1_010, 2))
    return [
        f"n < {high}",
        f"n >= {low} and n <= {high}",
        f"not n > {low}",
        f"n = {low}, {high}, 7",
        f"brand = b1 or n < {low // 10}",
        f"brand ^= b1 and n != {low}",
        f"tags = t{low % 9}, t3",
        f"mixed = x, true, '' or mixed > {low % 8}",
    ]


@pytest.fixture
def write(own):
    own.declare("mine", 2, distance="dot")
    random = np.random.default_rng(0)

    def write(numbers):
        ids, vectors = [*map(str, numbers)], {"mine": random.normal(size=(len(numbers), 2))}
        assert not own.collection.upsert_vectors(ids, vectors, [fields_of(random) for _ in ids]).failed

    write(range(1_500))
    return write


@pytest.fixture
def cache(own, write):
    made = FilterCache(follows_commits=True)
    with own.collection.store.read() as reader:
        for where in WARM_UP:
            made.of(reader, where)
    return made


def reads_of_lmdb(store, cache, monkeypatch, seed=0):
    """How often some filters read postings. They must give what they would without the cache."""
    reads, rows_in, asked = [], postings.rows_in, filters_of(np.random.default_rng(seed))
    with store.read() as reader:
        with monkeypatch.context() as patch:
            patch.setattr(postings, "rows_in", lambda *given: reads.append(given) or rows_in(*given))
            found = [cache.of(reader, where).passing for where in asked]
        for where, passing in zip(asked, found, strict=True):
            assert np.array_equal(passing, matches_of(reader, where).passing), where
    return len(reads)


def test_fields_in_memory_follow_every_kind_of_write(own, write, cache, monkeypatch):
    collection, random = own.collection, np.random.default_rng(1)
    for step in range(30):
        assert reads_of_lmdb(collection.store, cache, monkeypatch, step) == 0
        for kind in random.integers(4, size=2):
            if kind == 0:
                write(random.integers(1_600, size=15))
            elif kind == 1:
                collection.delete(*map(str, random.integers(1_600, size=5)))
            else:
                change = ({"n": step * 31.5}, []) if kind == 2 else ({}, ["tags", "brand"])
                collection.update(f"n = {random.integers(1_000)}", change[0], remove=change[1])


@pytest.mark.parametrize("limit", ["KEPT_EDITS", "MOST_EDITED_ROWS"])
def test_fields_are_read_anew_after_more_edits_than_the_log_holds(own, cache, monkeypatch, limit):
    monkeypatch.setattr(layout, limit, 2)
    for step in range(3):
        own.collection.update(f"n < {20 + step}", {"n": 500 + step, "brand": "b1"})
        own.collection.delete(str(step))
    assert reads_of_lmdb(own.collection.store, cache, monkeypatch) > 0


def test_a_reader_that_is_behind_gets_its_own_commit(own, cache):
    with own.collection.store.read() as earlier:
        expected = matches_of(earlier, "n < 300").count
        own.collection.update("n < 100", {"n": 999})
        with own.collection.store.read() as later:
            assert cache.of(later, "n < 300").count < expected == cache.of(earlier, "n < 300").count


def test_fields_count_towards_the_limit_and_give_their_room_back(own, write, monkeypatch, request):
    request.addfinalizer(lambda: code_cache.set_limit(code_cache.MOST_BYTES))
    gc.collect()
    before = code_cache.bytes_in_use()
    for room in (10_000, 10**6):
        code_cache.set_limit(before + room)
        cache = FilterCache(follows_commits=True)
        with own.collection.store.read() as reader:
            for where in WARM_UP:
                cache.of(reader, where)
        assert (code_cache.bytes_in_use() > before) == (room > 10_000)
        assert (reads_of_lmdb(own.collection.store, cache, monkeypatch) == 0) == (room > 10_000)
    del cache
    gc.collect()
    assert code_cache.bytes_in_use() == before

"""Merges and searches, when something else happens in their midst."""

import pytest

from lookalike_core import forking
from lookalike_indexer.merging import merge_worker
from lookalike_indexer.queries import Example
from lookalike_indexer.writing import updates


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kept", [0, 30])
def test_a_merge_starts_again_if_most_records_are_deleted_meanwhile(own, monkeypatch, kept):
    own.declare("mine", 16)
    own.add(mine=own.kind(16)(5_000))
    run = merge_worker._Renewal.run

    def after_deleting(renewal):
        updates.delete(own.collection.store, [], f"n >= {kept}")
        return run(renewal)

    monkeypatch.setattr(merge_worker._Renewal, "run", after_deleting)
    assert own.merge() == {}
    assert own.collection.count() == kept


def test_a_forked_child_has_none_of_the_locks_that_other_searches_held(own):
    own.declare("mine", 16)
    own.add(mine=(vectors := own.kind(16)(2_500)))
    example, searcher = Example(vectors={"mine": vectors[7]}), own.collection._searcher
    own.search(example, where="n >= 0")

    def locks():
        columns = searcher._cache._columns.values()
        return [searcher._matches._lock, searcher._files._opening, *(one.adding for one in columns)]

    assert [lock.acquire() for lock in locks()] == [True] * 3
    for one in {searcher._matches, searcher._files, searcher._cache} & set(forking._objects):
        one.after_fork()
    assert not any(lock.locked() for lock in locks())
    assert own.search(example, where="n >= 1")[0].id == "7"

"""Calls in a forked child, after the parent has made the same ones."""

import os
import threading

import pytest

import lookalike
from lookalike_indexer.storage.layout import DATABASE
from tests.fixtures.forking import in_child
from tests.fixtures.pictures import picture

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system can't fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


def test_calls_on_pictures_work_in_a_child(photos):
    def boxes(name):
        return lookalike.crop(photos / name, "1:1").box, lookalike.mask(photos / name).box

    boxes("coffee.jpg")
    assert in_child(lambda: boxes("astronaut.jpg")) == boxes("astronaut.jpg")


def test_an_open_index_works_in_the_child_and_in_the_parent(db):
    def add_and_find(seed):
        db.upsert(picture(seed), id=str(seed))
        return db.search(picture(seed), crop="1:1").hits[0].id

    assert [add_and_find(0), in_child(lambda: add_and_find(1)), add_and_find(2)] == ["0", "1", "2"]
    assert db.count() == 9


def test_a_child_reads_under_its_own_process_id(empty):
    """LMDB frees the pages of a reader whose process has ended, as the parent may."""

    def is_registered():
        with empty.store.read():
            lock_file = (empty.folder / f"{DATABASE}-lock").read_bytes()
        return os.getpid().to_bytes(4, "little") in lock_file

    assert in_child(is_registered) is True


@pytest.mark.parametrize("transaction", ["read", "write"])
def test_an_index_that_was_in_use_during_the_fork_says_so(empty, transaction):
    began, forked = threading.Event(), threading.Event()

    def hold():
        with getattr(empty.store, transaction)():
            began.set()
            forked.wait()

    (thread := threading.Thread(target=hold)).start()
    began.wait()
    try:
        assert "was forked while" in in_child(empty.count)
    finally:
        forked.set()
        thread.join()
    assert in_child(empty.count) == 0

"""Recall while the kinds of record change, and the merges that keep it up."""

import threading

import numpy as np
import pytest

from lookalike_core.errors import UnavailableError
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging import merge_policy

KINDS = {"wide": {}, "other": {"offset": 3}, "tight": {"radius": 0.02, "offset": 3}}


def reported(own):
    with own.collection.store.read() as reader:
        return merge_policy.measured_recall(reader)


@pytest.mark.parametrize("order", ["tight wide other", "wide tight other", "other wide tight"])
def test_recall_holds_at_every_moment(own, order):
    own.declare("mine", 512, code="float32")
    kinds = []
    for name, count in zip(order.split(), (4_000, 1_500, 900), strict=True):
        kinds.append(own.kind(512, **KINDS[name]))
        own.add(mine=kinds[-1](count))
        assert min(own.recall(make(15)) for make in kinds) >= 0.97, f"{name}, unmerged"
        own.merge()
        assert min(own.recall(make(15)) for make in kinds) >= 0.97, f"{name}, merged"
        assert reported(own) >= 0.97


def test_a_new_kind_retrains_the_index_and_more_of_the_same_does_not(own):
    own.declare("mine", 1_024)
    first = own.kind(1_024, radius=0.1, offset=1)
    own.add(mine=first(4_000))
    own.merge()
    own.add(mine=first(500))
    assert own.merge()["mine"].trained_size == 4_000
    own.add(mine=own.kind(1_024, radius=0.1, offset=1)(1_500))
    assert own.merge()["mine"].trained_size == 6_000


def test_the_index_tries_harder_where_it_measures_a_low_recall(own):
    """Noise has no clusters."""
    own.declare("mine", 48)
    noise = np.random.default_rng(0).standard_normal((20_100, 48), np.float32)
    own.add(mine=noise[100:])
    assert reported(own) is None
    file = own.merge()["mine"]
    assert file.needs.probes > file.lists / 3
    assert reported(own) == pytest.approx(own.recall(noise[:100]), abs=0.02)
    assert own.recall(noise[:100]) >= 0.97


def test_a_failed_merge_is_tried_again_without_another_write(tmp_path, monkeypatch, caplog):
    tries, succeeded = [], threading.Event()

    def merge(folder, background):
        tries.append(folder)
        if len(tries) < 2:
            raise UnavailableError("the disk is full")
        succeeded.set()

    monkeypatch.setattr(merge_policy, "merge", merge)
    store = Collection.create(tmp_path / "index", features=()).store
    merge_policy.BackgroundMerges(store).request()
    assert succeeded.wait(60)
    assert tries == [store.folder] * 2
    assert caplog.text.count("the disk is full") == 1


def test_vectors_far_beyond_those_of_the_training_are_still_found(own):
    own.declare("mine", 64, distance="euclidean")
    make = own.kind(64)
    own.add(mine=make(12_000))
    own.merge()
    own.add(mine=np.concatenate([make(110), far := 1e9 * make(3)]))
    assert own.merge()["mine"].size == 12_113
    assert own.recall(make(15)) >= 0.97
    assert own.recall(far, k=1) == 1

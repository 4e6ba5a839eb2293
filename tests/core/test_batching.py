from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Event

import pytest

from lookalike.v1.crop_pb2 import CropOptions
from lookalike.v1.search_pb2 import BatchSearchRequest
from lookalike_client import CallError, search_request, stored
from lookalike_core.batching import Batcher
from lookalike_server import memory
from lookalike_server.service import Service


def test_waiting_items_share_a_batch_and_batches_do_not_overlap():
    batcher, running, sizes = Batcher(longest_wait=60), [], []

    def work(items):
        running.append(items)
        Event().wait(0.005)
        sizes.append((len(items), len(running)))
        running.remove(items)
        return [-item for item in items]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda item: batcher.run(item, work), range(64))) == [
            -item for item in range(64)
        ]
    assert (sum(size for size, _ in sizes), {at_once for _, at_once in sizes}) == (64, {1})
    assert len(sizes) < 64


def test_a_long_job_holds_up_no_others():
    batcher, started, other_done = Batcher(longest_wait=0.01), Event(), Event()

    def long(items):
        started.set()
        return [other_done.wait(60)]

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(batcher.run, 0, long)
        started.wait()
        assert batcher.run(5, list) == 5
        other_done.set()
        assert first.result()


def test_concurrent_searches_get_their_own_hits_and_errors(client):
    def ask(id):
        try:
            return client.search(stored(id), k=2, crop=["1:1"])
        except CallError as error:
            return str(error)

    ids = ["coffee", "nobody", "rocket", "chelsea"] * 20
    alone = {id: ask(id) for id in set(ids)}
    with ThreadPoolExecutor(16) as pool:
        for id, reply in zip(ids, pool.map(ask, ids), strict=True):
            if id == "nobody":
                assert reply == alone[id]
            else:
                assert [(hit.id, hit.crops) for hit in reply.hits] == [
                    (hit.id, hit.crops) for hit in alone[id].hits
                ]
                assert reply.hits[0].distance == pytest.approx(alone[id].hits[0].distance, abs=1e-5)


def test_a_batch_of_large_records_is_charged_to_none_of_its_callers(collection, monkeypatch):
    for record in collection.page().records:
        collection.update_metadata(record.id, {"note": "x" * 60_000})
    service, request = Service(collection), search_request(stored("coffee"), k=4)
    # Each search finds itself first in a batch of twenty.
    monkeypatch.setattr(Batcher, "run", lambda _, item, work, gather: work([item] * 20)[0])
    account, context = memory.Account(memory.Budget(0)), copy_context()
    context.run(memory.current.set, account)
    assert len(context.run(service.search, request).hits) == 4
    assert account.size < 2**20


def test_a_batch_does_not_search_for_what_it_cannot_crop(collection, monkeypatch):
    asked, run_many = [], collection.run_many
    monkeypatch.setattr(collection, "run_many", lambda queries: asked.extend(queries) or run_many(queries))
    wrong, right = (search_request(stored("coffee"), crop=CropOptions(threshold=one)) for one in (9, 0.5))
    results = Service(collection).batch_search(BatchSearchRequest(searches=[wrong, right])).results
    assert "the threshold" in results[0].error.message
    assert results[1].response.hits[0].crops
    assert len(asked) == 1

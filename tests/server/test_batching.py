from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from lookalike_client import CallError, stored
from lookalike_server.calls.batching import Batcher


def test_waiting_items_share_a_batch_and_batches_do_not_overlap():
    batcher, running, sizes = Batcher(patience=60), [], []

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
    batcher, started, other_done = Batcher(patience=0.01), Event(), Event()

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

"""One budget for a server's memory, and streams that hold nobody up."""

import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import grpc
import numpy as np
import psutil
import pytest
import zstandard

from lookalike.v1.service_pb2_grpc import LookalikeStub
from lookalike_client import (
    CallError,
    Client,
    CollageOptions,
    CropOptions,
    MaskOptions,
    search_request,
    stored,
    upsert_request,
)
from lookalike_core.errors import ExhaustedError
from lookalike_core.memory import MEGABYTE, Residents
from lookalike_indexer.search import machine
from lookalike_server import allocator, memory, quotas
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.hosting import admission
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import Server
from lookalike_server.memory import Budget
from lookalike_server.messages import searches
from lookalike_server.service import Service
from lookalike_vision import network
from lookalike_vision.encoding import encode
from tests.fixtures.pictures import picture
from tests.fixtures.servers import running

NOISE = encode(np.random.default_rng(0).integers(0, 255, (600, 600, 3), np.uint8), "png")
MANY_CROPS = CropOptions(shapes=[{"size": {"width": 600, "height": 600}}] * 30, format="FORMAT_PNG")


@pytest.fixture
def small(empty, wait_until):
    """A client of a server with a budget of 64 MB, all of which must be free again in the end."""
    gate = Gate(Service(empty), budget=Budget(64 * MEGABYTE))
    with Server(gate, "127.0.0.1:0") as server, Client(server.address) as client:
        yield client
        wait_until(lambda: (gate.budget.held, gate.budget.working) == (0, 0))


@pytest.mark.parametrize(
    "call",
    [
        lambda client: client.search(encode(np.zeros((4_000, 4_000, 3), np.uint8), "png")),
        lambda client: client.search(bytes(10 * MEGABYTE)),
        lambda client: client.crop(NOISE, MANY_CROPS),
        lambda client: client.saliency(
            encode(np.zeros((2_000, 2_000, 3), np.uint8), "jpeg"), format="png", overlay=True
        ),
        lambda client: client.collage(
            [NOISE], CollageOptions(width=2_000, height=2_000, format="FORMAT_PNG")
        ),
        lambda client: client.batch_search([search_request(stored("long"))] * 400),
    ],
    ids=["decoding", "request", "reply", "drawing", "canvas", "metadata"],
)
def test_what_does_not_fit_is_refused_and_small_searches_go_on(small, call):
    for id in ("long", "longer"):
        small.upsert(picture(0), id=id, metadata={"text": "lorem ipsum " * 5_000})
    with pytest.raises(CallError, match="memory") as refusal:
        call(small)
    assert refusal.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert len(small.search(picture(0)).hits) == 2


def test_a_cut_out_may_be_larger_than_a_new_background(empty):
    image = encode(np.zeros((3_000, 3_000, 3), np.uint8), "jpeg")
    gate = Gate(Service(empty), budget=Budget(512 * MEGABYTE))
    with Server(gate, "127.0.0.1:0") as server, Client(server.address) as client:
        assert client.mask(image, MaskOptions(outputs=["OUTPUT_CUTOUT"])).images[0].width == 3_000
        with pytest.raises(CallError, match="memory for pictures"):
            client.mask(image, MaskOptions(outputs=["OUTPUT_BLUR"]))


def test_large_collages_that_fit_only_one_by_one_take_turns(empty):
    canvas = CollageOptions(width=3_000, height=3_000, format="FORMAT_JPEG")
    gate = Gate(Service(empty), budget=Budget(512 * MEGABYTE))
    with (
        Server(gate, "127.0.0.1:0") as server,
        Client(server.address) as client,
        ThreadPoolExecutor(4) as pool,
    ):
        widths = pool.map(lambda seed: client.collage([picture(seed)], canvas).image.width, range(4))
        assert list(widths) == [3_000] * 4


def test_a_stream_may_carry_more_than_the_budget(small):
    replies = small.upsert_many(upsert_request(NOISE, id=str(n), discard_image=True) for n in range(30))
    assert [reply.created for reply in replies] == [True] * 30


def test_a_crop_s_reply_has_the_limit_of_any_reply(client, monkeypatch):
    monkeypatch.setattr(quotas, "REPLY_BYTES", 5 * MEGABYTE)
    with pytest.raises(CallError, match="the reply would pass"):
        client.crop(NOISE, MANY_CROPS)


def test_a_batch_is_refused_before_its_records_pass_the_limit_of_a_reply(client, monkeypatch):
    client.upsert(picture(0), metadata={"text": "lorem ipsum " * 5_000})
    monkeypatch.setattr(quotas, "REPLY_BYTES", MEGABYTE)
    monkeypatch.setattr(searches, "response", lambda *_: pytest.fail("every record was loaded"))
    with pytest.raises(CallError, match="the reply would pass"):
        client.batch_search([search_request(stored("coffee"))] * 100)


def test_work_waits_for_its_share_and_never_passes_the_budget():
    budget, seen = Budget(100 * MEGABYTE), []

    def work(size):
        with budget.reserve(size), budget.reserve(size):  # The inner one must not wait for the outer.
            seen.append(budget.working)
            threading.Event().wait(0.005)

    sizes = np.random.default_rng(0).integers(2 * MEGABYTE, budget.work, 60).tolist()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, sizes))
    assert (len(seen), budget.working) == (60, 0)
    assert max(sizes) <= max(seen) <= budget.work


@pytest.mark.parametrize("sent", [[], [upsert_request(b"junk")]], ids=["silent", "answered"])
def test_idle_streams_block_no_write_and_give_way_to_a_new_stream(
    sent, listen, empty, wait_until, monkeypatch
):
    monkeypatch.setattr(admission, "STALLED_SECONDS", 0.05)
    (address, gate), done = listen(empty), threading.Event()
    with grpc.insecure_channel(address) as channel, Client(address) as client:
        idle = [
            LookalikeStub(channel).UpsertStream(chain(sent, iter(done.wait, True)))
            for _ in range(quotas.STREAMS)
        ]
        try:
            wait_until(lambda: gate.admission.in_flight["streams"] == quotas.STREAMS)
            assert all(next(call).error.message for call in idle if sent)
            assert client.upsert(picture(0)).created and client.palette(picture(0)).swatches
            done.wait(0.1)
            assert [reply.created for reply in client.upsert_many([upsert_request(picture(1))])] == [True]
            wait_until(lambda: sum(call.done() for call in idle) == 1)
        finally:
            done.set()


def test_an_unread_stream_gives_up_its_memory_when_that_is_needed():
    budget, places, cancelled = Budget(64 * MEGABYTE), admission.Admission(), []
    stalled, needy = (memory.Account(budget, places.free_memory) for _ in range(2))
    places.enter(
        admission.Slot("streams", stalled, lambda: cancelled.append(stalled.close()), waiting_since=1)
    )
    stalled.hold(budget.messages)
    with pytest.raises(ExhaustedError, match="try again"):
        needy.hold(budget.messages)
    needy.hold(budget.messages)
    assert len(cancelled) == 1


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/pod/box", {"pod/memory.max": "300000000", "pod/box/memory.max": "max"}),
        ("0::/", {"memory.max": "300000000\n"}),
        ("4:memory:/docker/1a", {"memory/memory.limit_in_bytes": "300000000"}),
    ],
)
def test_the_budget_follows_the_container_s_limit(line, files, tmp_path):
    limits = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": f"2:cpu:/\n{line}\n", **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.memory_limit(tmp_path) == 300_000_000


def test_what_stays_loaded_shrinks_the_shares_of_calls_until_it_is_freed():
    residents = Residents()
    budget, same = Budget.within(2_048 * MEGABYTE, residents), Budget.within(1_448 * MEGABYTE)
    before = budget.work, budget.messages
    shipped = residents.lease(200 * MEGABYTE, "the shipped models")
    assert (budget.work, budget.messages) == before
    large = residents.lease(600 * MEGABYTE, "a large model")
    assert budget.messages == same.messages and budget.work <= same.work
    with pytest.raises(ExhaustedError, match="memory for pictures"), budget.reserve(before[0]):
        pass
    with pytest.raises(ExhaustedError, match=r"load another: .* --memory"):
        residents.lease(900 * MEGABYTE, "another")
    del shipped, large
    assert (budget.work, budget.messages, residents.size) == (*before, 0)


def test_the_model_used_longest_ago_makes_room_and_one_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(network, "residents", residents := Residents())
    loaded, open_session = [], network.open_session
    monkeypatch.setattr(
        network, "open_session", lambda path, *rest: loaded.append(path.stem) or open_session(path, *rest)
    )
    residents.limit = 40 * MEGABYTE  # Two of the small ones.

    def use(name):  # No other test asks for three threads, so none has loaded it.
        return network.Network(network.SHIPPED_WEIGHTS / f"{name}.onnx", threads=3).inputs

    for name in ("words", "relations", "words", "subject", "words", "relations"):
        assert use(name) and 0 < residents.size <= residents.limit
    with pytest.raises(ExhaustedError, match="the model subject_backbone"):
        use("subject_backbone")
    assert use("words") and loaded == ["words", "relations", "subject", "relations"]


def test_sizes_are_read_as_containers_write_them():
    assert {memory.parse_size(text) for text in ("2g", "2GB", "2 GiB", "2048Mi")} == {2**31}


def test_the_budget_shrinks_by_what_a_helper_process_takes():
    budget = Budget(2_000 * MEGABYTE)
    others = [child.pid for child in psutil.Process().children()]
    before, code = budget.size, "held = b'1' * 200 * 2**20; print(flush=True); input()"
    with running([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as helper:
        helper.stdout.readline()
        budget.measure_helpers(but=others)
        assert 160 <= (before - budget.size) / MEGABYTE < 200
    budget.measure_helpers(but=others)
    assert budget.size == before


def test_a_small_server_does_not_keep_the_activations_of_a_large_input(monkeypatch):
    monkeypatch.setattr(network.residents, "limit", 1_600 * MEGABYTE)
    matting, process = network.open_session(network.SHIPPED_WEIGHTS / "matting.onnx"), psutil.Process()
    planes = np.ones((1, 5, 1_600, 1_600), np.float32)
    before = process.memory_info().rss
    matting.run(None, {"planes": planes})
    allocator.release_freed()
    assert process.memory_info().rss - before < planes.nbytes


def test_a_compressed_result_takes_no_more_than_the_cache_counts():
    cache = ResultCache()
    tracemalloc.start()
    try:
        cache.get_bytes("alpha", lambda: zstandard.compress(bytes(20 * MEGABYTE)))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < MEGABYTE
    assert zstandard.decompress(cache.get_bytes("alpha", bytes)) == bytes(20 * MEGABYTE)

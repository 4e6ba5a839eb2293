"""Work stops when nobody waits for it, and one kind of work leaves room for the others."""

import threading
import time
from contextlib import ExitStack

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from lookalike.v1 import collage_pb2, mask_pb2, records_pb2, search_pb2
from lookalike.v1.service_pb2_grpc import LookalikeStub
from lookalike_client import CropOptions, search_request, stored, upsert_request
from lookalike_core import threads
from lookalike_indexer.collection import Collection
from lookalike_indexer.storage.reader import Reader
from lookalike_server.enrichment.crops import Cropper
from lookalike_server.enrichment.masks import Masker
from lookalike_server.enrichment.pictures import IndexedPicture
from lookalike_server.hosting.admission import LANES
from lookalike_server.service import Service
from tests.fixtures.pictures import picture

BY_ID = stored("0")


@pytest.fixture
def connect(listen):
    """Gives a stub with stock settings, its channel and the server's calls in flight."""
    with ExitStack() as running:

        def start(collection):
            address, gate = listen(collection)
            channel = running.enter_context(grpc.insecure_channel(address))
            return LookalikeStub(channel), channel, gate.admission.in_flight

        yield start


@pytest.fixture
def stall(monkeypatch):
    """Makes a step of the work last until its caller has gone, or until ``released``. Lists each start."""

    def patch(owner, name, released=None):
        original, starts = getattr(owner, name), []

        def stalled(*arguments, **options):
            starts.append(name)
            while threads.is_wanted.get()() and not (released and released.is_set()):
                time.sleep(0.01)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, stalled)
        return starts

    return patch


VECTOR = {"color": range(160)}
LONG_CALLS = {
    "masks": ("Search", search_request(BY_ID, k=500, mask=True), Masker, "mask"),
    "stream": ("SearchStream", search_request(BY_ID, k=500, crop=["1:1"]), Cropper, "fill"),
    "scan": ("Search", search_request(VECTOR, exact=True), Reader, "scan"),
    "batch": (
        "BatchSearch",
        search_pb2.BatchSearchRequest(searches=[search_request(BY_ID)] * 500),
        Reader,
        "row_of",
    ),
    "filter": (
        "Count",
        records_pb2.CountRequest(filter={"where": "n = " + ",".join(map(str, range(500)))}),
        Reader,
        "rows_in",
    ),
    "collage": (
        "Collage",
        collage_pb2.CollageRequest(sources=[BY_ID] * 500, options={"width": 900, "height": 900}),
        IndexedPicture,
        "data",
    ),
    "duplicates": ("Duplicates", records_pb2.DuplicatesRequest(), Reader, "codes"),
    "uploads": ("UpsertStream", [upsert_request(picture(0))] * 500, Collection, "describe"),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_work_stops_when_its_call_is_cancelled(name, merged, connect, stall, wait_until, caplog):
    method, request, *step = LONG_CALLS[name]
    stub, _, in_flight = connect(Collection(merged))
    starts = stall(*step)
    invoke = getattr(stub, method)
    call = getattr(invoke, "future", invoke)(iter(request) if isinstance(request, list) else request)
    wait_until(lambda: starts)
    call.cancel()
    wait_until(lambda: not any(in_flight.values()))
    assert len(starts) <= threads.CORES
    assert caplog.messages == []


def test_work_stops_at_its_deadline(collection, connect, stall, wait_until):
    stub, _, in_flight = connect(collection)
    stub.Search(request := search_request(stored("coffee"), crop=["1:1"]))
    starts = stall(Cropper, "fill")
    for seconds in (0.5, 2, 8, 32):  # On busy cores, a short deadline passes before the work begins.
        with pytest.raises(grpc.RpcError) as failure:
            stub.Search(request, timeout=seconds)
        wait_until(lambda: not any(in_flight.values()))
        if starts:
            break
    assert (failure.value.code(), len(starts)) == (grpc.StatusCode.DEADLINE_EXCEEDED, 1)


def test_full_lanes_refuse_more_and_starve_no_other(collection, photos, connect, stall, wait_until):
    stub, channel, in_flight = connect(collection)
    calls = []

    def fill(lane, method, request):
        calls.extend(method.future(request) for _ in range(LANES[lane]))
        wait_until(lambda: in_flight[lane] == LANES[lane])
        assert method.future(request, timeout=60).code() == grpc.StatusCode.RESOURCE_EXHAUSTED

    stall(Masker, "mask", released := threading.Event())
    stall(Collection, "describe", released)
    stall(Collection, "count", released)
    try:
        fill("slow", stub.Mask, mask_pb2.MaskRequest(source=stored("coffee")))
        assert stub.Delete(records_pb2.DeleteRequest(ids=["chelsea"]), timeout=60).deleted == 1
        fill("writing", stub.Upsert, upsert_request(picture(0), discard_image=True))
        [hit] = stub.Search(search_request(photos / "rocket.jpg", k=1, crop=["1:1"]), timeout=60).hits
        assert (hit.id, len(hit.crops)) == ("rocket", 1)
        fill("quick", stub.Count, records_pb2.CountRequest())
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
        assert health.status == health.SERVING
    finally:
        released.set()
    assert {call.code() for call in calls} == {grpc.StatusCode.OK}


@pytest.mark.parametrize(
    ("options", "has_scenes", "lane"),
    [
        ({"k": 100, "crop": ["1:1", "16:9"]}, True, "quick"),
        ({"crop": ["1:1"]}, False, "slow"),
        ({"crop": CropOptions(format="FORMAT_JPEG")}, True, "slow"),
        ({"k": 1_000, "crop": ["1:1", "16:9"]}, True, "slow"),
        ({"collage": (900, 900)}, True, "quick"),
        ({"collage": (900, 900), "k": 100}, True, "slow"),
        ({"exact": True}, True, "slow"),
    ],
)
def test_only_cheap_searches_take_the_quick_lane(options, has_scenes, lane, collection, empty):
    service = Service(collection if has_scenes else empty)
    request = search_request(BY_ID, **options)
    assert service.is_quick(request) == (lane == "quick")

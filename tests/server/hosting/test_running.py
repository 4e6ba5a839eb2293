"""A running server: its metrics, its logs, what it keeps to itself, and how it stops."""

import io
import json
import logging
import queue
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from PIL import ExifTags, Image

from lookalike_client import (
    CallError,
    Client,
    CollageOptions,
    CropOptions,
    MaskOptions,
    UnreachableError,
    stored,
    upsert_request,
)
from lookalike_indexer.collection import Collection
from lookalike_server.hosting import monitoring
from lookalike_server.hosting.rpc import API, DRAIN_SECONDS
from tests.fixtures.pictures import picture

KEY, SECRET = "the-server's-key-0123456789", "what-a-caller-sent-0123456789"


def test_metrics_and_logs_tell_of_each_call_and_hold_nothing_that_was_sent(serve, empty, tmp_path):
    options = "--index", empty.folder, "--metrics", "127.0.0.1:0", "--log-level", "debug"
    served = serve(*options, environment={"LOOKALIKE_WRITE_KEYS": KEY})
    address = served.address
    with Client(address, api_key=KEY) as client, Client(address, api_key=SECRET) as stranger:
        client.upsert(picture(0), id=SECRET, metadata={SECRET: SECRET})
        client.search(picture(0), mask=True)
        client.search(text=SECRET)
        for call in (lambda: client.get(SECRET * 2), lambda: client.count(where=SECRET), stranger.info):
            with pytest.raises(CallError):
                call()
    with grpc.insecure_channel(address) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary(f"/{API.full_name}/Get")(b"\xff", metadata=[("authorization", f"Bearer {KEY}")])
    expected = {
        ("Upsert", "OK"): 1,
        ("Search", "OK"): 2,
        ("Get", "NOT_FOUND"): 1,
        ("Get", "INVALID_ARGUMENT"): 1,
        ("Count", "INVALID_ARGUMENT"): 1,
        ("Info", "UNAUTHENTICATED"): 1,
    }

    metrics = served.metrics()
    counts = {key[:0:-1]: count for key, count in metrics.items() if key[0] == "lookalike_call_seconds_count"}
    assert counts == expected
    assert (("lookalike_records",) in metrics, metrics["lookalike_calls_in_flight", "slow"]) == (False, 0)
    if (maps := Path(f"/proc/{served.process.pid}/maps")).exists():
        assert "libtorch" not in maps.read_text()  # Its OpenMP would clash with that of FAISS.

    served.process.terminate()
    assert served.process.wait(60) == 0
    log = (tmp_path / "log").read_text()
    *calls, last = map(json.loads, log.splitlines())
    assert Counter((line["method"], line["code"]) for line in calls) == expected
    assert all({"timestamp", "level", "seconds"} < line.keys() for line in calls)
    assert last["message"] == "draining"
    assert "0123456789" not in f"{log}{metrics}{served.addresses}"


def test_a_bug_shows_its_place_in_the_log_and_nothing_to_the_caller(client, monkeypatch, capfd):
    def fail(*_):
        raise KeyError(SECRET)

    monkeypatch.setattr(Collection, "get", fail)
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr("threading.excepthook", None)
    monitoring.log_as_json("warning")
    with pytest.raises(CallError) as failure:
        client.get("coffee")
    logging.getLogger("some library").error("it failed on %s", SECRET, exc_info=KeyError(SECRET))
    logging.captureWarnings(False)
    assert (failure.value.code, str(failure.value)) == (
        grpc.StatusCode.INTERNAL,
        "an internal error: the server's log says where",
    )
    log = capfd.readouterr().err
    own, library = map(json.loads, log.splitlines())
    assert (own["type"], own["at"].partition(":")[0], library["type"]) == (
        "KeyError",
        "records.py",
        "KeyError",
    )
    assert SECRET not in log and "Traceback" not in log


@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
def test_no_reply_holds_gps_tags(client, format):
    exif, file = Image.Exif(), io.BytesIO()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(
        {ExifTags.GPS.GPSLatitude: (51.0, 30.0, 2.0), ExifTags.GPS.GPSMapDatum: SECRET}
    )
    Image.open(io.BytesIO(picture(0))).save(file, format, exif=exif.tobytes())
    assert SECRET.encode() in file.getvalue()
    client.upsert(file.getvalue(), id="placed")
    assert set(client.get("placed").record.metadata) == {"width", "height", "bytes", "orientation"}

    asked = {"format": f"FORMAT_{format.upper()}"}
    for source in (file.getvalue(), stored("placed")):
        for image in (
            client.crop(source, CropOptions(method="METHOD_CENTER", **asked)).crops[0].image,  # All of it.
            client.mask(source, MaskOptions(outputs=["OUTPUT_GREY"], **asked)).images[0],
            client.saliency(source, format=format, overlay=True).image,
            client.collage([source], CollageOptions(width=96, height=64, **asked)).image,
        ):
            assert SECRET.encode() not in image.data
            assert not Image.open(io.BytesIO(image.data)).getexif()


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0


def test_sigterm_lets_a_running_call_finish_and_ends_every_worker(serve, empty, wait_until):
    served, uploads = serve("--index", empty.folder, "--workers", 2), queue.SimpleQueue()
    with Client(address := served.address) as client:
        replies = client.upsert_many(iter(uploads.get, None))
        uploads.put(upsert_request(picture(0), id="before"))
        assert next(replies).id == "before"
        served.process.terminate()
        wait_until(lambda: not is_listening(address))
        assert served.process.poll() is None
        uploads.put(upsert_request(picture(1), id="during"))
        uploads.put(None)
        assert [reply.id for reply in replies] == ["during"]
    assert (served.process.wait(60), empty.count()) == (0, 2)


def test_sigterm_reaches_every_health_watch_and_none_holds_the_server(serve, empty):
    served = serve("--index", empty.folder, "--workers", 2)
    own_connection = [("grpc.use_local_subchannel_pool", 1)]
    channels = [grpc.insecure_channel(served.address, own_connection) for _ in range(8)]
    watches = [
        health_pb2_grpc.HealthStub(one).Watch(health_pb2.HealthCheckRequest(), timeout=60) for one in channels
    ]
    assert {next(watch).status for watch in watches} == {health_pb2.HealthCheckResponse.SERVING}
    served.process.terminate()
    assert {next(watch).status for watch in watches} == {health_pb2.HealthCheckResponse.NOT_SERVING}
    assert served.process.wait(DRAIN_SECONDS - 2) == 0


def test_one_client_s_concurrent_calls_use_many_connections(listen, empty, monkeypatch):
    together, address = threading.Barrier(8, timeout=60), listen(empty)[0]
    monkeypatch.setattr(Collection, "count", lambda *_: together.wait())
    with Client(address) as client, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: client.count(), range(8)))
        peers = [one.raddr.port for one in psutil.Process().net_connections() if one.raddr]
    assert peers.count(int(address.rpartition(":")[2])) == 8


def test_a_dead_worker_is_replaced(serve, empty, wait_until, tmp_path):
    server = psutil.Process(serve("--index", empty.folder, "--workers", 2).process.pid)

    def workers():
        alive = (child for child in server.children() if child.status() != psutil.STATUS_ZOMBIE)
        return {child for child in alive if "--multiprocessing-fork" in child.cmdline()}

    wait_until(workers)
    [first] = workers()
    first.kill()
    wait_until(lambda: "replacing a worker" in (tmp_path / "log").read_text())
    wait_until(lambda: workers() - {first})


def test_the_client_repeats_reads_and_never_a_write():
    tries = Counter()

    class Failing(grpc.GenericRpcHandler):
        def service(self, details):
            tries[name := details.method.rpartition("/")[2]] += 1
            if name == "Info" and tries[name] == 2:
                return grpc.unary_unary_rpc_method_handler(lambda *_: b"\x08\x07")
            code = grpc.StatusCode.RESOURCE_EXHAUSTED if name == "Count" else grpc.StatusCode.UNAVAILABLE
            return grpc.stream_unary_rpc_method_handler(lambda _, context: context.abort(code, "not now"))

    server = grpc.server(ThreadPoolExecutor(), [Failing()])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    with Client(address) as client:
        assert client.info().count == 7
        with pytest.raises(CallError, match="not now"):
            client.count()
        for call in (
            lambda: client.search(bytes(2**22)),  # Far more than gRPC keeps for another try by default.
            lambda: client.upsert(b""),
            lambda: list(client.upsert_many([upsert_request(b"")])),
            lambda: client.update_metadata("a"),
            lambda: client.delete("a"),
        ):
            with pytest.raises(UnreachableError, match="not now"):
                call()
    server.stop(None)
    assert tries == Counter(Info=2, Count=1, Search=3, Upsert=1, UpsertStream=1, UpdateMetadata=1, Delete=1)

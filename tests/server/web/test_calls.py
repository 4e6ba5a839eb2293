import base64
import http.client
import json
import threading
import time

import pytest

from lookalike.v1.records_pb2 import DuplicateGroup
from lookalike_core import threads
from lookalike_core.errors import AbandonedError, UnavailableError
from lookalike_server.hosting import admission
from lookalike_server.hosting.access import Keys
from lookalike_server.service import Service
from lookalike_server.web import calls, requests

KEY = "a-key-for-reading-only"


def test_a_search_gives_what_grpc_gives(site, client, photos):
    image = (photos / "coffee.jpg").read_bytes()
    status, reply = site.call("Search", {"examples": [{"image": base64.b64encode(image).decode()}], "k": 4})
    assert status == 200
    expected = [(hit.id, hit.distance) for hit in client.search(image, k=4).hits]
    assert [(hit["id"], hit["distance"]) for hit in reply["hits"]] == expected
    assert expected[0] == ("coffee", 0)


def test_each_picture_of_a_request_arrives_in_its_place(site, photos):
    cup, cat = ((photos / name).read_bytes() for name in ("coffee.jpg", "chelsea.jpg"))
    spellings = base64.b64encode(cup), base64.urlsafe_b64encode(cat).rstrip(b"="), base64.b64encode(cat)
    searches = [{"examples": [{"image": text.decode()}], "k": 1} for text in spellings]
    results = site.call("BatchSearch", {"searches": searches})[1]["results"]
    assert [one["response"]["hits"][0]["id"] for one in results] == ["coffee", "chelsea", "chelsea"]
    picture = {"image": spellings[0].decode()}
    for wrong in (
        {"source": [picture]},
        {"source": {**picture, "id": "coffee"}},
        {"source": {"image": 5}},
        picture,
    ):
        assert site.call("Palette", wrong)[0] == 400, wrong


def test_a_stream_is_a_line_for_each_message(site):
    status, *lines = site.call("SearchStream", {"examples": [{"id": "motorcycle_left"}], "k": 3})
    assert (status, len(lines), lines[0]["hit"]["id"]) == (200, 3, "motorcycle_right")
    assert site.call("SearchStream", {"examples": [{"id": "nobody"}]})[0] == 404
    assert site.call("Duplicates", {"filter": {"where": "width < 0"}}) == (200,)


def test_a_stream_that_fails_ends_with_its_error(site, monkeypatch):
    def failing(self, _):
        yield DuplicateGroup(reason="first")
        raise UnavailableError("the disk went")

    monkeypatch.setattr(Service, "duplicates", failing)
    _, first, last = site.call("Duplicates")
    assert (first["reason"], last) == ("first", {"error": {"code": 9, "message": "the disk went"}})


@pytest.mark.parametrize("method", ["Upsert", "UpsertStream", "Delete", "UpdateMetadata", "WarmUp", "info"])
def test_only_methods_that_read_are_offered(site, collection, method):
    assert site.call(method, {"ids": ["coffee"]})[0] == 404
    assert collection.count() == 6


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"\xff\xfe",
        b'{"text": "\xff"}',
        b'{"text": "\\ud800"}',
        b'{"unknown": 1}',
        b'{"k": -1}',
        b'{"k": 1e999}',
        b'{"text": "a", "k": 10001}',
        b'{"examples": [3]}',
        b'{"examples": [{"image": 3}]}',
        b'{"crop": {"format": []}}',
        b'{"filter":' + b'{"all":{"filters":[' * 5_000 + b"]}}" * 5_000 + b"}",
        b'{"examples":[' + b"{}," * calls.BODY_VALUES + b"{}]}",
    ],
    ids=lambda body: ascii(body[:30]),
)
def test_wrong_requests_are_told_so(site, body):
    status, reply = site.call("Search", body)
    assert (status, reply["error"]["code"]) == (400, 3)


def test_a_large_body_is_refused_unread(site, monkeypatch):
    assert site.call("Info", b"", content_length=str(requests.BODY_BYTES + 1))[0] == 429
    monkeypatch.setattr(requests, "BODY_BYTES", 10)
    assert site.send("/api/Info", iter([b" " * 11]), content_type="application/json").status == 429


def test_keys_are_checked_before_the_body_is_read(start):
    site = start(Keys(read=[KEY]))
    assert site.call("Info", b"", content_length="1000")[0] == 401
    assert site.call("Duplicates", authorization=f"Bearer {KEY}x")[0] == 401
    assert site.call("Info", authorization=f"Bearer {KEY}")[1]["count"] == "6"
    assert site.send("/").status == 200


def test_calls_share_the_lanes_and_metrics(site, monkeypatch):
    monkeypatch.setitem(admission.LANES, "slow", 0)
    assert site.call("Palette", {"source": {"id": "coffee"}})[0] == 429
    assert site.send("/thumbnail?id=coffee&width=9").status == 429
    assert site.call("Count")[0] == 200
    counted = site.gate.monitor.registry.get_sample_value
    assert counted("lookalike_call_seconds_count", {"method": "Count", "code": "OK"}) == 1


def test_work_stops_when_its_caller_goes(site, monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def endless(self, _):
        started.set()
        try:
            for _ in range(6_000):
                threads.stop_if_abandoned()
                time.sleep(0.01)
        except AbandonedError:
            stopped.set()
            raise

    monkeypatch.setattr(Service, "count", endless)
    connection = http.client.HTTPConnection(site.address)
    connection.request("POST", "/api/Count", json.dumps({}), {"content-type": "application/json"})
    assert started.wait(60)
    assert not stopped.wait(0.05)
    connection.close()
    assert stopped.wait(60)

import base64
import builtins
import io
import os
import shutil

import httpx
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_server.hosting import admission
from lookalike_server.hosting.access import Grant, Keys
from lookalike_server.memory import Budget

KEY = "a-key-of-16-or-more"
SHOP = "https://shop.example"


@pytest.mark.parametrize(("keys", "told"), [(None, "has no keys"), (Keys(read=[KEY]), "may only read")])
def test_writes_need_a_write_key(start, local, photos, keys, told):
    http, before = start(keys, KEY), [one.to_dict() for one in local.records()]
    picture = {"image": base64.b64encode((photos / "coffee.jpg").read_bytes()).decode()}
    for name, fields in {
        "upsert": {"picture": picture},
        "upsert_many": {"ids": ["new"], "pictures": [picture]},
        "update": {"where": "width > 0", "set": {"a": 1}},
        "update_metadata": {"id": "coffee", "set": {"a": 1}},
        "delete": {"ids": ["coffee"]},
        "add_feature": {"name": "mine", "length": 2},
        "create_collection": {"name": "more"},
        "drop_collection": {"name": "photos"},
    }.items():
        status, message = http.refusal(name, **fields)
        assert (status, told in message) == (403, True), name
    assert [one.to_dict() for one in local.records()] == before
    assert http.call("collections")["result"] == {"photos": 6}


def test_a_key_reaches_only_its_collections(start, photos):
    (keys := Keys()).add(KEY, Grant(may_write=True, collections=frozenset({"mine"})))
    http = start(keys, KEY)
    http.call("create_collection", name="mine", features="color")
    assert http.refusal("create_collection", name="mine")[0] == 409
    http.post("/v1/upsert", data={"id": "cup"}, files={"picture": (photos / "coffee.jpg").read_bytes()})
    [record] = http.call("records")["result"]
    for name in ("count", "records", "search"):
        reply = http.post(
            f"/v1/{name}?collection=photos", json={"text": "coffee"} if name == "search" else {}
        )
        assert reply.status_code == 404
    del http.headers["authorization"]
    assert http.refusal("count")[0] == 401
    assert http.get(record["thumbnail"]).status_code == 200
    assert http.get(record["thumbnail"].replace("mine", "photos")).status_code == 403


def test_no_text_in_any_parameter_makes_the_server_touch_a_file(http, photos, tmp_path, monkeypatch):
    """It tries each parameter that the description lists, so it covers new calls too."""
    file = str(shutil.copy(photos / "coffee.jpg", tmp_path / "private.jpg"))
    touched = []
    for module, name in ((os, "stat"), (os, "open"), (io, "open"), (builtins, "open")):
        real = getattr(module, name)
        spy = lambda path, *more, real=real, **named: touched.append(path) or real(path, *more, **named)  # noqa: E731
        monkeypatch.setattr(module, name, spy)
    schemas = http.get("/openapi.json").json()["components"]["schemas"]
    usable = {"picture": {"id": "nobody"}, "pictures": [{"id": "nobody"}], "labels": ["a"], "length": 2}
    usable |= {"ids": ["a"], "examples": []}
    tried = 0
    for path, operation in http.get("/openapi.json").json()["paths"].items():
        request = schemas.get(f"{path[4:].title().replace('_', '')}Request") if "post" in operation else None
        for name in request["properties"] if request else ():
            rest = {one: usable.get(one, "width > 0") for one in request["required"]}
            for value in (file, [file], {"id": file}, [{"id": file}]):
                assert http.post(path, json=rest | {name: value}).status_code < 500
                tried += 1
    assert tried > 400
    assert not [one for one in touched if "private.jpg" in str(one)]
    assert "never a path or a URL" in http.refusal("crop", picture=file)[1]


def test_calls_on_the_server_s_own_files_are_not_offered(http):
    for name in ("index", "export", "snapshot", "publish", "verify", "close", "_read"):
        assert http.refusal(name)[0] == 404


def test_origins_are_allowed_by_name(start):
    http = start(origins=["HTTPS://Shop.Example:443/"])
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type",
    }
    for reply in (
        http.options("/v1/count", headers={"origin": SHOP, **asking}),
        http.post("/v1/count", headers={"origin": SHOP}),
        http.post("/v1/get", json={"id": "nobody"}, headers={"origin": SHOP}),
    ):
        assert reply.status_code != 403
        assert reply.headers["access-control-allow-origin"] == SHOP
    for origin in ("http://shop.example", f"{SHOP}.other.example", f"{SHOP}:1", "null"):
        for reply in (
            http.options("/v1/count", headers={"origin": origin, **asking}),
            http.post("/v1/count", files={"where": (None, "width > 0")}, headers={"origin": origin}),
        ):
            assert (reply.status_code, reply.headers.get("access-control-allow-origin")) == (403, None)


@pytest.mark.parametrize("origin", ["*", "null", "shop.example", "https://*.example", f"{SHOP}/cart"])
def test_an_origin_must_be_named_in_full(start, origin):
    with pytest.raises(InvalidInputError, match="not an origin"):
        start(origins=[origin])


def test_calls_share_the_lanes_and_metrics_of_grpc(http, monkeypatch):
    monkeypatch.setitem(admission.LANES, "slow", 0)
    monkeypatch.setitem(admission.LANES, "streams", 0)
    cup = [{"id": "coffee"}]
    assert len(http.call("search", examples=cup)["hits"]) == 5
    assert http.refusal("search", examples=cup, exact=True)[0] == 429
    assert [http.refusal(name)[0] for name in ("records", "duplicates")] == [429, 429]
    assert http.refusal("search_many", examples=cup)[0] == 429
    assert http.refusal("search", k="many")[0] == 400
    counted = http.gate.monitor.registry.get_sample_value
    for code in ("OK", "RESOURCE_EXHAUSTED", "INVALID_ARGUMENT"):
        assert counted("lookalike_call_seconds_count", {"method": "Search", "code": code}) == 1


def test_a_request_draws_on_the_memory_budget(start, wait_until):
    http = start(budget=Budget(64 * 2**20))
    status, message = http.refusal("search", exclude=["a"] * 300_000)
    assert (status, "memory" in message) == (429, True)
    wait_until(lambda: http.gate.budget.held == 0)


def test_the_command_serves_the_api(serve, collection):
    options = "--http", "127.0.0.1:0", "--http-origin", SHOP, "--http-url", f"{SHOP}/pictures"
    address = serve("--index", collection.folder, *options).addresses["http"]
    headers = {"origin": SHOP, "host": "shop.example"}
    reply = httpx.post(f"http://{address}/v1/get", json={"id": "coffee"}, headers=headers, trust_env=False)
    assert reply.headers["access-control-allow-origin"] == SHOP
    assert reply.json()["thumbnail"].startswith(f"{SHOP}/pictures/thumbnail?")

import base64
import io
import json
import re
import shutil
import subprocess
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

from lookalike import example, stored
from lookalike_server.hosting.access import Keys

CUP = {"id": "coffee"}


def without_thumbnails(reply):
    drop = lambda fields: {name: one for name, one in fields.items() if name != "thumbnail"}  # noqa: E731
    return json.loads(json.dumps(reply), object_hook=drop)


def picture_in(data):
    return Image.open(io.BytesIO(base64.b64decode(data) if isinstance(data, str) else data))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 3},
        {"where": "width > 0 and brnad != x", "by": {"color": 1, "content": 2}, "exclude": "rocket"},
        {"k": 2, "crop": ["1:1", [32, 18]], "mask": True, "palette": 2, "collage": [300, 200]},
        {"region": [10, 10, 100, 100], "colors": "navy"},
        {"k": 2, "each_object": True},
    ],
    ids=str,
)
def test_a_search_gives_what_python_gives(http, local, options):
    expected = local.search(stored("coffee"), **options).to_dict()
    assert expected["hits"]
    assert without_thumbnails(http.call("search", examples=[CUP], **options)) == expected


def test_every_kind_of_example(http, local, photos):
    cat, vectors = (photos / "chelsea.jpg").read_bytes(), http.call("vectors", id="rocket")["result"]
    region = {"x": 0, "y": 0, "width": 90, "height": 80}
    sent = [
        {"image": base64.b64encode(cat).decode(), "weight": 2, "region": region},
        {"vectors": vectors},
        CUP,
    ]
    given = [example(cat, weight=2, region=(0, 0, 90, 80)), example(vectors), stored("coffee")]
    assert without_thumbnails(http.call("search", examples=sent)) == local.search(*given).to_dict()
    *found, failed = http.call("search_many", examples=[*sent, {"id": "nobody"}], k=2)["result"]
    assert without_thumbnails(found) == [one.to_dict() for one in local.search_many(given, 2)]
    assert failed["error"]["code"] == 5


def test_records_are_written_and_read_as_plain_json(http, local, photos):
    fields = {"price": 25.48, "new": True, "tags": ["a", "b"], "sku": "1234-56-78", "added": "2024-02-03"}
    sent = {"picture": (photos / "coffee.jpg").read_bytes()}
    reply = http.post("/v1/upsert", data={"id": "42", "metadata": json.dumps(fields)}, files=sent)
    assert reply.json() == {"result": "42", "notices": []}
    assert local.get("42").metadata["added"] == datetime(2024, 2, 3, tzinfo=UTC)
    read = http.call("get", id="42")["metadata"]
    assert read.items() >= (fields | {"added": "2024-02-03T00:00:00Z"}).items()
    assert http.call("update_metadata", id="42", set=read)["metadata"] == read
    assert http.call("update", where="added > 2024-01-01", set={"price": 3})["result"] == 1
    assert http.call("facets", fields=["price"])["result"][0]["values"] == [{"value": 3, "records": 1}]
    [group] = (duplicates := http.call("duplicates"))["result"]
    assert ({group["keep"]["id"], *(one["id"] for one in group["copies"] + group["also_keep"])}) == {
        "42",
        "coffee",
    }
    assert duplicates["unchecked"] == []
    assert "price" in http.call("count", where="prize = 3")["notices"][0]
    assert http.call("delete", ids=["42", "nobody"])["result"] == 1


def test_many_records_are_written_at_once_and_listed_in_one_document(http):
    http.call("add_feature", name="mine", length=2, required=False)
    ids, rows = [f"v{n}" for n in range(2_100)], np.random.default_rng(0).normal(size=(2_100, 2)).tolist()
    rows[5] = ["wrong"]
    report = http.call("upsert_many", ids=ids, vectors={"mine": rows})
    assert (report["added"], [one["id"] for one in report["failed"]]) == (2_099, ["v5"])
    listed = http.call("records")["result"]
    assert [one["id"] for one in listed[6:]] == ids[:5] + ids[6:]
    assert ["thumbnail" in one for one in listed] == [True] * 6 + [False] * 2_099
    nothing = http.call("records", where="wdth = 3")
    assert (nothing["result"], len(nothing["notices"])) == ([], 1)
    assert http.refusal("records", where="width >")[0] == 400


@pytest.mark.parametrize("names", [("examples", "examples"), ("examples[0]", "examples[1]")])
def test_a_form_holds_files_and_fields_of_every_type(http, local, photos, names):
    cup, cat = ((photos / name).read_bytes() for name in ("coffee.jpg", "chelsea.jpg"))
    fields = {
        "k": "3",
        "exact": "True",
        "exclude": ["7", "coffee"],
        "crop": "1:1",
        "where": "",
        "by": '{"color": 1}',
    }
    fields["unlike"] = '{"id": "rocket"}'
    reply = http.post("/v1/search", data=fields, files=list(zip(names, (cup, cat), strict=True)))
    expected = local.search(
        cup, cat, k=3, exact=True, exclude="coffee", crop="1:1", by="color", unlike=[stored("rocket")]
    )
    assert without_thumbnails(reply.json()) == expected.to_dict()


def test_json_may_start_with_a_byte_order_mark(http):
    body = '\ufeff{"where": "width > 0"}'.encode()
    reply = http.post("/v1/count", content=body, headers={"content-type": "application/json"})
    assert reply.json()["result"] == 6
    reply = http.post("/v1/update_metadata", files={"id": (None, "coffee"), "set": (None, body)})
    assert reply.json()["metadata"]["where"] == "width > 0"


def test_text_in_a_form_stays_text(http, photos):
    sent = {"picture": (photos / "rocket.jpg").read_bytes()}
    for id in ("7", "1", "true", "null", '"quoted"', "[1]", "{}", "é ü"):
        assert http.post("/v1/upsert", data={"id": id}, files=sent).json()["result"] == id


@pytest.mark.parametrize(
    ("field", "value", "told"),
    [
        ("examples", "query.jpg", "never a path"),
        ("examples", '{"id": "coffee", "wieght": 2}', "wieght"),
        ("exclude", "[1, 2]", "$.exclude[0]"),
        ("thumbnail", '{"background": "nope"}', "not a colour"),
        ("by[color]", "1", "send by whole, as JSON"),
        ("exclude[1]", "coffee", "in the place of exclude[0]"),
    ],
)
def test_a_wrong_field_of_a_form_is_named(http, field, value, told):
    reply = http.post("/v1/search", files={"text": (None, "coffee"), field: (None, value)})
    assert told in reply.json()["error"]["message"]


@pytest.mark.parametrize(("word", "is_kept"), [("1", True), ("", False), ("false", False), ("False", False)])
def test_a_form_s_booleans_are_read_as_clients_write_them(http, photos, word, is_kept):
    sent = {"picture": (photos / "rocket.jpg").read_bytes() + b"new"}
    http.post("/v1/upsert", data={"id": "new", "keep_image": word}, files=sent).raise_for_status()
    assert http.get("/thumbnail?id=new&width=9").is_success == is_kept


def test_pixels_come_in_base64_or_as_the_reply_itself(http):
    [crop] = http.call("crop", picture=CUP, shape="32x18", format="webp")["crops"]
    assert (picture_in(crop["image"]).format, picture_in(crop["image"]).size) == ("WEBP", (32, 18))
    mask = http.call("mask", picture={"id": "astronaut"}, background="navy", outputs=["alpha", "color"])
    assert (picture_in(mask["outputs"]["alpha"]).mode, mask["image"]) == ("L", mask["outputs"]["color"])
    reply = http.post("/v1/mask", json={"picture": {"id": "astronaut"}}, headers={"accept": "image/png"})
    assert (reply.headers["content-type"], picture_in(reply.content).mode) == ("image/png", "RGBA")


@pytest.mark.parametrize("key", [None, "a-key-of-16-or-more"])
def test_a_hit_s_thumbnail_url_is_ready_for_an_img(start, local, photos, key):
    local.upsert(photos / "rocket.jpg", id="a/b c&width=1#é+%41")
    http = start(key and Keys(read=[key]), key)
    [usual] = http.call("search", examples=[{"id": "rocket"}], k=1)["hits"]
    asked = {"width": 40, "height": 30, "format": "avif", "pad": True, "background": "#fff", "expires": 2**32}
    chosen = http.call("get", id=usual["id"], thumbnail=asked)["thumbnail"]
    expired = http.call("get", id="coffee", thumbnail={"expires": 1})["thumbnail"]
    http.headers.pop("authorization", None)
    assert picture_in(http.get(usual["thumbnail"]).content).width == 320
    drawn = picture_in(http.get(chosen).content)
    assert (drawn.format, drawn.size) == ("AVIF", (40, 30))
    assert http.get(chosen.replace("width=40", "width=41")).status_code == (403 if key else 200)
    assert http.get(expired).status_code == 403


def test_behind_a_proxy_urls_start_with_the_public_one(start):
    http = start(url="https://shop.example/pictures/")
    assert http.call("get", id="coffee")["thumbnail"].startswith("https://shop.example/pictures/thumbnail?")
    assert http.get("/openapi.json").json()["servers"] == [{"url": "https://shop.example/pictures"}]


@pytest.mark.parametrize(
    ("body", "kind", "told"),
    [
        (b'{"kk": 3}', "application/json", "`kk`. It takes examples, k, "),
        (b'{"k": "3"}', "application/json", "$.k"),
        (b'{"examples": [{}]}', "application/json", "one of id, image"),
        (b'{"vectors": {"color": ["1"]}}', "application/json", "$.vectors"),
        (b'{"vectors": {"color": [1e300]}}', "application/json", "color"),
        (b'{"text": "\xff"}', "application/json", "not a valid request"),
        (b'{"vectors": {"a":' + b"[" * 100_000, "application/json", "not a valid request"),
        (b'{"exclude": [' + b"0," * 2_000_000, "application/json", "2,000,000"),
        (b'{"exclude": [' + b'"",' * 100_000 + b'""]}', "application/json", "100000"),
        (b'{"k": 3}', "application/x-www-form-urlencoded", "content-type"),
        (b"--a\r\n", "multipart/form-data; boundary=a", "not a valid form"),
        (b"k=3", "multipart/form-data", "not a valid form"),
    ],
    ids=lambda one: ascii(one[:20]),
)
def test_a_wrong_request_is_told_why(http, body, kind, told):
    reply = http.post("/v1/search", content=body, headers={"content-type": kind})
    assert reply.status_code == 400
    assert told in reply.json()["error"]["message"]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")
def test_the_manual_s_examples_run(start, http, photos, tmp_path, pytestconfig):
    shutil.copy(photos / "coffee.jpg", tmp_path / "query.jpg")
    page, keyless = (pytestconfig.rootpath / "docs/web.md").read_text(), start()
    for block in re.findall(r"^```sh\n(curl .*?)^```", page, re.DOTALL | re.MULTILINE):
        url = str((http if "$KEY" in block else keyless).base_url)
        script = block.replace("curl ", "curl -sS --fail --noproxy '*' ").replace(
            "http://127.0.0.1:8080", url
        )
        key = http.headers["authorization"].split()[1]
        subprocess.run(["sh", "-ec", script.replace("$KEY", key)], cwd=tmp_path, check=True)
    drawn = {name: Image.open(tmp_path / name) for name in ("wide.webp", "coffee.avif", "cutout.png")}
    assert [one.size for one in drawn.values()] == [(320, 180), (320, 180), (320, 213)]


def test_parts_and_a_hits_box_travel_as_json(http):
    http.call("add_feature", name="mine", length=2, parts=True, required=False)
    http.call(
        "upsert", id="coffee", vectors={"mine": [[1, 0], [0, 1]]}, boxes={"mine": [None, [270, 9, 40, 30]]}
    )
    boxes = {"mine": [part["box"] for part in http.call("parts", id="coffee")["result"]["mine"]]}
    http.call("upsert", id="coffee", vectors={"mine": [[1, 0], [0, 1]]}, boxes=boxes)  # As a reply has them.
    [hit] = http.call("search", vectors={"mine": [0, 1]})["hits"]
    assert hit["box"] == http.call("parts", id="coffee")["result"]["mine"][1]["box"]
    [crop] = http.call("crop", picture=CUP | {"focus": hit["box"]}, method="zoom", min_size=0)["crops"]
    assert crop["box"] == {"x": 270, "y": 9, "width": 40, "height": 30}

import hashlib
import hmac
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import cv2
import numpy as np
import pytest

from lookalike_client import CropOptions, stored
from lookalike_indexer import limits
from lookalike_server import quotas
from lookalike_server.hosting.access import Keys

KEY, OTHER_KEY = "a-key-for-reading-only", "another-key-that-writes"


def url(id="coffee", **fields):
    return "/thumbnail?" + urlencode({"id": id, **(fields or {"width": 60, "height": 40})})


def size(reply):
    return cv2.imdecode(np.frombuffer(reply.body, np.uint8), cv2.IMREAD_COLOR).shape[1::-1]


@pytest.mark.parametrize("format", ["jpeg", "png", "webp"])
def test_it_is_the_saliency_crop(site, client, format):
    reply = site.send(url("astronaut", width=90, height=30, format=format))
    options = CropOptions(shapes=[{"size": {"width": 90, "height": 30}}], format=f"FORMAT_{format.upper()}")
    assert reply.body == client.crop(stored("astronaut"), options).crops[0].image.data
    assert (size(reply), reply.headers["content-type"]) == ((90, 30), f"image/{format}")


def test_one_side_keeps_the_shape(site):
    assert size(site.send(url(width=90))) == size(site.send(url(height=60))) == (90, 60)


@pytest.mark.parametrize(
    "id", ["/a/../b c/ü+%2F?x=1&y#z.jpg", "\\x80\n", "🐈" * limits.ID_CHARACTERS], ids=len
)
def test_any_id_fits(site, collection, photos, id):
    collection.add((photos / "coffee.jpg").read_bytes(), id=id)
    assert site.send(url(id)).body == site.send(url("coffee")).body


@pytest.mark.parametrize(
    "query",
    [
        "width=9",
        "id=coffee",
        *(f"id=coffee&width={rest}" for rest in ("0", "4097", "x", "1.5", "9&format=gif")),
    ],
)
def test_wrong_wishes_are_refused(site, query):
    reply = site.send(f"/thumbnail?{query}")
    assert reply.status == 400
    assert b"4,096" in reply.body


def test_only_indexed_pictures_are_served(site, collection, photos, tmp_path):
    assert site.send(url(str(photos / "coffee.jpg"))).status == 404
    collection.index(file := shutil.copy(photos / "rocket.jpg", tmp_path))
    assert site.send(url(file)).status == 200
    shutil.copy(photos / "chelsea.jpg", file)
    assert site.send(url(file)).status == 404


def test_the_etag_follows_the_wish_the_content_and_the_model(start, collection, photos, monkeypatch):
    site = start()
    tag = site.send(url()).headers["etag"]
    held = start().send(url(), if_none_match=f'"old", W/{tag}')
    assert (held.status, held.body, held.headers["etag"]) == (304, b"", tag)
    assert site.send(url(width=61, height=40), if_none_match=tag).status == 200
    with monkeypatch.context() as patch:
        patch.setattr(collection.models["scene"], "fingerprint", "retrained")
        assert site.send(url(), if_none_match=tag).status == 200
    collection.add((photos / "rocket.jpg").read_bytes(), id="coffee")
    assert site.send(url(), if_none_match=tag).status == 200
    collection.delete("coffee")
    assert site.send(url(), if_none_match=tag).status == 404


def test_a_signature_opens_one_thumbnail_while_its_key_lasts(start):
    site = start(Keys(read=[KEY], write=[OTHER_KEY]))
    assert site.send(url()).status == site.send(url("nobody")).status == 401
    keyed = site.send(url(), method="HEAD", authorization=f"Bearer {KEY}")
    assert keyed.headers["cache-control"].startswith("private")
    signed = "/" + keyed.headers["content-location"]
    documented = hmac.digest(hashlib.sha256(KEY.encode()).digest(), b"thumbnail/60x40/jpeg/coffee", "sha256")
    assert signed == f"{url()}&signature={documented.hex()}"
    assert size(site.send(signed)) == (60, 40)
    for changed in (
        signed.replace("coffee", "rocket"),
        signed.replace("width=60", "width=61"),
        signed.replace("&height=40", ""),
        f"{signed}&format=png",
        f"{signed}&id=rocket",
        f"{signed}%C3%A9",
        f"{url()}&signature=",
    ):
        assert site.send(changed).status == 403
    assert start(Keys(read=[KEY])).send(signed).status == 200
    assert start(Keys(write=[OTHER_KEY])).send(signed).status == 403


def test_a_burst_waits_its_turn(site):
    widths = range(200, 200 + 3 * quotas.SLOW_CALLS)
    with ThreadPoolExecutor(len(widths)) as visitors:
        assert set(visitors.map(lambda width: site.send(url(width=width)).status, widths)) == {200}

import hashlib
import hmac
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import cv2
import numpy as np
import pytest

from lookalike_client import CropOptions, stored
from lookalike_indexer import limits
from lookalike_server import quotas
from lookalike_server.hosting.access import Keys
from lookalike_vision.decoding import decode, measure
from lookalike_vision.encoding import encode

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
    text = b"thumbnail?collection=default/60x40/jpeg/coffee"
    documented = hmac.digest(hashlib.sha256(KEY.encode()).digest(), text, "sha256")
    assert signed == f"{url()}&collection=default&signature={documented.hex()}"
    assert size(site.send(signed)) == (60, 40)
    for changed in (
        signed.replace("coffee", "rocket"),
        signed.replace("width=60", "width=61"),
        signed.replace("&height=40", ""),
        signed.replace("&collection=default", ""),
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


def test_one_side_keeps_the_shape_even_past_the_longest_side(site, collection):
    collection.add(encode(np.zeros((400, 40, 3), np.uint8), "png"), id="tall")
    assert measure(site.send("/thumbnail?id=tall&width=1000").body) == (410, 4096)
    assert measure(site.send("/thumbnail?id=tall&width=7").body) == (7, 70)


def test_padding_backgrounds_and_cutouts(site):
    def drawn(query):
        return decode(site.send(f"/thumbnail?id=astronaut&format=png&{query}").body)

    assert drawn("width=400&height=20&pad=true&background=red").pixels[10, 0].tolist() == [255, 0, 0]
    assert drawn("width=100&cutout=people").alpha[0, -1] == 0
    packshot = drawn("width=90&height=60&cutout=people&background=blue")
    assert (packshot.size, packshot.pixels[0, 0].tolist()) == ((90, 60), [0, 0, 255])


@pytest.mark.parametrize("extra", ["widht=5", "pad=maybe", "format=raw", "background=nocolor"])
def test_a_parameter_that_is_not_understood_is_refused(site, extra):
    assert site.send(f"{url()}&{extra}").status == 400


def test_a_signature_covers_every_parameter_and_can_expire(start):
    key, soon = "a-key-of-16-or-more", int(time.time()) + 100
    site = start(Keys(read=[key]))
    head = site.send(f"{url()}&expires={soon}&pad=1", method="HEAD", authorization=f"Bearer {key}")
    signed = f"/{head.headers['content-location']}"
    assert int(site.send(signed).headers["cache-control"].removeprefix("public, max-age=")) <= 100
    for forged in (
        signed.replace(str(soon), str(soon + 1)),
        signed.replace("&pad=true", ""),
        f"{signed}&cutout=people",
    ):
        assert site.send(forged).status == 403
    assert site.send(f"{url()}&expires={soon - 200}", authorization=f"Bearer {key}").status == 403


def test_a_held_thumbnail_is_confirmed_only_while_its_file_is_what_was_indexed(
    site, collection, photos, tmp_path
):
    collection.index(file := shutil.copy(photos / "rocket.jpg", tmp_path / "own.jpg"))
    tag = site.send(url(file)).headers["etag"]
    assert site.send(url(file), if_none_match=tag).status == 304
    shutil.copy(photos / "coffee.jpg", file)
    assert site.send(url(file), if_none_match=tag).status == 404


def test_a_format_is_known_as_people_write_it(site):
    assert site.send(f"{url()}&format=JPG").headers["content-type"] == "image/jpeg"

"""Each RPC, through a real server and the client."""

import queue
import shutil
from datetime import UTC, datetime

import cv2
import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from lookalike.v1.metadata_pb2 import Filter, Value
from lookalike_client import (
    CollageOptions,
    CropOptions,
    InvalidRequestError,
    MaskOptions,
    NotFoundError,
    UnreadablePictureError,
    plain_metadata,
    search_request,
    stored,
    upsert_request,
)
from lookalike_indexer.collection import Collection
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.service import Service

PIXELS = {
    "crop": CropOptions(shapes=[{"size": {"width": 64, "height": 36}}], format="FORMAT_WEBP"),
    "mask": MaskOptions(outputs=["OUTPUT_ALPHA"], long_side=100),
    "collage": CollageOptions(width=300, height=200, format="FORMAT_JPEG"),
}


def shape(image):
    pixels = cv2.imdecode(np.frombuffer(image.data, np.uint8), cv2.IMREAD_UNCHANGED)
    assert pixels.shape[:2] == (image.height, image.width)
    return pixels.shape


def test_geometry_comes_by_default(client, photos):
    reply = client.search(photos / "astronaut.jpg", k=3, crop=["1:1", "16:9"], mask=True, collage=(800, 450))
    best = reply.hits[0]
    assert (best.id, best.distance, best.width, best.height) == ("astronaut", 0, 320, 320)
    assert [(crop.box.width, crop.box.height) for crop in best.crops] == [(320, 320), (320, 180)]
    assert best.mask.found
    assert plain_metadata(best.metadata)["orientation"] == "square"
    assert [tile.id for tile in reply.collage.tiles] == [hit.id for hit in reply.hits]
    assert reply.ByteSize() < 3_000


def test_pixels_come_on_request_and_stream_the_same(client):
    reply = client.search(stored("motorcycle_left"), k=2, **PIXELS)
    assert shape(reply.hits[0].crops[0].image) == (36, 64, 3)
    assert shape(reply.hits[0].mask.images[0]) == (68, 100)
    assert shape(reply.collage.image) == (200, 300, 3)
    *hits, last = client.search_stream(stored("motorcycle_left"), k=2, **PIXELS)
    assert ([one.hit for one in hits], last.collage) == (list(reply.hits), reply.collage)


@pytest.mark.parametrize("fate", ["gone", "changed"])
def test_a_hit_without_its_file_has_its_own_error_and_no_old_mask(client, collection, photos, tmp_path, fate):
    own = shutil.copytree(photos, tmp_path / "own")
    collection.repoint(photos, own)
    assert client.search(photos / "astronaut.jpg", **PIXELS).hits[0].mask.found
    (own / "astronaut.jpg").unlink()
    if fate == "changed":
        shutil.copy(own / "coffee.jpg", own / "astronaut.jpg")
    reply = client.search(photos / "astronaut.jpg", **PIXELS)
    lost, *others = reply.hits
    assert (lost.id, lost.error.code, reply.collage.tiles[0].error.code) == ("astronaut", 5, 5)
    assert (lost.crops[0].box.width, lost.crops[0].HasField("image"), lost.HasField("mask")) == (
        320,
        False,
        False,
    )
    assert all(hit.crops[0].image.data and not hit.HasField("error") for hit in others)


def test_a_replaced_picture_gets_a_new_mask(client, photos):
    found = []
    for name in ("astronaut", "rocket"):
        client.upsert(photos / f"{name}.jpg", id="same")
        found.append(client.mask(stored("same")).found)
    assert found == [True, False]


def test_stored_and_sent_pictures_agree_with_or_without_a_stored_scene(client, photos, tmp_path):
    file = photos / "chelsea.jpg"
    assert client.crop(file, ["1:2"]) == client.crop(stored("chelsea"), ["1:2"])
    assert client.saliency(file, format="png") == client.saliency(stored("chelsea"), format="png")
    plain = Collection.create(tmp_path / "plain", features=["color"])
    plain.add(file.read_bytes())
    reply = Service(plain).search(search_request(file, crop=["1:2"], collage=(90, 90)))
    assert reply.hits[0].crops == client.crop(file, ["1:2"]).crops


def test_mask_outputs_come_in_order(client, photos):
    options = MaskOptions(
        outputs=["OUTPUT_CUTOUT", "OUTPUT_TRIMAP", "OUTPUT_PICTURE"], backdrop=stored("rocket")
    )
    assert [shape(one) for one in client.mask(photos / "astronaut.jpg", options).images] == [
        (320, 320, 4),
        (320, 320),
        (320, 320, 3),
    ]


def test_a_collage_mixes_sent_and_stored_pictures(client, photos):
    made = client.collage([stored("coffee"), photos / "rocket.jpg"], (400, 200), weights=[3, 1])
    first, second = (tile.box.width * tile.box.height for tile in made.tiles)
    assert ([tile.id for tile in made.tiles], first > second) == (["coffee", ""], True)
    with pytest.raises(UnreadablePictureError, match="picture 2"):
        client.collage([stored("coffee"), b"junk"], (400, 200))


def test_records_round_trip(client, photos):
    fields = {
        "name": "é",
        "price": 2.5,
        "tags": ["a"],
        "none": [],
        "day": datetime(2024, 1, 2, 3, tzinfo=UTC),
    }
    assert client.upsert(photos / "coffee.jpg", id="new", metadata=fields).created
    got = client.get("new", vectors=True)
    assert fields.items() <= plain_metadata(got.record.metadata).items()
    assert [hit.id for hit in client.search(got.vectors, k=2).hits] == ["coffee", "new"]
    changed = client.update_metadata("new", {"price": 3}, remove=["name"]).metadata
    assert (changed["price"].number, "name" in changed) == (3, False)
    assert not client.upsert(photos / "rocket.jpg", id="new").created
    assert client.delete("new", "unknown").deleted == 1
    with pytest.raises(NotFoundError, match="'new'"):
        client.get("new")


def test_a_stream_answers_for_each_picture(client, photos):
    files = [photos / "coffee.jpg", b"junk", photos / "rocket.jpg"]
    replies = client.upsert_many(upsert_request(file, id=id) for file, id in zip(files, "aba", strict=True))
    assert [(one.id, one.created, one.error.code) for one in replies] == [
        ("a", True, 0),
        ("b", False, 3),
        ("a", False, 0),
    ]


def test_a_stream_answers_before_more_is_sent(client, photos):
    outbox = queue.SimpleQueue()
    replies = client.upsert_many(iter(outbox.get, None))
    for id in "ab":
        outbox.put(upsert_request(photos / "coffee.jpg", id=id))
        assert next(replies).id == client.get(id).record.id
    outbox.put(None)
    assert list(replies) == []


def test_lists_and_searches_page(client):
    first = client.list_page(page_size=4)
    second = client.list_page(page_size=4, page_token=first.next_page_token)
    assert ([*first.records, *second.records], second.next_page_token) == (list(client.records()), "")
    first = client.search(stored("coffee"), k=3)
    second = client.search(stored("coffee"), k=3, page_token=first.next_page_token)
    assert ([*first.hits, *second.hits], second.next_page_token) == (
        list(client.search(stored("coffee")).hits),
        "",
    )


def test_filters_as_messages(client):
    square = Filter(equals={"field": "orientation", "value": Value(text="square")})
    low = Filter(range={"field": "height", "below": Value(number=214)})
    assert (
        client.count(where=Filter(none={"filters": [square, low]})).count
        == client.count(where="height = 214, 216").count
        == 3
    )
    for empty in (Filter(), Filter(all={}), ""):
        with pytest.raises(InvalidRequestError):
            client.delete(where=empty)
    assert (client.delete().deleted, client.delete(where=square).deleted, client.info().count) == (0, 1, 5)


def test_a_batch_fails_search_by_search(client):
    searches = [search_request(stored("coffee"), crop=["1:1"]), search_request(stored("x")), search_request()]
    good, unknown, empty = client.batch_search(searches).results
    assert (good.response, unknown.error.code, empty.error.code) == (
        client.search(stored("coffee"), crop=["1:1"]),
        5,
        3,
    )


def test_an_id_is_never_opened_as_a_path(client, photos):
    path = str(photos / "coffee.jpg")
    with pytest.raises(NotFoundError):
        client.crop(stored(path))
    client.upsert(photos / "rocket.jpg", id=path, discard_image=True)
    with pytest.raises(NotFoundError, match="not kept"):
        client.mask(stored(path))


def test_palettes_and_duplicates(client, photos):
    swatches = client.palette(stored("rocket"), 3).swatches
    wanted = [f"{one.color}={one.share}" for one in swatches]
    best = client.search(colors=wanted, palette=3).hits[0]
    assert (best.id, best.palette.swatches) == ("rocket", swatches)
    client.upsert(photos / "rocket.jpg", id="copy")
    [group] = client.duplicates()
    assert (group.keep.id, group.copies[0].record.id, group.copies[0].exact) == ("rocket", "copy", True)


def test_health_and_reflection(address):
    with grpc.insecure_channel(address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert reply.status == reply.SERVING
        assert "lookalike.v1.Lookalike" in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_the_cache_is_bounded():
    cache, made = ResultCache(20_000), []

    def get(key):
        return cache.get(Value, key, lambda: made.append(key) or Value(text="x" * 1_500))

    for key in (0, 0, *range(1, 20), 19, 0):
        assert len(get(key).text) == 1_500
    assert made == [*range(20), 0]


def test_labels_are_scored_for_a_stored_picture(client):
    labels = client.tag(stored("chelsea"), ["a rocket", "a cat", "a cup"]).labels
    assert (labels[0].label, sum(one.score for one in labels)) == ("a cat", pytest.approx(1))
    with pytest.raises(InvalidRequestError, match="number of labels"):
        client.tag(stored("chelsea"), [])

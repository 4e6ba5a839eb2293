"""Each limit, against a real server that has little memory."""

import resource
import struct
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest

import lookalike_core.limits
import lookalike_indexer.limits
from lookalike.v1.metadata_pb2 import Filter
from lookalike_client import (
    CallError,
    Client,
    CollageOptions,
    CropOptions,
    MaskOptions,
    search_request,
    stored,
)
from lookalike_core.limits import PICTURE_PIXELS
from lookalike_indexer import limits
from lookalike_indexer.collection import Collection
from lookalike_server import quotas
from lookalike_vision.encoding import encode
from tests.fixtures.card import grey_jpeg, png
from tests.fixtures.pictures import picture
from tests.fixtures.servers import serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")

ROOM = 600 * 2**20
"""Beyond what the idle server has. The largest picture that is admitted would take 1,000 MiB to decode."""
LIMITS = vars(lookalike_indexer.limits) | vars(lookalike_core.limits) | vars(quotas)
SMALL = picture(0)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    collection = Collection.create(folder / "index")
    collection.add(SMALL, id="small")
    with (
        serving("--index", collection.folder, log=folder / "log") as served,
        Client(served.address) as client,
    ):
        client.collage([SMALL] * 3, (64, 64))
        used = int(Path(f"/proc/{served.process.pid}/statm").read_text().split()[5]) * resource.getpagesize()
        # A limit on addresses would count the database's empty map.
        resource.prlimit(served.process.pid, resource.RLIMIT_DATA, (used + ROOM,) * 2)
        yield client
        assert client.search(SMALL).hits[0].id == "small"
    assert '"ERROR"' not in (folder / "log").read_text()


def nested(depth):
    return Filter(where="a = 1") if depth == 0 else Filter(none={"filters": [nested(depth - 1)]})


def sized(width, height, count=1, **options):
    return CropOptions(shapes=[{"size": {"width": width, "height": height}}] * count, **options)


BY_ID = search_request(stored("small"), k=1)
COUNTED = {
    "HITS": lambda client, n: client.search(SMALL, k=n),
    "EXAMPLES": lambda client, n: client.search(*[stored("small")] * n),
    "EXCLUDED_IDS": lambda client, n: client.search(SMALL, exclude_ids=map(str, range(n))),
    "BATCH_SEARCHES": lambda client, n: client.batch_search([BY_ID] * n),
    "BATCH_HITS": lambda client, n: client.batch_search(
        [search_request(SMALL, k=limits.HITS)] * (n // limits.HITS) + [BY_ID] * (n % limits.HITS)
    ),
    "PAGE_RECORDS": lambda client, n: client.list_page(page_size=n),
    "DELETED_IDS": lambda client, n: client.delete(*map(str, range(n))),
    "COLORS": lambda client, n: client.search(colors=[f"#{7 * level:06x}" for level in range(n)]),
    "KEYWORD_CHARACTERS": lambda client, n: client.search(text="a" * n),
    "FILTER_DEPTH": lambda client, n: client.count(where=nested(n)),
    "FILTER_VALUES": lambda client, n: client.count(where="a = " + ",".join(f"v{i}" for i in range(n))),
    "COMPARED_TEXT_BYTES": lambda client, n: client.count(where="a ^= " + "x" * n),
    "ID_CHARACTERS": lambda client, n: client.upsert(picture(1), id="é" * n),
    "FIELD_BYTES": lambda client, n: client.update_metadata("small", {"f" * n: 1}),
    "UPLOAD_BYTES": lambda client, n: client.upsert(picture(2).ljust(n, b"\0"), discard_image=True),
    "OUTPUT_SIDE": lambda client, n: client.crop(SMALL, sized(n, 1, format="FORMAT_PNG")),
    "SHAPES": lambda client, n: client.crop(SMALL, ["1:1"] * n),
    "KEPT_REGIONS": lambda client, n: client.crop(SMALL, CropOptions(keep=[{"width": 1, "height": 1}] * n)),
    "COLLAGE_PICTURES": lambda client, n: client.collage(
        [stored("small")] * n, CollageOptions(width=2_000, layout="LAYOUT_ROWS")
    ),
}


@pytest.mark.parametrize("name", COUNTED)
def test_a_limit_is_admitted_and_one_more_is_refused(capped, name):
    limit = LIMITS[name]
    COUNTED[name](capped, limit)
    with pytest.raises(CallError, match=f"{limit + 1:,}.* {limit:,}$") as refusal:
        COUNTED[name](capped, limit + 1)
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT


FAR_PAST = {
    "OUTPUT_PIXELS": lambda client: client.collage(
        [SMALL], CollageOptions(width=16_000, height=16_000, format="FORMAT_PNG")
    ),
    "OUTPUT_SIDE": lambda client: client.collage(
        [SMALL] * 900, CollageOptions(width=96, row_height=64, layout="LAYOUT_ROWS", format="FORMAT_PNG")
    ),
    "RENDERED_PIXELS": lambda client: client.crop(SMALL, sized(10_000, 10_000, 5, format="FORMAT_PNG")),
    "METADATA_BYTES": lambda client: client.upsert(SMALL, metadata={"a": "x" * 40_000, "b": "x" * 40_000}),
    "FILTER_CHARACTERS": lambda client: client.count(where=" or ".join(["a = 1"] * 2_000_000)),
    "FILTER_DEPTH": lambda client: client.count(where="(" * 100_000),
    "VECTOR_BYTES": lambda client: client.search({"color": [1.0] * 300_000}),
}


@pytest.mark.parametrize("name", FAR_PAST)
def test_a_refusal_names_its_limit(capped, name):
    with pytest.raises(CallError, match=f"{LIMITS[name]:,}") as refusal:
        FAR_PAST[name](capped)
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_a_message_far_past_the_upload_limit_is_not_read(capped):
    with pytest.raises(CallError) as refusal:
        capped.upsert(bytes(quotas.UPLOAD_BYTES + 2**21))
    assert refusal.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED


SIDE = 60_000
HUGE = {
    "jpeg": lambda: grey_jpeg(16_128, 16_128),
    "png": lambda: png(SIDE, SIDE, 8, 6, [b""]),
    "bmp": lambda: b"BM" + struct.pack("<I4xIIiiHH24x", 0, 54, 40, SIDE, SIDE, 1, 24),
    # Its frame is to be wiped afterwards, for which Pillow makes a canvas as it opens the file.
    "gif": lambda: struct.pack(
        "<6sHHB8x8sc4xHHx5s", b"GIF89a", SIDE, SIDE, 128, b"!\xf9\4\x08", b",", SIDE, SIDE, b"\2\2D\1"
    ),
}


@pytest.mark.parametrize("format", HUGE)
def test_a_picture_is_measured_before_it_is_decoded(capped, format):
    huge = HUGE[format]()
    backdrop = MaskOptions(outputs=["OUTPUT_PICTURE"], backdrop={"image": huge})
    for call in (
        *(capped.upsert, capped.search, capped.crop, capped.mask, capped.saliency, capped.palette),
        lambda huge: capped.collage([SMALL, huge], (64, 64)),
        lambda _: capped.mask(SMALL, backdrop),
    ):
        with pytest.raises(CallError, match=f"over the limit of {PICTURE_PIXELS:,}") as refusal:
            call(huge)
        assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_a_200_megapixel_photo_is_served_in_little_memory_until_all_its_pixels_are_asked_for(capped):
    capped.upsert(grey_jpeg(16_320, 12_240), id="large")
    [crop] = capped.crop(stored("large"), sized(200, 200, format="FORMAT_JPEG")).crops
    assert (crop.box.width, crop.image.width) == (12_240, 200)
    [alpha] = capped.mask(stored("large"), MaskOptions(outputs=["OUTPUT_ALPHA"], long_side=400)).images
    assert (alpha.width, alpha.height) == (400, 300)
    with pytest.raises(CallError, match="too little memory") as refusal:
        capped.mask(stored("large"))
    assert refusal.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_batch_does_not_hold_every_backdrop(capped):
    capped.upsert(grey_jpeg(4_000, 3_000), id="backdrop")
    mask = MaskOptions(outputs=["OUTPUT_PICTURE"], backdrop=stored("backdrop"))
    results = capped.batch_search([search_request(SMALL, k=1, mask=mask)] * 50).results
    assert [len(result.response.hits[0].mask.images) for result in results] == [1] * 50


def test_a_reply_past_its_limit_can_be_streamed(client, monkeypatch):
    noise = encode(np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8), "png")
    for id in "ab":
        client.upsert(noise, id=id)
    monkeypatch.setattr(quotas, "REPLY_BYTES", 50_000)
    options = {"k": 2, "crop": sized(100, 100, format="FORMAT_PNG")}
    with pytest.raises(CallError, match="use SearchStream") as refusal:
        client.search(noise, **options)
    assert refusal.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert [reply.hit.id for reply in client.search_stream(noise, **options)] == ["a", "b"]

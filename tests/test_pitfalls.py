"""Where FAISS, LMDB, gRPC and OpenCV surprise, and what users of similar products have suffered.

These are tested beside their subjects:

Narrow filters      indexer/test_searching.py::test_the_index_agrees_with_the_exact_scan
A flipped bit       test_durability.py::test_a_damaged_search_index_is_reported_and_not_used
PyTorch's OpenMP    test_running.py::test_metrics_and_logs_tell_of_each_call_and_hold_nothing_that_was_sent
Names not in UTF-8  test_files.py::test_any_name_is_indexed_served_and_written_out
Orientation         vision/test_decoding.py::test_every_orientation_gives_the_upright_picture_and_regions
Hidden colours      vision/features/test_histograms.py::test_colour_under_transparency_counts_for_nothing
Drift after a crash test_kills.py::test_no_acknowledged_write_is_lost
A dropped mount     test_files.py::test_pruning_is_explicit_and_guarded
A changed model     indexer/test_building.py::test_other_models_serve_only_once_every_picture_is_redone
Lost heads          vision/crops/test_choosing.py::test_a_face_outranks_attention_and_gets_headroom
Sidecars            test_files.py::test_hidden_and_system_entries_are_skipped_only_below_the_root
Renamed files       indexer/test_building.py::test_a_second_run_follows_the_folder
Ragged rows         vision/collage/test_arranging.py::test_tiles_are_inside_apart_unstretched_and_seamless
"""

import io
import math
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import cv2
import faiss
import grpc
import numpy as np
import pytest
from PIL import ExifTags, Image

from lookalike.v1.records_pb2 import GetRequest
from lookalike.v1.service_pb2_grpc import LookalikeStub
from lookalike_client import CropOptions, search_request, stored
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging import merge_worker
from lookalike_indexer.queries import Example
from lookalike_indexer.schema.columns import RECIPES
from lookalike_indexer.storage.layout import DATABASE
from lookalike_indexer.writing import updates, upserts
from lookalike_server.hosting.rpc import Server
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from tests.fixtures.pictures import picture


def test_searches_stay_right_beside_adds_removals_and_merges(merged, monkeypatch):
    monkeypatch.setattr("lookalike_indexer.merging.merge_policy.BackgroundMerges.request", lambda _: None)
    collection, done = Collection(merged), threading.Event()

    def keep_searching():
        seed = 0
        while not done.wait(0.002):
            seed = (seed + 1) % 500
            assert collection.search(picture(seed))[0].id == str(seed)

    with ThreadPoolExecutor() as threads:
        searching = threads.submit(keep_searching)
        try:
            for gone, added in ((range(500, 503), range(2_000, 2_150)), (range(503, 650), [2_150])):
                files = set(merged.glob("faiss/*"))
                updates.delete(collection.store, list(map(str, gone)), None)
                uploads = [collection.describe(picture(n), id=str(n), keep_image=False) for n in added]
                upserts.upsert(collection.store, uploads)
                merge_worker.run(collection.store, background=False)
                assert files.isdisjoint(merged.glob("faiss/*"))  # No file is ever written twice.
                assert all(collection.search(picture(n))[0].id == str(n) for n in added)
                assert not any(str(n) == collection.search(picture(n))[0].id for n in gone)
        finally:
            done.set()
    searching.result()


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_the_search_index_is_mapped_read_only_and_outlives_its_file(merged):
    collection = Collection(merged)
    collection.search(picture(0))
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    assert [line[1] for line in maps if line[-1].startswith(f"{merged}/faiss")] == ["r--s"]
    shutil.rmtree(merged / "faiss")
    assert collection.search(picture(9))[0].id == "9"


def test_padding_and_nan_never_become_hits(merged_index):
    collection = Collection(merged_index)
    assert sorted(hit.id for hit in collection.search(picture(0), where="n < 3")) == ["0", "1", "2"]
    for wrong in (math.nan, math.inf):
        with pytest.raises(InvalidInputError, match="finite"):
            collection.search(Example(vectors={"color": [wrong, *[1] * 159]}))


def test_faiss_gets_one_thread_in_every_thread_and_nothing_forks(merged, album, monkeypatch):
    def search():
        faiss.omp_set_num_threads(4)
        collection.search(picture(0))
        return faiss.omp_get_max_threads()

    collection = Collection(merged)
    with ThreadPoolExecutor() as threads:
        assert threads.submit(search).result() == 1
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("it forked"))
    assert collection.index(album, options=BuildOptions(workers=1)).added == 30


def test_the_database_grows_past_10_mib_under_many_readers(empty):
    assert (empty.folder / DATABASE).stat().st_size < 2**20
    with ExitStack() as reading:
        readers = [reading.enter_context(Collection(empty.folder).store.read()) for _ in range(200)]
        ids = [f"{'long' * 500}{number}" for number in range(220)]
        empty.upsert([empty.describe(picture(0), id=id, metadata={"text": "x" * 60_000}) for id in ids])
        assert {reader.count() for reader in readers} == {0}
    assert (empty.folder / DATABASE).stat().st_size > 10 * 2**20
    assert [empty.get(id).id for id in ids] == ids


def test_the_environment_does_not_choose_the_database_format(spawn, empty, tmp_path):
    settings = os.environ | {"LMDB_DEFAULT_LIB_VERSION": "1"}
    assert spawn("index", "--features", "color", "--index", tmp_path / "new", env=settings)[0] == 0
    magic_and_version = slice(16, 24)
    made, usual = ((folder / DATABASE).read_bytes() for folder in (tmp_path / "new", empty.folder))
    assert made[magic_and_version] == usual[magic_and_version] == b"\xde\xc0\xef\xbe\1\0\0\0"


def test_two_servers_never_share_a_port(listen, empty):
    address, gate = listen(empty)
    with pytest.raises(UnavailableError, match="is the port taken"):
        Server(gate, address)


def test_stock_clients_can_take_many_hits_streamed_pixels_and_long_errors(listen, merged):
    collection = Collection(merged)
    noise = encode(np.random.default_rng(0).integers(0, 256, (720, 720, 3), np.uint8), "png")
    collection.upsert([collection.describe(noise, id=id) for id in "abc"])
    pixels = search_request(noise, k=3, crop=CropOptions(method="METHOD_CENTER", format="FORMAT_PNG"))
    with grpc.insecure_channel(listen(collection)[0]) as channel:
        stub = LookalikeStub(channel)
        assert len(stub.Search(search_request(stored("0"), k=1_000)).hits) == 1_000
        assert sum(reply.ByteSize() for reply in stub.SearchStream(pixels)) > 4 * 2**20
        assert stub.Get.future(GetRequest(id="😀" * 8_000)).code() == grpc.StatusCode.NOT_FOUND


def test_only_what_plain_opencv_has_is_used(pytestconfig):
    sources = (file.read_text() for file in pytestconfig.rootpath.glob("*/lookalike_*/**/*.py"))
    used = {name for source in sources for name in re.findall(r"\bcv2\.(\w+)", source)}
    assert "resize" in used
    assert {name for name in used if not hasattr(cv2, name)} == set()


def test_vectors_of_two_versions_are_never_compared(collection, photos, monkeypatch):
    monkeypatch.setitem(RECIPES, "color", replace(RECIPES["color"], version=RECIPES["color"].version + 1))
    for call in (collection.search, collection.add):
        with pytest.raises(UnavailableError, match="--rebuild"):
            call((photos / "coffee.jpg").read_bytes())


def test_masks_and_crops_of_a_turned_photo_are_upright(client, photos):
    upright, exif, file = decode(photos / "astronaut.jpg").pixels[:240], Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(file, "PNG", exif=exif)
    files = encode(upright, "png"), file.getvalue()
    crop = CropOptions(shapes=[{"width": 1, "height": 2}], format="FORMAT_PNG")
    masks, crops = zip(*((client.mask(one), client.crop(one, crop)) for one in files), strict=True)
    assert masks[0].found and masks[0] == masks[1]
    assert crops[0] == crops[1]

"""Against a real Dask scheduler and workers, and a real S3 server."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import fsspec
import numpy as np
import onnx
import pytest
from msgspec import structs
from pyarrow import parquet

from lookalike_client import Client, stored
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import ComputedColumns
from lookalike_indexer.queries import Example
from lookalike_indexer.sources import remote
from lookalike_vision.models import Models
from tests.fixtures import servers
from tests.fixtures.pictures import distinct_copies
from tests.fixtures.printed import printed


@contextmanager
def bucket(folder, **options):
    with servers.s3_server(folder, **options) as settings, pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        store = fsspec.filesystem("s3", use_listings_cache=False)
        store.mkdir("photos")
        yield store
        type(store).clear_instance_cache()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with bucket(tmp_path_factory.mktemp("s3")) as store:
        yield store


@pytest.fixture
def literal_s3(tmp_path):
    """SeaweedFS folds the slashes of a key together, which Amazon's S3 and moto don't."""
    with bucket(tmp_path, moto=True) as store:
        yield store


@pytest.fixture(scope="module")
def scheduler(s3):
    with servers.dask_scheduler() as address, servers.dask_workers(address, 2):
        yield address


@pytest.fixture(scope="module")
def many(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    distinct_copies([file.read_bytes() for file in photos.iterdir()], 400, folder)
    return folder


def contents(collection):
    """All that an index holds of each record, but for when it was added."""
    with collection.store.read() as reader:
        return [
            (structs.replace(record, created_ns=0), ComputedColumns.stored(reader, row))
            for row, record in reader.records()
        ]


def test_a_cluster_builds_what_a_local_build_does(scheduler, built_index, photos, tmp_path):
    collection = Collection.create(tmp_path / "idx", features=["color"])
    options = BuildOptions(id_from="stem", scheduler=scheduler)
    assert collection.index(photos, options=options).added == 6
    assert collection.reconfigure(features=["salient", "content"], options=options).failed == []
    assert contents(collection) == contents(Collection(built_index))


def test_a_cluster_reads_text(scheduler, tmp_path):
    printed("Quarterly report").save(tmp_path / "a.png")
    collection = Collection.create(tmp_path / "idx", features=["color", "ocr"])
    collection.index(tmp_path / "a.png", options=BuildOptions(scheduler=scheduler))
    assert [hit.line.text for hit in collection.search(text="report")] == ["Quarterly report"]


def test_a_killed_worker_loses_nothing(scheduler, many, tmp_path):
    collection = Collection.create(tmp_path / "idx", features=["color"])
    with servers.dask_workers(scheduler, 1) as [doomed]:
        options = BuildOptions(scheduler=scheduler, progress=lambda done: done > 30 and doomed.kill())
        summary = collection.index(many, options=options)
        assert doomed.wait(5) < 0
    assert (summary.added, summary.failed, collection.verify()) == (400, [], [])


def test_a_killed_driver_resumes(scheduler, many, tmp_path):
    collection = Collection.create(tmp_path / "idx", features=["color"])
    script = (
        "import os, sys; from lookalike_indexer import building, collection; building.BATCH_FILES = 50;"
        "die = lambda done: done > 120 and os.kill(os.getpid(), 9);"
        "options = building.BuildOptions(scheduler=sys.argv[3], progress=die);"
        "collection.Collection(sys.argv[1]).index(sys.argv[2], options=options)"
    )
    assert (
        subprocess.run([servers.LOOKALIKE[0], "-c", script, collection.folder, many, scheduler]).returncode
        == -9
    )
    summary = collection.index(many, options=BuildOptions(scheduler=scheduler))
    assert (summary.unchanged + summary.added, summary.unchanged >= 50, collection.verify()) == (
        400,
        True,
        [],
    )


def test_a_worker_with_other_models_is_refused(scheduler, photos, tmp_path):
    model = onnx.load(Models.find().paths["scene"])
    model.doc_string = "retrained"
    onnx.save(model, tmp_path / "scene.onnx")
    collection = Collection.create(tmp_path / "idx")
    with (
        servers.dask_workers(scheduler, 1, LOOKALIKE_MODELS=str(tmp_path)),
        pytest.raises(UnavailableError, match=r"is refused.*fingerprint"),
    ):
        collection.index(photos, options=BuildOptions(scheduler=scheduler))
    assert collection.count() == 0


def test_a_file_that_crashes_workers_is_listed(photos, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, to: event == 'open' and 'rocket' in str(to[0]) and os._exit(9))\n"
    )
    done, modules = threading.Event(), os.pathsep.join([str(tmp_path), *sys.path])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
        with servers.dask_scheduler() as address:

            def keep_a_worker_alive():
                while not done.is_set():
                    with servers.dask_workers(address, 1, PYTHONPATH=modules) as [worker]:
                        while worker.poll() is None and not done.is_set():
                            time.sleep(0.05)

            keeper = threading.Thread(target=keep_a_worker_alive)
            keeper.start()
            try:
                collection = Collection.create(tmp_path / "idx", features=["color"])
                summary = collection.index(photos, options=BuildOptions(scheduler=address))
            finally:
                done.set()
                keeper.join()
    assert (summary.added, summary.failed) == (5, [(str(photos / "rocket.jpg"), "it crashed its worker")])


def test_objects_are_indexed_skipped_enriched_and_pruned(
    s3, scheduler, photos, lookalike, tmp_path, monkeypatch
):
    names = {"a b/cup é.JPG": "coffee", "cat.jpg": "chelsea", "gone.jpg": "rocket", ".hidden/x.jpg": "rocket"}
    for name, photo in names.items():
        s3.pipe(f"photos/shop/{name}", (photos / f"{photo}.jpg").read_bytes())
    index = tmp_path / "idx"
    assert (
        lookalike("index", "s3://photos/shop/", "--index", index, "--scheduler", scheduler)[1][0]["added"]
        == 3
    )

    with monkeypatch.context() as patch:
        patch.setattr("lookalike_indexer.building.workers.LocalWorkers.submit", None)
        patch.setattr(remote, "download", None)
        assert lookalike("index", "s3://photos/shop", "--index", index)[1][0]["unchanged"] == 3

    s3.rm_file("photos/shop/gone.jpg")
    s3.pipe("photos/shop/cat.jpg", (photos / "astronaut.jpg").read_bytes())
    [summary] = lookalike("index", "s3://photos/shop", "--index", index, "--prune")[1]
    assert {"added": 0, "updated": 1, "unchanged": 1, "removed": 1, "failed": []}.items() <= summary.items()
    with servers.serving("--index", index) as served, Client(served.address) as client:
        [hit] = client.search(stored("s3://photos/shop/a b/cup é.JPG"), mask=True).hits
    assert (hit.id, hit.mask.found, hit.metadata["folder"].text) == (
        "s3://photos/shop/cat.jpg",
        True,
        "s3://photos/shop",
    )
    assert lookalike("index", "s3://photos/nothing", "--index", index)[0] == 2


def test_odd_keys_are_indexed_and_followed(literal_s3, studio):
    s3 = literal_s3
    keys = ["odd/a//b.bmp", "odd//c.bmp", "odd/x::y.bmp", "odd/d::e/f.bmp", "odd/50% + #1?.bmp"]
    bodies = {key: studio.picture(seed) for seed, key in enumerate(keys)}
    for key, body in (
        bodies | {"odd/marker/": b"", "odd/x::y.xmp": studio.xmp(rating=3), "odd/v.mp4": b"0"}
    ).items():
        s3.call_s3("put_object", Bucket="photos", Key=key, Body=body)
    summary = studio.index("s3://photos/odd")
    assert (summary.failed, summary.skipped) == ([], {".mp4": 1})
    assert {id: studio.collection.read(one) for id, one in studio.records().items()} == {
        f"s3://photos/{key}": body for key, body in bodies.items()
    }
    assert studio.collection.count("rating = 3") == 1
    assert studio.index("s3://photos/odd/x::y.bmp", "s3://photos/odd/a//b.bmp").unchanged == 2

    for key in keys[:2]:
        s3.call_s3("delete_object", Bucket="photos", Key=key)
    s3.call_s3("put_object", Bucket="photos", Key="odd/moved.bmp", Body=bodies[keys[0]])
    summary = studio.index("s3://photos/odd", prune=True)
    assert (summary.moved, summary.unchanged, summary.removed, summary.unreachable) == (1, 3, 1, [])


def test_a_password_stays_out_of_ids(collection):
    with pytest.raises(InvalidInputError, match="password") as refusal:
        collection.index("ftp://me:secret@127.0.0.1/photos")
    assert "secret" not in str(refusal.value)


def test_exported_vectors_give_the_default_distances(collection, lookalike, tmp_path):
    collection.update_metadata("coffee", {"tags": ["cup"]})
    assert (
        lookalike("export", "--index", collection.folder, "--out", tmp_path / "all.parquet")[1][0]["count"]
        == 6
    )
    rows = {row["id"]: row for row in parquet.read_table(tmp_path / "all.parquet").to_pylist()}
    assert json.loads(rows["coffee"]["metadata"])["tags"] == ["cup"]
    for hit in collection.search(Example(id="coffee")):
        assert 1 - np.dot(rows["coffee"]["vector"], rows[hit.id]["vector"]) == pytest.approx(
            hit.distance, abs=1e-4
        )

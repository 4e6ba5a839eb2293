import json
import os
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lookalike
from lookalike import stored
from lookalike_indexer.milvus.administration import Administrator
from tests.fixtures import truth
from tests.fixtures.pictures import picture
from tests.fixtures.servers import LOOKALIKE, running, s3_server

from .conftest import add_vectors, changes, contents, editions, published_contents


@pytest.fixture
def vectors(tmp_path):
    """An index of three blocks of rows."""
    with lookalike.open(tmp_path / "vectors.idx", create=True, features=[]) as db:
        db.add_feature("mine", 8)
        add_vectors(db, range(2_500))
        yield db


def test_a_second_run_sends_only_changes_and_deletions(writer, target):
    assert changes(writer.publish(target)) == (6, 0, True)
    assert changes(writer.publish(target)) == (0, 0, False)
    writer.update_metadata("rocket", {"sold": True})
    writer.upsert(picture(1), id="new")
    writer.upsert(picture(2), id="coffee")
    writer.delete("chelsea")
    assert changes(writer.publish(target)) == (3, 2, False)
    assert published_contents(target) == contents(writer)


def test_only_the_blocks_that_changed_are_compared(vectors, target, milvus):
    vectors.publish(target)
    vectors.delete("v1500")
    milvus.requests.clear()
    assert changes(vectors.publish(target)) == (0, 1, False)
    compared = [request.expr for _, request in milvus.requests if "digest" in request.output_fields]
    assert compared == ["row >= 1024 and row < 2048"]


def test_an_index_restored_from_a_backup_takes_back_what_came_later(vectors, target, tmp_path):
    vectors.snapshot(tmp_path / "backup.idx")
    vectors.update_metadata("v3", {"n": -1})
    add_vectors(vectors, range(2_500, 3_500))
    vectors.publish(target)
    with lookalike.open(tmp_path / "backup.idx") as backup:
        assert changes(backup.publish(target)) == (1, 1_000, False)
        assert published_contents(target) == contents(backup)


def test_a_run_that_stops_at_any_write_is_finished_by_the_next(vectors, target, milvus):
    choose = random.Random(0)
    writes = {
        "Upsert",
        "Delete",
        "Flush",
        "CreateCollection",
        "CreateIndex",
        "DropCollection",
        "ReleaseCollection",
    }
    for round in range(3):
        stops = 0
        while True:
            milvus.fail(writes, 1_100, after=choose.randint(0, 12))
            try:
                vectors.publish(target)
                break
            except lookalike.CallError as error:
                assert "error 1100" in str(error)
                stops += 1
        milvus.reset()
        assert stops or round
        assert published_contents(target) == contents(vectors)
        assert len(editions(milvus, target)) == 1
        vectors.delete(*(f"v{n}" for n in choose.sample(range(2_500), 20)))
        add_vectors(vectors, choose.sample(range(2_600), 20))
        if round == 1:
            vectors.add_feature("other", 2, required=False)


def test_a_killed_publisher_resumes_and_nothing_is_served_meanwhile(vectors, target, milvus, tmp_path):
    add_vectors(vectors, range(2_500, 8_000))
    command = [*LOOKALIKE, "publish", "--index", tmp_path / "vectors.idx", "--to", target, "--json"]
    with running(command) as process:
        while process.poll() is None and not any(
            milvus.client.get_collection_stats(name)["row_count"] >= 2_048
            for name in editions(milvus, target)
        ):
            time.sleep(0.02)
    with pytest.raises(lookalike.NotFoundError, match="not published whole"):
        lookalike.open(target)
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert 0 < report["sent"] <= 8_000 - 2_048
    assert published_contents(target) == contents(vectors)


def test_publishers_killed_while_the_index_changes_leave_nothing_wrong(vectors, target, tmp_path):
    choose = random.Random(0)
    command = [
        *LOOKALIKE,
        "publish",
        "--index",
        tmp_path / "vectors.idx",
        "--to",
        target,
        "--follow",
        "--json",
    ]
    for kill in range(max(2, int(os.environ.get("LOOKALIKE_KILLS", 0)) // 7)):
        with running(command, stdout=subprocess.PIPE) as process:
            assert json.loads(process.stdout.readline())["records"] == vectors.count()
            assert published_contents(target) == contents(vectors)
            vectors.delete(*(f"v{n}" for n in choose.sample(range(2_500), 300)))
            add_vectors(vectors, choose.sample(range(2_500), 300))
            if kill % 5 == 1:
                vectors.add_feature(f"more{kill}", 2, required=False)
            time.sleep(choose.uniform(0.3, 1.5))
    vectors.publish(target)
    assert published_contents(target) == contents(vectors)


def test_readers_switch_after_a_rebuild_and_never_see_a_mix(writer, target, photos, milvus):
    def answer(db):
        return [round(hit.distance, 4) for hit in db.search(photos / "coffee.jpg", by="color").hits]

    writer.publish(target)
    before, seen, stop = answer(writer), [], threading.Event()
    writer.index(bins=(4, 4, 2), rebuild=True, workers=1)
    assert (after := answer(writer)) != before

    def search():
        while not stop.is_set():
            seen.append(answer(reader))

    with lookalike.open(target) as reader, ThreadPoolExecutor() as pool:
        assert answer(reader) == before
        searching = pool.submit(search)
        try:
            assert changes(writer.publish(target)) == (6, 0, True)
            assert answer(reader) == after
        finally:
            stop.set()
        searching.result()
    assert seen == [before] * seen.count(before) + [after] * seen.count(after)
    assert len(editions(milvus, target)) == 1


def test_following_sends_each_change_and_allows_one_publisher(writer, target, tmp_path, milvus):
    command = [
        *LOOKALIKE,
        "publish",
        "--index",
        tmp_path / "writer.idx",
        "--to",
        target,
        "--follow",
        "--json",
    ]
    with running(command, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["sent"] == 6
        writer.delete("rocket")
        assert json.loads(process.stdout.readline()) == {
            "sent": 0,
            "deleted": 1,
            "records": 5,
            "switched": False,
        }
        milvus.client.drop_collection(editions(milvus, target)[0])
        while not (report := json.loads(process.stdout.readline()))["switched"]:
            pass
        assert report["sent"] == 5
        with pytest.raises(lookalike.CallError, match="another process is publishing"):
            writer.publish(target)
    assert published_contents(target) == contents(writer)


def test_another_indexs_records_go_only_when_that_is_asked_for(writer, vectors, target):
    writer.publish(target)
    with pytest.raises(lookalike.InvalidRequestError, match="--replace"):
        vectors.publish(target)
    assert published_contents(target) == contents(writer)
    assert changes(vectors.publish(target, replace=True)) == (2_500, 0, True)


def test_somebody_elses_collection_is_left_alone(writer, target, milvus):
    milvus.client.create_collection(target.rpartition("/")[2], dimension=4)
    for call in (lambda: writer.publish(target, replace=True), lambda: lookalike.open(target)):
        with pytest.raises(lookalike.InvalidRequestError, match="did not make"):
            call()


def test_a_writer_that_only_publishes_keeps_no_faiss_files(vectors, target, tmp_path):
    vectors.publish(target, faiss=True)
    assert (files := lambda: list((tmp_path / "vectors.idx").glob("faiss/*")))()
    vectors.publish(target, faiss=False)
    add_vectors(vectors, range(2_500, 4_000))
    assert changes(vectors.publish(target)) == (1_500, 0, False)
    with lookalike.open(target) as published:
        assert published.search(stored("v1")).to_dict() == vectors.search(stored("v1")).to_dict()
    assert not files()
    assert vectors.verify() == []


@pytest.mark.parametrize("store", ["folder", "s3"])
def test_uploads_are_copied_for_readers_and_removed_with_their_records(
    writer, target, tmp_path, monkeypatch, request, store
):
    import fsspec

    place = str(tmp_path / "shared")
    if store == "s3":
        server = s3_server(tmp_path, moto=True)
        for name, value in server.__enter__().items():
            monkeypatch.setenv(name, value)
        request.addfinalizer(lambda: server.__exit__(None, None, None))
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        fsspec.filesystem("s3").mkdir(place := "s3://uploads")
    for id, seed in (("kept", 1), ("twin", 1), ("deleted", 2), ("replaced", 3)):
        writer.upsert(picture(seed), id=id)
    writer.publish(target, uploads=place)
    writer.delete("twin", "deleted")
    writer.upsert(picture(4), id="replaced")
    writer.publish(target)
    filesystem, root = fsspec.url_to_fs(place, use_listings_cache=False)
    assert {filesystem.cat_file(path) for path in filesystem.find(root)} == {picture(1), picture(4)}
    writer.delete("replaced")
    writer.add_feature("mine", 2, required=False)
    assert writer.publish(target).switched
    assert [filesystem.cat_file(path) for path in filesystem.find(root)] == [picture(1)]
    shutil.rmtree(tmp_path / "writer.idx" / "uploads")
    with lookalike.open(target) as published:
        assert published.crop(stored("kept"), "16x16").image.size == (16, 16)


def test_a_draft_that_went_live_does_not_bring_back_its_place_of_uploads(writer, target, tmp_path, milvus):
    writer.upsert(picture(0))
    milvus.fail({"Delete"}, 65_535)
    with pytest.raises(lookalike.LookalikeError, match="error 65535"):
        writer.publish(target, uploads=tmp_path / "old")
    writer.publish(target, uploads=tmp_path / "new")
    assert changes(writer.publish(target)) == (0, 0, False)


def test_a_snapshot_under_another_name_leaves_the_first_names_uploads(writer, target, tmp_path):
    writer.upsert(picture(1), id="upload")
    writer.publish(target, uploads=tmp_path / "shared")
    writer.snapshot(tmp_path / "stage.idx")
    with lookalike.open(tmp_path / "stage.idx") as stage:
        stage.publish(f"{target}_stage", uploads=tmp_path / "shared")
        stage.delete("upload")
        stage.publish(f"{target}_stage")
    with lookalike.open(target) as published:
        assert published.crop(stored("upload"), "16x16").image.size == (16, 16)


def test_close_vectors_are_told_apart(tmp_path, target):
    vectors = 1 + 0.02 * np.random.default_rng(0).standard_normal((2_020, 32))
    with lookalike.open(tmp_path / "close.idx", create=True, features=[]) as db:
        db.add_feature("mine", 32)
        db.upsert_many(list(map(str, range(2_000))), vectors={"mine": vectors[:2_000]})
        db.publish(target)
        with lookalike.open(target) as published:
            found = [truth.ids(published, {"mine": query}) for query in vectors[2_000:]]
        assert (
            truth.recall(found, [truth.ids(db, {"mine": query}, exact=True) for query in vectors[2_000:]])
            >= 0.99
        )


def test_large_records_stay_within_a_clusters_messages(tmp_path, target):
    with lookalike.open(tmp_path / "large.idx", create=True, features=[]) as db:
        for place in range(5):
            db.add_feature(f"shape{place}", 1, distance="euclidean")
        vectors = {f"shape{place}": np.arange(900.0)[:, None] for place in range(5)}
        db.upsert_many(list(map(str, range(900))), vectors=vectors, metadata=[{"text": "." * 64_000}] * 900)
        db.publish(target)
    with lookalike.open(target) as published:
        hits = published.search(vectors={"shape0": [0]}, k=900).hits
        assert [hit.id for hit in hits] == list(map(str, range(900)))
        with pytest.raises(lookalike.CallError, match="4 vector fields"):
            published.search(vectors={"shape4": [0]})


def test_a_listing_gives_each_record_once_while_records_move(vectors, target):
    add_vectors(vectors, range(1_400, 100, -1))
    vectors.publish(target)
    expected, listed = [one.id for one in vectors.records("n != 7")], []
    with lookalike.open(target) as published:
        for record in published.records("n != 7"):
            listed.append(record.id)
            if len(listed) == 50:
                add_vectors(vectors, [*range(0, 2_500, 9), *range(2_500, 2_520)])
                vectors.publish(target)
    assert listed == expected


def test_a_product_is_one_hit_and_its_main_photo_costs_one_request(tmp_path, target, milvus):
    for n in range(24):
        (tmp_path / f"{n}.jpg").write_bytes(picture(n))
    (tmp_path / "shop.csv").write_text("file,id\n" + "".join(f"{n}.jpg,item{n // 3}\n" for n in range(24)))
    with lookalike.open(tmp_path / "shop.idx", create=True, features=["color"]) as db:
        db.index(tmp_path, metadata=tmp_path / "shop.csv", workers=1)
        db.publish(target)
        with lookalike.open(target) as published:
            for options in ({}, {"k": 3}):
                milvus.requests.clear()
                found = published.search(picture(4), **options)
                assert found.to_dict() == db.search(picture(4), **options).to_dict()
                assert sum("id_key" in one.expr for method, one in milvus.requests if method == "Query") <= 1
            assert (found := published.search(picture(4))).hits[0].photo == "item1#2" and len(found.hits) == 8


def test_a_changed_picture_is_one_hit_while_its_old_row_is_still_published(writer, target, monkeypatch):
    writer.publish(target)
    writer.upsert(picture(2), id="coffee")
    monkeypatch.setattr(Administrator, "delete", lambda *_: None)
    writer.publish(target)
    with lookalike.open(target) as db:
        assert sorted(hit.id for hit in db.search(picture(2))) == sorted(one.id for one in writer.records())
        assert "coffee" not in [hit.id for hit in db.search(stored("coffee"))]

"""Full disks, damaged files and rival writers."""

import random
import resource
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
import pytest

from lookalike_client import CallError, Client
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging import merge_worker
from lookalike_indexer.search import scorers
from lookalike_indexer.storage.layout import DATABASE
from lookalike_indexer.writing import upserts
from tests.fixtures.pictures import picture


def room_for(size):
    """As far as one file can tell, the disk is full at this size."""
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def uncovered(monkeypatch):
    """Coverage is not measured in new processes, since on a full disk they could not save it."""
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)


def test_a_server_on_a_full_disk_refuses_writes_serves_reads_and_recovers(serve, empty, tmp_path):
    served = serve("--index", empty.folder)
    room = (empty.folder / DATABASE).stat().st_size + 200_000
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    with Client(served.address) as client:
        with pytest.raises(CallError, match="can't be written: File too large"):
            client.upsert(picture(0) + bytes(room))
        with pytest.raises(CallError, match="database failed") as refusal:
            for seed in range(1_000):
                client.upsert(picture(seed), id=str(seed))
        assert refusal.value.code == grpc.StatusCode.FAILED_PRECONDITION
        assert (client.count().count, client.search(picture(0)).hits[0].id, empty.verify()) == (seed, "0", [])

        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.upsert(picture(seed), id=str(seed)).created
    assert (empty.count(), empty.verify()) == (seed + 1, [])
    assert "database failed" in (tmp_path / "log").read_text()


@pytest.mark.usefixtures("uncovered")
def test_a_build_on_a_full_disk_fails_and_can_be_run_again(spawn, lookalike, empty, album):
    empty.add(picture(99), id="earlier")
    arguments = "index", album, "--index", empty.folder, "--workers", "1"
    status, [line] = spawn(*arguments, preexec_fn=room_for((empty.folder / DATABASE).stat().st_size))
    assert (status, "database failed" in line["error"]) == (1, True)
    assert (empty.count(), empty.verify()) == (1, [])
    assert lookalike(*arguments)[1][0]["added"] == 30


@pytest.mark.usefixtures("uncovered")
def test_a_merge_or_a_snapshot_on_a_full_disk_leaves_nothing_behind(spawn, merged, tmp_path):
    collection = Collection(merged)
    with collection.store.write() as writer:
        writer.save_indexes(None)
    before = sorted(tmp_path.rglob("*"))
    for arguments in (["index", "--features", "color"], ["snapshot", "--out", tmp_path / "copy"]):
        status, [line] = spawn(*arguments, "--index", merged, preexec_fn=room_for(20_000))
        assert (status, "error" in line) == (1, True)
    assert (sorted(tmp_path.rglob("*")), collection.verify()) == (before, [])


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[random.Random(0).randrange(len(data))] ^= 1
    file.write_bytes(data)


DAMAGE = {
    "missing": lambda file: file.unlink(),
    "empty": lambda file: file.write_bytes(b""),
    "cut off": lambda file: file.write_bytes(file.read_bytes()[:1_000]),
    "flipped": flip_a_bit,
}


@pytest.mark.parametrize("suffix", ["codes", "npz"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_search_index_is_reported_and_not_used(merged, merged_index, damage, suffix, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "lookalike_indexer.merging.merge_policy.BackgroundMerges.request", lambda _: asked.append(True)
    )
    for file in merged.glob(f"faiss/*.{suffix}"):
        DAMAGE[damage](file)
    collection = Collection(merged)
    assert ["rebuilds it" in problem for problem in collection.verify()] == [True, True]
    assert collection.search(picture(7)) == Collection(merged_index).search(picture(7), exact=True)
    assert asked


def test_a_search_has_a_damaged_search_index_rebuilt_without_the_pictures(merged, wait_until):
    damaged = list(merged.glob("faiss/*.codes"))
    for file in damaged:
        flip_a_bit(file)
    collection = Collection(merged)
    assert collection.search(picture(7))[0].id == "7"
    wait_until(lambda: not any(file.exists() for file in damaged))
    assert (len(list(merged.glob("faiss/*.codes"))), collection.verify()) == (2, [])
    assert collection.search(picture(7))[0].id == "7"


def test_uploading_again_repairs_a_damaged_upload(empty):
    id = empty.add(picture(0))
    flip_a_bit(next(empty.folder.glob("uploads/*/*")))
    assert empty.verify() == [f"{id!r}: its uploaded file is missing or damaged"]
    empty.add(picture(0))
    assert empty.verify() == []


@pytest.mark.parametrize("damage", ["missing", "flipped"])
def test_a_rebuild_repairs_a_damaged_model(lookalike, collection, photos, damage):
    DAMAGE[damage](next(collection.folder.glob("models/scene*")))
    assert lookalike("verify", "--index", collection.folder)[0] == 1
    status, [line] = lookalike("search", photos / "coffee.jpg", "--index", collection.folder)
    assert (status, "--rebuild" in line["error"]) == (1, True)
    assert lookalike("index", "--rebuild", "--index", collection.folder)[0] == 0
    assert collection.verify() == []


def test_writers_take_turns(spawn, album, tmp_path, wait_until):
    """Two builds of one folder make a new index at the same moment, and uploads join them."""
    folder = tmp_path / "index"
    arguments = "index", album, "--index", folder, "--features", "color", "--workers", "1"
    with ThreadPoolExecutor() as threads:
        builds = [threads.submit(spawn, *arguments) for _ in range(2)]
        wait_until((folder / DATABASE).exists)
        collection, uploads = Collection.create(folder, features=["color"]), 0
        while uploads < 300 and not all(build.done() for build in builds):
            collection.add(picture(100 + uploads))
            uploads += 1
    results = [build.result() for build in builds]
    assert [status for status, _ in results] == [0, 0]
    assert sum(line["added"] for _, [line] in results) == 30
    assert (collection.count(), collection.verify()) == (30 + uploads, [])


def test_a_search_that_a_merge_overtakes_uses_the_new_index(merged, monkeypatch, caplog):
    collection, find_goals = Collection(merged), scorers.scorer_of
    upserts.upsert(collection.store, [collection.describe(picture(5000 + n)) for n in range(101)])

    def merge_meanwhile(*arguments):
        monkeypatch.setattr(scorers, "scorer_of", find_goals)
        merge_worker.run(collection.store, background=False)
        return find_goals(*arguments)

    monkeypatch.setattr(scorers, "scorer_of", merge_meanwhile)
    assert collection.search(picture(5))[0].id == "5"
    assert caplog.records == []

"""Snapshots, moved photo folders, and folders that must not be opened as an index."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from lookalike_client import Client, CropOptions, stored
from lookalike_indexer.collection import Collection
from lookalike_indexer.storage import layout
from lookalike_indexer.storage.layout import DATABASE, FORMAT_VERSION
from tests.fixtures.pictures import picture


def contents(folder):
    """But for LMDB's table of readers."""
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "-lock" not in path.name
    }


def test_a_snapshot_of_a_live_index_is_one_moment_and_serves_alone(lookalike, listen, merged, tmp_path):
    collection, done = Collection(merged), threading.Event()

    def write(step):
        collection.upsert([collection.describe(picture(2_000 + step), id=id) for id in ("left", "right")])

    def keep_writing():
        for step in count(1):
            write(step)
            if done.wait(0.005):
                return

    write(0)
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(keep_writing)
        statuses = [lookalike("snapshot", "--index", merged, "--out", tmp_path / name)[0] for name in "abc"]
        done.set()
    assert (writing.result(), statuses) == (None, [0, 0, 0])
    shutil.rmtree(merged)
    for name in "abc":
        copy = Collection(tmp_path / name)
        assert copy.verify() == []
        assert copy.read(copy.get("left")) == copy.read(copy.get("right"))
    with Client(listen(copy)[0]) as client:
        [hit] = client.search(picture(2), k=1, crop=CropOptions(format="FORMAT_PNG")).hits
        assert (hit.id, hit.crops[0].image.data[:4]) == ("2", b"\x89PNG")


def test_writes_go_on_while_a_snapshot_is_taken(empty, tmp_path, monkeypatch):
    empty.add(picture(0), id="replaced")
    copy_database = empty.store.copy

    def copy_then_write(path):
        copy_database(path)
        threads.submit(empty.add, picture(1), id="replaced").result(timeout=30)

    monkeypatch.setattr(empty.store, "copy", copy_then_write)
    with ThreadPoolExecutor() as threads:
        empty.snapshot(tmp_path / "copy")
    copy = Collection(tmp_path / "copy")
    assert [one.read(one.get("replaced")) for one in (copy, empty)] == [picture(0), picture(1)]
    assert len(list(empty.folder.glob("uploads/*/*"))) == 1


def test_a_snapshot_overwrites_nothing(lookalike, empty, album, tmp_path):
    before = contents(tmp_path)
    for target in (album, album / "00.jpg", empty.folder, empty.folder / "inside"):
        assert lookalike("snapshot", "--index", empty.folder, "--out", target)[0] == 2
    assert contents(tmp_path) == before


def test_a_moved_folder_is_repointed(lookalike, collection, client, photos, album, tmp_path):
    def repoint(old, new):
        status, [line] = lookalike("repoint", old, new, "--index", collection.folder)
        return status, line.get("moved")

    first = shutil.copytree(photos, tmp_path / "first")
    assert repoint(photos, first) == (0, 6)
    second = first.rename(tmp_path / "first moved")
    assert client.search(stored("coffee"), mask=True, k=1).hits[0].HasField("error")
    assert repoint(first, album) == repoint(tmp_path / "fir", second) == (2, None)
    assert repoint(f"{first}/", second) == (0, 6)
    assert not client.search(stored("coffee"), mask=True, k=1).hits[0].HasField("error")
    assert (collection.count(f'folder = "{second}"'), collection.index(second).unchanged) == (6, 6)
    assert collection.verify() == []


@pytest.fixture
def refusals(lookalike, album, tmp_path):
    """What the commands say about a folder, which they must leave as it is."""

    def run(folder):
        before = contents(folder)
        commands = [["index", album], ["info"], ["verify"], ["delete", "--id", "0"], ["repoint", "a", "b"]]
        results = [lookalike(*command, "--index", folder) for command in commands]
        assert all(status for status, _ in results)
        assert contents(folder) == before
        return [line["error"] for _, [line] in results]

    return run


def test_a_newer_format_is_refused_untouched(refusals, tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(layout, "FORMAT_VERSION", FORMAT_VERSION + 1)
        future.setattr(layout, "TABLES", ("meta", "terms"))
        Collection.create(tmp_path / "made", features=["color"])
    folder = shutil.copytree(tmp_path / "made", tmp_path / "newer")
    assert all(f"has format {FORMAT_VERSION + 1}" in error for error in refusals(folder))


def test_a_folder_that_is_no_index_is_refused_untouched(refusals, album):
    assert all("no index" in error or "not an index" in error for error in refusals(album))
    assert len(list(album.iterdir())) == 30
    (album / DATABASE).write_bytes(b"something else" * 1_000)
    assert all("is damaged" in error for error in refusals(album))


def test_a_cut_off_database_is_refused(spawn, merged):
    os.truncate(merged / DATABASE, (merged / DATABASE).stat().st_size // 2)
    status, [line] = spawn("verify", "--index", merged)
    assert (status, "is cut off" in line["error"]) == (1, True)

"""A file system that is really full. The tests need the right to mount a tmpfs."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import lookalike
from lookalike.v1.collections_pb2 import DropCollectionRequest
from lookalike_indexer.collection import Collection
from lookalike_server.hosting.access import Grant
from lookalike_server.hosting.registry import Registry
from tests.fixtures.pictures import picture

# It prints each outcome. A SIGBUS would end it, and so it runs in a process of its own.
CREATE_WITH_EVER_MORE_ROOM = """
import os, shutil, sys, lookalike
folder, filler = sys.argv[1] + "/index", sys.argv[1] + "/filler"
full = os.stat(filler).st_size
for pages in range(40):
    os.truncate(filler, full - 4096 * pages)
    try:
        lookalike.open(folder, create=True, features=[]).close()
        print("made")
    except lookalike.LookalikeError as error:
        print(error)
    os.truncate(filler, full - 2**20)
    with lookalike.open(folder, create=True, features=[]) as db:
        assert db.count() == 0
    del db
    shutil.rmtree(folder)
    with open(filler, "ab") as file:
        file.write(bytes(2**20))
"""


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("can't mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", 0) as file:
        while True:
            file.write(bytes(2**20))


def test_making_an_index_fails_clearly_wherever_the_room_ends_and_works_once_there_is_more(disk):
    fill(disk)
    ended = subprocess.run([sys.executable, "-c", CREATE_WITH_EVER_MORE_ROOM, disk], capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()
    outcomes = ended.stdout.decode().splitlines()
    assert (outcomes[0] != "made", outcomes[-1]) == (True, "made")
    assert all(re.search("^made|No space left|disk full", outcome) for outcome in outcomes), outcomes


def test_a_server_refuses_a_new_collection_and_a_drop_makes_room(disk, serve):
    address = serve("--collections", disk).address
    with lookalike.connect(address, collection="a") as db:
        db.create_collection("a", features="color")
        db.upsert(picture(0), id="kept")
        fill(disk)
        with pytest.raises(lookalike.LookalikeError, match="No space left"):
            db.create_collection("b", features="color")
        assert (db.collections(), db.search(picture(0)).hits[0].id) == ({"a": 1}, "kept")
        db.drop_collection("a")
        assert [name for name in os.listdir(disk) if not name.startswith(".")] == ["filler"]  # noqa: PTH208
        assert os.statvfs(disk).f_bavail > 0


def test_an_index_on_a_full_disk_can_be_copied_off_it_and_searched_for_duplicates(disk, tmp_path):
    with lookalike.open(tmp_path / "first", create=True, features="color") as db:
        for id in "ab":
            db.upsert(picture(0), id=id)
        db.snapshot(disk / "index")  # A snapshot has no free pages to write to.
    with lookalike.open(disk / "index") as db:
        fill(disk)
        assert [group.keep.id for group in db.duplicates()] == ["a"]
        db.snapshot(tmp_path / "rescued")
    with lookalike.open(tmp_path / "rescued") as rescued:
        assert (rescued.count(), rescued.verify()) == (2, [])


def test_a_default_that_is_dropped_to_make_room_stays_the_default(disk):
    for name in "ab":  # As in a folder from before the order was recorded.
        Collection.create(disk / name, features=[])
    fill(disk)
    Registry({}, disk).drop_collection(DropCollectionRequest(name="a"), grant := Grant(may_write=True))
    assert Registry({}, disk).default(grant) == "a"

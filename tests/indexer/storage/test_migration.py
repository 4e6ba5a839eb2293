import gc
import io
import os
import subprocess
import sys
import tarfile

import lmdb
import pytest

from lookalike_indexer.collection import Collection
from lookalike_indexer.schema import columns
from lookalike_indexer.storage.layout import DATABASE
from tests.fixtures.pictures import picture

FIRST_RELEASE = "ab18518"


def tables(folder):
    database = lmdb.open(os.fsencode(folder / DATABASE), subdir=False, max_dbs=64, lib_version=0)
    with database, database.begin(write=True) as transaction:
        names = list(transaction.cursor().iternext(values=False))
        return {name: dict(transaction.cursor(database.open_db(name, transaction))) for name in names}


def test_format_1_keeps_its_ranking_whatever_new_indexes_get(format_1, monkeypatch):
    monkeypatch.setattr(columns, "FEATURES", {})
    specs = Collection(format_1).settings.specs
    assert {name: (one.length, one.code, one.spread, one.weight) for name, one in specs.items()} == {
        "histogram": (60, "root8", 2.9, 0),
        "color": (60, "skewed4", 0.15, 1),
        "salient": (66, "skewed4", 0.19, 3),
    }


_KILLED_MIGRATION = """
import os, sys
from pathlib import Path
from lookalike_indexer.storage import store, writer

writer.MOST_PENDING_POSTINGS, name, left = 50, sys.argv[2], int(sys.argv[3])
original = getattr(writer.Writer, name)
def dying(*arguments, **options):
    global left
    result = original(*arguments, **options)
    if not (left := left - 1):
        os.kill(os.getpid(), 9)
    return result
setattr(writer.Writer, name, dying)
store.Store.at(Path(sys.argv[1]))
"""


def test_a_killed_migration_leaves_format_1_as_it_was(format_1):
    before = tables(format_1)
    for step, call in (("save_settings", "1"), ("column_terms", "600"), ("flush", "1")):
        killed = subprocess.run([sys.executable, "-c", _KILLED_MIGRATION, format_1, step, call])
        assert (killed.returncode, tables(format_1) == before) == (-9, True)
    assert Collection(format_1).verify() == []
    gc.collect()  # LMDB opens a file only once in a process.
    after = tables(format_1)
    assert [name for name in before if after.get(name) != before[name]] == [b"ids", b"meta", b"postings"]


_OLDER_PROCESS = """
import sys
from lookalike_indexer import files
from lookalike_indexer.collection import Collection
from lookalike_vision.errors import UnavailableError

image = open(sys.argv[2], "rb").read()
collection = Collection(sys.argv[1])
collection.add(image, id="before")
described = collection.describe(image, id="described before")
print("open", flush=True)
input()
for call in (
    lambda: collection.upsert([described]),
    lambda: collection.add(image, id="after"),
    lambda: collection.update_metadata("0", {"price": 1}),
    lambda: collection.delete("0"),
    lambda: collection.delete(where="price > 0"),
    lambda: collection.reconfigure(features=["words"]),
    lambda: Collection.create(sys.argv[1]).add(image),
    lambda: collection.repoint("/tmp", "/"),
    lambda: files.sweep_uploads(collection.store),
    lambda: files.drop_uploads(collection.store, [collection.get("0").content_hash]),
):
    try:
        call()
        print("went through")
    except (UnavailableError, ValueError):
        print("refused")
"""


def test_a_process_of_the_first_release_can_do_no_harm_after_a_migration(
    format_1, tmp_path, pytestconfig, monkeypatch
):
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # The old code would count as ours.
    command = ["git", "archive", FIRST_RELEASE, "indexer", "vision"]
    source = subprocess.run(command, capture_output=True, cwd=pytestconfig.rootpath)
    if source.returncode:
        pytest.skip("needs the first release, from the project's history")
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
        archive.extractall(old := tmp_path / "old", filter="data")
    (file := tmp_path / "new.jpg").write_bytes(picture(7777))
    with subprocess.Popen(
        [sys.executable, "-c", _OLDER_PROCESS, format_1, file],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(old / "indexer"), str(old / "vision")])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as older:
        assert older.stdout.readline() == "open\n"
        collection = Collection(format_1)
        records = collection.page(size=10_000).records
        assert older.communicate("\n")[0].splitlines() == ["refused"] * 10
    assert collection.page(size=10_000).records == records
    assert collection.read(collection.get("before")) == picture(7777)
    assert collection.verify() == []

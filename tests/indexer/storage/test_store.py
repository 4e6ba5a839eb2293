import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from lookalike_core.errors import UnavailableError
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring.declaring import declare_vectors
from lookalike_indexer.records import Record
from lookalike_indexer.sources import files
from lookalike_indexer.storage import store
from lookalike_indexer.storage.layout import DATABASE
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_indexer.storage.writer import Writer
from lookalike_indexer.upkeep import moving
from lookalike_indexer.writing import updates
from lookalike_indexer.writing.upserts import upsert_vectors
from tests.fixtures.pictures import picture

_OPEN = """import os, sys, pathlib
from lookalike_indexer.storage.store import Store
store = Store.at(pathlib.Path(sys.argv[1]))
"""


def elsewhere(folder, code, *arguments, wrapper=()):
    """Run code in another process, which has the index open as ``store``."""
    command = [*wrapper, sys.executable, "-c", _OPEN + code, folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def fill(collection, count):
    ids, fields = [f"r{row}" for row in range(count)], [{"odd": row % 2} for row in range(count)]
    upsert_vectors(collection.store, ids, {"mine": np.ones((count, 4))}, fields)


def test_a_renamed_index_takes_no_writes_until_it_is_opened_where_it_is(collection, tmp_path):
    old, new = collection.folder, collection.folder.rename(tmp_path / "renamed")
    with pytest.raises(UnavailableError, match="moved"):
        collection.delete("coffee")
    (renamed := Collection(new)).add(picture(1), id="upload")
    assert (renamed.read(renamed.get("upload")), renamed.verify()) == (picture(1), [])
    assert not old.exists()


def test_an_index_that_was_replaced_takes_no_writes(collection, built_index):
    shutil.rmtree(collection.folder)
    shutil.copytree(built_index, collection.folder)
    with pytest.raises(UnavailableError, match="replaced"):
        collection.add(picture(1))


def test_tables_that_another_process_made_are_found(bare):
    fill(bare, 1)
    assert bare.count() == 1
    code = """from lookalike_indexer.configuring import declaring
from lookalike_indexer.writing import upserts, vectors
declaring.declare_vectors(store, "late", 1, distance="dot")
upserts.upsert_vectors(store, ["r0"], {"late": [[7]]})"""
    assert elsewhere(bare.folder, code).stderr == ""
    with bare.store.read() as reader:
        assert reader.vectors(reader.row_of("r0"))["late"] == [7]
    assert (bare.delete("r0"), bare.verify()) == (1, [])


def test_a_file_can_have_several_records_and_ids_can_be_swapped(bare):
    first, second = (Record(id, b"", 0, 0, 0, None, {}, path=b"/a.jpg") for id in "ab")
    with bare.store.write() as writer:
        for record in (first, second):
            writer.put(None, record, {"mine": bytes(16)})
        writer.rewrite(0, second)
        writer.rewrite(1, first)
        assert writer.records_at([b"/a.jpg", b"/b.jpg"]) == {b"/a.jpg": [(0, second), (1, first)]}
    assert bare.verify() == []
    bare.delete("b")
    with bare.store.read() as reader:
        assert reader.find_files(b"/a.jpg") == [(1, 0, 0)]


def test_the_cache_can_be_pruned(bare):
    bare.store.cache({b"a": b"1", b"b": b"2"})
    bare.store.cache({b"c": b"3"}, keep_only={b"a"})
    with bare.store.read() as reader:
        assert [reader.cached(key) for key in (b"a", b"b", b"c")] == [b"1", None, b"3"]


@contextmanager
def opened_read_only(folder, monkeypatch):
    """Root may write anywhere and others can't mount, so the store is told that it may not write."""
    with monkeypatch.context() as patch:
        patch.setattr(store, "is_writable", lambda path: False)
        (folder / f"{DATABASE}-lock").unlink(missing_ok=True)
        before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
        collection = Collection(folder)
    yield collection
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


@pytest.mark.parametrize("migrated", [False, True])
def test_a_read_only_index_is_searched_verified_and_copied(format_1, tmp_path, monkeypatch, migrated):
    if migrated:
        assert elsewhere(format_1, "").returncode == 0
    with opened_read_only(format_1, monkeypatch) as collection:
        assert collection.search(picture(20), k=1)[0].id == "20"
        assert (collection.count("tags = sale"), collection.verify()) == (3, [])
        collection.snapshot(tmp_path / "copy")
        with pytest.raises(UnavailableError, match="read-only"):
            collection.delete("20")
    assert Collection(tmp_path / "copy").verify() == []


def test_a_reader_without_locks_notices_a_writer_elsewhere(built_index, tmp_path, monkeypatch):
    folder = shutil.copytree(built_index, tmp_path / "index")
    (folder / f"{DATABASE}-lock").unlink()
    monkeypatch.setattr(store, "is_writable", lambda path: False)
    with pytest.raises(UnavailableError, match="changed elsewhere"), (opened := Store.at(folder)).read():
        elsewhere(folder, "for key in (b'a', b'b'): store.cache({key: key})")
    with opened.read() as reader:
        assert reader.cached(b"b") == b"b"


def test_an_index_is_written_under_a_limit_on_addresses(bare):
    limited = ["bash", "-c", 'ulimit -v 4000000; exec "$@"', "-"]
    assert elsewhere(bare.folder, "store.cache({b'a': b'b'})", wrapper=limited).stderr == ""


def test_hundreds_of_indexes_can_be_open_at_once(tmp_path):
    for number in range(150):
        (tmp_path / str(number)).mkdir()
    assert len({Store.at(folder) for folder in tmp_path.iterdir()}) == 150


def test_two_containers_with_one_process_id_are_told_what_to_do(bare):
    container = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"], capture_output=True).returncode:
        pytest.skip("needs PID namespaces")
    command = [
        *container,
        sys.executable,
        "-c",
        _OPEN + "with store.read(): print(flush=True); input()",
        bare.folder,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        second = elsewhere(bare.folder, "with store.read(): pass", wrapper=container)
        first.communicate(b"\n")
    assert "share a PID namespace" in second.stderr


def test_a_killed_reader_does_not_make_the_database_grow(bare):
    assert elsewhere(bare.folder, "with store.read(): os.kill(os.getpid(), 9)").returncode == -9
    for number in range(100):
        bare.store.cache({b"a": b"%d" % number})
    assert (bare.folder / DATABASE).stat().st_size < 200_000


def test_a_delete_by_filter_does_not_double_the_database(bare, monkeypatch):
    monkeypatch.setattr(updates, "RECORDS_IN_A_COMMIT", 200)
    fill(bare, 10_000)
    size = (bare.folder / DATABASE).stat().st_size
    assert updates.delete(bare.store, [], "odd = 1") == 5_000
    assert (bare.folder / DATABASE).stat().st_size < 1.8 * size
    assert bare.count("odd = 0") == bare.count() == 5_000


def test_a_delete_by_filter_spares_a_record_that_has_stopped_matching(bare, monkeypatch):
    fill(bare, 10)
    monkeypatch.setattr(updates, "RECORDS_IN_A_COMMIT", 2)
    writes = [lambda: bare.update_metadata("r9", {"odd": 0})]
    monkeypatch.setattr(files, "drop_uploads", lambda *_: writes and writes.pop()())
    assert (bare.delete(where="odd = 1"), bare.get("r9").given) == (4, {"odd": 0})


def test_an_update_by_filter_notices_a_write_after_a_batch_that_changed_nothing(bare, monkeypatch):
    fill(bare, 10)
    bare.update_metadata("r1", {"sold": True})
    monkeypatch.setattr(updates, "RECORDS_IN_A_COMMIT", 1)
    writes = [lambda: bare.update_metadata("r9", {"odd": 0})]
    monkeypatch.setattr(files, "drop_uploads", lambda *_: writes and writes.pop()())
    assert (bare.update("odd = 1", {"sold": True}), bare.get("r9").given) == (3, {"odd": 0})


@pytest.mark.parametrize("sweep", ["index", "folder"])
def test_what_a_killed_snapshot_leaves_is_removed(bare, built_index, tmp_path, sweep):
    code = """from lookalike_indexer.upkeep import moving
moving.files.flush_to_disk = lambda *_: os.kill(os.getpid(), 9)
moving.snapshot(store, pathlib.Path(sys.argv[2]))"""
    backups = tmp_path / "backups"
    assert elsewhere(bare.folder, code, backups / "killed").returncode == -9
    assert list(backups.glob(f"*/{DATABASE}"))
    if sweep == "index":
        bare.snapshot(tmp_path / "other" / "copy")
    else:
        Collection(shutil.copytree(built_index, tmp_path / "another")).snapshot(backups / "copy")
    assert {path.name for path in backups.iterdir()} <= {"copy"}


def test_a_snapshot_under_way_is_not_swept(bare, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "flush_to_disk", lambda *_: moving.sweep_snapshots(bare.store))
    bare.snapshot(tmp_path / "copy")
    assert Collection(tmp_path / "copy").settings == bare.settings


def test_verify_names_each_damaged_value_and_goes_on(collection):
    with collection.store.write() as writer:
        for id, name in (("coffee", "scene"), ("rocket", "histogram"), ("chelsea", "color")):
            writer.put_value(name, writer.settings.columns[name], writer.row_of(id), b"0123456789")
    assert sorted(problem.split()[0:3:2] for problem in collection.verify()) == [
        ["'chelsea':", "color"],
        ["'coffee':", "scene"],
        ["'rocket':", "histogram"],
    ]


@pytest.mark.parametrize("error", [MemoryError, PermissionError, AttributeError])
def test_verify_does_not_call_its_own_failure_damage(collection, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(Reader, "record", fail)
    with pytest.raises(error):
        collection.verify()


def test_a_write_that_fails_leaves_no_table_behind(bare, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Writer, "flush", lambda _: 1 / 0)
        declare_vectors(bare.store, "second", 1)
    declare_vectors(bare.store, "second", 1, required=False)
    assert upsert_vectors(bare.store, ["a"], {"mine": [[1, 2, 3, 4]], "second": [[1]]}).added == 1

"""A watch in a thread. ``poll=NEVER`` leaves it only the events, and ``deaf`` only the sweeps."""

import os
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from itertools import repeat
from unittest import mock

import pytest
import watchfiles
from msgspec.structs import replace

import lookalike
from lookalike.local.syncing import SyncedServer
from lookalike_core.errors import UnavailableError
from lookalike_indexer import watching
from lookalike_indexer.building import Summary
from lookalike_indexer.sources.scope import Scope
from lookalike_indexer.sources.walking import Failure
from lookalike_indexer.watching import settling, sweeping, troubles
from lookalike_indexer.writing import commit as commit_module
from lookalike_indexer.writing.changes import Change, Source
from lookalike_indexer.writing.commit import commit

NEVER = 1e6


class StopError(Exception):
    pass


class Watch:
    def __init__(self, studio, options):
        self.reports, self._stop = [], False
        self.db = (
            lookalike.connect(studio.address) if studio.address else lookalike.open(studio.folder / "index")
        )
        self.thread = threading.Thread(target=self._run, args=[studio.root, options])
        self.thread.start()
        self.until(lambda: self.reports)

    def _run(self, root, options):
        with suppress(StopError):
            self.db.index(root, watch=self.reports.append, progress=self._progress, **options)

    def _progress(self, *_):
        if self._stop:
            raise StopError

    def until(self, condition):
        end = time.monotonic() + 120
        while not condition():
            assert self.thread.is_alive() and time.monotonic() < end, self.warnings
            time.sleep(0.02)

    def finds(self, text):
        self.until(lambda: self.db.search(text=text).hits)

    @property
    def warnings(self):
        return [line for report in self.reports for line in report.warnings]

    def close(self):
        self._stop = True
        self.thread.join()
        self.db.close()


@pytest.fixture
def watch(studio, monkeypatch):
    monkeypatch.setattr(sweeping, "PAUSE_FACTOR", 0)  # Or a busy machine would stretch the pauses twentyfold.

    def start(poll=0.1, **options):
        stack.callback((started := Watch(studio, {"poll": poll, **options})).close)
        return started

    with ExitStack() as stack:
        studio.put("trip/a.bmp", 1)
        studio.put("trip/b.bmp", 2)
        studio.put("home/c.bmp", 3)
        yield start


@pytest.fixture
def deaf(monkeypatch):
    """As on a network share."""
    monkeypatch.setattr(watchfiles, "watch", lambda *_, **__: (time.sleep(0.02) or () for _ in repeat(None)))


def test_events_bring_new_files_sidecars_and_renames(either, watch):
    watched = watch(NEVER, exclude="drafts")
    either.collection.update_metadata(str(either.root / "trip/a.bmp"), {"note": "mine"})
    for seed, name in enumerate((".hidden/x.bmp", "drafts/x.bmp", "@eaDir/x.bmp", "new/deep/heron.bmp"), 4):
        either.put(name, seed)
    watched.finds("deep heron")
    sidecar = either.put("trip/A.xmp", either.xmp(rating=4))
    watched.until(lambda: either.collection.count("rating = 4"))
    described = either.described
    either.move("trip", "norway")
    watched.until(lambda: "norway/a.bmp" in either.state())
    (either.root / "norway" / sidecar.name).unlink()
    watched.until(lambda: not either.collection.count("rating = 4"))
    assert either.state()["norway/a.bmp"][1] == {"note": "mine"}
    assert (len(either.state()), either.described, watched.warnings) == (4, described, [])


def test_a_change_lists_only_the_folders_on_its_way(studio, watch, monkeypatch):
    watched, listed, scandir = watch(NEVER), set(), os.scandir

    def noted(folder):
        if threading.current_thread() is watched.thread and isinstance(folder, bytes):  # Not by a sweep.
            listed.add(studio.name(os.fsdecode(folder)))
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", noted)
    studio.put("trip/stork.bmp", 5)
    watched.until(lambda: len(watched.reports) == 2)
    assert listed == {str(studio.root), "trip"}
    assert (watched.reports[-1].added, watched.reports[-1].unchanged) == (1, 0)


def test_a_file_fails_only_once_it_has_stopped_growing(studio, watch, monkeypatch):
    watched, whole = watch(), studio.tagged_jpeg()
    studio.put("slow.jpg", whole[:200])
    watched.until(lambda: any(one.file.path.endswith(b"slow.jpg") for one in studio.requests))
    studio.put("slow.jpg", whole)
    watched.finds("lighthouse")
    monkeypatch.setattr(troubles, "PATIENCE_SECONDS", 0)
    studio.put("broken.part", whole[:200]).rename(studio.root / "broken.jpg")  # It is never seen empty.
    watched.until(lambda: watched.warnings)
    (studio.root / "home/c.bmp").unlink()  # It has the failed files tried again.
    time.sleep(0.6)
    assert [line.partition(":")[0] for line in watched.warnings] == [str(studio.root / "broken.jpg")]
    assert watched.db.count() == 4  # Nothing is removed without ``prune``.


def test_sweeps_catch_up_and_prune_but_spare_a_dropped_mount(either, watch, deaf):
    watched = watch(prune=True, confirm=True)
    either.put("heron.bmp", 4)
    (either.root / "trip/b.bmp").unlink()
    shutil.move(either.root / "home/c.bmp", either.folder)
    watched.until(lambda: any("may only be offline" in line for line in watched.warnings))
    assert sorted(either.state()) == ["heron.bmp", "home/c.bmp", "trip/a.bmp"]
    either.root.rename(either.folder / "away")
    either.root.mkdir()
    watched.until(lambda: any("is it mounted" in line for line in watched.warnings))
    either.root.rmdir()
    (either.folder / "away").rename(either.root)
    either.put("stork.bmp", 5)
    watched.finds("stork")
    assert sorted(either.state()) == ["heron.bmp", "home/c.bmp", "stork.bmp", "trip/a.bmp"]


def test_a_copy_and_a_later_deletion_are_a_move(either, watch):
    either.index(table="file,id,note\na.bmp,sku-1,mine\n")
    watched = watch(prune=True)
    shutil.copy(either.root / "trip/a.bmp", either.root / "home/heron.bmp")
    watched.finds("heron")
    (either.root / "trip/a.bmp").unlink()
    watched.until(lambda: watched.db.search(text="heron sku").hits)
    assert (either.state()["sku-1"], len(either.state())) == (("home/heron.bmp", {"note": "mine"}), 3)


def test_a_late_move_keeps_the_old_fields_and_prefers_what_the_new_record_was_given(either, watch):
    either.collection.add_feature("mine", 2, distance="euclidean", required=False)
    watched, old, new = watch(prune=True), str(either.root / "trip/a.bmp"), str(either.root / "heron.bmp")
    shutil.copy(old, new)
    watched.finds("heron")
    fields = [{"note": "first", "owner": "me"}, {"note": "later"}]
    either.collection.upsert_vectors([old, new], {"mine": [[1, 1], [2, 2]]}, fields)
    (either.root / "trip/a.bmp").unlink()
    watched.until(lambda: watched.db.count() == 3)
    assert either.state()["heron.bmp"][1] == {"note": "later", "owner": "me"}
    assert either.collection.vectors(new)["mine"].tolist() == [2, 2]


@pytest.fixture
def half_moved(studio, watch, monkeypatch):
    """A watch that syncs to a server, and has seen the file of sku-1 copied but not yet deleted."""
    monkeypatch.setattr(watching, "_RETRY_SECONDS", 0.1)
    studio.serve().index(table="file,id,note\na.bmp,sku-1,mine\n")
    watched = watch(prune=True)
    shutil.copy(studio.root / "trip/a.bmp", studio.root / "heron.bmp")
    watched.finds("heron")
    return watched


def test_a_late_move_is_seen_after_the_server_was_away(studio, half_moved):
    watched = half_moved
    with mock.patch.object(SyncedServer, "apply", side_effect=UnavailableError("the server is away")):
        studio.put("stork.bmp", 4)
        watched.until(lambda: watched.warnings)
    watched.finds("stork")
    (studio.root / "trip/a.bmp").unlink()
    watched.until(lambda: watched.db.count() == 4)
    assert studio.state()["sku-1"] == ("heron.bmp", {"note": "mine"})


def test_a_late_move_that_the_server_missed_is_sent_again(studio, half_moved):
    watched = half_moved
    with mock.patch.object(SyncedServer, "apply", side_effect=UnavailableError("the server is busy")):
        (studio.root / "trip/a.bmp").unlink()
        watched.until(lambda: watched.warnings)
    watched.until(lambda: watched.db.count() == 3)
    assert studio.state()["sku-1"] == ("heron.bmp", {"note": "mine"})


def test_a_late_move_is_seen_though_the_clock_was_set_back(either, watch, monkeypatch):
    with mock.patch.object(commit_module, "steady_time_ns", lambda: time.time_ns() + 10**13):
        either.index(table="file,id,note\na.bmp,sku-1,mine\n")  # By a process whose clock was ahead.
    watched, real = watch(prune=True), time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - 10**13)
    shutil.copy(either.root / "trip/a.bmp", either.root / "heron.bmp")
    watched.finds("heron")
    (either.root / "trip/a.bmp").unlink()
    watched.until(lambda: watched.db.count() == 3)
    assert either.state()["sku-1"] == ("heron.bmp", {"note": "mine"})


def test_one_sweep_that_was_held_up_does_not_delay_the_next(studio, monkeypatch):
    results = (sweeping.Sweep(set(), {b"%d" % seconds}, set(), seconds) for seconds in (0, 600, 0))
    sweeps = sweeping.Sweeps((), poll=0)
    monkeypatch.setattr(sweeping, "sweep", lambda *_: next(results))
    seen, end = [], time.monotonic() + 120
    with sweeps.running(studio.collection.store, []):
        while len(seen) < 3 and time.monotonic() < end:
            seen += sweeps.news().missing
            time.sleep(0.01)
    assert seen == [b"0", b"600", b"0"]


def test_a_file_that_went_away_during_its_build_is_no_failure(studio, monkeypatch):
    monkeypatch.setattr(troubles, "PATIENCE_SECONDS", 0)
    failed = [Failure(str(studio.root / name), "it can't be read") for name in ("gone.jpg", "here.jpg")]
    studio.put("here.jpg", b"")
    (held := troubles.Troubles()).sifted(Summary(failed=failed), Scope([os.fsencode(studio.root)]))
    assert held.due() == failed[1:]


def test_a_slow_swap_through_a_temporary_name_mixes_no_fields(studio, watch, monkeypatch):
    studio.index(table="file,note,tag\na.bmp,first,\nb.bmp,,second\n")
    watched = watch(NEVER)
    with monkeypatch.context() as patch:
        patch.setattr(settling, "_FOLDER_QUIET_SECONDS", NEVER)  # However long the machine takes.
        for old, new in (("a.bmp", "a.tmp"), ("b.bmp", "a.bmp")):
            studio.move(f"trip/{old}", f"trip/{new}")
        studio.put("home/heron.bmp", 4)
        watched.finds("heron")  # So the watch has seen those two steps too.
        studio.move("trip/a.tmp", "trip/b.bmp")
    watched.finds("b first")
    assert [studio.state()[f"trip/{name}.bmp"][1] for name in "ab"] == [{"tag": "second"}, {"note": "first"}]


def test_a_changed_catalogue_is_a_change_and_sweeps_leave_edits_alone(studio, watch):
    (table := studio.folder / "stock.csv").write_text("file,id,title\na.bmp,1,heron\nd.bmp,2,crane\n")
    watched = watch(metadata=table)
    watched.db.update_metadata("1", {"title": "mine"})
    studio.put("d.bmp", 4)
    watched.finds("crane")
    studio.move("d.bmp", "home/d.bmp")
    watched.finds("crane home")
    assert watched.db.get("1").metadata["title"] == "mine"
    table.write_text("file,id,title\na.bmp,1,stork\nd.bmp,2,crane\n")
    watched.finds("stork")
    table.unlink()
    watched.until(lambda: any("read before still count" in line for line in watched.warnings))
    assert len(studio.state()) == 4


@pytest.mark.parametrize(
    ("table", "copy"),
    [
        ("file,id,note\na.bmp,one,mine\na.bmp,two,mine\n", "home/heron.bmp"),
        ("file,id,note,size\na.bmp,one,mine,\nheron.bmp,two,,7\n", "home/heron.bmp"),
        ('images,id,note\n"b.bmp,a.bmp",one,mine\n', "home/heron.bmp"),
        ("file,id,note\na.bmp,one,mine\n", "home/a.bmp"),
    ],
    ids=["a shared photo", "another product's name", "a further photo", "the same name"],
)
def test_a_copy_and_a_later_deletion_keep_every_product(either, watch, table, copy):
    (file := either.folder / "stock.csv").write_text(table)
    watched = watch(metadata=file, prune=True)
    before = either.state()
    shutil.copy(either.root / "trip/a.bmp", either.root / copy)
    watched.until(lambda: "home/a.bmp" in copy or watched.db.search(text="heron").hits)
    before |= {id: held for id, held in either.state().items() if id != copy}
    (either.root / "trip/a.bmp").unlink()
    watched.until(lambda: not watched.db.search(text="trip a").hits)
    assert either.state() == {
        id: (path.replace("trip/a.bmp", copy), fields) for id, (path, fields) in before.items()
    }


def test_a_picture_that_is_edited_by_way_of_another_name_keeps_its_fields(either, watch):
    either.index(table="file,id,note\na.bmp,sku-1,mine\n")
    watched, before = watch(prune=True), either.state()
    either.move("trip/a.bmp", "trip/old.bmp")
    watched.finds("old")
    either.put("trip/a.bmp", 4)
    watched.until(lambda: watched.db.count() == 4)
    (either.root / "trip/old.bmp").unlink()
    watched.until(lambda: not watched.db.search(text="old").hits)
    assert either.state() == before


def test_a_link_to_a_watched_folder_changes_no_record(studio, watch):
    watched = watch(NEVER, id_from="relative")
    studio.put("home/stork.bmp", 5)
    watched.finds("stork")
    before = studio.state()
    (studio.root / "latest").symlink_to("trip")
    time.sleep(0.6)
    studio.put("trip/new/heron.bmp", 4)
    watched.finds("heron")
    assert studio.state() == before | {"trip/new/heron.bmp": ("trip/new/heron.bmp", {})}


def test_it_prunes_on_a_drive_that_has_another_number_since_it_was_indexed(studio, watch):
    studio.index()
    records = studio.records().values()
    renumbered = [[Change(one.id, source=replace(Source.of(one), device=one.device + 1))] for one in records]
    commit(studio.collection.store, lambda reader: renumbered)
    watched = watch(prune=True)
    (studio.root / "trip/a.bmp").unlink()
    watched.until(lambda: watched.db.count() == 2 or watched.warnings)
    assert watched.warnings == []


def test_it_catches_up_with_what_others_wrote_to_its_server(studio, watch, deaf):
    studio.serve()
    watched = watch()
    watched.db.delete(str(studio.root / "trip/a.bmp"))
    studio.move("trip/a.bmp", "trip/heron.bmp")
    watched.finds("heron")
    assert watched.warnings == []


def test_a_catalogue_that_changed_while_its_mount_was_away_counts_afterwards(studio, watch):
    (table := studio.folder / "stock.csv").write_text("file,title\na.bmp,heron\n")
    watched = watch(metadata=table)
    studio.root.rename(studio.folder / "away")
    watched.until(lambda: watched.warnings)  # A sweep has missed the files.
    table.write_text("file,title\na.bmp,stork\n")
    time.sleep(1.5)
    (studio.folder / "away").rename(studio.root)
    watched.finds("stork")


def test_events_go_on_after_some_that_could_not_be_read(studio, watch, monkeypatch):
    errors, real = [RuntimeError("Unable to decode path")] * 2, watchfiles.watch

    def failing_at_first(*paths, **options):
        if errors:
            raise errors.pop()
        for changes in real(*paths, **options):
            started.set()
            yield changes

    started = threading.Event()
    monkeypatch.setattr(watchfiles, "watch", failing_at_first)
    watched = watch(NEVER)
    watched.until(started.is_set)
    studio.put("heron.bmp", 4)
    watched.finds("heron")
    assert watched.warnings == []


def test_a_feature_that_is_added_meanwhile_reaches_new_pictures(either, watch):
    watched = watch()
    with lookalike.open(either.folder / "index") as db:
        db.index(features="content")
        db.tune(weights={"content": 1})
    either.put("heron.bmp", 4)
    watched.finds("heron")
    assert "content" in watched.db.vectors(str(either.root / "heron.bmp"))
    assert watched.warnings == []

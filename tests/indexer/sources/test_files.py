"""Folders as people have them, and pruning them."""

import os
import shutil
from pathlib import Path

import pytest

from lookalike_client import Client, stored
from lookalike_indexer import building
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.sources.walking import File, walk
from tests.fixtures.pictures import picture

ONE = BuildOptions(workers=1)


def found(root):
    files = [one.path for one in walk([os.fsencode(root)]) if isinstance(one, File)]
    return sorted(os.path.relpath(os.fsdecode(path), root) for path in files)


def test_any_name_is_indexed_served_and_written_out(empty, listen, lookalike, tmp_path):
    names = [
        *map(str.encode, ("with  spaces .JPG", "写真.Jpeg", "صورة.jpg", "e\u0301.jpg", "\xe9.jpg", "😀.jpg")),
        *(b"caf\xe9.jpg", b"caf\\xe9.jpg", b"caf\xe8.jpg", b"new\nline.jpg", b"-rf.jpg", b"%s{0}'\"$.jpg"),
        b"x" * 251 + b".jpg",
    ]
    (folder := tmp_path / os.fsdecode(b"d\xfcr") / ("deep/" * 150)).mkdir(parents=True)
    files = [folder / os.fsdecode(name) for name in names]
    for seed, file in enumerate(files):
        file.write_bytes(picture(seed))
    assert lookalike("index", folder, "--index", empty.folder, "--workers", 1)[1][0]["added"] == len(names)
    assert empty.index(folder).unchanged == len(names)

    address, _ = listen(empty)
    status, lines = lookalike(
        "search", *files, "--server", address, "-k", 1, "--crop", "1:1", "--out", tmp_path
    )
    hits = [hit for line in lines for hit in line["hits"]]
    assert (status, len({hit["id"] for hit in hits})) == (0, len(names))
    assert len({Path(hit["crops"][0]["file"]).read_bytes() for hit in hits}) == len(names)
    with Client(address) as client:
        assert all(client.crop(stored(hit["id"])).width == 96 for hit in hits)
    assert [empty.read(empty.get(hit["id"])) for hit in hits] == [file.read_bytes() for file in files]


def test_hidden_and_system_entries_are_skipped_only_below_the_root(tmp_path):
    root = tmp_path / ".hidden root"
    for name in (
        "a.jpg",
        "._a.jpg",
        ".thumbnails/a.jpg",
        "@eaDir/a.jpg",
        "$RECYCLE.BIN/a.jpg",
        "b.jpg/c.PNG",
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert found(root) == ["a.jpg", "b.jpg/c.PNG"]


def test_link_loops_end_and_stay_inside(tmp_path):
    root = tmp_path / "root"
    for name in ("root/sub/a.jpg", "linked/b.jpg", "beside/c.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    links = {"root/self": ".", "root/sub/up": "..", "root/out": "..", "root/alias": "sub"}
    links |= {"root/ping": "pong", "root/pong": "ping", "root/more": "../linked", "linked/back": "../root"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    assert found(root) == ["more/b.jpg", "sub/a.jpg"]


def test_each_bad_file_gets_its_reason(lookalike, empty, album):
    (album / "empty.jpg").touch()
    (album / "cut.jpg").write_bytes(picture(0)[:-200])
    (album / "text.png").write_text("Not found")
    (album / "dangling.jpg").symlink_to("nothing")
    (album / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(album / "pipe.jpg")
    with (album / "huge.jpg").open("wb") as huge:
        huge.truncate(2**31 + 1)
    status, [line] = lookalike("index", album, "--index", empty.folder, "--workers", 1)
    reasons = {Path(one["path"]).stem: one["reason"] for one in line["failed"]}
    expected = {"empty": "empty", "cut": "cut off", "text": "not a picture", "dangling": "No such file"}
    expected |= {"loop": "symbolic links", "pipe": "not a regular file", "huge": "2,147,483,649"}
    assert (status, line["added"], reasons.keys()) == (1, 30, expected.keys())
    assert [name for name in expected if expected[name] not in reasons[name]] == []


def test_what_cannot_be_read_is_reported_and_never_pruned(spawn, empty, album):
    # Root reads everything, unless its process gives up that right.
    wrapper = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if wrapper and not shutil.which("setpriv"):
        pytest.skip("as root, this needs setpriv from util-linux")
    (album / "shut").mkdir()
    (album / "00.jpg").rename(album / "shut" / "00.jpg")
    empty.index(album, options=ONE)
    (album / "01.jpg").touch()
    for name in ("shut", "01.jpg"):
        (album / name).chmod(0)
    status, [line] = spawn(
        "index", album, "--index", empty.folder, "--prune", "--workers", "1", wrapper=wrapper
    )
    (album / "shut").chmod(0o700)
    reasons = {Path(one["path"]).name: one["reason"] for one in line["failed"]}
    assert reasons == {"shut": "Permission denied", "01.jpg": "Permission denied"}
    assert (status, line["removed"], empty.count()) == (1, 0, 30)


def test_files_that_change_during_a_build_come_right_in_the_next(empty, album, monkeypatch):
    def walk_then_change(*arguments):
        listed = list(walk(*arguments))
        (album / "00.jpg").unlink()
        (album / "01.jpg").write_bytes(picture(101)[:-200])
        (album / "02.jpg").write_bytes(picture(102))
        return iter(listed)

    with monkeypatch.context() as during:
        during.setattr(building, "walk", walk_then_change)
        summary = empty.index(album, options=ONE)
    assert [Path(one.path).name for one in summary.failed] == ["00.jpg", "01.jpg"]
    assert (empty.search(picture(102))[0].id, empty.verify()) == (str(album / "02.jpg"), [])

    (album / "01.jpg").write_bytes(picture(101))
    (album / "02.jpg").write_bytes(picture(202))
    summary = empty.index(album, options=ONE)
    assert (summary.added, summary.updated, summary.failed) == (1, 1, [])
    assert all(empty.read(empty.get(str(file))) == file.read_bytes() for file in album.iterdir())


def test_a_picture_renamed_to_make_room_for_another(empty, album):
    empty.index(album, options=ONE)
    (album / "00.jpg").rename(album / "old.jpg")
    (album / "00.jpg").write_bytes(picture(100))
    summary = empty.index(album, options=ONE)
    assert (summary.added, summary.updated, empty.verify()) == (1, 1, [])
    assert [Path(empty.search(picture(seed))[0].id).stem for seed in (0, 100)] == ["old", "00"]


def test_pruning_is_explicit_and_guarded(lookalike, empty, album, tmp_path):
    def index(*arguments):
        status, [line] = lookalike("index", *arguments, "--index", empty.folder, "--workers", 1)
        return status, line.get("error", ""), empty.count()

    (other := tmp_path / "album 2").mkdir()
    (other / "kept.jpg").write_bytes(picture(99))
    empty.add(picture(98))
    assert index(album, other) == (0, "", 32)

    away = album.rename(tmp_path / "away")
    for roots in ([album], [other, album]):
        assert index(*roots, "--prune", "--yes")[::2] == (2, 32)
    album.mkdir()
    (album / ".DS_Store").touch()
    status, error, count = index(other, album, "--prune", "--yes")
    assert (status, "is it mounted" in error, count) == (2, True, 32)

    (away / "00.jpg").rename(album / "00.jpg")
    (other / "kept.jpg").unlink()
    assert index(album) == (0, "", 32)
    status, error, count = index(album, "--prune")
    assert (status, "29 of 30" in error, count) == (2, True, 32)
    assert index(album, "--prune", "--yes") == (0, "", 3)
    assert empty.verify() == []

import os
from pathlib import Path

import pytest

from lookalike_indexer.sources import walking
from lookalike_indexer.sources.walking import PassedOver, walk

PICTURES = {"a.jpg", "b.PNG", "raw/c.jpg", "2024/raw/d.jpg", "2024/Bru\u0308cke/e.jpg", "2024/f_thumb.jpg"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name in (*PICTURES, "a.xmp", "orphan.XMP", "v.MP4", "raw/w.mp4", "README", "jpg", ".DS_Store"):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "photos"


def test_what_is_passed_over_is_counted_by_extension(root):
    passed_over = PassedOver()
    assert len(list(walk([os.fsencode(root)], (), passed_over))) == len(PICTURES)
    assert passed_over.extensions == {".mp4": 2, ".xmp": 1, "": 2}


@pytest.mark.parametrize(
    ("patterns", "left_out"),
    [
        (["*.png"], "b"),
        (["*_thumb.*", "a.jpg"], "af"),
        *(([pattern], "cd") for pattern in ("raw", "raw/", "RAW", "raw/*", "*/raw/*", "**/raw/**")),
        *(([pattern], "c") for pattern in ("/raw", "photos/raw", "./photos/raw/", "ROOT/raw", "ROOT/raw/*")),
        (["2024/raw"], "d"),
        (["brücke"], "e"),
        (["photos", "aw", "a.jpg/", ""], ""),
    ],
)
def test_patterns_leave_files_and_folders_out(root, patterns, left_out):
    found = walk([os.fsencode(root)], [pattern.replace("ROOT", str(root)) for pattern in patterns])
    assert set("abcdef") - {Path(os.fsdecode(one.path)).name[0] for one in found} == set(left_out)


def test_patterns_apply_to_named_files(root):
    named = [os.fsencode(root / name) for name in ("a.jpg", "b.PNG", "raw/c.jpg")]
    assert [one.path for one in walk(named, ["*.png", "raw/*"])] == named[:1]


def test_a_sidecar_is_found_in_a_folder_that_is_listed_in_parts(root, monkeypatch):
    monkeypatch.setattr(walking, "SORTED_AT_ONCE", 1)
    assert [path for one in walk([os.fsencode(root)]) for path in one.sidecars] == [
        os.fsencode(root / "a.xmp")
    ]


@pytest.mark.parametrize(
    "folder",
    [
        *("@Recycle/Inbox", "@Recently-Snapshot/GMT+01", "#snapshot/GMT+01", "#recycle", "2024/@eaDir"),
        *("$RECYCLE.BIN/S-1-5-21", "RECYCLER/S-1-5-21-7", ".Trash-1000/files", "me/Library/Caches/Mail"),
        *("Catalog Previews.lrdata/0", "Shoot/CaptureOne/Cache", "Mine.lrlibrary/4f2a/proxies"),
        *("Photos Library.photoslibrary/resources/derivatives/masters", "Old.photolibrary/Thumbnails"),
    ],
)
def test_bins_snapshots_and_caches_are_entered_only_if_named(root, folder):
    (root / folder).mkdir(parents=True)
    (root / folder / "x.jpg").touch()
    assert len(list(walk([os.fsencode(root)]))) == len(PICTURES)
    assert len(list(walk([os.fsencode(root / folder)]))) == 1


@pytest.mark.parametrize(
    "folder",
    [
        *("Photos Library.photoslibrary/originals/0", "Old.photolibrary/Masters/2011"),
        *("Mine.lrlibrary/4f2a/originals", "Recycler", "Trash", "Library", "Caches", "snapshots"),
    ],
)
def test_originals_and_folders_with_similar_names_are_entered(root, folder):
    (root / folder).mkdir(parents=True)
    (root / folder / "x.jpg").touch()
    assert len(list(walk([os.fsencode(root)]))) == len(PICTURES) + 1

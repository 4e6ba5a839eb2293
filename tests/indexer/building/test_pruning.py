import os
import shutil
import tempfile
from pathlib import Path

import pytest

from lookalike_indexer.building import Unreachable


@pytest.fixture
def mounted(studio):
    for seed, name in enumerate(("local/a", "local/b", "trip/a", "nas/a", "nas/2024/b", "drive/a")):
        studio.put(f"{name}.bmp", seed)
    (studio.root / "drive").rename(studio.folder / "drive")
    (studio.root / "usb").symlink_to(studio.folder / "drive")
    studio.index()
    return studio


def test_what_may_be_offline_stays_until_the_user_confirms(mounted):
    (mounted.root / "local/b.bmp").unlink()
    for folder in (mounted.root / "trip", mounted.root / "nas", mounted.folder / "drive"):
        shutil.rmtree(folder)
    mounted.put("nas/.DS_Store", b"")
    summary = mounted.index(prune=True, confirm=lambda gone, total: True)
    assert [(mounted.name(path), records) for path, records, _ in summary.unreachable] == [
        ("nas", 2),
        ("usb", 1),
    ]
    assert (summary.removed, len(summary.warnings())) == (2, 2)
    assert mounted.state().keys() == {"local/a.bmp", "nas/a.bmp", "nas/2024/b.bmp", "usb/a.bmp"}

    asked = []
    summary = mounted.index(prune=True, confirm_unreachable=lambda folders: not asked.extend(folders))
    assert (len(asked), summary.removed, summary.unreachable) == (2, 3, [])


@pytest.mark.parametrize("left", ["nothing", "a note"])
def test_files_of_another_file_system_are_not_taken_for_deleted(studio, left):
    if not Path("/dev/shm").is_dir() or Path("/dev/shm").stat().st_dev == studio.root.stat().st_dev:
        pytest.skip("needs a second file system at /dev/shm")
    studio.put("a.bmp", 1)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as drive:
        Path(drive, "b.bmp").write_bytes(studio.picture(2))
        (studio.root / "drive").symlink_to(drive)
        studio.index()
        (studio.root / "drive").unlink()
    if left == "a note":
        studio.put("drive/NOT MOUNTED", b"")
    summary = studio.index(prune=True)
    assert (summary.removed, [one.records for one in summary.unreachable]) == (0, [1])


def test_a_linked_file_whose_target_is_away_stays(mounted):
    (mounted.root / "local/link.bmp").symlink_to(mounted.put("../elsewhere.bmp", 9))
    mounted.index()
    (mounted.folder / "elsewhere.bmp").unlink()
    assert mounted.index(prune=True).unreachable == [
        Unreachable(str(mounted.root / "local"), 1, "it holds links that lead nowhere")
    ]


def test_a_moved_file_that_cannot_be_read_keeps_its_record(mounted, monkeypatch):
    mounted.move("local/b.bmp", "trip/b.bmp")
    with monkeypatch.context() as patch:
        patch.setattr("lookalike_indexer.building.workers.read_file", lambda path: os.read(-1, 1))
        assert mounted.index(prune=True).removed == 0
    assert mounted.index(prune=True).moved == 1


def test_excluded_files_are_not_gone(mounted):
    summary = mounted.index(prune=True, exclude=["nas"])
    assert (summary.removed, summary.excluded, summary.unreachable) == (0, 1, [])

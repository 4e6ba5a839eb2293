import os
import shutil
import tempfile
from pathlib import Path

import pytest
from PIL import Image, ImageEnhance

import lookalike
from lookalike_indexer.building import Unreachable
from tests.fixtures.near_copies import tags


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


@pytest.fixture
def rated(photos, tmp_path):
    """An index of copies of ``photos``, in which each has its name as a field."""
    folder = shutil.copytree(photos, tmp_path / "photos")
    with lookalike.open(tmp_path / "index", create=True, features=["color"]) as db:
        db.index(folder, id_from="stem", workers=1)
        for record in list(db.records()):
            db.update_metadata(record.id, {"name": record.id})
        yield db, folder


def names_after_pruning(db, folder):
    report = db.index(folder, id_from="stem", prune=True, workers=1)
    return report, {one.id: one.metadata.get("name") for one in db.records()}


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: ImageEnhance.Brightness(image).enhance(1.2),
        lambda image: image.convert("L").reduce(2),
        lambda image: image.rotate(90, expand=True),
    ],
)
@pytest.mark.parametrize("built_between", [False, True])
def test_an_edited_and_renamed_picture_keeps_its_fields(rated, edit, built_between):
    db, folder = rated
    edit(Image.open(folder / "coffee.jpg")).save(folder / "coffee-final.jpg")
    if built_between:
        db.index(folder, id_from="stem", workers=1)
    (folder / "coffee.jpg").unlink()
    report, names = names_after_pruning(db, folder)
    assert (report.removed, report.to_dict()["inherited"]) == (1, {"coffee-final": "coffee"})
    assert (names["coffee-final"], "coffee" in names) == ("coffee", False)


def test_a_capture_time_ties_an_edit_to_its_source_under_any_name(rated):
    db, folder = rated
    shot, exif = Image.open(folder / "coffee.jpg").copy(), tags(DateTimeOriginal="2024:05:06 07:08:09")
    shot.save(folder / "coffee.jpg", exif=exif)
    db.index(folder, workers=1)
    shot.crop((6, 4, shot.width - 6, shot.height - 4)).save(folder / "breakfast.jpg", exif=exif)
    (folder / "coffee.jpg").unlink()
    assert names_after_pruning(db, folder)[1]["breakfast"] == "coffee"


def test_a_picture_that_may_be_another_gets_no_fields(rated, samples):
    db, folder = rated
    new = {"coffee light": "coffee", "coffee dark": "coffee", "chelsea-2": "chelsea"}
    for quality, (name, source) in enumerate(new.items(), 60):
        Image.open(folder / f"{source}.jpg").save(folder / f"{name}.jpg", quality=quality)
    shutil.copy(samples / "brick.png", folder / "rocket-edited.png")
    for name in ("coffee", "chelsea", "rocket"):
        (folder / f"{name}.jpg").unlink()
    report, names = names_after_pruning(db, folder)
    assert (report.removed, [names[id] for id in (*new, "rocket-edited")]) == (3, [None] * 4)

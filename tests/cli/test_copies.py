"""``duplicates``, ``match`` and ``leaks``, for people and for scripts."""

import shutil

import pytest
from PIL import Image, ImageOps

from tests.fixtures.near_copies import scaled, tags


@pytest.fixture
def at(lookalike, photos, tmp_path):
    """Two sets. Each has an edit of a picture in the other, and they share one file."""
    for name in ("test", "train/more", "training"):
        (tmp_path / name).mkdir(parents=True)
    cup, cat = (Image.open(photos / name) for name in ("coffee.jpg", "chelsea.jpg"))
    cup.save(tmp_path / "train/cup.jpg")
    scaled(cup, 0.6).save(tmp_path / "test/small cup.jpg", exif=tags(Rating=5))
    cat.save(tmp_path / "test/cat.jpg")
    ImageOps.expand(cat.crop((40, 20, 300, 200)), 60, "black").save(tmp_path / "train/more/framed cat.jpg")
    for name in ("test/rocket.jpg", "train/twin.jpg", "training/elsewhere.jpg"):
        shutil.copy(photos / "rocket.jpg", tmp_path / name)
    at = "--index", tmp_path / "sets.idx"
    folders = (tmp_path / name for name in ("test", "train", "training"))
    assert lookalike("index", *folders, "--id-from", "stem", "--workers", "1", *at)[0] == 0
    return at


def test_leaks_gives_each_pair_once(lookalike, at, tmp_path):
    def pairs(*arguments):
        status, lines = lookalike("leaks", *arguments, *at)
        assert status == 0
        return sorted((line["first"], line["second"], line["exact"]) for line in lines)

    expected = [("cat", "framed cat", False), ("rocket", "twin", True), ("small cup", "cup", False)]
    assert pairs(tmp_path / "test", tmp_path / "train") == expected
    assert pairs("rating = 5", tmp_path / "train", "--one-way") == expected[2:]
    assert len(pairs("width > 0", "width > 0")) == 5
    assert lookalike("leaks", "rating = 4", tmp_path / "train", *at)[0] == 2


def test_a_script_that_removes_copies_or_all_but_the_first_id_loses_nothing(lookalike, at):
    status, groups = lookalike("duplicates", *at)
    [cups] = [group for group in groups if group["keep"] == "cup"]
    assert (status, cups["copies"], cups["ids"]) == (0, [], ["cup"])
    assert cups["also_keep"] == [
        {"id": "small cup", "exact": False, "how": ["resized"], "has": ["the field rating"]}
    ]


def test_what_could_not_be_checked_is_listed_and_fails_the_command(lookalike, at, photos, tmp_path):
    (tmp_path / "train/cup.jpg").unlink()
    for command, empty in (
        (["duplicates"], "copies"),
        (["match", photos / "coffee.jpg", "--where", "rating != 5"], "matches"),
        (["leaks", "rating = 5", tmp_path / "train"], "first"),
    ):
        status, lines = lookalike(*command, *at)
        assert (status, lines[-1]["unchecked"], bool(lines[-1][empty])) == (1, ["cup"], False)
        assert "'cup' can't be read" in lines[-1]["notices"][-1]

"""What people type before they have read the manual does what they mean, or says what to type."""

import shutil
from pathlib import Path

from typer.testing import CliRunner

from lookalike_cli.main import app
from lookalike_vision.decoding import decode


def test_a_folder_stands_for_its_pictures(lookalike, photos, tmp_path):
    shop = shutil.copytree(photos, tmp_path / "shop/new").parent
    (shop / "stock.csv").write_text("id\n")
    (shop / "._coffee.jpg").write_text("a resource fork")
    status, lines = lookalike("palette", shop)
    assert (status, [Path(line["image"]) for line in lines]) == (0, sorted(shop.glob("new/*")))
    assert len(lookalike("collage", shop)[1][0]["tiles"]) == 6
    (tmp_path / "empty").mkdir()
    assert "holds no pictures" in lookalike("palette", tmp_path / "empty")[1][0]["error"]


def test_a_packshot_is_of_the_product(lookalike, photos, tmp_path):
    [line] = lookalike("mask", photos / "coffee.jpg", "--packshot", "100x100", "--out", tmp_path)[1]
    assert line["found"]
    assert (decode(Path(line["file"])).pixels < 200).any(axis=2).mean() > 0.25


def test_an_empty_mask_of_people_names_the_other_kind(photos, tmp_path):
    said = CliRunner().invoke(app, ["mask", str(photos / "coffee.jpg"), "--out", str(tmp_path)]).stderr
    assert "--of subject" in said


def test_words_in_the_place_of_a_file_get_a_hint(lookalike, built_index):
    assert "--describe" in lookalike("search", "a dog", "--index", built_index)[1][0]["error"]
    assert "--describe" not in lookalike("search", "dog.jpg", "--index", built_index)[1][0]["error"]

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


def test_a_printed_box_can_be_typed_back(lookalike, built_index, photos):
    searches = [
        lookalike("search", photos / "coffee.jpg", "--region", box, "--index", built_index)
        for box in ("120x90+60+20", "60,20,120,90", "20,60,90,120")
    ]
    assert searches[0] == searches[1] != searches[2]


def test_hits_show_their_names(lookalike, photos, tmp_path):
    (stock := tmp_path / "stock.csv").write_text("id,image,name\n1,coffee.jpg,Espresso cup\n2,rocket.jpg,\n")
    index = "--index", str(tmp_path / "shop.idx")
    lookalike("index", photos, *index, "--features", "color", "--metadata", stock, "--only-listed")
    said = CliRunner().invoke(app, ["search", str(photos / "rocket.jpg"), *index, "--collage", "400x300"])
    _, header, _, first, second = map(str.split, said.stdout.splitlines())
    assert (header[3:], first[3:], second[3:]) == (["name", "id"], ["-", "2"], ["Espresso", "cup", "1"])
    assert "add --out" in said.stderr


def test_a_misspelt_folder_is_not_taken_for_a_filter(lookalike, built_index):
    status, [line] = lookalike("leaks", "data/tst", "width > 1", "--index", built_index)
    assert (status, line["error"].partition(" such")[0]) == (2, "'data/tst' is neither a folder nor a filter")


def test_a_web_address_is_not_taken_for_a_server(lookalike):
    status, [line] = lookalike("count", "--server", "http://127.0.0.1:8080")
    assert status == 2
    assert "gRPC" in line["error"]

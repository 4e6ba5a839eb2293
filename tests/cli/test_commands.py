import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import cv2
import pytest
from typer.testing import CliRunner

from lookalike_cli.main import app

ROOT = Path(__file__).parents[2]
ENRICHED = ("--crop", "1:1", "--crop", "16:9", "--mask", "--collage", "400x300", "--palette", "2")


def test_the_demo_does_the_main_job(tmp_path):
    said = subprocess.check_output([sys.executable, ROOT / "examples/demo.py", "--out", tmp_path], text=True)
    assert "24 added" in said
    assert len(list((tmp_path / "results").iterdir())) == 10 * 3 + 1
    assert cv2.imread(str(tmp_path / "results/astronaut-collage.jpg")).shape == (900, 1600, 3)


def test_index_info_and_verify(lookalike, photos, tmp_path):
    index, missing = tmp_path / "idx", tmp_path / "missing.jpg"
    listing = f"{photos / 'coffee.jpg'}\n{missing}\n"
    status, [summary] = lookalike(
        "index", "-", "--index", index, "--features", "color", "--bins", "4,4,4", stdin=listing
    )
    failed = [{"path": str(missing), "reason": "No such file or directory"}]
    expected = {"added": 1, "updated": 0, "unchanged": 0, "removed": 0, "skipped": {}, "failed": failed}
    assert (status, {key: summary[key] for key in expected}) == (1, expected)
    info = lookalike("info", "--index", index)[1][0]
    assert (info["count"], info["features"], info["bins"]) == (1, ["histogram", "color"], [4, 4, 4])
    assert lookalike("index", photos, "--index", index, "--bins", "8,12,3")[0] == 2
    assert lookalike("index", "--index", index, "--bins", "8,12,3", "--rebuild")[0] == 0
    assert lookalike("search", photos / "coffee.jpg", "--index", index)[1][0]["hits"][0]["distance"] == 0
    assert lookalike("verify", "--index", index) == (0, [{"ok": True, "count": 1, "problems": []}])


def test_index_and_server_give_the_same_lines(lookalike, collection, address, photos, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"junk")
    inputs = (
        photos / "coffee.jpg",
        tmp_path / "bad.jpg",
        tmp_path / "absent.jpg",
        "--id",
        "rocket",
        "--id",
        "x",
    )
    arguments = ("search", *inputs, "-k", "2", *ENRICHED, "--out", tmp_path / "out")
    status, lines = lookalike(*arguments, "--index", collection.folder)
    assert (status, ["error" in line for line in lines]) == (1, [False, True, True, False, True])
    assert lookalike(*arguments, "--server", address) == (status, lines)
    best = lines[0]["hits"][0]
    assert cv2.imread(best["crops"][1]["file"]).shape == (180, 320, 3)
    assert cv2.imread(best["mask"]["file"], cv2.IMREAD_UNCHANGED).shape == (best["height"], best["width"])
    assert [tile["id"] for tile in lines[0]["collage"]["tiles"]] == [hit["id"] for hit in lines[0]["hits"]]


@pytest.mark.parametrize(
    ("arguments", "best"),
    [
        (("--like-id", "motorcycle_left=2", "--unlike-id", "coffee"), "motorcycle_right"),
        (("--text", "Chelsea"), "chelsea"),
        (("--color", "#28375a=80%"), "rocket"),
        (("--id", "coffee", "--where", "orientation = square", "--by", "Color=2,histogram"), "astronaut"),
    ],
)
def test_other_ways_to_search(lookalike, built_index, arguments, best):
    assert lookalike("search", *arguments, "--index", built_index)[1][0]["hits"][0]["id"] == best


def test_pictures_need_no_index(lookalike, photos, tmp_path):
    person, cup = photos / "astronaut.jpg", photos / "coffee.jpg"
    [line] = lookalike(
        "crop", cup, "--aspect", "1:1", "--aspect", "30x20", "--out", tmp_path, "--format", "png"
    )[1]
    assert [cv2.imread(crop["file"]).shape[:2] for crop in line["crops"]] == [(213, 213), (20, 30)]
    [line] = lookalike("saliency", cup, "--out", tmp_path)[1]
    assert cv2.imread(line["file"], cv2.IMREAD_UNCHANGED).shape == (213, 320)
    lines = lookalike("mask", person, cup, "--out", tmp_path)[1]
    assert [(line["found"], cv2.imread(line["file"]).max()) for line in lines] == [(True, 255), (False, 0)]
    assert 0.5 < lines[0]["confidence"] < 1 and lines[1]["confidence"] == 0
    [line] = lookalike("mask", cup, "--out", tmp_path, "--background", "red")[1]
    assert cv2.imread(line["file"])[0, 0].tolist() == [0, 0, 255]
    trimap = lookalike("mask", person, "--out", tmp_path, "--output", "trimap")[1][0]["file"]
    [line] = lookalike("mask", person, "--out", tmp_path, "--trimap", trimap, "--of", "subject")[1]
    drawn, alpha = cv2.imread(trimap), cv2.imread(line["file"])
    assert (alpha == drawn)[drawn != 128].all() and alpha[drawn == 128].std() > 80
    [line] = lookalike(
        "collage", person, cup, "--size", "500", "--layout", "rows", "--out", tmp_path / "c.webp"
    )[1]
    assert cv2.imread(line["file"]).shape == (line["height"], 500, 3)


def test_outputs_overwrite_neither_inputs_nor_each_other(lookalike, photos, tmp_path):
    inputs = [tmp_path / name for name in ("a.jpg", "sub/a.jpg", "a-1x1.jpg")]
    (tmp_path / "sub").mkdir()
    for file in inputs:
        shutil.copy(photos / "coffee.jpg", file)
    lines = lookalike("crop", *inputs, "--aspect", "1:1", "--out", tmp_path)[1]
    assert len({line["crops"][0]["file"] for line in lines} - set(map(str, inputs))) == 3
    assert lookalike("collage", *inputs, "--size", "99x99", "--out", inputs[0])[0] == 2
    assert {file.read_bytes() for file in inputs} == {(photos / "coffee.jpg").read_bytes()}


def test_list_count_and_delete(lookalike, collection):
    at = ("--index", collection.folder)
    assert [line["id"] for line in lookalike("list", "--limit", "2", *at)[1]] == ["astronaut", "chelsea"]
    assert lookalike("delete", "--where", "orientation = square", *at) == (0, [{"deleted": 1}])
    assert lookalike("count", *at) == (0, [{"count": 5}])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search --id coffee", "--index DIR or --server"),
        ("search --index INDEX", "at least one picture"),
        ("search --id coffee --index nowhere", "no index at"),
        ("search --id coffee --index INDEX --by shape", "no feature 'shape'"),
        ("search --id coffee --index INDEX --crop wide", "not a shape"),
        ("search --id coffee --index INDEX --crop 0:1", "not a shape"),
        ("search --id coffee --index INDEX --collage 9x9", "too many tiles"),
        ("search --index INDEX --color nocolor", "not a colour"),
        ("index nowhere --index INDEX", "no file or folder"),
        ("index --index INDEX --features shape", "choose from"),
        ("delete --index INDEX", "say what to remove"),
    ],
)
def test_a_wrong_call_says_why(lookalike, built_index, arguments, message):
    status, [line] = lookalike(*arguments.replace("INDEX", str(built_index)).split())
    assert status == 2
    assert message in line["error"]


def test_names_stay_text_on_a_terminal(collection, photos):
    collection.add((photos / "coffee.jpg").read_bytes(), id="[bold]\x1b[2J")
    shown = CliRunner().invoke(app, ["search", "--id", "coffee", "--index", str(collection.folder)]).stdout
    assert "[bold]\\x1b[2J" in shown


def test_help_imports_nothing_heavy():
    script = "import sys, json, lookalike_cli.main; print(json.dumps(list(sys.modules)))"
    assert not {"numpy", "grpc", "rich"} & set(
        json.loads(subprocess.check_output([sys.executable, "-c", script]))
    )


def test_output_files_keep_ids_and_folders_apart(lookalike, collection, photos, tmp_path):
    def names(*arguments):
        lines = lookalike("crop", *arguments, "--aspect", "1:1", "--out", tmp_path / "out")[1]
        return [Path(line["crops"][0]["file"]).name for line in lines]

    for id in ("SKU0117/1.jpg", "SKU0127/1.jpg", "v1.02"):
        collection.add((photos / "coffee.jpg").read_bytes(), id=id)
        assert names("--id", id, "--index", collection.folder) == [
            f"{id.replace('/', '_').removesuffix('.jpg')}-1x1.jpg"
        ]
    files = [tmp_path / name for name in ("a/1.jpg", "b/1.jpg", "b/2.jpg", "b/2.jpeg")]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        shutil.copy(photos / "coffee.jpg", file)
    assert names(*files) == ["a_1-1x1.jpg", "b_1-1x1.jpg", "2.jpg-1x1.jpg", "2.jpeg-1x1.jpg"]


@pytest.mark.parametrize("command", ["count", "list", "duplicates", "search --id coffee", "facets width"])
def test_a_field_that_no_record_has_is_pointed_out(built_index, command):
    done = CliRunner().invoke(app, [*command.split(), "--where", "widht != 5", "--index", str(built_index)])
    assert (done.exit_code, done.stderr.count("Note:")) == (0, 1)
    assert "width" in done.stderr


def test_duplicates_and_match(lookalike, collection, photos, tmp_path):
    pixels, at = cv2.imread(str(photos / "astronaut.jpg")), ("--index", collection.folder)
    collection.add(
        cv2.imencode(".jpg", cv2.resize(pixels, (200, 200), interpolation=cv2.INTER_AREA))[1].tobytes(),
        id="small",
    )
    [group] = lookalike("duplicates", *at)[1]
    assert (group["keep"], group["copies"]) == (
        "astronaut",
        [{"id": "small", "exact": False, "how": ["resized"]}],
    )
    assert lookalike("duplicates", "--exact", *at) == (0, [])
    cv2.imwrite(str(tmp_path / "part.jpg"), pixels[20:260, 40:280])
    part, other = lookalike("match", tmp_path / "part.jpg", "--id", "coffee", *at)[1]
    box = next(one["box"] for one in part["matches"] if one["id"] == "astronaut")
    assert (list(box.values()), other["matches"]) == (pytest.approx([40, 20, 240, 240], abs=3), [])


def test_what_is_exported_is_imported(lookalike, built_index, tmp_path):
    lookalike("export", "--index", built_index, "--out", tmp_path / "all.parquet")
    status, [done] = lookalike("import", tmp_path / "all.parquet", "--index", tmp_path / "new.idx")
    assert (status, done["added"]) == (0, 6)
    assert lookalike("search", "--id", "coffee", "--index", tmp_path / "new.idx") == lookalike(
        "search", "--id", "coffee", "--index", built_index
    )


def test_the_version_is_shown():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"lookalike {version('lookalike')}\n"


def test_keywords_that_find_nothing_point_to_descriptions(built_index):
    done = CliRunner().invoke(app, ["search", "--text", "a dog on a beach", "--index", str(built_index)])
    assert done.stdout == "No hits.\n"
    assert "--quality best" in done.stderr and "--describe" in done.stderr

"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
from glob import glob
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lookalike_cli.main import app
from lookalike_server.hosting.access import Keys
from lookalike_server.web.thumbnails import ThumbnailRequest
from lookalike_vision.decoding import measure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    found = re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE
    )
    assert found
    return found


@pytest.fixture
def reader(photos, tmp_path, monkeypatch):
    """A reader's working folder."""
    shutil.copytree(photos, tmp_path / "photos")
    shutil.copy(photos / "coffee.jpg", tmp_path / "query.jpg")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_commands(script):
    for line in script.splitlines():
        words = [one for word in shlex.split(line)[1:] for one in sorted(glob(word)) or [word]]  # noqa: PTH207
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)


def run_examples(text, address):
    """Runs the blocks marked sh or python, in order. Returns how many there were."""
    found = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    for language, block in found:
        if language == "sh":
            run_commands(block)
        else:
            exec(block.replace("127.0.0.1:50051", address), {})
    return len(found)


def run_page(page, address=""):
    return run_examples((ROOT / "docs" / f"{page}.md").read_text(), address)


@pytest.mark.parametrize("page", ["python", "indexing", "features", "metadata", "crops", "copies", "service"])
def test_the_examples_run(page, reader, built_index, address):
    if page != "indexing":  # It makes its own.
        shutil.copytree(built_index, reader / "photos.idx")
    assert run_page(page, address)


def test_the_readme_s_python_runs(reader, address, capsys):
    assert run_examples(
        *re.findall(r"^```python.*?^```", PAGES[0].read_text(), re.DOTALL | re.MULTILINE), address
    )
    assert capsys.readouterr().out.endswith("chelsea.jpg\n")


def test_the_recipe_for_products_does_what_it_says(reader, lookalike):
    (reader / "stock.csv").write_text(*blocks("products.md", "csv"))
    assert run_page("products") == 2
    [found] = lookalike("search", "query.jpg", "--index", "shop.idx")[1]
    assert found["hits"][0]["id"] == "cup-1"
    assert sorted(hit["id"] for hit in found["hits"]) == ["bike-1", "cup-1", "toy-1"]
    assert len(list(reader.glob("packshots/*.jpg"))) == 6


def test_the_recipe_for_an_archive_does_what_it_says(reader, capsys):
    shutil.copy(reader / "photos/chelsea.jpg", reader / "photos/chelsea (1).jpg")
    assert run_page("archive") == 2
    assert [file.name for file in reader.glob("copies/*")] == ["chelsea (1).jpg"]
    assert "1 removed" in capsys.readouterr().out


def test_the_recipe_for_a_training_set_does_what_it_says(reader, capsys, lookalike):
    shutil.copytree(reader / "photos", reader / "data/train")
    (reader / "data/test").mkdir()
    shutil.copy(reader / "photos/coffee.jpg", reader / "data/test/cup.jpg")
    rows = [f"{file.name},{file.name[0]}" for file in reader.glob("data/*/*.jpg")]
    (reader / "labels.csv").write_text("\n".join(["file,label", *rows]))
    assert run_page("training-set") == 2
    assert "(7, 768)" in capsys.readouterr().out
    [leak] = lookalike("leaks", "data/test", "data/train", "--index", "data.idx")[1]
    assert (Path(leak["first"]).name, Path(leak["second"]).name) == ("cup.jpg", "coffee.jpg")


def test_the_readme_s_picture_can_be_drawn(tmp_path):
    runpy.run_path(ROOT / "examples/readme_picture.py")["main"](tmp_path / "search.jpg")
    assert measure(tmp_path / "search.jpg") == measure(ROOT / "docs/search.jpg")


def test_own_vectors_are_found(reader, capsys):
    exec(blocks("own-vectors.md", "python")[0], {})
    assert "sku-0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "said", "made"),
    [
        ("python", "cup 0.0", {}),
        ("command-line", "", {"results/collage.jpg": (1600, 900)}),
        ("crops", "", {"wide.webp": (320, 180)}),
        ("portraits", "", {"cutout.png": (320, 320)}),
        ("collages", "", {"collage.jpg": (1200, 800)}),
        ("relations", "cup ", {}),
    ],
)
def test_the_released_manual_s_examples_still_run(page, said, made, reader, built_index, address, capsys):
    if page != "command-line":
        shutil.copytree(built_index, reader / "photos.idx")
    sections = (ROOT / "tests/released/examples.md").read_text().split("\n## ")
    assert run_examples(next(one for one in sections if one.startswith(page)), address)
    assert said in capsys.readouterr().out
    assert {file: measure(reader / file) for file in made} == made


def test_the_metadata_file_is_read(reader, lookalike):
    (reader / "photos/shoes").mkdir()
    shutil.copy(reader / "photos/rocket.jpg", reader / "photos/shoes/red.jpg")
    (reader / "stock.csv").write_text(*blocks("metadata.md", "csv"))
    lookalike("index", "photos", "--index", "photos.idx", "--metadata", "stock.csv")
    where = "price < 60 and tags = sale and sku = '1042'"
    assert [one["id"] for one in lookalike("list", "--index", "photos.idx", "--where", where)[1]] == ["red-1"]


def test_the_server_accepts_the_signature():
    exec(*blocks("web.md", "python"), defined := {})
    key = "a-key-of-16-or-more"
    assert Keys(read=[key]).signed("thumbnail/320x0/jpeg/coffee", defined["signature"](key, "coffee", 320))
    asked = ThumbnailRequest(id="a/b", width=320, pad=True, background="#fff", expires=5)
    signature = defined["signature"](key, "a/b", 320, pad="true", expires=5, background="#fff")
    assert Keys(read=[key]).signed(str(asked), signature)


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl on PATH")
def test_grpcurl_runs(address):
    script = blocks("web.md", "sh")[-1].replace("127.0.0.1:50051", address)
    assert subprocess.check_output(["sh", "-ec", script], text=True).count('"retained"') == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]

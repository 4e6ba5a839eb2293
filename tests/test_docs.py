"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
from glob import glob
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lookalike_cli.main import app
from lookalike_server.hosting.access import Keys
from lookalike_vision.decoding import measure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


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
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "page", ["command-line.md", "crops.md", "portraits.md", "collages.md", "relations.md"]
)
def test_the_commands_run(page, reader, built_index):
    if page != "command-line.md":
        shutil.copytree(built_index, reader / "photos.idx")
    for line in "".join(blocks(page, "sh")).splitlines():
        words = [one for word in shlex.split(line)[1:] for one in sorted(glob(word)) or [word]]  # noqa: PTH207
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)


def test_the_client_and_the_collection_run(reader, built_index, address, capsys):
    shutil.copytree(built_index, reader / "photos.idx")
    for block in blocks("python.md", "python"):
        exec(block.replace("127.0.0.1:50051", address), {})
    assert "cup 0.0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "file", "size"),
    [
        ("crops.md", "wide.webp", (320, 180)),
        ("portraits.md", "cutout.png", (320, 320)),
        ("collages.md", "collage.jpg", (1200, 800)),
    ],
)
def test_the_python_makes_its_picture(page, file, size, reader):
    exec(*blocks(page, "python"), {})
    assert measure(reader / file) == size


def test_the_python_finds_relationships(reader, capsys):
    exec(*blocks("relations.md", "python"), {})
    assert "cup " in capsys.readouterr().out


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


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl on PATH")
def test_grpcurl_runs(address):
    script = "".join(blocks("grpc.md", "sh")).replace("127.0.0.1:50051", address)
    assert subprocess.check_output(["sh", "-ec", script], text=True).count('"retained"') == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]

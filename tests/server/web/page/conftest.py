"""Headless browsers, which all the page's tests share."""

import shutil
import time
from functools import cache

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from tests.fixtures.browsers import find_browser, launch

PATIENCE_SECONDS = 30
expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="package")
def profiles(downloads):
    """Gives an engine's browser profile, and starts that browser the first time."""
    with sync_playwright() as driver:
        yield cache(
            lambda engine: launch(driver, engine, downloads).new_context(
                viewport={"width": 1200, "height": 760}
            )
        )


@pytest.fixture
def engine():
    return "chromium"


@pytest.fixture
def page(profiles, engine):
    """Fails its test on a script error, or a breach of the content security policy."""
    if not find_browser(engine):
        pytest.skip(f"needs {engine} on PATH or in LOOKALIKE_{engine.upper()}")
    with profiles(engine).new_page() as opened:
        problems = []
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on(
            "console",
            lambda said: "Content Security" in said.text.replace("-", " ") and problems.append(said.text),
        )
        yield opened
        assert problems == []


@pytest.fixture
def saved(page, engine, downloads, tmp_path):
    """Gives the path, under its own name, of the file that an action downloads."""

    def in_chromium(action):
        with page.expect_download() as download:
            action()
        return download.value.path().replace(tmp_path / download.value.suggested_filename)

    def in_firefox(action):
        """Playwright reports no download by script there. The file is empty until it is whole."""
        action()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for path in downloads.iterdir():
                if path.suffix != ".part" and path.stat().st_size:
                    return path.replace(tmp_path / path.name)
            time.sleep(0.05)
        pytest.fail("nothing was downloaded")

    return in_firefox if engine == "firefox" else in_chromium


@pytest.fixture
def folder(photos, tmp_path):
    """A copy of the photos to change, deep in other folders."""
    return shutil.copytree(photos, tmp_path / "shared drive" / "the studio's archive of many years" / "2024")


@pytest.fixture
def indexed(folder, tmp_path):
    """Indexes ``folder`` as it then is, by path."""

    def index(**options):
        collection = Collection.create(tmp_path / "folder.idx")
        collection.index(folder, options=BuildOptions(**options))
        return collection

    return index


@pytest.fixture
def many(collection, photos):
    """The collection, with 150 more records named by number."""
    upload = collection.describe((photos / "rocket.jpg").read_bytes())
    collection.upsert([upload._replace(change=replace(upload.change, id=f"{n}")) for n in range(150)])
    return collection

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest
import skimage.data
from hypothesis import settings
from typer.testing import CliRunner

import lookalike as api
from benchmarks.harness import DATA_SETTING, data_folder
from lookalike_cli.main import app
from lookalike_client import Client
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import Server
from lookalike_server.service import Service
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of labelled data. Without it a test skips, or in CI fails."""
    if DATA_SETTING not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the labelled data: set {DATA_SETTING}")
    return data_folder()


@pytest.fixture(scope="session")
def samples():
    """The folder of photos that scikit-image ships: astronaut.png, coffee.png, chelsea.png, rocket.jpg."""
    return Path(skimage.data.__file__).parent


@pytest.fixture(scope="session")
def photos(samples, tmp_path_factory):
    """A folder of six small photos, which tests must not change. Only astronaut.jpg shows a face."""
    folder = tmp_path_factory.mktemp("photos")
    for name in (
        "astronaut.png",
        "chelsea.png",
        "coffee.png",
        "motorcycle_left.png",
        "motorcycle_right.png",
        "rocket.jpg",
    ):
        (folder / name).with_suffix(".jpg").write_bytes(encode(decode(samples / name, 320).pixels, "jpeg"))
    return folder


@pytest.fixture(scope="session")
def built_index(photos, tmp_path_factory):
    """An index of ``photos`` by their stems, which tests must not change."""
    collection = Collection.create(tmp_path_factory.mktemp("built") / "photos.idx")
    collection.index(photos, options=BuildOptions(id_from="stem"))
    return collection.folder


@pytest.fixture
def collection(built_index, tmp_path):
    """A copy of ``built_index`` to change."""
    return Collection(shutil.copytree(built_index, tmp_path / "copy.idx"))


@pytest.fixture
def format_1(tmp_path, pytestconfig):
    """The folder of an index that the first release made, and that nothing has opened since."""
    with tarfile.open(pytestconfig.rootpath / "tests/formats/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "index"


@pytest.fixture
def address(collection):
    """Of a gRPC server over ``collection``."""
    with Server(Gate(Service(collection)), "127.0.0.1:0") as server:
        yield server.address


@pytest.fixture(params=["folder", "server"])
def db(request, collection):
    """The same index, opened and through a server."""
    is_local = request.param == "folder"
    with api.open(collection.folder) if is_local else api.connect(request.getfixturevalue("address")) as one:
        yield one


@pytest.fixture
def client(address):
    with Client(address) as connected:
        yield connected


@pytest.fixture
def lookalike():
    """Runs the command with --json in this process. Gives its exit status and its lines."""

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(
            app, [*map(str, arguments), "--json"], input=stdin, catch_exceptions=False
        )
        return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()]

    return run

import json
import logging
import os
import shutil
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import skimage.data
from hypothesis import settings
from typer.testing import CliRunner

import lookalike as api
from lookalike_cli.main import app
from lookalike_client import Client
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging import merge_worker
from lookalike_indexer.merging.merge_policy import SCANNED_BELOW
from lookalike_indexer.writing import upserts
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import Server
from lookalike_server.service import Service
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.features import Bins
from tests.fixtures.data import DATA_SETTING, data_folder
from tests.fixtures.pictures import picture
from tests.fixtures.servers import serving

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

collect_ignore = []
if sys.platform != "linux":  # These set another process's limits, or load PyTorch's OpenMP beside FAISS's.
    collect_ignore += ["indexer/storage/test_durability.py", "server/hosting/test_limits.py"]
    collect_ignore += ["training", "vision/pretrained/test_detr.py"]
if sys.platform == "win32":  # These rely on POSIX signals, permissions or file names.
    collect_ignore += ["indexer/storage/test_kills.py", "indexer/storage/test_store.py"]
    collect_ignore += ["indexer/sources/test_files.py", "server/hosting/test_running.py"]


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


@pytest.fixture
def empty(tmp_path):
    """A collection that needs no network."""
    return Collection.create(tmp_path / "empty.idx", features=["color"])


@pytest.fixture
def album(tmp_path):
    """A folder of 30 pictures: ``picture(n)`` is n.jpg, with two digits."""
    (folder := tmp_path / "album").mkdir()
    for seed in range(30):
        (folder / f"{seed:02}.jpg").write_bytes(picture(seed))
    return folder


@pytest.fixture(scope="session")
def merged_index(tmp_path_factory):
    """Just large enough for FAISS. ``picture(n)`` has the id n and that number as its field ``n``."""
    folder = tmp_path_factory.mktemp("merged") / "index"
    collection = Collection.create(folder, features=["color"], bins=Bins(4, 4, 2))
    uploads = [
        collection.describe(picture(seed), id=str(seed), metadata={"n": seed}, keep_image=seed < 3)
        for seed in range(SCANNED_BELOW + 20)
    ]
    upserts.upsert(collection.store, uploads)
    merge_worker.run(collection.store, background=False)
    return folder


@pytest.fixture
def merged(merged_index, tmp_path):
    """The folder of a copy to change."""
    return shutil.copytree(merged_index, tmp_path / "merged.idx")


@pytest.fixture
def listen():
    """Serves a collection in this process. Gives the server's address and its gate."""
    with ExitStack() as running:

        def start(collection, keys=None, tls=None):
            gate = Gate(Service(collection), keys)
            return running.enter_context(Server(gate, "127.0.0.1:0", tls=tls)).address, gate

        yield start


@pytest.fixture
def serve(tmp_path):
    """Starts ``lookalike serve`` in a process of its own, which logs to the test's file ``log``."""
    with ExitStack() as running:
        yield lambda *options, **more: running.enter_context(serving(*options, log=tmp_path / "log", **more))


@pytest.fixture
def spawn():
    """Like ``lookalike``, but in a process of its own, started through ``wrapper``."""

    def run(*arguments, wrapper=(), **options):
        command = [*wrapper, sys.executable, "-m", "lookalike_cli", *arguments, "--json"]
        ended = subprocess.run(command, capture_output=True, timeout=120, **options)
        assert b"Traceback" not in ended.stderr, ended.stderr.decode()
        return ended.returncode, [json.loads(line) for line in ended.stdout.splitlines()]

    return run


@pytest.fixture
def wait_until():
    def wait(condition):
        end = time.monotonic() + 300  # A background merge has the lowest priority, so busy cores starve it.
        while not condition():
            assert time.monotonic() < end, "it never happened"
            time.sleep(0.01)

    return wait


@pytest.fixture(autouse=True)
def _log_level():
    """A server that one test runs in this process must not make the next test's calls log."""
    level = (logger := logging.getLogger("lookalike")).level
    yield
    logger.setLevel(level)

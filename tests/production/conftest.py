import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from benchmarks.servers import serving
from benchmarks.soak import picture
from lookalike_indexer.building import editing
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging import merge_worker
from lookalike_indexer.merging.merge_policy import SCANNED_BELOW
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import Server
from lookalike_server.service import Service
from lookalike_vision.features import Bins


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
    editing.upsert(collection.store, uploads)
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
        end = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < end, "it never happened"
            time.sleep(0.01)

    return wait

import asyncio
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from PIL import Image

import lookalike
import lookalike_client
import lookalike_vision.errors
from lookalike_client import AsyncClient, Client, NotFoundError, UnreachableError, stored, upsert_request

ROOT = Path(__file__).parents[2]


def test_the_asyncio_client_gives_what_the_blocking_one_does(address, client, photos):
    async def use():
        async with AsyncClient(address) as other:
            assert await other.search(photos / "coffee.jpg", crop=["1:1"]) == client.search(
                photos / "coffee.jpg", crop=["1:1"]
            )
            assert [one async for one in other.search_stream(stored("coffee"))] == list(
                client.search_stream(stored("coffee"))
            )
            assert [
                one.id async for one in other.upsert_many([upsert_request(photos / "coffee.jpg", id="x")])
            ] == ["x"]
            assert [one async for one in other.records()] == list(client.records())
            with pytest.raises(NotFoundError):
                await other.get("unknown")

    asyncio.run(use())


def test_every_layer_has_the_same_names_for_examples_and_errors(client, collection, photos):
    for name in (
        "stored",
        "example",
        "CallError",
        "InvalidRequestError",
        "NotFoundError",
        "UnreachableError",
    ):
        assert getattr(lookalike, name) is getattr(lookalike_client, name)
    assert lookalike_vision.errors.NotFoundError is NotFoundError
    for get in (client.get, collection.get):
        with pytest.raises(NotFoundError) as raised:
            get("unknown")
        assert pickle.loads(pickle.dumps(raised.value)).code == grpc.StatusCode.NOT_FOUND
    part = lookalike.example(
        Image.open(photos / "coffee.jpg"), weight=2, region=lookalike_client.Box(width=320, height=213)
    )
    assert client.search(part).hits[0].id == "coffee"


def test_an_error_can_be_pickled_with_its_traceback_as_under_dask(client):
    pickling = pytest.importorskip("tblib.pickling_support")
    for call in (lambda: client.get("unknown"), lambda: list(client.search_stream(stored("unknown")))):
        with pytest.raises(NotFoundError) as raised:
            call()
        pickling.install(raised.value)
        assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_silent_server_meets_the_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with Client(address, timeout=0.2) as client, pytest.raises(UnreachableError) as raised:
            client.info()
    assert raised.value.code == grpc.StatusCode.DEADLINE_EXCEEDED


def test_the_client_installs_alone_and_works_with_old_libraries(address, photos, tmp_path):
    uv, python = Path(sys.executable).with_name("uv"), tmp_path / "env/bin/python"
    if not uv.exists():
        pytest.skip("needs uv beside this Python, as `make test` installs it")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, tmp_path / "env"], check=True)
    install = [
        uv,
        "pip",
        "install",
        "-q",
        "--python",
        python,
        "--resolution",
        "lowest-direct",
        "--refresh-package",
    ]
    subprocess.run([*install, "lookalike-client", ROOT / "client"], check=True)
    script = """
import asyncio, importlib.util, sys
import google.protobuf, grpc, lookalike, lookalike_client

address, photo = sys.argv[1:]
db = lookalike.connect(address)
[hit] = asyncio.run(lookalike.AsyncDatabase(db).search(photo, k=1, crop="1:1"))
print(lookalike_client.Client(address).search(photo).hits[0].id, hit.id, hit.crops[0].encode()[1:4].decode())
for needs_more in (lambda: lookalike.open("a.idx"), lambda: db.index("."), lambda: lookalike.crop(photo)):
    try:
        needs_more()
    except lookalike.CallError as error:
        print("full package" in str(error))
print(grpc.__version__, google.protobuf.__version__, importlib.util.find_spec("numpy"))
"""
    said = subprocess.check_output(
        [python, "-I", "-W", "error", "-c", script, address, photos / "coffee.jpg"], text=True, cwd=tmp_path
    )
    assert said.split() == ["coffee", "coffee", "PNG", "True", "True", "True", "1.71.2", "5.29.1", "None"]

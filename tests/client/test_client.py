import asyncio
import socket
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_a_silent_server_meets_the_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with Client(address, timeout=0.2) as client, pytest.raises(UnreachableError):
            client.info()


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
    script = (
        "import sys, grpc, importlib.util, google.protobuf as protobuf, lookalike_client;"
        "best = lookalike_client.Client(sys.argv[1]).search(sys.argv[2], crop=['1:1']).hits[0];"
        "print(best.id, grpc.__version__, protobuf.__version__, importlib.util.find_spec('numpy'))"
    )
    said = subprocess.check_output(
        [python, "-W", "error", "-c", script, address, photos / "coffee.jpg"], text=True
    )
    assert said.split() == ["coffee", "1.71.2", "5.29.1", "None"]

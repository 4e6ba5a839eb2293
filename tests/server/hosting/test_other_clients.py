"""Clients that know nothing of this project's Python, each with its stock settings."""

import base64
import json
import os
import shutil
import subprocess

import pytest

from lookalike_client import Client
from lookalike_server.hosting.access import Keys

KEY = "reading-key-0123456789"


def output_of(program, *arguments, **options):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH")
    ended = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=300, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture
def guarded(listen, collection):
    return listen(collection, Keys(read=[KEY]))[0]


@pytest.fixture
def expected(guarded, photos):
    with Client(guarded, api_key=KEY) as client:
        hits = client.search(photos / "coffee.jpg", k=5, crop=["1:1", "16:9"]).hits
    sides = ("x", "y", "width", "height")
    return [(hit.id, [{side: getattr(one.box, side) for side in sides} for one in hit.crops]) for hit in hits]


def test_grpcurl_searches_with_crops_through_reflection(guarded, photos, expected):
    request = {
        "examples": [{"image": base64.b64encode((photos / "coffee.jpg").read_bytes()).decode()}],
        "k": 5,
        "crop": {"shapes": [{"width": 1, "height": 1}, {"width": 16, "height": 9}]},
    }
    options = "-plaintext", "-H", f"authorization: Bearer {KEY}", "-d", "@"
    reply = output_of(
        "grpcurl", *options, guarded, "lookalike.v1.Lookalike/Search", input=json.dumps(request)
    )
    hits = json.loads(reply)["hits"]
    assert [(hit["id"], [{"x": 0, "y": 0} | one["box"] for one in hit["crops"]]) for hit in hits] == expected
    assert "rpc Search" in output_of("grpcurl", "-plaintext", guarded, "describe")


def test_node_searches_with_crops_from_the_proto_files(guarded, photos, expected, pytestconfig):
    folder = pytestconfig.rootpath / "examples" / "node"
    if not (folder / "node_modules").exists():
        output_of("npm", "ci", "--no-audit", "--no-fund", cwd=folder)
    settings = os.environ | {"LOOKALIKE_API_KEY": KEY}
    lines = output_of("node", folder / "search.js", guarded, photos / "coffee.jpg", env=settings).splitlines()
    assert [(hit["id"], hit["crops"]) for hit in map(json.loads, lines)] == expected

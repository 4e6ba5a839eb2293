"""Several collections in one server, and keys that know only of their own."""

import http.client
import os
from contextlib import closing

import grpc
import pytest

import lookalike
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_server.hosting.access import Keys
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.registry import Registry, named_indexes
from lookalike_server.hosting.rpc import Server
from lookalike_server.web.server import WebServer
from tests.fixtures.pictures import picture

ADMIN, RED, BLUE = (f"{name}-key-0123456789" for name in ("admin", "red", "blue"))


@pytest.fixture
def teams(tmp_path):
    """The addresses of a server whose collections red and blue each hold one picture, named after them."""
    (tmp_path / "keys").write_text(f"write {ADMIN}\nwrite {RED} red, rose\nread {BLUE} blue\n")
    (root := tmp_path / "root").mkdir()
    gate = Gate(Registry({}, root), Keys.load(tmp_path / "keys"))
    with Server(gate, "127.0.0.1:0") as server, WebServer(gate, "127.0.0.1:0") as web:
        for seed, name in enumerate(("red", "blue")):
            lookalike.connect(server.address, api_key=ADMIN).create_collection(name, features="color")
            lookalike.connect(server.address, api_key=ADMIN, collection=name).upsert(picture(seed), id=name)
        yield server.address, web.address


def failure(call):
    with pytest.raises(lookalike.CallError) as raised:
        call()
    return raised.value.code, str(raised.value)


def test_every_named_index_is_served_and_the_first_is_the_default(serve, empty, built_index):
    address = serve("--index", built_index, "--index", f"other={empty.folder}").address
    assert lookalike.connect(address).collections() == {"photos": 6, "other": 0}
    assert [lookalike.connect(address, collection=name).count() for name in (None, "other", "photos")] == [
        6,
        0,
        6,
    ]
    assert "--collections" in failure(lambda: lookalike.connect(address).create_collection("new"))[1]
    assert "can't be dropped" in failure(lambda: lookalike.connect(address).drop_collection("other"))[1]


def test_two_indexes_of_one_name_are_refused():
    assert named_indexes(["My Photos.idx", "b=x/c=d"]) == {"my-photos": "My Photos.idx", "b": "x/c=d"}
    with pytest.raises(InvalidInputError, match=r"NAME=b/photos\.idx"):
        named_indexes(["a/photos.idx", "b/photos.idx"])


def test_a_limited_key_cannot_tell_another_collection_from_none(teams):
    address, _ = teams
    assert [record.id for record in lookalike.connect(address, api_key=BLUE).records()] == ["blue"]
    assert lookalike.connect(address, api_key=RED).collections() == {"red": 1}

    def answers(name):
        db = lookalike.connect(address, api_key=RED, collection=name)
        calls = [
            db.info,
            lambda: db.upsert(picture(2)),
            lambda: db.drop_collection(name),
            lambda: db.create_collection(name),
        ]
        return [(code, message.replace(name, "")) for code, message in map(failure, calls)]

    assert answers("blue") == answers("green")


def test_a_signed_thumbnail_reaches_only_its_signer_s_collections(teams):
    def status(key, id, collection):
        text = f"thumbnail{collection and '?collection='}{collection}/40x0/jpeg/{id}"
        signature = Keys(read=[key]).sign(f"Bearer {key}", text)
        with closing(http.client.HTTPConnection(teams[1], timeout=30)) as connection:
            connection.request(
                "GET", f"/thumbnail?id={id}&width=40&collection={collection}&signature={signature}"
            )
            return connection.getresponse().status

    assert [status(BLUE, "blue", ""), status(BLUE, "blue", "blue"), status(ADMIN, "blue", "blue")] == [
        200
    ] * 3
    assert [status(RED, "blue", "blue"), status(BLUE, "red", "")] == [404] * 2


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../out", "a/b", "/tmp/a", ".hidden", "A", "a" * 65, "a\n", "é"]
)
def test_a_name_never_becomes_another_path(teams, tmp_path, name):
    admin = lookalike.connect(teams[0], api_key=ADMIN)
    for call in (admin.create_collection, admin.drop_collection):
        assert failure(lambda call=call: call(name))[0] == grpc.StatusCode.INVALID_ARGUMENT
    assert sorted(os.listdir(tmp_path / "root")) == ["blue", "red"]  # noqa: PTH208


def test_a_call_cannot_name_an_index_outside_the_folder(teams, tmp_path):
    Collection.create(tmp_path / "outside", features=["color"])
    assert (
        failure(lookalike.connect(teams[0], api_key=ADMIN, collection="../outside").count)[0]
        == grpc.StatusCode.NOT_FOUND
    )


def test_a_dropped_collection_is_gone_for_every_worker_and_the_default_stays(teams, tmp_path):
    admin = lookalike.connect(teams[0], api_key=ADMIN)
    other_worker = Gate(Registry({}, tmp_path / "root"))
    with Server(other_worker, "127.0.0.1:0") as other:
        blue = lookalike.connect(other.address, collection="blue")
        assert blue.count() == 1
        assert failure(lambda: admin.create_collection("blue"))[0] == grpc.StatusCode.ALREADY_EXISTS
        admin.drop_collection("blue")
        assert failure(blue.count)[0] == grpc.StatusCode.NOT_FOUND
        admin.create_collection("blue", features="color")
        assert (blue.count(), [record.id for record in admin.records()]) == (0, ["red"])
    assert sorted(path.name for path in (tmp_path / "root").iterdir()) == ["blue", "red"]

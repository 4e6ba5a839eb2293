"""Several collections in one server, and keys that know only of their own."""

import http.client
import mmap
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import grpc
import pytest

import lookalike
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_indexer.storage import migration
from lookalike_indexer.storage.layout import DATABASE
from lookalike_server.hosting.access import Grant, Keys
from lookalike_server.hosting.collection_folder import ORDER_FILE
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


def held(root):
    return sorted(path.name for path in root.iterdir() if not path.name.startswith(ORDER_FILE))


def failure(call):
    with pytest.raises(lookalike.CallError) as raised:
        call()
    return raised.value.code, str(raised.value)


def test_every_named_index_is_served_and_the_first_is_the_default(serve, empty, built_index):
    served = serve("--index", built_index, "--index", f"other={empty.folder}", "--metrics", "127.0.0.1:0")
    address = served.address
    assert served.metrics()["lookalike_records",] == 6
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
        signature = Keys(read=[key]).signer(f"Bearer {key}")(text)
        with closing(http.client.HTTPConnection(teams[1], timeout=30)) as connection:
            connection.request(
                "GET", f"/thumbnail?id={id}&width=40&collection={collection}&signature={signature}"
            )
            return connection.getresponse().status

    assert [status(BLUE, "blue", ""), status(BLUE, "blue", "blue"), status(ADMIN, "blue", "blue")] == [
        200
    ] * 3
    assert [status(RED, "blue", "blue"), status(BLUE, "red", "")] == [404] * 2
    assert status(ADMIN, "red", "") == 403  # It could be meant for either collection.


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../out", "a/b", "/tmp/a", ".hidden", "A", "a" * 65, "a\n", "é"]
)
def test_a_name_never_becomes_another_path(teams, tmp_path, name):
    admin = lookalike.connect(teams[0], api_key=ADMIN)
    for call in (admin.create_collection, admin.drop_collection):
        assert failure(lambda call=call: call(name))[0] == grpc.StatusCode.INVALID_ARGUMENT
    assert held(tmp_path / "root") == ["blue", "red"]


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
    assert held(tmp_path / "root") == ["blue", "red"]


def test_a_call_that_names_no_collection_never_moves_to_another(teams, tmp_path):
    root, admin = tmp_path / "root", lookalike.connect(teams[0], api_key=ADMIN)

    def defaults():
        """For this server, and for one that starts now."""
        restarted = Registry({}, root).default(Grant(may_write=True))
        return [record.id for record in admin.records()], restarted

    Collection(root / "blue").snapshot(tmp_path / "backup")
    admin.drop_collection("blue")
    (tmp_path / "backup").rename(root / "blue")
    Collection.create(root / "aqua", features=["color"])
    assert (admin.collections(), defaults()) == ({"red": 1, "blue": 1, "aqua": 0}, (["red"], "red"))

    Collection(root / "red").snapshot(tmp_path / "backup")
    admin.drop_collection("red")
    admin.create_collection("rose", features="color")
    for db in (admin, lookalike.connect(teams[0], api_key=RED)):
        code, message = failure(lambda db=db: db.upsert(picture(5)))
        assert (code, "'red' is gone" in message) == (grpc.StatusCode.NOT_FOUND, True)
    assert admin.collections() == {"blue": 1, "aqua": 0, "rose": 0}
    (tmp_path / "backup").rename(root / "red")
    assert defaults() == (["red"], "red")


def test_collections_from_before_the_order_file_keep_their_order(tmp_path):
    for name, created in (("zebra", 1), ("ant", 2)):
        (Collection.create(tmp_path / name, features=[]).folder / "created").write_text(str(created))
    assert Registry({}, tmp_path).names() == ["zebra", "ant"]


def test_collections_that_are_moved_without_the_order_file_keep_their_order(teams, tmp_path):
    (tmp_path / "root" / ORDER_FILE).unlink()
    assert Registry({}, tmp_path / "root").names() == ["red", "blue"]


def test_a_collection_that_is_slow_to_open_holds_up_no_other(tmp_path, monkeypatch):
    for name in ("slow", "quick"):
        Collection.create(tmp_path / name, features=[])
    registry, began, ends, migrate = Registry({}, tmp_path), Event(), Event(), migration.migrate

    def migrate_the_first_slowly(writer):
        if not began.is_set():
            began.set()
            ends.wait()
        migrate(writer)

    monkeypatch.setattr(migration, "migrate", migrate_the_first_slowly)
    with ThreadPoolExecutor(2) as threads:
        try:
            threads.submit(registry.find, "slow", grant := Grant(may_write=False))
            assert began.wait(60)
            assert threads.submit(registry.find, "quick", grant).result(60)[0] == "quick"
        finally:
            ends.set()


def overwrite(start, data):
    def damage(file):
        with file.open("r+b") as opened:
            opened.seek(start)
            opened.write(data(file.stat().st_size - start))

    return damage


def pages(file):
    with file.open("rb") as opened:
        return list(iter(lambda: opened.read(mmap.PAGESIZE), b""))


DAMAGE = {
    "garbage": overwrite(0, lambda size: b"x" * size),
    "zeroed": overwrite(2 * mmap.PAGESIZE, bytes),
    "pages": lambda file: file.write_bytes(  # LMDB follows these offsets out of its map, and is killed.
        b"".join(page if n < 2 else page[:16].ljust(len(page), b"\x7f") for n, page in enumerate(pages(file)))
    ),
    "empty": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(file.read_bytes()[: 3 * mmap.PAGESIZE]),
    "format": lambda file: file.write_bytes(re.sub(rb"format\d", b"format?", file.read_bytes())),
}


def test_a_damaged_collection_harms_no_other_and_can_be_dropped_or_restored(serve, built_index, tmp_path):
    root = tmp_path / "root"
    for name, damage in DAMAGE.items():
        damage(shutil.copytree(built_index, root / name) / DATABASE)
    shutil.copytree(built_index, root / "sound")
    named = shutil.copytree(root / "garbage", tmp_path / "named")
    served = serve("--index", named, "--collections", root)
    db = lookalike.connect(served.address, collection="sound")
    with pytest.warns(lookalike.Notice) as notices:
        assert db.collections() == dict.fromkeys(["named", *DAMAGE]) | {"sound": 6}
    assert (len(notices), db.count(), served.addresses["count"]) == (len(DAMAGE) + 1, 6, 6)
    for name in ("named", *DAMAGE):
        code, message = failure(lookalike.connect(served.address, collection=name).count)
        assert code == grpc.StatusCode.FAILED_PRECONDITION
        assert re.fullmatch(f"collection '{name}': .*restore it from a snapshot", message)
    for name in DAMAGE:
        db.drop_collection(name)
    shutil.rmtree(named)
    Collection(root / "sound").snapshot(named)
    assert (db.collections(), held(root)) == ({"named": 6, "sound": 6}, ["sound"])


def test_a_collection_that_lost_its_database_is_listed_and_can_be_dropped(teams, tmp_path):
    admin = lookalike.connect(teams[0], api_key=ADMIN)
    (tmp_path / "root" / "blue" / DATABASE).unlink()
    (tmp_path / "root" / "notes").mkdir()
    with pytest.warns(lookalike.Notice, match="collection 'blue'"):
        assert admin.collections() == {"red": 1, "blue": None}
    admin.drop_collection("blue")
    assert failure(lambda: admin.drop_collection("notes"))[0] == grpc.StatusCode.NOT_FOUND
    assert held(tmp_path / "root") == ["notes", "red"]


def test_an_error_from_a_damaged_model_names_its_collection(teams, tmp_path):
    for model in (tmp_path / "root" / "blue" / "models").iterdir():
        model.unlink()
    blue = lookalike.connect(teams[0], api_key=BLUE)
    assert failure(lambda: blue.crop(picture(7), "1:1"))[1].startswith("collection 'blue': ")


def test_a_name_leads_to_its_own_folder_after_folders_are_renamed(teams, tmp_path):
    for old, new in (("red", "spare"), ("blue", "red"), ("spare", "blue")):
        (tmp_path / "root" / old).rename(tmp_path / "root" / new)
    opened = (lookalike.connect(teams[0], api_key=ADMIN, collection=name) for name in ("red", "blue"))
    assert [record.id for db in opened for record in db.records()] == ["blue", "red"]


def test_a_named_index_is_restored_while_it_is_served(serve, empty, built_index):
    db = lookalike.connect(serve("--index", empty.folder).address)
    assert db.count() == 0
    empty.folder.rename(empty.folder.with_name("old"))
    Collection(built_index).snapshot(empty.folder)
    db.upsert(picture(0))
    assert db.count() == 7


def test_a_running_server_keeps_an_edit_of_the_order(teams, tmp_path):
    (tmp_path / "root" / ORDER_FILE).write_text("blue\nred\n")
    lookalike.connect(teams[0], api_key=ADMIN).create_collection("rose", features="color")
    assert Registry({}, tmp_path / "root").names() == ["blue", "red", "rose"]


def test_a_server_is_ready_while_any_collection_can_answer(collection, tmp_path):
    (broken := tmp_path / "broken").mkdir()
    (broken / DATABASE).write_bytes(b"x" * 9_000)
    registries = Registry({"a": broken, "b": collection.folder}), Registry({"a": broken})
    for registry in registries:
        registry.check()
    assert [registry.is_ready for registry in registries] == [True, False]

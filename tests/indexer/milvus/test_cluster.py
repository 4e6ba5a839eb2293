"""Where a cluster differs from Milvus Lite, and the settings that operators choose."""

import json
import os
import socket
import subprocess
import sys
import tarfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
import pytest
from pymilvus import CollectionSchema, MilvusClient

import lookalike
from lookalike import stored

from .conftest import add_vectors, changes, contents, editions, published_contents


@pytest.fixture
def vectors(tmp_path):
    with lookalike.open(tmp_path / "vectors.idx", create=True, features=[]) as db:
        db.add_feature("mine", 8)
        add_vectors(db, range(300))
        yield db


def ids(db, **options):
    return [hit.id for hit in db.search(stored("v1"), **options).hits]


def settings(milvus, target):
    """The index type, mmap and replicas of the one edition."""
    [name] = editions(milvus, target)
    mmap = milvus.client.describe_collection(name)["properties"].get("mmap.enabled", "")
    return (
        milvus.client.describe_index(name, "vector0")["index_type"],
        mmap.lower(),
        len(milvus.replicas[name]),
    )


def rebuild(db, name="more"):
    db.add_feature(name, 2, required=False)


def test_the_options_stay_through_later_runs_and_editions(vectors, target, milvus, tmp_path, lookalike):
    options = "--index-type", "hnsw_sq", "--mmap", "--replicas", 2
    assert lookalike("publish", "--index", tmp_path / "vectors.idx", "--to", target, *options)[0] == 0
    assert len(milvus.replicas[target.rpartition("/")[2]]) == 2
    vectors.delete("v7")
    assert changes(vectors.publish(target)) == (0, 1, False)
    assert changes(vectors.publish(target, index_type="HNSW_SQ", mmap=True, replicas=3)) == (0, 0, False)
    rebuild(vectors)
    assert vectors.publish(target).switched
    assert settings(milvus, target) == ("HNSW_SQ", "true", 3)


def test_another_index_type_or_mmap_is_served_without_a_gap(vectors, target, milvus):
    vectors.publish(target)
    assert settings(milvus, target) == ("IVF_SQ8", "", 1)
    with lookalike.open(target) as reader:
        for options, expected in (
            ({"index_type": "HNSW"}, ("HNSW", "", 1)),
            ({"mmap": True}, ("HNSW", "true", 1)),
        ):
            seen = []
            report = vectors.publish(
                target, progress=lambda *_, seen=seen: seen.append(reader.count()), **options
            )
            assert report.switched and set(seen) == {300}
            assert settings(milvus, target) == expected
            assert ids(reader, k=200) == ids(vectors, k=200, exact=True)


def test_what_an_operator_sets_in_milvus_is_kept(vectors, target, milvus):
    vectors.publish(target)
    operator, [name] = milvus.client, editions(milvus, target)
    with lookalike.open(target) as reader:
        operator.release_collection(name)
        for call in (lambda: ids(reader), lambda: vectors.publish(target)):
            with pytest.raises(lookalike.UnreachableError, match="has released"):
                call()
        operator.alter_collection_properties(name, {"mmap.enabled": True})
        operator.alter_collection_field(name, "bounds", {"mmap.enabled": False})
        operator.drop_index(name, "vector0")
        index = {"index_type": "HNSW", "metric_type": "L2", "params": {"params": {"M": 9}}}
        operator.create_index(name, MilvusClient.prepare_index_params("vector0", **index), sync=False)
        operator.load_collection(name, replica_number=2, resource_groups=["east", "west"])
        assert ids(reader) == ids(vectors, exact=True)
    for change in (lambda: vectors.delete("v7"), lambda: rebuild(vectors)):
        change()
        vectors.publish(target)
        [name] = editions(milvus, target)
        assert settings(milvus, target) == ("HNSW", "true", 2)
        assert milvus.replicas[name] == ["east", "west"]
        assert operator.describe_index(name, "vector0")["params"] == {"M": 9}
        fields = {one["name"]: one["params"] for one in operator.describe_collection(name)["fields"]}
        assert fields["bounds"]["mmap_enabled"] is False


def test_options_that_cannot_be_met_change_nothing(vectors, target, milvus):
    vectors.publish(target)
    for options, message in (
        ({"index_type": "BTREE"}, "choose from IVF_SQ8"),
        ({"replicas": 0}, "must be from 1"),
        ({"replicas": 9}, "nodes not enough"),
        ({"replicas": 9, "mmap": True}, "nodes not enough"),
    ):
        with pytest.raises(lookalike.LookalikeError, match=message):
            vectors.publish(target, **options)
    assert changes(vectors.publish(target)) == (0, 0, False)
    assert settings(milvus, target) == ("IVF_SQ8", "", 1)


def test_readers_get_an_edition_only_once_its_index_is_built(vectors, target, milvus):
    milvus.polls_to_build = 3
    vectors.publish(target)
    assert not milvus.uses_interim_index(*editions(milvus, target))


@pytest.mark.parametrize("code", [1, 2, 9, 106, 503])
def test_a_temporary_error_is_unavailable_to_a_caller(shop_address, target, milvus, code):
    with lookalike.open(shop_address) as db:
        milvus.fail({"Search"}, code)
        with pytest.raises(lookalike.UnreachableError, match=f"error {code}") as failure:
            db.search(stored("p1"))
        assert failure.value.code == grpc.StatusCode.UNAVAILABLE
        assert len(db.search(stored("p1")).hits) == 10


def test_a_publisher_outlasts_temporary_errors_from_its_first_call_on(vectors, target, milvus):
    failures = [("Upsert", 9, 0), ("Query", 503, 0), ("DescribeCollection", 2, 0), ("Upsert", 106, 2)]
    reports = []

    def change_and_fail(report):
        assert not milvus.failures_left
        reports.append(changes(report))
        if not failures:
            return True
        method, code, after = failures.pop()
        milvus.fail({method}, code, after=after)
        vectors.update_metadata("v1", {"n": len(failures) - 9})

    milvus.fail({"Connect"}, 1)
    vectors.publish(target, follow=change_and_fail)
    assert reports == [(300, 0, True)] + [(1, 0, False)] * 4
    assert published_contents(target) == contents(vectors)


def test_a_small_cloud_plan_is_served_within_its_limits(vectors, target, milvus):
    milvus.is_small_cloud_plan = True
    add_vectors(vectors, range(300, 1_200))
    vectors.publish(target)
    with pytest.raises(lookalike.InvalidRequestError, match="chose its own index type"):
        vectors.publish(target, index_type="HNSW")
    assert changes(vectors.publish(target, index_type="AUTOINDEX")) == (0, 0, False)
    with lookalike.open(target) as published:
        assert ids(published, k=1_100) == ids(vectors, k=1_100, exact=True)


@contextmanager
def balancer(server):
    """A TCP relay. Gives its address, and a call after which it drops all that its open connections send."""
    host, port = server.split(":")
    opened, forgotten = [], set()

    def relay(source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                if source not in forgotten:
                    sink.sendall(data)

    def accept():
        with suppress(OSError):
            while pair := (listener.accept()[0], socket.create_connection((host, int(port)))):
                opened.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=relay, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", lambda: forgotten.update(opened)
    for one in opened:
        one.close()


def test_a_connection_that_a_balancer_forgot_is_replaced(shop_address, milvus):
    with balancer(milvus.server) as (server, forget), lookalike.open(f"milvus://{server}/shop") as db:
        assert db.count() == 130
        forget()
        assert db.count() == 130


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_an_index_that_was_opened_before_a_fork_says_so(shop_address):
    program = f"""if True:
        import os, lookalike
        db = lookalike.open({shop_address!r})
        if os.fork() == 0:
            try:
                db.count()
            except lookalike.LookalikeError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(db.count())"""
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    ).stdout
    assert output.endswith("before this process forked: open it after\n130\n")


def test_a_publication_of_the_first_release_is_served_and_updated(milvus, tmp_path):
    """The archive holds an index of 40 vectors, and all that version 0.1.0 made of it in Milvus."""
    with tarfile.open(Path(__file__).with_name("published-0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for name, held in json.loads((tmp_path / "milvus.json").read_text()).items():
        milvus.client.create_collection(name, schema=CollectionSchema.construct_from_dict(held["schema"]))
        for index in held["indexes"]:
            milvus.client.create_index(name, MilvusClient.prepare_index_params(**index), sync=False)
        milvus.client.insert(name, held["entities"])
        milvus.client.load_collection(name)
    address = f"milvus://{milvus.server}/released"
    with lookalike.open(tmp_path / "released.idx") as db:
        with lookalike.open(address) as published:
            assert contents(published) == contents(db) and published.count() == 40
            assert ids(published, where="n < 20") == ids(db, where="n < 20")
        db.delete("v2")
        add_vectors(db, [40])
        report = db.publish(address)
        assert (report.deleted, report.switched) == (1, False)
        assert published_contents(address) == contents(db)

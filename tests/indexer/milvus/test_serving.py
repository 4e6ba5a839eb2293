import base64
import shutil
import signal
import urllib.error
import urllib.request

import grpc
import onnx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import lookalike as api
from lookalike import stored
from lookalike_vision.network import SHIPPED_WEIGHTS
from tests.fixtures.milvus_lite import MilvusLite
from tests.fixtures.pictures import picture
from tests.fixtures.servers import serving

from .conftest import TOKEN

_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(served, path):
    try:
        with _HTTP.open(f"http://{served.addresses['http']}{path}", timeout=60) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def wait_for_health(served, status):
    with grpc.insecure_channel(served.address) as channel:
        for reply in health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(), timeout=60):
            if reply.status == health_pb2.HealthCheckResponse.ServingStatus.Value(status):
                return


def test_a_server_needs_no_folder_and_outlasts_milvus(writer, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_MILVUS_TOKEN", TOKEN)
    with MilvusLite(tmp_path / "milvus") as lite:
        writer.publish(address := f"milvus://{lite.server}/Photos")
        expected = writer.search(stored("coffee"), crop="1:1", collage=(300, 200)).to_dict()
        shutil.rmtree(tmp_path / "writer.idx")
        options = (
            "--index",
            address,
            "--http",
            "127.0.0.1:0",
            "--metrics",
            "127.0.0.1:0",
            "--log-level",
            "debug",
        )
        with (
            serving(*options, log=tmp_path / "log") as served,
            api.connect(served.address, collection="photos") as db,
            api.connect(served.address, timeout=3) as hasty,
        ):
            assert fetch(served, "/thumbnail?id=rocket&width=64&height=64&format=jpeg")[1].startswith(
                b"\xff\xd8"
            )
            for stop, start in (
                (lite.kill, lite.start),
                (
                    lambda: lite.process.send_signal(signal.SIGSTOP),
                    lambda: lite.process.send_signal(signal.SIGCONT),
                ),
            ):
                assert db.search(stored("coffee"), crop="1:1", collage=(300, 200)).to_dict() == expected
                stop()
                for call in (lambda: hasty.search(stored("coffee")), hasty.count):
                    with pytest.raises(api.UnreachableError, match=r"^Milvus at") as failure:
                        call()
                    assert failure.value.code == grpc.StatusCode.UNAVAILABLE
                wait_for_health(served, "NOT_SERVING")
                assert [fetch(served, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
                if stop == lite.kill:
                    assert ("process_open_fds",) in served.metrics()
                start()
                wait_for_health(served, "SERVING")
            assert db.count() == 6
    log = (tmp_path / "log").read_text()
    assert "not ready" in log
    assert "s3cret" not in log and base64.b64encode(TOKEN.encode()).decode() not in log


def test_a_server_starts_while_milvus_is_down_and_serves_its_other_collections(writer, built_index, tmp_path):
    with MilvusLite(tmp_path / "milvus") as lite:
        writer.publish(address := f"milvus://{lite.server}/photos")
        lite.kill()
        with (
            serving("--index", address) as alone,
            serving("--index", address, "--index", f"own={built_index}") as mixed,
        ):
            wait_for_health(alone, "NOT_SERVING")
            assert api.connect(mixed.address, collection="own").count() == mixed.addresses["count"] == 6
            with pytest.raises(api.UnreachableError, match="Milvus at"):
                api.connect(mixed.address, timeout=3).count()
            lite.start()
            wait_for_health(alone, "SERVING")
            assert [api.connect(one.address).count() for one in (alone, mixed)] == [6, 6]


def test_what_milvus_cannot_do_is_refused_with_the_reason(shop_address, photos, tmp_path):
    with api.open(shop_address) as db:
        writes = (
            lambda: db.upsert(picture(1), id="new"),
            lambda: db.upsert_many(["new"], vectors={"size": [[1, 2, 3]]}),
            lambda: db.update_metadata("p1", {"n": 2}),
            lambda: db.delete("p1"),
            lambda: db.add_feature("more", 4),
            lambda: db.index(photos),
            lambda: db.snapshot(tmp_path / "copy"),
            lambda: api.open(shop_address, create=True),
        )
        scans = (
            lambda: db.search(stored("p1"), exact=True),
            lambda: db.search(relation="person ride horse"),
            lambda: db.match(picture(1)),
            lambda: db.facets("brand"),
            db.duplicates,
        )
        for call in writes + scans:
            with pytest.raises(api.CallError, match=r"a published index .* index's folder") as failure:
                call()
            assert failure.value.code == grpc.StatusCode.FAILED_PRECONDITION
        assert db.count() == 130


def test_the_read_commands_take_an_address(
    lookalike, shop_address, shop_index, photos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for command in (
        ["count", "--where", "price < 9"],
        ["list"],
        ["search", photos / "coffee.jpg", "--crop", "1:1"],
    ):
        status, lines = lookalike(*command, "--index", shop_address)
        assert (status, lines) == lookalike(*command, "--index", shop_index) and status == 0
    assert lookalike("info", "--index", shop_address)[1][0]["count"] == 130
    for command in (["index", photos], ["delete", "p1"], ["verify"]):
        assert lookalike(*command, "--index", shop_address)[0] != 0
    assert not list(tmp_path.iterdir())


def test_a_server_with_other_models_refuses_to_start(photos, target, tmp_path):
    (own := tmp_path / "own").mkdir()
    network = onnx.load(SHIPPED_WEIGHTS / "scene.onnx")
    network.doc_string = "Another file, so another fingerprint."
    onnx.save(network, own / "scene.onnx")
    with api.open(tmp_path / "index", create=True, models=own) as db:
        db.index(photos, id_from="stem", workers=1)
        db.publish(target)
    with (
        pytest.raises(RuntimeError, match=r"'scene' here is not the one"),
        serving("--index", target, log=tmp_path / "log"),
    ):
        pass
    with api.open(target) as db:
        assert db.count() == 6
        with pytest.raises(api.CallError, match="--models"):
            db.search(photos / "coffee.jpg")
    with api.open(target, models=own) as db:
        assert db.search(photos / "coffee.jpg").hits[0].distance == 0
    with (
        serving("--index", target, "--models", tmp_path / "index" / "models") as served,
        api.connect(served.address) as db,
    ):
        assert db.search(photos / "coffee.jpg").hits[0].distance == 0


def test_a_wrong_token_is_named_but_not_shown(shop_address, writer, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_MILVUS_TOKEN", "wrong-t0ken")
    for call in (lambda: api.open(shop_address), lambda: writer.publish(shop_address)):
        with pytest.raises(api.CallError, match=r"denied access: check LOOKALIKE_MILVUS_TOKEN$"):
            call()


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("milvus://root:hunter2@127.0.0.1:19530/photos", "holds no password"),
        ("milvus://127.0.0.1:19530", "milvus://HOST:PORT/NAME"),
        ("milvus://127.0.0.1:99999/photos", "milvus://HOST:PORT/NAME"),
        ("milvus://127.0.0.1:19530/my-photos", "does not allow the name"),
    ],
)
def test_a_wrong_address_is_refused_before_any_connection(writer, address, message):
    for call in (api.open, writer.publish, api.serve):
        with pytest.raises(api.InvalidRequestError, match=message) as failure:
            call(address)
        assert "hunter2" not in str(failure.value)


def test_an_address_with_nothing_published_says_so(target):
    with pytest.raises(api.NotFoundError, match="lookalike publish"):
        api.open(target)

"""API keys, TLS, and where a server will listen."""

import signal
import threading

import grpc
import pytest
import trustme
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc

from lookalike_client import CallError, Client, Tls, UnreachableError
from lookalike_core.errors import ForbiddenError, InvalidInputError, UnauthenticatedError
from lookalike_server import running
from lookalike_server.hosting import monitoring, rpc
from lookalike_server.hosting.access import Keys

READ, WRITE = "reading-key-0123456789", "writing-key-0123456789"
WRITES = {
    "AddFeature",
    "ApplyChanges",
    "CreateCollection",
    "DropCollection",
    "ListSources",
    "Tune",
    "Update",
    "Upsert",
    "UpsertStream",
    "UpsertVectors",
    "UpdateMetadata",
    "Delete",
}
DENIALS = {grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED}


@pytest.fixture
def guarded(listen, empty):
    with grpc.insecure_channel(listen(empty, Keys(read=[READ], write=[WRITE]))[0]) as channel:
        yield channel


def code_of(channel, method, header, messages=None):
    request = GetMessageClass(method.input_type)().SerializeToString()
    call = channel.stream_stream(f"/{rpc.API.full_name}/{method.name}")(
        messages or iter([request]), metadata=[("authorization", header)] if header else None, timeout=60
    )
    try:
        list(call)
    except grpc.RpcError:
        assert "0123456789" not in call.details()
    return call.code()


def test_every_method_needs_the_right_key(guarded):
    for method in rpc.API.methods:
        for header in (
            None,
            "Bearer",
            READ,
            f"Basic {READ}",
            f"Bearer {READ[:-1]}",
            f"Bearer {READ.upper()}",
        ):
            assert code_of(guarded, method, header) == grpc.StatusCode.UNAUTHENTICATED
        reading = code_of(guarded, method, f"bearer {READ}")
        assert (
            reading == grpc.StatusCode.PERMISSION_DENIED if method.name in WRITES else reading not in DENIALS
        )
        assert code_of(guarded, method, f"Bearer {WRITE}") not in DENIALS


def test_a_caller_without_a_key_is_refused_before_it_sends_anything(guarded):
    done = threading.Event()
    code = code_of(guarded, rpc.API.methods_by_name["Upsert"], None, iter(done.wait, True))
    done.set()
    assert code == grpc.StatusCode.UNAUTHENTICATED


def test_health_needs_no_key(guarded):
    reply = health_pb2_grpc.HealthStub(guarded).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING


def test_keys_come_from_the_environment_and_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_READ_KEYS", f"{READ}a, {READ}b")
    monkeypatch.setenv("LOOKALIKE_WRITE_KEYS", f"{WRITE}a")
    (file := tmp_path / "keys").write_bytes(f"\ufeff# Shop\r\nREAD {READ}c\r\n\r\n write\t{WRITE}b ".encode())
    keys = Keys.load(file)
    for key in (f"{WRITE}a", f"{WRITE}b"):
        keys.check(f"Bearer {key}", writes=True)
    for key in (f"{READ}a", f"{READ}b", f"{READ}c"):
        keys.check(f"Bearer {key}", writes=False)
        with pytest.raises(ForbiddenError):
            keys.check(f"Bearer {key}", writes=True)
    with pytest.raises(UnauthenticatedError):
        keys.check("Bearer Shop", writes=False)


@pytest.mark.parametrize("text", ["", "# none", WRITE, f"admin {WRITE}", "write 0123456789", f"read é{READ}"])
def test_a_wrong_key_file_is_refused_without_quoting_it(tmp_path, text):
    (file := tmp_path / "keys").write_text(text)
    with pytest.raises(InvalidInputError) as refusal:
        Keys.load(file)
    assert "0123456789" not in str(refusal.value)


@pytest.fixture
def would_start(lookalike, empty, monkeypatch):
    """Whether ``serve`` gets as far as preparing to listen, where it is stopped: nothing is ever bound."""

    def stop(*_):
        raise OSError("it would start")

    monkeypatch.setattr(running, "Gate", stop)

    def run(*options):
        status, [line] = lookalike("serve", "--index", empty.folder, *options)
        assert status == 1 or (status, "--allow-open" in line["error"]) == (2, True)
        return line["error"] == "it would start"

    return run


@pytest.mark.parametrize("option", ["listen", "http", "metrics"])
def test_off_loopback_it_takes_a_key_or_a_flag(would_start, option, monkeypatch):
    for host in ("127.0.0.1", "127.8.9.1", "[::1]", "localhost"):
        assert would_start(f"--{option}", f"{host}:0")
    for host in ("0.0.0.0", "[::]", "192.0.2.1", "localhost.example", "127.0.0.1.example"):
        assert not would_start(f"--{option}", f"{host}:0")
    monkeypatch.setenv(f"LOOKALIKE_SERVE_{option.upper()}", "0.0.0.0:0")
    monkeypatch.setenv("LOOKALIKE_WRITE_KEYS", " ")
    assert not would_start()
    assert would_start("--allow-open")
    monkeypatch.setenv("LOOKALIKE_READ_KEYS", READ)
    assert would_start()


@pytest.fixture
def pem(tmp_path):
    """Files by name: two authorities, and a certificate and key for the server, a client and a stranger."""
    ours, theirs = trustme.CA(), trustme.CA()
    blobs = {"ca": ours.cert_pem, "other ca": theirs.cert_pem}
    for name, authority in (("server", ours), ("client", ours), ("stranger", theirs)):
        issued = authority.issue_cert("127.0.0.1")
        blobs |= {name: issued.cert_chain_pems[0], f"{name} key": issued.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    return lambda *names: [tmp_path / name for name in names]


def reaches(address, tls):
    try:
        with Client(address, tls=tls) as client:
            return client.delete("nobody").deleted == 0
    except UnreachableError:
        return False


def test_tls(listen, empty, pem):
    address, _ = listen(empty, tls=rpc.ServerTls(*pem("server", "server key")))
    assert reaches(address, Tls(*pem("ca")))
    assert not any(reaches(address, tls) for tls in (None, Tls(), Tls(*pem("other ca"))))


def test_a_caller_is_told_what_they_forgot(listen, empty, pem):
    address, _ = listen(empty, Keys(read=[READ]), rpc.ServerTls(*pem("server", "server key")))
    for tls, advice in ((None, "tls://"), (Tls(), "LOOKALIKE_CLIENT_CA"), (Tls(*pem("ca")), "api_key=")):
        with Client(address, tls=tls) as client, pytest.raises(CallError, match=advice):
            client.delete("nobody")


def test_mutual_tls(listen, empty, pem):
    address, _ = listen(empty, Keys(write=[WRITE]), rpc.ServerTls(*pem("server", "server key", "ca")))
    assert not any(reaches(address, Tls(*pem("ca", *own))) for own in ((), ("stranger", "stranger key")))
    with pytest.raises(CallError, match="needs an API key"):
        reaches(address, Tls(*pem("ca", "client", "client key")))


def test_both_ends_can_be_set_up_by_the_environment(serve, lookalike, empty, pem, tmp_path, monkeypatch):
    (tmp_path / "keys").write_text(f"write {WRITE}")
    names = [f"LOOKALIKE_SERVE_{name}" for name in ("TLS_CERT", "TLS_KEY", "TLS_CLIENT_CA", "KEYS")]
    settings = dict(zip(names, map(str, pem("server", "server key", "ca", "keys")), strict=True))
    address = serve(environment=settings | {"LOOKALIKE_INDEX": str(empty.folder)}).addresses["address"]
    assert not any(reaches(address, tls) for tls in (None, Tls(*pem("ca"))))
    monkeypatch.setenv("LOOKALIKE_SERVER", address)
    for name, file in zip(("CA", "CERT", "KEY"), pem("ca", "client", "client key"), strict=True):
        monkeypatch.setenv(f"LOOKALIKE_CLIENT_{name}", str(file))
    assert lookalike("count")[0] == 1
    monkeypatch.setenv("LOOKALIKE_API_KEY", WRITE)
    assert lookalike("count") == (0, [{"count": 0}])
    assert all(line.startswith('{"') for line in (tmp_path / "log").read_text().splitlines())


@pytest.mark.parametrize(
    "names", [("server", None, None), (None, None, "ca"), ("server", "client key", None)]
)
def test_half_of_tls_never_falls_back_to_plain_text(lookalike, empty, pem, names, monkeypatch):
    monkeypatch.setattr(monitoring, "log_as_json", lambda level: None)
    monkeypatch.setattr(signal, "signal", lambda number, stop: stop())  # A server that starts ends at once.
    options = zip(("--tls-cert", "--tls-key", "--tls-client-ca"), names, strict=True)
    given = [word for option, name in options if name for word in (option, *pem(name))]
    status, [line] = lookalike("serve", "--index", empty.folder, "--listen", "127.0.0.1:0", *given)
    assert status and "key" in line["error"]


def test_a_file_of_keys_may_be_in_utf_16(tmp_path):
    (file := tmp_path / "keys").write_text(f"write {WRITE}\r\n", "utf-16")
    Keys.load(file).check(f"Bearer {WRITE}", writes=True)

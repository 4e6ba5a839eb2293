import json
import signal
import ssl
import subprocess
import sys
import urllib.request

import pytest
import trustme

from lookalike_core.errors import UnavailableError
from lookalike_server.hosting.access import Keys
from lookalike_server.hosting.rpc import ServerTls
from lookalike_server.web.server import WebServer


def test_only_known_names_and_addresses_are_answered(start):
    site = start(names=["Pictures.Example"])
    for host in ("localhost:80", "[::1]:8080", "127.0.0.1", "pictures.example", "PICTURES.example.:443"):
        assert site.call("Info", host=host)[0] == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80", ""):
        assert site.call("Info", host=host)[0] == 403
        assert site.send("/", host=host).status == 403
        assert site.send("/thumbnail?id=coffee&width=9", host=host).status == 403


def test_only_its_own_page_may_call(site):
    assert site.call("Info", origin=site.url.rstrip("/"))[0] == 200
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", site.url.rstrip("/") + "0"):
        assert site.call("Info", origin=origin)[0] == 403
        assert site.send("/api/Info", method="OPTIONS", origin=origin).status == 403
    assert site.call("Info", content_type="text/plain")[0] == 400
    assert site.send("/api/Info").status == 404


def test_nothing_but_the_page_is_served_from_disk(site):
    assert "frame-ancestors 'none'" in site.send("/").headers["content-security-policy"]
    for path in ("/../server.py", "/%2e%2e/server.py", "/..%2fserver.py", "/%00"):
        assert site.send(path).status == 404


def test_a_taken_port_is_named(site):
    with pytest.raises(UnavailableError, match=site.address):
        WebServer(site.gate, site.address)


def test_tls_and_client_certificates(start, tmp_path):
    authority, tls = trustme.CA(), ServerTls(tmp_path / "cert", tmp_path / "key", tmp_path / "ca")
    own = authority.issue_cert("127.0.0.1")
    own.cert_chain_pems[0].write_to_path(tls.certificate)
    own.private_key_pem.write_to_path(tls.key)
    authority.cert_pem.write_to_path(tls.client_ca)
    context = ssl.create_default_context(cafile=tls.client_ca)
    assert start(tls=tls._replace(client_ca=None)).call("Info", tls=context)[0] == 200
    site = start(tls=tls)
    for lacking in (None, context):
        with pytest.raises(OSError):
            site.call("Info", tls=lacking)
    authority.issue_cert("visitor.example").configure_cert(context)
    assert site.call("Info", tls=context)[0] == 200


def test_other_machines_need_a_key_or_consent(lookalike, built_index):
    status, [line] = lookalike(
        "serve", "--index", built_index, "--listen", "127.0.0.1:0", "--http", "0.0.0.0:0"
    )
    assert status == 2
    assert "--allow-open" in line["error"]


def test_the_command_serves_until_it_is_told_to_stop(collection):
    command = [sys.executable, "-m", "lookalike_cli", "serve", "--index", collection.folder, "--json"]
    command += ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--http-name", "pictures.example"]
    with subprocess.Popen([*command, "--workers", "2"], stdout=subprocess.PIPE) as server:
        try:
            url = f"http://{json.loads(server.stdout.readline())['http']}/thumbnail?id=coffee&width=50"
            request = urllib.request.Request(url, headers={"host": "pictures.example"})
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                assert reply.headers["content-type"] == "image/jpeg"
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 0


def test_probes_need_no_key_or_name_and_readiness_ends_when_the_server_stops(start):
    site = start(Keys(read=["a-key-of-16-or-more"]))
    assert [site.send(path, host="some-pod").status for path in ("/healthz", "/readyz")] == [200, 200]
    site.gate.stopping.set()
    assert [site.send(path).status for path in ("/healthz", "/readyz")] == [200, 503]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"sec_fetch_site": "same-origin"}, 200),
        ({"x_requested_with": "lookalike"}, 200),
        ({"sec_fetch_site": "same-site"}, 403),
    ],
)
def test_the_page_is_known_behind_a_proxy_that_hides_its_host(site, headers, status):
    assert site.call("Count", origin="http://photos.example:8000", **headers)[0] == status

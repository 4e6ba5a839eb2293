"""Keys, other sites and proxies."""

import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from lookalike_server.hosting.access import Keys
from tests.fixtures.servers import free_port, running, wait_for_port

from .visitor import card, enter, pick, shown

KEY, OTHER_KEY = "a-key-for-reading-only", "another-key-for-reading"
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
# It sets no header, so the server sees its own address as the host, and the proxy's as the origin.
NGINX_SETTINGS = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location {path} {{ proxy_pass {upstream}; }}
    }}
}}
"""


@pytest.mark.skipif(not NGINX, reason="needs nginx on PATH")
@pytest.mark.parametrize(
    ("engine", "path"), [("chromium", "/"), ("chromium", "/team/pictures/"), ("firefox", "/find/")]
)
def test_behind_nginx(page, path, start, photos, tmp_path):
    site, port = start(Keys(read=[KEY])), free_port()
    (tmp_path / "nginx.conf").write_text(NGINX_SETTINGS.format(port=port, path=path, upstream=site.url))
    url, requests = f"http://127.0.0.1:{port}{path}", []
    page.on("request", lambda request: requests.append(request))
    with running([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]):
        wait_for_port(port)
        page.goto(url.rstrip("/"))
        enter(page, "API key", KEY)
        shown(page)
        pick(page, photos / "rocket.jpg")
        assert shown(page)[0] == "rocket"
        expect(page.locator(".card img")).to_have_count(6)
        card(page, "coffee").get_by_label("Details").click()
        expect(address := page.get_by_label("URL")).to_have_value(re.compile(f"^{url}thumbnail.*signature="))
        assert page.evaluate("async url => (await fetch(url)).status", address.input_value()) == 200
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Duplicates").click()
        expect(page.get_by_text("No duplicates")).to_be_visible()
        (large := tmp_path / "large.jpg").write_bytes(bytes(2**20))
        page.locator("#file").set_input_files(large)
        expect(page.locator("#message")).to_contain_text("large.jpg. The proxy")
    calls = [request for request in requests if request.method == "POST"]
    assert {request.headers.get("x-requested-with") for request in calls} == {"lookalike"}


def test_a_revoked_key_is_asked_for_once_and_a_new_one_mends_the_tiles(page, start):
    site = start(Keys(read=[KEY]))
    page.goto(f"{site.url}#like=coffee")
    enter(page, "API key", KEY)
    expect(page.locator(".card img")).to_have_count(5)
    site.gate.keys = Keys(read=[OTHER_KEY])
    page.get_by_label("Heat map").click()
    shown(page)
    expect(page.get_by_text("does not know that key")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".card .problem")).to_have_text(["This server needs an API key."] * 5)
    page.wait_for_timeout(2_200)  # Failed tiles have tried again by then.
    expect(page.locator("#unlock")).to_be_hidden()
    page.get_by_text("Enter a key").click()
    enter(page, "API key", OTHER_KEY)
    expect(page.locator(".card img")).to_have_count(5)


def test_a_key_is_asked_for_and_another_site_can_only_embed(page, start):
    site = start(Keys(read=[KEY]))
    page.goto(site.url)
    enter(page, "API key", "not-the-right-key")
    expect(page.get_by_text("does not know that key")).to_be_visible()
    enter(page, "API key", KEY)
    card(page, "coffee").get_by_label("Details").click()
    expect(address := page.get_by_label("URL")).to_have_value(re.compile("signature="))
    signed = address.input_value()

    open_site = start()
    with ThreadingHTTPServer(("127.0.0.1", 0), _Blank) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    embed = """async (src) => {
        const image = Object.assign(new Image(), { src });
        return image.decode().then(() => image.naturalWidth, () => 0);
    }"""
    assert page.evaluate(embed, signed) == 320
    assert page.evaluate(embed, signed.partition("&signature")[0]) == 0
    drive = """(url) => Promise.allSettled([
        fetch(url, { method: "POST", mode: "no-cors", body: "{}" }),
        fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: "{}" }),
    ]).then((tries) => tries.map((one) => one.status))"""
    assert page.evaluate(drive, f"{open_site.url}api/Count") == ["rejected", "rejected"]
    counted = open_site.gate.monitor.registry.get_sample_value
    assert counted("lookalike_call_seconds_count", {"method": "Count", "code": "OK"}) is None


class _Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()

"""Against a web server of the test's own, which lists a folder."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lookalike_core.errors import InvalidInputError


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        for start, status in self.server.refusals.items():
            if self.path.startswith(start):
                return self.send_error(status)
        return super().send_head()

    def do_GET(self):
        self.server.fetched.append(self.path)
        super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(studio):
    for seed, name in enumerate(("a.bmp", "my café.bmp", "50%.bmp", "sub/b.bmp", "sub/c.bmp")):
        studio.put(f"shop/{name}", seed)
    studio.put("outside.bmp", 9)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=studio.root)) as server:
        server.refusals, server.url = {}, f"http://127.0.0.1:{server.server_port}/shop"
        server.fetched = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_listed_folder_is_indexed_and_pruned(studio, site):
    studio.put("shop/a.xmp", studio.xmp(rating=3))
    assert studio.index(site.url + "/", id_from="relative").failed == []
    assert studio.records().keys() == {"a.bmp", "my café.bmp", "50%25.bmp", "sub/b.bmp", "sub/c.bmp"}
    assert studio.collection.get("a.bmp").metadata["rating"] == 3
    (studio.root / "shop/sub/b.bmp").unlink()
    summary = studio.index(site.url, prune=True)
    assert (summary.unchanged, summary.removed, studio.requests) == (4, 1, [])


def test_single_urls_are_indexed(studio, site):
    urls = [f"{site.url}/a.bmp?size=large", f"{site.url}/my%20caf%C3%A9.bmp"]
    summary = studio.index(*urls, f"{site.url}/absent.bmp")
    assert (summary.added, [one.reason for one in summary.failed]) == (2, ["there is no such object"])
    assert [studio.collection.read(studio.collection.get(url)) for url in urls] == [
        studio.picture(0),
        studio.picture(1),
    ]


@pytest.mark.parametrize("status", [403, 429, 503])
@pytest.mark.parametrize(("refused", "records"), [("/shop/sub", 2), ("/shop/sub/b.bmp", 1)])
def test_a_refusal_does_not_mean_gone(studio, site, status, refused, records):
    studio.index(site.url)
    site.refusals[refused] = status
    summary = studio.index(site.url, prune=True, confirm_unreachable=lambda folders: True)
    assert summary.unreachable == [(f"{site.url}/sub", records, f"the server answered {status}")]
    assert studio.collection.count() == 5


def test_a_dead_server_loses_nothing(studio, site):
    studio.index(site.url, id_from="stem")
    site.shutdown()
    site.server_close()
    with pytest.raises(InvalidInputError, match="nothing is pruned"):
        studio.index(site.url, prune=True)
    studio.put("local/a.bmp", 20)
    assert "may only be offline" in studio.index("local", id_from="stem").failed[0].reason
    assert studio.collection.get("a").path == f"{site.url}/a.bmp".encode()


def test_a_changed_object_is_downloaded_once(studio, site):
    studio.index(site.url, id_from="stem")
    studio.collection.update_metadata("a", {"kept": True})
    for path in studio.put("shop/a.bmp", studio.tagged_jpeg()), studio.root / "shop/sub/b.bmp":
        os.utime(path, (5, 5))
    site.fetched.clear()
    summary = studio.index(site.url)
    assert sorted(path for path in site.fetched if path.endswith(".bmp")) == [
        "/shop/a.bmp",
        "/shop/sub/b.bmp",
    ]
    record = studio.records()["a"]
    assert (summary.updated, record.width, record.given) == (1, 32, {"kept": True})

"""The page in headless Chromium."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from benchmarks.web import BROWSER_SETTING, chromium, find_chromium
from lookalike.v1.records_pb2 import InfoResponse
from lookalike.v1.relations_pb2 import Relations
from lookalike.v1.search_pb2 import SearchResponse
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_server.hosting.access import Keys
from lookalike_vision.decoding import measure

pytestmark = pytest.mark.skipif(not find_chromium(), reason=f"needs chromium on PATH or in {BROWSER_SETTING}")
expect.set_options(timeout=30_000)

KEY = "a-key-for-reading-only"
SIZE = {"width": 320, "height": 213}
READY = "#results[aria-busy=false]"


@pytest.fixture(scope="module")
def profile():
    with chromium() as browser:
        yield browser.new_context(viewport={"width": 1200, "height": 760})


@pytest.fixture
def page(profile):
    """Fails its test on a script error, or a breach of the content security policy."""
    with profile.new_page() as opened:
        problems = []
        opened.on("pageerror", problems.append)
        opened.on("console", lambda said: "Content Security" in said.text and problems.append(said.text))
        yield opened
        assert problems == []


def shown(page):
    page.wait_for_selector(READY)
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")


def card(page, id):
    return page.locator(f'{READY} .card[data-id="{id}"]')


def picture_size(image):
    return image.evaluate("async image => (await image.decode(), [image.naturalWidth, image.naturalHeight])")


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_search_by_a_hit_refine_it_and_bookmark_it(page, site, collection):
    page.goto(site.url)
    assert len(shown(page)) == 6
    expect(page.get_by_label("Relationship", exact=True)).to_be_hidden()
    card(page, "coffee").get_by_role("link").click()
    assert shown(page) == [hit.id for hit in collection.search(_stored("coffee"))]
    card(page, "chelsea").get_by_label("More like this").click()
    card(page, "rocket").get_by_label("Less like this").click()
    page.locator("#weights [name=salient]").fill("0")
    examples = _stored("coffee"), _stored("chelsea"), _stored("rocket", -0.5)
    hits = collection.search(*examples, weights={"color": 1})
    for _ in ("as it was made", "from its bookmark"):
        assert shown(page) == [hit.id for hit in hits]
        expect(page.locator(".distance")).to_have_text([f"{hit.distance:.3f}" for hit in hits])
        page.reload()
    page.go_back()
    expect(card(page, "rocket")).to_be_visible()


def _stored(id, weight=1):
    return Example(id=id, weight=weight)


def test_pick_drop_and_paste_a_picture(page, site, photos):
    page.goto(site.url)
    page.locator("#file").set_input_files(photos / "rocket.jpg")
    assert shown(page)[0] == "rocket"
    assert picture_size(page.locator("#examples img")) == [320, 320]
    send = """([kind, data]) => {
        const files = new DataTransfer();
        files.items.add(new File([Uint8Array.from(atob(data), (one) => one.charCodeAt(0))], "mine.jpg"));
        dispatchEvent(kind === "drop" ? new DragEvent(kind, { dataTransfer: files })
                                      : new ClipboardEvent(kind, { clipboardData: files }));
    }"""
    for kind, name in (("drop", "chelsea"), ("paste", "coffee")):
        page.evaluate(send, [kind, base64.b64encode((photos / f"{name}.jpg").read_bytes()).decode()])
        assert shown(page)[0] == name
    page.evaluate(send, ["drop", base64.b64encode(b"no picture").decode()])
    expect(page.locator("#results [role=alert]")).to_be_visible()


def test_keywords_filters_and_colours(page, site):
    page.goto(site.url)
    enter(page, "Keywords", "motorcycle")
    assert shown(page) == ["motorcycle_left", "motorcycle_right"]
    enter(page, "Filter", "orientation = square")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    enter(page, "Keywords", "")
    assert shown(page) == ["astronaut"]
    enter(page, "Filter", "width >")
    expect(page.locator("#results [role=alert]")).to_contain_text("filter")
    page.get_by_text("Clear all").click()
    page.get_by_label("Pick a colour").fill("#2a3f66")
    assert shown(page)[0] == "rocket"


def test_views(page, site):
    page.goto(site.url)
    assert picture_size(card(page, "astronaut").locator("img")) == [260, 260]
    page.get_by_label("Crop").check()
    enter(page, "Shape", "2:1")
    assert picture_size(card(page, "astronaut").locator("img")) == [520, 260]
    with page.expect_response("**/api/Saliency"):
        page.get_by_label("Heat map").check()
    expect(card(page, "astronaut").locator("img")).to_be_visible()
    page.get_by_label("Cut-out").check()
    expect(card(page, "rocket")).to_contain_text("Nobody here")
    expect(card(page, "astronaut").locator("[data-state=loaded]:not(.faded) img")).to_be_visible()


def test_relationships_are_offered_where_the_index_holds_them(page, site, photos, monkeypatch):
    """The detector is a large download, so the service's answers are given here."""
    drawn = {"data": (photos / "coffee.jpg").read_bytes(), "format": "FORMAT_JPEG"}
    ride = {"subject": {"label": "person"}, "predicate": "ride", "object": {"label": "horse"}}
    service = site.gate.service
    monkeypatch.setattr(service, "info", lambda _: InfoResponse(features=[{"name": "relations"}]))
    monkeypatch.setattr(
        service, "search", lambda asked: SearchResponse(hits=[{"id": asked.relation, **SIZE}])
    )
    monkeypatch.setattr(service, "relations", lambda _: Relations(relations=[ride], image=drawn))
    page.goto(site.url)
    enter(page, "Relationship", "* ride horse")
    page.get_by_label("Relationships").check()
    expect(card(page, "* ride horse").get_by_alt_text("person ride horse")).to_be_visible()


def test_collages_reshuffle_and_download(page, site):
    def tiles():
        page.wait_for_selector(READY)
        return page.locator(".collage a").evaluate_all("all => all.map(a => a.title + a.style.cssText)")

    page.goto(f"{site.url}#like=coffee&tab=collage&size=600x400")
    seen = []
    for layout in ("Mosaic", "Rows", "Scatter"):
        page.get_by_label(layout).check()
        seen.append(tiles())
        page.get_by_text("Reshuffle").click()
        seen.append(tiles())
    assert {len(one) for one in seen} == {5}
    assert len(set(map(frozenset, seen))) == 6
    with page.expect_download() as saved:
        page.get_by_text("Download").click()
    assert measure(saved.value.path()) == (600, 400)


def test_duplicates_and_hostile_names_stay_text(page, site, collection, photos):
    markup = "<img src=x onerror=alert(1)><b>&amp;#'"
    collection.add((photos / "coffee.jpg").read_bytes(), id=markup, metadata={"<b>": markup})
    page.goto(f"{site.url}#tab=duplicates")
    group = page.locator(".group", has_text=markup)
    expect(group.locator(".badge")).to_have_text(["Best", "Exact copy"])
    with page.expect_download() as saved:
        page.get_by_text("Download the list").click()
    groups = map(json.loads, saved.value.path().read_text().splitlines())
    assert {"coffee", markup} in [{one["keep"], *one["copies"]} for one in groups]
    card(page, markup).get_by_label("Details").click()
    expect(page.locator("#details dd").get_by_text(markup)).to_have_count(2)
    expect(page.locator("b, img[src=x]")).to_have_count(0)
    page.keyboard.press("Escape")
    card(page, markup).get_by_role("link").click()
    assert shown(page)[0] == "coffee"


def test_by_keyboard_alone(page, site):
    page.goto(site.url)
    order = shown(page)
    for key in ("Tab", "Enter", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    hits = shown(page)
    assert page.url.endswith(f"#like={order[1]}")
    page.keyboard.press("-")
    shown(page)
    assert page.url.endswith(f"&unlike={hits[0]}")
    page.keyboard.press("/")
    expect(page.get_by_label("Keywords")).to_be_focused()


def test_a_phone_scrolls_down_only_and_loads_lazily(page, site, collection, photos):
    upload = collection.describe((photos / "rocket.jpg").read_bytes())
    collection.upsert([upload._replace(record=replace(upload.record, id=f"{n}")) for n in range(60)])
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(site.url)
    assert len(shown(page)) == 48
    expect(page.locator(".card img").first).to_be_visible()
    assert page.locator(".card img").count() < 24
    page.locator(".card").last.scroll_into_view_if_needed()
    expect(card(page, "59")).to_be_attached()
    assert len(set(shown(page))) == len(shown(page)) == 66
    page.get_by_label("Refine the search").click()
    enter(page, "Filter", "orientation = square")
    for view in ("Crop", "Collage"):
        page.get_by_text(view, exact=True).click()
        shown(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_empty_and_missing(page, start, photos, tmp_path):
    collection = Collection.create(tmp_path / "empty.idx")
    page.goto(start(over=collection).url)
    expect(page.get_by_text("No pictures yet")).to_be_visible()
    collection.add((photos / "rocket.jpg").read_bytes(), id="gone", keep_image=False)
    page.reload()
    expect(card(page, "gone")).to_contain_text("not kept")
    page.route("**/api/Duplicates", lambda route: route.abort(), times=1)
    page.get_by_text("Duplicates").click()
    expect(page.get_by_text("The server can't be reached.")).to_be_visible()
    page.get_by_text("Try again").click()
    expect(page.get_by_text("No duplicates")).to_be_visible()


def test_a_key_is_asked_for_and_another_site_can_only_embed(page, start):
    site = start(Keys(read=[KEY]))
    page.goto(site.url)
    enter(page, "API key", "not-the-right-key")
    expect(page.get_by_text("does not know that key")).to_be_visible()
    enter(page, "API key", KEY)
    card(page, "coffee").get_by_label("Details").click()
    expect(address := page.get_by_label("Thumbnail URL")).to_have_value(re.compile("signature="))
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
    assert page.evaluate(embed, signed) == 400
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

"""Each way of saying what to find."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from lookalike.v1.records_pb2 import InfoResponse
from lookalike.v1.search_pb2 import SearchResponse
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_server.hosting.collection_folder import ORDER_FILE
from lookalike_server.hosting.registry import Registry
from lookalike_server.service import Service

from .visitor import card, drag, enter, in_both_browsers, pick, picture_size, region_in, send, shown


@in_both_browsers
def test_search_by_a_hit_refine_it_and_bookmark_it(page, site, collection):
    page.goto(site.url)
    assert len(shown(page)) == 6
    card(page, "coffee").get_by_role("link").click()
    assert shown(page) == [hit.id for hit in collection.search(_stored("coffee"))]
    card(page, "chelsea").get_by_label("More like this").click()
    card(page, "rocket").get_by_label("Less like this").click()
    for feature in ("content", "salient"):
        shown(page)
        page.locator(f"#weights [name={feature}]").fill("0")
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


def test_many_marks_against_rank_as_on_the_command_line(page, site, collection, lookalike):
    page.goto(f"{site.url}#like=coffee&unlike=rocket&unlike=chelsea&unlike=astronaut")
    against = [word for id in ("rocket", "chelsea", "astronaut") for word in ("--unlike-id", id)]
    [found] = lookalike("search", "--index", collection.folder, "--id", "coffee", *against)[1]
    assert shown(page) == [hit["id"] for hit in found["hits"]]
    expect(page.locator(".distance")).to_have_text([f"{hit['distance']:.3f}" for hit in found["hits"]])


def test_pick_drop_and_paste_a_picture(page, site, photos):
    page.goto(site.url)
    pick(page, photos / "rocket.jpg")
    assert shown(page)[0] == "rocket"
    assert picture_size(page.locator("#examples img")) == [299, 200]
    for kind, name in (("drop", "chelsea"), ("paste", "coffee")):
        send(page, kind, photos / f"{name}.jpg")
        expect(page).to_have_title(f"Like {name}.jpg · Lookalike")
        assert shown(page)[0] == name


@in_both_browsers
def test_keywords_filters_and_colours(page, site):
    page.goto(site.url)
    enter(page, "Search", "motorcycle")
    assert shown(page) == ["motorcycle_left", "motorcycle_right"]
    enter(page, "Search", "a motorcycle -left")
    assert shown(page) == ["motorcycle_right"]
    enter(page, "Filter", "orientation = square")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    expect(page.locator(".typing")).to_contain_text(
        re.compile("searches names, folders and tags.*lookalike index --quality best")
    )
    enter(page, "Search", "")
    assert shown(page) == ["astronaut"]
    enter(page, "Filter", "width >")
    expect(page.locator("#results [role=alert]")).to_contain_text("filter")
    page.get_by_text("Clear all").click()
    page.get_by_label("Pick a colour").fill("#2a3f66")
    assert shown(page)[0] == "rocket"


def test_the_box_takes_descriptions_where_the_index_can(page, site, monkeypatch):
    """The model is a large download, so the service's answers are given here."""

    def echo(_, asked, *_more):
        return SearchResponse(hits=[{"id": asked.typed}], notices=["nothing fits this sentence well"])

    monkeypatch.setattr(Service, "info", lambda *_: InfoResponse(features=[{"name": "description"}]))
    monkeypatch.setattr(Service, "search", echo)
    page.goto(site.url)
    expect(page.get_by_placeholder("Describe a picture")).to_be_visible()
    enter(page, "Search", 'a cat -dog "on a mat"')
    assert shown(page) == ['a cat -dog "on a mat"']
    expect(page.locator("h1")).to_have_text("Best fits")
    expect(page.locator(".typing")).to_contain_text("searches what pictures show")
    expect(page.locator(".remarks")).to_have_text("Nothing fits this sentence well")
    expect(page.get_by_label("Less like this")).to_be_attached()


@in_both_browsers
def test_drag_a_box_on_a_card_or_on_an_own_picture(page, site, collection, photos):
    page.goto(site.url)
    drag(page, card(page, "astronaut").locator("img"), (0.25, 0.5), (0.75, 1.1))
    region = region_in(page)
    assert region == pytest.approx((80, 160, 160, 160), abs=3)
    hits = collection.search(Example(id="astronaut", region=region))
    expect(page.locator(".distance")).to_have_text([f"{hit.distance:.3f}" for hit in hits])
    expect(page.locator("#examples .outline")).to_be_visible()

    pick(page, photos / "coffee.jpg")
    assert "region" not in page.url
    page.get_by_label("Open coffee.jpg").click()
    drag(page, page.locator("#details img"), (0.5, 0.6), (0.1, 0.2))
    region = region_in(page)
    assert region == pytest.approx((32, 43, 128, 85), abs=2)
    hits = collection.search(Example(image=(photos / "coffee.jpg").read_bytes(), region=region))
    expect(page.locator(".distance")).to_have_text([f"{hit.distance:.3f}" for hit in hits])
    expect(page.locator("#details")).to_be_hidden()


def test_without_its_default_collection_the_page_offers_the_others(page, start, built_index, tmp_path):
    shutil.copytree(built_index, tmp_path / "root" / "left")
    (tmp_path / "root" / ORDER_FILE).write_text("dropped\n")
    page.goto(start(over=Registry({}, tmp_path / "root")).url)
    expect(page.get_by_text("the default collection 'dropped' is gone")).to_be_visible()
    page.get_by_label("Collection").select_option("left")
    expect(card(page, "chelsea")).to_be_visible()


def test_a_choice_of_collection(page, start, collection, photos, tmp_path):
    other = Collection.create(tmp_path / "other.idx")
    other.add((photos / "astronaut.jpg").read_bytes(), id="coffee", metadata={"mission": "STS-93"})
    page.goto(start().url)
    shown(page)
    expect(page.get_by_label("Collection")).to_be_hidden()
    site = start(over=Registry({"photos": Service(collection), "space": Service(other)}))
    page.goto(f"{site.url}#like=rocket")
    page.get_by_label("Collection").select_option("space")
    for _ in ("as it was chosen", "from its bookmark"):
        assert shown(page) == ["coffee"]
        assert picture_size(card(page, "coffee").locator("img")) == [260, 260]
        expect(page.get_by_role("button", name="mission")).to_be_visible()
        page.reload()
    page.go_back()
    expect(card(page, "chelsea")).to_be_visible()
    expect(page.get_by_label("Collection")).to_have_value("photos")

"""Help with filters and mistakes, by keyboard, and on a phone."""

import re

import numpy as np
from playwright.sync_api import expect

from lookalike_indexer.collection import Collection
from lookalike_server.service import Service
from lookalike_vision.encoding import encode

from .visitor import PHONE, card, enter, in_both_browsers, shown

CATALOG = """file,brand,list price,in_stock,released
coffee.jpg,Joe's & Sons,4.5,true,2024-06-01
chelsea.jpg,acme,20,false,2024-06-02
rocket.jpg,acme,900,true,2024-06-02
"""


def test_the_fields_of_a_csv_and_their_values_are_offered(page, start, folder, lookalike, tmp_path):
    (catalog := tmp_path / "stock.csv").write_text(CATALOG)
    lookalike("index", folder, "--index", tmp_path / "stock.idx", "--metadata", catalog, "--id-from", "stem")
    page.goto(start(over=Collection(tmp_path / "stock.idx")).url)
    expect(page.locator("#fields button")).to_contain_text(["brand", "released", "orientation"])
    for field, value, left in (
        ("brand", "Joe's & Sons 1", {"coffee"}),
        ("list price", "900 1", {"rocket"}),
        ("released", "2024-06-02 2", {"chelsea", "rocket"}),
    ):
        enter(page, "Filter", "")
        page.get_by_role("button", name=field, exact=True).click()
        page.get_by_role("button", name=value).click()
        assert set(shown(page)) == left
    page.get_by_role("button", name="in_stock").click()
    page.get_by_role("button", name="false 1").click()
    assert shown(page) == ["chelsea"]
    enter(page, "Filter", "brnad = acme")
    expect(page.locator("#where-notices")).to_contain_text("did you mean 'brand'?")


def test_a_range_is_offered_for_many_numbers(page, site, many):
    for number in range(20):
        many.update_metadata(str(number), {"price": number})
    page.goto(site.url)
    page.get_by_role("button", name="price").click()
    page.get_by_role("button", name="At most… 19").click()
    page.keyboard.type("2\n")
    assert shown(page) == ["0", "1", "2"]


def test_a_bad_size_or_shape_is_marked_and_the_heading_stays(page, site):
    for fragment, label, heading in (
        ("tab=collage", "Size", "Collage"),
        ("show=crop", "Shape", "All pictures"),
    ):
        page.goto(f"{site.url}#size=300x200&{fragment}")
        shown(page)
        enter(page, label, "large")
        expect(page.locator("#results [role=alert]")).to_contain_text(f"Write the {label.lower()}")
        expect(page.get_by_label(label, exact=True)).to_have_attribute("aria-invalid", "true")
        expect(page.locator("h1")).to_have_text(heading)


@in_both_browsers
def test_by_keyboard_alone(page, site):
    page.goto(site.url)
    order = shown(page)
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    hits = shown(page)
    assert page.url.endswith(f"#like={order[1]}")
    page.keyboard.press("-")
    first = card(page, shown(page)[0]).get_by_role("link")
    assert page.url.endswith(f"&unlike={hits[0]}")
    for keys in (["ArrowDown"], ["Tab", "Enter"], ["Tab"] * 9):
        page.keyboard.press("/")
        expect(page.get_by_role("searchbox", name="Keywords")).to_be_focused()
        for key in keys:
            page.keyboard.press(key)
        expect(first).to_be_focused()


def test_a_phone_scrolls_down_only_and_loads_lazily(page, site, many):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(site.url)
    assert len(shown(page)) == 48
    expect(page.locator(".card img").first).to_be_visible()
    assert page.locator(".card img").count() < 24
    page.locator(".card").last.scroll_into_view_if_needed()
    expect(card(page, "89")).to_be_attached()
    assert len(set(shown(page))) == len(shown(page)) == 96
    page.get_by_label("Refine the search").click()
    enter(page, "Filter", "orientation = square")
    for view in ("Crop", "Heat map", "Cut-out", "Collage"):
        page.get_by_text(view, exact=True).click()
        shown(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_phone_shows_the_conditions_their_errors_and_narrow_pictures(page, site, collection):
    for id, shape in (("tower", (700, 100, 3)), ("horizon", (100, 700, 3))):
        collection.add(encode(np.full(shape, 90, np.uint8), "png"), id=id, metadata={"odd": True})
    page.set_viewport_size(PHONE)
    page.goto(f"{site.url}#where=odd%3Dtrue")
    assert shown(page) == ["tower", "horizon"]
    assert card(page, "tower").bounding_box()["height"] < PHONE["height"] / 2
    page.get_by_label("Refine the search").click()
    page.get_by_label("red", exact=True).click()
    enter(page, "Filter", "width >")
    expect(problem := page.locator("#where-notices p")).to_contain_text("needs a value")
    expect(problem).to_be_in_viewport(ratio=1)
    page.get_by_label("Refine the search").click()
    for one in (problem, page.get_by_label("Remove red"), page.get_by_label("Remove width >")):
        expect(one).to_be_in_viewport(ratio=1)
    page.get_by_label("Remove width >").click()
    expect(page).to_have_url(re.compile("#color=%23c8322b$"))


def test_a_published_index_is_offered_only_what_it_can_do(page, site, monkeypatch):
    def published(service, request, info=Service.info):
        reply = info(service, request)
        reply.published = True
        return reply

    page.goto(site.url)
    shown(page)
    expect(page.get_by_role("link", name="Duplicates")).to_be_visible()
    monkeypatch.setattr(Service, "info", published)
    page.reload()
    shown(page)
    expect(page.get_by_role("searchbox", name="Keywords")).to_be_disabled()
    expect(page.get_by_role("link", name="Duplicates")).to_be_hidden()
    page.get_by_role("button", name="orientation").click()
    page.keyboard.type("square\n")
    page.wait_for_url(re.compile("where="))
    assert shown(page) == ["astronaut"]
    page.goto(f"{site.url}#details=coffee")
    expect(page.get_by_role("link", name="Find similar")).to_be_visible()
    expect(page.get_by_role("link", name="Is this a copy?")).to_have_count(0)

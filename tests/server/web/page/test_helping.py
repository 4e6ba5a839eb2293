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
        page.get_by_text("Clear all").dispatch_event("click")
        page.get_by_role("button", name=field, exact=True).click()
        page.get_by_role("button", name=value).click()
        assert set(shown(page)) == left
    page.get_by_role("button", name="in_stock").click()
    page.get_by_role("button", name="false 1").click()
    assert shown(page) == ["chelsea"]
    enter(page, "Filter", "brnad = acme")
    expect(page.locator("#where-notices")).to_contain_text("did you mean 'brand'?")
    enter(page, "Filter", "brand = acne")
    expect(page.locator("#where-notices")).to_contain_text("did you mean 'acme'?")


def test_values_and_ranges_narrow_any_filter_and_counts_follow_the_words(page, site, many):
    def choose(field, value):
        page.get_by_role("button", name=field, exact=True).click()
        page.locator("#values").get_by_role("button", name=value, exact=True).click()

    for n in range(20):
        kind, brand = ("hat", "dress")[n % 2], ("Acme", "Zeta")[n > 3]
        fields = {"price": 10 * n, "kind": kind, "brand": brand, "sub_brand": "Acme", "code": f"c{n}"}
        many.update_metadata(str(n), fields)
    page.goto(site.url)
    for typed, field, value, left in (
        ("sub_brand = Acme", "brand", "Acme 4", ["0", "1", "2", "3"]),
        ("kind = hat or kind = dress", "kind", "dress 2", ["1", "3"]),
    ):
        enter(page, "Filter", typed)
        choose(field, value)
        assert shown(page) == left
    page.locator("#values").get_by_role("button", name="dress 2", pressed=True).click()
    page.locator("#conditions").get_by_label("Remove brand = Acme").click()
    page.get_by_role("button", name="code").click()
    page.get_by_text("Show more values").click()
    expect(page.locator("#values button")).to_have_count(20)

    page.get_by_role("button", name="price").click()
    page.get_by_label("At least").click()
    for key in ("2", "0", "Tab", "1", "0", "0", "Enter"):
        page.keyboard.press(key)
    assert shown(page) == [str(n) for n in range(2, 11)]
    enter(page, "At least", "90")
    assert shown(page) == ["9", "10"]
    enter(page, "At least", "")
    enter(page, "Search", "hat")
    choose("brand", "Zeta 4")
    assert shown(page) == ["4", "6", "8", "10"]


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
        expect(page.get_by_label("Search", exact=True)).to_be_focused()
        for key in keys:
            page.keyboard.press(key)
        expect(first).to_be_focused()


def test_tab_gets_past_the_grid_and_arrows_go_on_from_the_screen(page, site, many):
    page.goto(site.url)
    card(page, "coffee").get_by_role("link").press("Tab")
    expect(page.locator("aside :focus")).to_have_count(1)
    (first := card(page, "coffee").get_by_role("link")).focus()
    page.evaluate("scrollBy(0, innerHeight)")  # As Page Down does, but without its animation.
    page.keyboard.press("ArrowRight")
    expect(page.locator(".card :focus")).to_be_in_viewport(ratio=1)
    expect(first).not_to_be_in_viewport()
    assert page.evaluate("scrollY") == page.viewport_size["height"]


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
    expect(button := page.get_by_label("Leave out astronaut")).to_be_hidden()
    page.get_by_label("Tap to leave out").check()
    assert button.bounding_box() == page.locator(".tile").bounding_box()
    button.click()
    expect(page.get_by_text("Put back 1 picture")).to_be_visible()


def test_a_phone_shows_the_conditions_their_errors_and_narrow_pictures(page, site, collection):
    for id, shape in (("tower", (700, 100, 3)), ("horizon", (100, 700, 3))):
        collection.add(encode(np.full(shape, 90, np.uint8), "png"), id=id, metadata={"odd": True})
    page.set_viewport_size(PHONE)
    page.goto(f"{site.url}#where=odd%3Dtrue")
    assert shown(page) == ["tower", "horizon"]
    tower = card(page, "tower").bounding_box()
    assert tower["height"] < PHONE["height"] / 2 and tower["width"] > 110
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
    expect(page.get_by_role("link", name="Duplicates")).to_be_hidden()
    page.get_by_role("button", name="orientation").click()
    enter(page, "Equal to", "square")
    assert shown(page) == ["astronaut"]
    page.goto(f"{site.url}#details=coffee")
    expect(page.get_by_role("link", name="Find similar")).to_be_visible()
    expect(page.get_by_role("link", name="Is this a copy?")).to_have_count(0)

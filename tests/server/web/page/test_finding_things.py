"""Objects, text in pictures, products and variety."""

import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import lookalike
from lookalike_indexer.collection import Collection
from lookalike_vision.decoding import decode
from tests.fixtures.printed import printed

from .visitor import card, enter, region_in, shown

CORNER = (250, 150, 60, 50)


def shares(box, within):
    """An element's left, top, width and height, as shares of another's sides."""
    inner, outer = box.bounding_box(), within.bounding_box()
    sides = np.tile([outer["width"], outer["height"]], 2)
    return list([inner["x"] - outer["x"], inner["y"] - outer["y"], inner["width"], inner["height"]] / sides)


def test_a_hits_match_is_outlined_and_its_crop_keeps_it(page, start, photos, tmp_path):
    with lookalike.open(tmp_path / "parts.idx", create=True, features=[]) as db:
        db.add_feature("mine", 2, parts=True)
        for id, vectors, boxes in (
            ("rocket", [[1, 0]], [None]),
            ("chelsea", [[1, 0.5]], [None]),
            ("coffee", [[0, 1], [1, 0]], [None, CORNER]),
        ):
            db.upsert(photos / f"{id}.jpg", id=id, vectors={"mine": vectors}, boxes={"mine": boxes})
        [crop] = db.search(lookalike.stored("rocket"), crop="1:2").hits[0].crops
    site = start(over=Collection(tmp_path / "parts.idx"))
    page.goto(f"{site.url}#like=rocket")
    match, picture = card(page, "coffee").locator(".match"), card(page, "coffee").locator("img")
    for x, y, width, height in ((0, 0, 320, 213), crop.box):
        expect(page.locator(".card img")).to_have_count(2)
        expect(page.locator(".match")).to_have_count(1)
        wanted = np.subtract(CORNER, (x, y, 0, 0)) / (width, height, width, height)
        assert shares(match, picture) == pytest.approx(wanted, abs=0.02)
        page.goto(f"{site.url}#like=rocket&show=crop&shape=1:2")
        expect(page.locator("[aria-busy=false] .grid.crop")).to_be_visible()
    card(page, "coffee").get_by_label("Details").click()
    expect(page.locator("#details .match")).to_be_visible()
    expect(address := page.get_by_label("URL")).to_have_value(re.compile("focus="))
    served = decode(site.send(f"/thumbnail?{urlsplit(address.input_value()).query}").body).pixels
    kept = decode(photos / "coffee.jpg").pixels[y : y + height, x : x + width]
    assert served.mean((0, 1)) == pytest.approx(kept.mean((0, 1)), abs=2)
    with page.expect_request("**/api/Collage") as asked:
        page.goto(f"{site.url}#like=rocket&tab=collage&size=300x200")
    assert [tuple(one.get("focus", {}).values()) for one in asked.value.post_data_json["sources"]] == [
        CORNER,
        (),
    ]


def test_the_examples_objects_are_marked_to_be_clicked(page, site, collection):
    with lookalike.open(collection.folder) as db:
        first = db.search(lookalike.stored("astronaut"), each_object=True).objects[0]
    page.goto(f"{site.url}#like=astronaut")
    (mark := page.locator(".objects a").first).click()
    assert region_in(page) == first.box
    expect(mark).to_have_accessible_name("Search by the whole picture")
    outline = shares(mark.locator(".."), page.locator("#examples img"))
    assert outline == pytest.approx(np.divide(first.box, 320), abs=0.01)
    assert shown(page)[0] == first.hits[0].id
    mark.click()
    expect(page).to_have_url(f"{site.url}#like=astronaut")


def test_text_in_pictures_is_found_shown_and_outlined(page, start, tmp_path):
    with lookalike.open(tmp_path / "slides.idx", create=True, features=["color", "ocr"]) as db:
        db.upsert(printed("Opening hours", "<b>Invoice</b> 2024"), id="slide")
        [hit] = db.search(text="invoice")
    page.goto(f"{start(over=Collection(tmp_path / 'slides.idx')).url}#text=invoice")
    expect(card(page, "slide").locator(".line")).to_have_text(hit.line.text)
    expect(page.locator(".typing")).to_contain_text("searches the text in pictures")
    expect(match := page.locator(".match")).to_be_visible()
    wanted = np.divide(hit.line.box, (480, 240, 480, 240))
    assert shares(match, page.locator(".card img")) == pytest.approx(wanted, abs=0.02)
    card(page, "slide").get_by_label("Details").click()
    expect(page.get_by_label("Its text")).to_have_value(f"Opening hours\n{hit.line.text}")


def test_a_product_is_shown_once_and_hits_can_be_varied_or_grouped(page, start, folder, tmp_path):
    (catalog := folder / "stock.csv").write_text(
        "id,images,kind\nbike,motorcycle_left.jpg|astronaut.jpg,vehicle\nship,rocket.jpg,vehicle\n"
        "cup,coffee.jpg,home\ncat,chelsea.jpg,home\n"
    )
    with lookalike.open(tmp_path / "shop.idx", create=True) as db:
        db.index(folder, metadata=catalog, id_from="stem")
        usual, varied, grouped = (
            [hit.id for hit in db.search(lookalike.stored("cup"), k=48, **options)]
            for options in ({}, {"diversity": 0.5}, {"group_by": "kind"})
        )
    assert usual != varied != grouped
    page.goto(url := start(over=Collection(tmp_path / "shop.idx")).url)
    assert sorted(shown(page)) == ["bike", "cat", "cup", "motorcycle_right", "ship"]
    expect(page.locator("#summary")).to_have_text("6 pictures, with each product shown once")
    card(page, "bike").get_by_label("Details").click()
    expect(page.get_by_label("Open bike#2")).to_be_visible()
    page.keyboard.press("Escape")
    enter(page, "Filter", "orientation = square")
    assert shown(page) == ["bike"]
    enter(page, "Search", "astronaut")
    card(page, "bike").get_by_text("Matched by another photo").click()
    expect(page.get_by_role("heading", name="bike#2")).to_be_visible()

    page.goto(f"{url}#like=cup")
    page.get_by_label("More variety", exact=True).check()
    assert shown(page) == varied
    page.get_by_label("More variety", exact=True).uncheck()
    page.locator("#once").select_option("kind")
    assert shown(page) == grouped

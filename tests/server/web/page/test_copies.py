"""Duplicates, and "Is this a copy?"."""

import json

import pytest
from playwright.sync_api import expect

from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode

from .visitor import card, pick, picture_size, shown


def test_duplicates_are_explained_and_compared_at_full_size(page, start, folder, indexed, samples):
    (folder / "coffee.jpg").unlink()
    (folder / "mail").mkdir()
    pixels = decode(samples / "coffee.png").pixels.repeat(2, 0).repeat(2, 1)
    (folder / "cup.jpg").write_bytes(encode(pixels, "jpeg"))
    (folder / "mail/cup.jpg").write_bytes(encode(decode(folder / "cup.jpg", 900).pixels, "jpeg"))
    page.goto(f"{start(over=indexed()).url}#tab=duplicates")
    expect(card(page, folder / "cup.jpg")).to_contain_text("Kept because")
    for text in ("Resized", str(folder / "mail"), "900 \xd7 600"):
        expect(card(page, folder / "mail/cup.jpg")).to_contain_text(text)
    page.get_by_text("Compare").click()
    page.reload()
    expect(page.get_by_role("heading", name="Keep the one on the left")).to_be_visible()
    expect(pictures := page.locator(".pane img")).to_have_count(2)
    assert [picture_size(one) for one in pictures.all()] == [[1200, 800], [900, 600]]
    assert [one.bounding_box()["width"] for one in pictures.all()] == [1200, 900]
    page.locator(".pane").first.hover()
    page.locator(".pane").first.evaluate("pane => pane.scrollTo(pane.scrollWidth, 0)")
    expect(page.locator(".pane").last).not_to_have_js_property("scrollLeft", 0)


def test_is_this_a_copy(page, site, photos, samples, tmp_path):
    pixels = decode(photos / "astronaut.jpg").pixels[32:, 64:].copy()
    pixels[100:140, 100:140] = 0, 255, 0
    (part := tmp_path / "part.jpg").write_bytes(encode(pixels, "jpeg"))
    page.goto(site.url)
    page.get_by_role("link", name="Is this a copy?").click()
    expect(page.get_by_text("Which picture?")).to_be_visible()
    pick(page, part)
    assert shown(page)[1:] == ["astronaut"]
    left = card(page, "astronaut").locator(".outline").evaluate("box => parseFloat(box.style.left)")
    assert left == pytest.approx(20, abs=2)
    page.get_by_text("Compare").click()
    expect(page.locator(".pane .difference")).to_have_count(2)
    page.go_back()
    pick(page, samples / "camera.png")
    expect(page.get_by_text("camera.png is a copy of no picture")).to_be_visible()


def test_duplicates_and_hostile_names_stay_text(page, saved, site, collection, photos):
    markup = "<img src=x onerror=alert(1)><b>&amp;#'"
    collection.add((photos / "coffee.jpg").read_bytes(), id=markup, metadata={"<b>": markup})
    page.goto(f"{site.url}#tab=duplicates")
    group = page.locator(".group", has_text=markup)
    expect(group.locator(".badge")).to_have_text(["Best", "Exact copy"])
    groups = map(json.loads, saved(page.get_by_text("Download the list").click).read_text().splitlines())
    assert {"coffee", markup} in [{one["keep"], *one["copies"]} for one in groups]
    card(page, markup).get_by_label("Details").click()
    expect(page.locator("#details dd").get_by_text(markup)).to_have_count(2)
    expect(page.locator("b, img[src=x]")).to_have_count(0)
    page.keyboard.press("Escape")
    card(page, markup).get_by_role("link").first.click()
    assert shown(page)[0] == "coffee"


def test_copies_that_must_stay_and_unchecked_files_are_shown(page, start, folder, indexed, photos):
    for name in ("a.jpg", "b.jpg"):
        (folder / name).write_bytes((photos / "rocket.jpg").read_bytes())
        (folder / name).with_suffix(".mov").write_text(name)
    (folder / "cup.jpg").write_bytes((folder / "coffee.jpg").read_bytes())
    url = start(over=indexed()).url
    for name in ("coffee.jpg", "cup.jpg"):
        (folder / name).unlink()
    page.goto(f"{url}#tab=duplicates")
    kept = page.locator(".card", has_text="Keep too")
    expect(kept).to_contain_text("a .mov file of the same name")
    page.get_by_text("2 similar pictures could not be checked").click()
    expect(page.locator(".unchecked li")).to_have_text([str(folder / "coffee.jpg"), str(folder / "cup.jpg")])
    kept.get_by_text("Compare").click()
    expect(page.locator("#details .badge")).to_have_text(["Best", "Keep too"])
    expect(page.get_by_role("heading", name="Keep both")).to_be_visible()
    page.goto(f"{url}#tab=match")
    pick(page, photos / "coffee.jpg")
    expect(page.get_by_text("Can't tell")).to_be_visible()
    expect(page.locator(".unchecked li")).to_have_count(2)

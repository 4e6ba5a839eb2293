"""No slip of the hand, reload or step back loses a search."""

import re

import pytest
from playwright.sync_api import expect

from lookalike_vision.decoding import measure

from .visitor import card, in_both_browsers, pick, send, shown, slow_click

FOCUSED = "document.activeElement.closest('.card')?.dataset.id"


def test_a_file_that_is_no_picture_and_a_pasted_cell_change_nothing(page, site, photos, tmp_path):
    page.goto(url := f"{site.url}#like=coffee&unlike=rocket&color=%23c8322b&text=motorcycle")
    hits = shown(page)
    page.get_by_label("Search", exact=True).focus()
    send(page, "paste", photos / "chelsea.jpg", {"text/plain": "SKU-1042", "text/html": "<table></table>"})
    (report := tmp_path / "report.pdf").write_bytes(b"%PDF-1.7\n")
    page.locator("#file").set_input_files(report)
    expect(page.locator("#message")).to_contain_text("Can't search by report.pdf")
    page.wait_for_timeout(500)  # The picture of the cell would have been read by now.
    assert (page.url, shown(page)) == (url, hits)


def test_a_double_click_acts_once(page, site):
    page.goto(site.url)
    first = shown(page)[0]
    box = card(page, first).bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 90)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        assert first not in shown(page)
    assert page.url.endswith(f"#like={first}")


@in_both_browsers
def test_an_own_picture_outlives_a_reload_or_is_missed_by_name(page, site, photos):
    page.goto(site.url)
    pick(page, photos / "rocket.jpg")
    hits = shown(page)
    page.reload()
    assert shown(page) == hits
    expect(page.locator("#examples img")).to_be_visible()
    page.goto(f"{site.url}#sent=elsewhere/holiday.jpg")
    expect(page.locator("#results [role=alert]")).to_contain_text("does not hold holiday.jpg")


@in_both_browsers
def test_back_and_forward_keep_the_place_and_the_focus(page, site, many):
    page.set_viewport_size({"width": 900, "height": 400})
    page.goto(site.url)
    for last in ("41", "89", "100"):
        card(page, last).get_by_role("link").focus()
    scroll = page.evaluate("scrollY")
    page.reload()
    shown(page)
    assert (page.evaluate("scrollY"), page.evaluate(FOCUSED)) == (pytest.approx(scroll, abs=2), "100")
    page.keyboard.press("Enter")
    second = shown(page)[1]
    page.keyboard.press("ArrowRight")
    for number in range(9):
        page.evaluate("where => location.hash = new URLSearchParams({ where })", f"width = {number}")
        expect(page.get_by_label("Filter", exact=True)).to_have_value(f"width = {number}")
        shown(page)
    page.evaluate("history.go(-10)")
    expect(card(page, "100").get_by_role("link")).to_be_focused()
    assert page.evaluate("scrollY") == pytest.approx(scroll, abs=2)
    page.evaluate("history.forward()")
    expect(page).to_have_title(re.compile("^Like 100"))
    expect(card(page, second).get_by_role("link")).to_be_focused()


@in_both_browsers
def test_back_closes_details(page, site):
    page.goto(site.url)
    card(page, "coffee").get_by_role("link").click()
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        card(page, "rocket").get_by_role("link").press("i")
        expect(page.get_by_role("heading", name="rocket")).to_be_visible()
        close()
        expect(page.locator("#details")).to_be_hidden()
        expect(page).to_have_url(f"{site.url}#like=coffee")
        expect(card(page, "rocket").get_by_role("link")).to_be_focused()
    page.go_back()
    expect(page).to_have_title(re.compile("^All pictures"))


@in_both_browsers
def test_a_click_straight_after_typing_counts(page, saved, site):
    page.goto(site.url)
    shown(page)
    page.get_by_label("Filter", exact=True).press_sequentially("width>1")
    slow_click(page, card(page, "coffee").get_by_role("link"))
    expect(page).to_have_url(f"{site.url}#like=coffee&where=width%3E1")
    page.get_by_role("link", name="Collage").click()
    shown(page)
    page.get_by_label("Size", exact=True).select_text()
    page.keyboard.type("300x200")
    assert measure(saved(lambda: slow_click(page, page.get_by_text("Download")))) == (300, 200)

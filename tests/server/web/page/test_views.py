"""The ways of showing results, and saving them."""

import re
import zipfile
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from lookalike_indexer.collection import Collection
from lookalike_vision.decoding import decode, measure
from lookalike_vision.encoding import encode

from .visitor import READY, card, enter, in_both_browsers, picture_size, shown

_CHANGE_VIEW_WHILE_SAVING = """() => document.querySelector("#message").addEventListener(
    "toggle", () => document.querySelector("[value=original]").click(), { once: true })"""


def test_views(page, site):
    page.goto(f"{site.url}#show=relations")
    assert picture_size(card(page, "astronaut").locator("img")) == [260, 260]
    expect(page.get_by_text(re.compile("^Relationships?$")).filter(visible=True)).to_have_count(0)
    page.get_by_label("Crop").check()
    enter(page, "Shape", "2:1")
    assert picture_size(card(page, "astronaut").locator("img")) == [320, 160]
    expect(legend := page.get_by_text("Draws the eye")).to_be_hidden()
    with page.expect_response("**/api/Saliency"):
        page.get_by_label("Heat map").check()
    expect(card(page, "astronaut").locator("img")).to_be_visible()
    expect(legend).to_be_visible()
    page.get_by_label("Cut-out").check()
    expect(card(page, "rocket")).to_contain_text("Nobody here")
    expect(card(page, "astronaut").locator("[data-state=loaded]:not(.faded) img")).to_be_visible()


def test_any_subject_is_cut_out(page, site):
    page.goto(f"{site.url}#text=chelsea&show=cutout")
    expect(card(page, "chelsea")).to_contain_text("Nobody here")
    page.get_by_label("Any subject").check()
    expect(card(page, "chelsea").locator("[data-state=loaded]:not(.faded) img")).to_be_visible(
        timeout=300_000
    )
    card(page, "chelsea").get_by_label("Details").click()
    expect(page.get_by_label("URL")).to_have_value(re.compile("cutout=subject"))


def test_relationships_are_searched_and_drawn(page, saved, start, data, tmp_path):
    rider = data / "relations/vcoco/images/COCO_val2014_000000214753.webp"
    collection = Collection.create(tmp_path / "riders.idx", features=["color", "relations"])
    collection.add(rider.read_bytes(), id="rider")
    page.goto(start(over=collection).url)
    enter(page, "Relationship", "horse ride person")
    assert shown(page) == []
    enter(page, "Relationship", "* ride horse")
    page.get_by_label("Relationships").check()
    expect(card(page, "rider").get_by_alt_text("person ride horse")).to_be_visible()
    card(page, "rider").get_by_label("Details").click()
    path = saved(page.get_by_role("button", name="Download").click)
    assert (path.name, measure(path)) == ("rider-relationships.jpg", measure(rider))


@pytest.mark.parametrize("shade", [0, 255])
def test_a_logo_on_transparency_can_be_seen_and_stays_clear(page, saved, site, collection, shade):
    logo = np.full((200, 200, 4), shade, np.uint8)
    logo[..., 3] = 0
    logo[50:150, 50:150, 3] = 255
    collection.add(encode(logo, "png"), id="logo.png")
    page.goto(site.url)
    seen = decode(card(page, "logo.png").locator("img").screenshot()).pixels.astype(int)
    middle = len(seen) // 2
    assert abs(seen[middle, middle] - seen[middle, 20]).min() > 60
    card(page, "logo.png").get_by_label("Details").click()
    path = saved(page.get_by_role("button", name="Download").click)
    assert path.name == "logo.png"
    assert np.array_equal(decode(path).alpha, logo[..., 3])


@in_both_browsers
def test_details_shows_and_saves_the_current_view(page, saved, site):
    page.goto(f"{site.url}#show=crop&shape=16:9&details=astronaut")
    download, address = page.get_by_role("button", name="Download"), page.get_by_label("URL")
    assert picture_size(page.locator("#details img")) == [320, 180]
    path = saved(download.click)
    assert (path.name, measure(path)) == ("astronaut-16x9.jpg", (320, 180))
    page.get_by_label("Long side", exact=True).fill("160")
    assert measure(saved(download.click)) == (160, 90)
    expect(address).to_have_value(re.compile("width=160"))
    assert measure(site.send(f"/thumbnail?{urlsplit(address.input_value()).query}").body) == (160, 90)

    page.get_by_label("Close").click()
    page.get_by_label("Cut-out").check()
    card(page, "astronaut").get_by_label("Details").click()
    path = saved(download.click)
    alpha = decode(path).alpha
    assert (path.name, alpha.shape, alpha.min(), alpha.max()) == ("astronaut-cutout.png", (320, 320), 0, 255)
    expect(address).to_have_value(re.compile("format=png&cutout=people"))


def test_a_picture_too_large_for_a_thumbnail_is_saved_whole(page, saved, site, collection):
    collection.add(encode(np.full((100, 5000, 3), 90, np.uint8), "jpeg"), id="panorama.jpg")
    page.goto(f"{site.url}#details=panorama.jpg")
    path = saved(page.get_by_role("button", name="Download").click)
    assert (path.name, measure(path)) == ("panorama.jpg", (5000, 100))


@in_both_browsers
def test_all_hits_are_saved_at_once(page, saved, site, collection, photos):
    for id in ("caf\xe9/Cr\xe8me.jpg", "other/cr\xe8me.jpg"):
        collection.add((photos / "coffee.jpg").read_bytes(), id=id)
    for number in range(6):
        collection.add((photos / "rocket.jpg").read_bytes(), id=f"gone{number}", keep_image=False)
    page.goto(f"{site.url}#show=crop&shape=2:1")
    page.get_by_text("Save all").click()
    expect(page.get_by_label("How many")).to_have_value("14")
    page.get_by_label("Long side in pixels").fill("100")
    page.evaluate(_CHANGE_VIEW_WHILE_SAVING)
    path = saved(page.get_by_role("button", name="Save", exact=True).click)
    expect(page.get_by_label("Original")).to_be_checked()
    with zipfile.ZipFile(path) as archive:
        sizes = {name: measure(archive.read(name)) for name in archive.namelist()}
    stems = [*(photo.stem for photo in photos.iterdir()), "Cr\xe8me"]
    assert sizes == dict.fromkeys([*(f"{stem}-2x1.jpg" for stem in stems), "cr\xe8me-2x1 (2).jpg"], (100, 50))
    expect(page.locator("#message")).to_contain_text(
        re.compile(r"left out 6:(\sgone\d: The file was not kept.*){6}")
    )
    page.get_by_label("Crop").check()
    expect(page.locator("#message")).to_be_hidden()


def test_collages_reshuffle_and_download(page, saved, site):
    def tiles():
        page.wait_for_selector(READY)
        return page.locator(".tile").evaluate_all("all => all.map(one => one.dataset.id + one.style.cssText)")

    page.goto(f"{site.url}#like=coffee&tab=collage&size=600x400")
    seen = []
    for layout in ("Mosaic", "Rows", "Scatter"):
        page.get_by_label(layout).check()
        seen.append(tiles())
        page.get_by_text("Reshuffle").click()
        seen.append(tiles())
    assert {len(one) for one in seen} == {5}
    assert len(set(map(frozenset, seen))) == 6
    assert measure(saved(page.get_by_text("Download").click)) == (600, 400)

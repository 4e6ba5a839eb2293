"""The page tells the truth when files, records and the server come and go."""

import shutil

from playwright.sync_api import expect

from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_server.web.server import WebServer

from .visitor import card, shown


def test_a_deleted_or_replaced_file_gets_a_notice_after_a_reload(page, start, folder, indexed):
    shutil.copy(folder / "coffee.jpg", folder / "coffee copy.jpg")
    page.goto(start(over=indexed()).url)
    expect(page.locator(".card img")).to_have_count(7)
    (folder / "coffee.jpg").unlink()
    shutil.copy(folder / "chelsea.jpg", folder / "rocket.jpg")
    page.reload()
    for name, reason in (("coffee", "can't be read: No such file"), ("rocket", "has changed")):
        expect(card(page, folder / f"{name}.jpg").locator(".problem")).to_contain_text(f"The file {reason}")
    page.get_by_role("link", name="Duplicates").click()
    expect(page.get_by_role("heading", name="Not all could be checked")).to_be_visible()


def test_a_collage_leaves_out_what_is_pruned_missing_or_unwanted(page, start, folder, indexed):
    collection = indexed(id_from="stem")
    page.goto(f"{start(over=collection).url}#like=coffee&tab=collage&tiles=2&size=300x200")
    order = [hit.id for hit in collection.search(Example(id="coffee"))]
    assert shown(page) == order[:2]
    collection.delete(order[0])
    page.get_by_text("Reshuffle").click()
    assert shown(page) == order[1:3]
    (folder / f"{order[1]}.jpg").unlink()
    page.get_by_text("Reshuffle").click()
    assert shown(page) == order[2:4]
    expect(page.get_by_text(f"Left out {order[1]}. The file can't be read")).to_be_visible()
    page.get_by_label(f"Leave out {order[2]}").click()
    assert shown(page) == order[3:5]
    page.get_by_text("Put back 1 picture").click()
    assert shown(page) == order[2:4]


def test_tiles_that_failed_while_the_server_was_down_come_back(page, site, many):
    with WebServer(site.gate, "127.0.0.1:0") as first:
        page.set_viewport_size({"width": 400, "height": 400})
        page.goto(f"http://{first.address}/")
        expect(page.locator(".card img").first).to_be_visible()
    card(page, "20").scroll_into_view_if_needed()
    expect(card(page, "20")).to_contain_text("can't be reached")
    card(page, "20").get_by_label("Details").click()
    expect(page.locator("#details [role=alert]")).to_contain_text("can't be reached")
    with WebServer(site.gate, first.address):
        page.get_by_text("Try again").click()
        expect(page.locator("#details img")).to_be_visible()
        expect(card(page, "20").locator("img")).to_be_visible()


def test_a_record_without_a_picture(page, start, tmp_path):
    collection = Collection.create(tmp_path / "vectors.idx", features=[])
    collection.add_feature("mine", 2)
    for id, vector in (("east", [1, 0]), ("north", [0, 1])):
        collection.add(None, id=id, vectors={"mine": vector}, metadata={"sizes": [38, 40], "new": False})
    page.goto(start(over=collection).url)
    expect(card(page, "east")).to_contain_text("No picture")
    card(page, "east").get_by_role("link").click()
    assert shown(page) == ["north"]
    card(page, "north").get_by_label("Details").click()
    expect(page.locator("#details dd")).to_contain_text(["north", "false", "38, 40"])
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Collage").click()
    expect(page.get_by_text("Nothing to lay out")).to_be_visible()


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

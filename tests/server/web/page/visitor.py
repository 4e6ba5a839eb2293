"""What a visitor does on the page, and what they see there."""

import base64
import re

import pytest

from lookalike_vision.geometry import Box

READY = "#results[aria-busy=false]"
PHONE = {"width": 390, "height": 664}

in_both_browsers = pytest.mark.parametrize("engine", ["chromium", "firefox"])

_SEND = """([kind, name, data, texts]) => {
    const carried = new DataTransfer();
    carried.items.add(new File([Uint8Array.from(atob(data), (one) => one.charCodeAt(0))], name));
    for (const [type, text] of Object.entries(texts)) carried.setData(type, text);
    const event = kind === "drop" ? new DragEvent(kind, { dataTransfer: carried, bubbles: true })
                                  : new ClipboardEvent(kind, { clipboardData: carried, bubbles: true });
    document.activeElement.dispatchEvent(event);
}"""


def shown(page):
    """The ids of the cards or tiles, once the page has settled."""
    page.wait_for_selector(READY)
    return page.locator("#results [data-id]").evaluate_all("all => all.map(one => one.dataset.id)")


def card(page, id):
    return page.locator(f'{READY} [data-id="{id}"]')


def picture_size(image):
    return image.evaluate("async image => (await image.decode(), [image.naturalWidth, image.naturalHeight])")


def enter(page, label, text):
    page.get_by_label(label, exact=True).and_(page.locator(":not([type=radio])")).fill(text)
    page.keyboard.press("Enter")


def region_in(page):
    page.wait_for_url(re.compile("region="))
    return Box(*map(int, re.search(r"region=([^&]*)", page.url)[1].split("%2C")))


def pick(page, path):
    page.locator("#file").set_input_files(path)
    page.wait_for_selector(f'#examples li[title="More like {path.name}"]')


def send(page, kind, path, texts=None):
    """Drop or paste a file, along with texts by their media types."""
    page.evaluate(_SEND, [kind, path.name, base64.b64encode(path.read_bytes()).decode(), texts or {}])


def slow_click(page, target):
    """As a hand clicks: long enough for a reply to arrive between the press and the release."""
    box = target.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] * 0.7, delay=400)


def drag(page, target, start, end):
    """Between two points, in shares of an element's width and height."""
    target.wait_for()
    box = target.bounding_box()
    for (across, down), press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=2)
        press()

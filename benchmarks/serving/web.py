"""How soon the web page's first screen is whole, on a large collection: ``python -m benchmarks.serving.web``.

The records are hard links to the Holidays photos or, with ``--camera``, to the camera JPEGs. Each link of
the first screen is made a file of its own, so that no thumbnail is another's. Every round starts a new
server and a new browser profile. The first run makes the collection.
"""

import argparse
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import print_table, work_folder
from lookalike_indexer.collection import Collection
from lookalike_indexer.records import content_hash
from tests.fixtures.browsers import launch
from tests.fixtures.data import data_folder
from tests.fixtures.servers import serving

PHOTOS = 500
OWN_FILES = 100
ROUNDS = 5


# Resolves, in the page's own time, when each picture on the screen has been decoded and drawn.
_WATCH = """
window.whole = () => new Promise((resolve) => {
  const check = () => {
    const seen = [...document.querySelectorAll("#results[aria-busy=false] .frame")]
      .filter((frame) => frame.getBoundingClientRect().top < innerHeight);
    if (!seen.length || !seen.every((frame) => frame.querySelector("img")?.complete)) {
      return requestAnimationFrame(check);
    }
    requestAnimationFrame(() => resolve([performance.now(), seen.length]));
  };
  check();
});
window.first = whole();
"""
_SEARCH = """async () => {
  const start = performance.now();
  document.querySelector(".card a").click();
  return (await whole())[0] - start;
}"""


def collection_of(photos: list[Path], size: int, folder: Path) -> Path:
    collection = Collection.create(folder / "index")
    if collection.count() < size:
        shutil.rmtree(folder / "files", ignore_errors=True)
        (folder / "files").mkdir()
        described = [collection.describe(photo.read_bytes(), keep_image=False) for photo in photos]
        copies = [shutil.copy(photo, folder / "files") for photo in photos]
        uploads = []
        for number in range(size):
            path, upload = folder / "files" / f"IMG_{number:06}.jpg", described[number % len(photos)]
            picture = upload.change.picture
            if number < OWN_FILES:
                path.write_bytes(data := photos[number % len(photos)].read_bytes() + b"%d" % number)
                picture = picture._replace(content_hash=content_hash(data))
            else:
                path.hardlink_to(copies[number % len(photos)])
            source = replace(upload.change.source, path=bytes(path))
            uploads.append(
                upload._replace(change=replace(upload.change, id=str(path), picture=picture, source=source))
            )
        collection.upsert(uploads)
    collection.merge()
    return collection.folder


@contextmanager
def served(index: Path) -> Iterator[str]:
    with serving("--index", index, "--http", "127.0.0.1:0") as server:
        time.sleep(2)  # It loads its networks just after it starts to answer.
        yield f"http://{server.addresses['http']}/"


def first_screen(page: Page, url: str) -> tuple[float, int]:
    page.goto(url, wait_until="commit")
    return page.evaluate("first")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--camera", action="store_true")
    parser.add_argument("--prepare", action="store_true", help="only make the collection")
    options = parser.parse_args()
    source = "camera" if options.camera else "holidays"
    photos = sorted(data_folder(source).glob("*.[jJ][pP][gG]"))[:PHOTOS]
    index = collection_of(photos, options.size, work_folder() / f"web-{source}-{options.size}")
    if options.prepare:
        return
    rounds = []
    with sync_playwright() as driver, launch(driver, "chromium") as browser:
        for _ in range(ROUNDS):
            with (
                served(index) as url,
                browser.new_context(viewport={"width": 1440, "height": 900}) as profile,
            ):
                profile.add_init_script(_WATCH)
                page = profile.new_page()
                time.sleep(1)  # The new profile's own start is no part of a visit.
                cold, count = first_screen(page, url)
                page.wait_for_load_state("networkidle")
                again, _ = first_screen(page, url)
                page.wait_for_load_state("networkidle")
                rounds.append((cold, again, page.evaluate(_SEARCH)))
    steps = ("First visit", "Second visit", "From a click to its hits")
    print_table(
        f"Milliseconds until the screen is whole: {options.size:,} pictures from {source}, {count} in view",
        ("", "Median", "Slowest"),
        [
            (step, float(statistics.median(times)), float(max(times)))
            for step, times in zip(steps, zip(*rounds, strict=True), strict=True)
        ],
    )


if __name__ == "__main__":
    main()

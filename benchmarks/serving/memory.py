"""Sixteen callers at each call's limits, on a server that is told to keep under 2 GB."""

import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import psutil

import lookalike
from benchmarks.harness import print_table
from lookalike_client import (
    CallError,
    Client,
    CollageOptions,
    CropOptions,
    MaskOptions,
    search_request,
    stored,
    upsert_request,
)
from lookalike_vision.encoding import encode
from tests.fixtures.pictures import picture
from tests.fixtures.servers import serving

CALLERS = 16
DEADLINE = 20
"""Calls that wait for their turn longer than this are given up, which keeps the run short."""
MEGABYTE = 2**20


@cache
def flat(side: int, format: str) -> bytes:
    return encode(np.full((side, side, 3), 90, np.uint8), format)


@cache
def noise(side: int) -> bytes:
    """At 4,700 px, just under the 64 MiB of an upload."""
    return encode(np.random.default_rng(0).integers(0, 255, (side, side, 3), np.uint8), "png")


def crops(side: int, count: int) -> CropOptions:
    return CropOptions(shapes=[{"size": {"width": side, "height": side}}] * count, format="FORMAT_PNG")


def canvas(side: int) -> CollageOptions:
    return CollageOptions(width=side, height=side, format="FORMAT_JPEG")


CUTOUT = MaskOptions(outputs=["OUTPUT_CUTOUT", "OUTPUT_BLUR"])
CALLS: dict[str, Callable[[Client], object]] = {
    "Search by a PNG of 256 MP": lambda client: client.search(flat(16_000, "png")),
    "Search by a PNG of 64 MP": lambda client: client.search(flat(8_000, "png")),
    "Search by 64 MiB": lambda client: client.search(noise(4_700)),
    "Streams of 64 MiB uploads": lambda client: list(
        client.upsert_many(upsert_request(noise(4_700), id="large", discard_image=True) for _ in range(2))
    ),
    "Batch of 100,000 hits of 60 KB": lambda client: client.batch_search(
        [search_request(stored("0"), k=100)] * 1_000
    ),
    "List of records of 60 KB": lambda client: client.list_page(page_size=10_000),
    "400 crops of 1 MB": lambda client: client.crop(noise(600), crops(600, 400)),
    "Crop of 100 MP": lambda client: client.crop(picture(0), crops(10_000, 1)),
    "Crop of 36 MP": lambda client: client.crop(picture(0), crops(6_000, 1)),
    "Mask of 256 MP": lambda client: client.mask(flat(16_000, "jpeg"), CUTOUT),
    "Mask of 20 MP": lambda client: client.mask(flat(4_500, "jpeg"), CUTOUT),
    "Heat map of 36 MP": lambda client: client.saliency(flat(6_000, "jpeg"), format="jpeg", overlay=True),
    "Collage of 100 MP": lambda client: client.collage([picture(0)] * 4, canvas(10_000)),
    "Collage of 25 MP": lambda client: client.collage([flat(6_000, "jpeg")] * 4, canvas(5_000)),
    "Match of 64 MP": lambda client: client.match(flat(8_000, "png")),
}


def resident(server: psutil.Process) -> float:
    """In MB, without mapped files, which the system can take back."""
    counts = server.memory_info()
    return (counts.rss - counts.shared) / MEGABYTE


def under_load(address: str, server: psutil.Process, call: Callable[[Client], object]) -> list[object]:
    done, sizes, waits = threading.Event(), [], []

    def attempt(_: object) -> str:
        with Client(address, timeout=DEADLINE) as client:
            try:
                call(client)
            except CallError as error:
                return error.code.name
        return "OK"

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(resident(server))

    def search() -> None:
        with Client(address) as client:
            while not (waits and done.wait(0.1)):
                start = time.perf_counter()
                client.search(picture(1), k=1)
                waits.append(time.perf_counter() - start)

    with ThreadPoolExecutor(CALLERS + 2) as pool:
        beside = [pool.submit(watch), pool.submit(search)]
        outcomes = Counter(pool.map(attempt, range(CALLERS)))
        done.set()
        for one in beside:
            one.result()
    return [", ".join(f"{count} {name}" for name, count in outcomes.most_common()), max(sizes), max(waits)]


def idle_collections(folder: Path, count: int = 100) -> None:
    with serving("--collections", folder) as served, lookalike.connect(served.address) as db:
        sizes = []
        for number in range(count + 1):
            db.create_collection(name := f"team-{number}")
            with lookalike.connect(served.address, collection=name) as own:
                own.search(lookalike.stored(own.upsert(picture(number))), crop="1:1")
            sizes.append(resident(psutil.Process(served.process.pid)))
    print(f"\n{count} more collections, each made, written to and searched: {sizes[-1] - sizes[0]:.0f} MB.")
    with serving("--collections", folder) as served, lookalike.connect(served.address) as db:
        time.sleep(3)  # It is still loading the networks.
        for name in db.collections():
            lookalike.connect(served.address, collection=name).search(picture(0), crop="1:1")
        total = resident(psutil.Process(served.process.pid))
    print(f"After a restart and a search of each, the whole server takes {total:.0f} MB.")


def main() -> None:
    """Words on the command line choose among the calls."""
    chosen = {
        name: call for name, call in CALLS.items() if any(word in name for word in sys.argv[1:] or [""])
    }
    with tempfile.TemporaryDirectory() as scratch:
        with lookalike.open(index := Path(scratch, "index"), create=True) as db:
            ids, long = [str(number) for number in range(101)], {"text": "lorem ipsum " * 5_000}
            db.upsert_many(ids, pictures=[picture(0)] * len(ids), metadata=[long] * len(ids))
        for side, format in ((16_000, "png"), (8_000, "png")):
            flat(side, format)
        noise(4_700)
        with serving("--index", index, "--memory", "2GB") as served:
            server = psutil.Process(served.process.pid)
            rows = ([name, *under_load(served.address, server, call)] for name, call in chosen.items())
            print_table("Under 2 GB", ["Call", "Outcomes", "Peak MB", "Slowest small search, s"], rows)
        if not sys.argv[1:] or "collections" in sys.argv:
            idle_collections(Path(scratch, "collections"))


if __name__ == "__main__":
    main()

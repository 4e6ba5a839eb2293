"""Sixteen callers at each call's limits, on a server that is told to keep under 2 GB."""

import itertools
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import psutil
import skimage.data

import lookalike
from benchmarks.harness import print_table
from benchmarks.serving.http_client import KEY, Http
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
from lookalike_core.errors import ExhaustedError
from lookalike_vision.encoding import encode
from tests.fixtures.labelled import LENGTH, add_labelled
from tests.fixtures.pictures import picture
from tests.fixtures.servers import Served, serving

CALLERS = 16
DEADLINE = 20
"""Calls that wait for their turn longer than this are given up, which keeps the run short."""
MEGABYTE = 2**20
PART_LENGTH = 768


@cache
def flat(side: int, format: str) -> bytes:
    return encode(np.full((side, side, 3), 90, np.uint8), format)


@cache
def portrait(side: int) -> bytes:
    return encode(cv2.resize(skimage.data.astronaut(), (side, side)), "jpeg")


def unseen(image: bytes) -> bytes:
    """Bytes after a file's end change its hash, so that no cache answers."""
    return image + os.urandom(4)


@cache
def noise(side: int) -> bytes:
    """At 4,700 px, just under the 64 MiB of an upload."""
    return encode(np.random.default_rng(0).integers(0, 255, (side, side, 3), np.uint8), "png")


def crops(side: int, count: int) -> CropOptions:
    return CropOptions(shapes=[{"size": {"width": side, "height": side}}] * count, format="FORMAT_PNG")


def canvas(side: int) -> CollageOptions:
    return CollageOptions(width=side, height=side, format="FORMAT_JPEG")


CUTOUT = MaskOptions(outputs=["OUTPUT_CUTOUT"])
BLUR = MaskOptions(outputs=["OUTPUT_BLUR"], format="FORMAT_JPEG")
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
    "Cut-out of 256 MP": lambda client: client.mask(flat(16_000, "jpeg"), CUTOUT),
    "Cut-out of 24 MP": lambda client: client.mask(unseen(portrait(4_900)), CUTOUT),
    "Blurred background of 16 MP": lambda client: client.mask(unseen(portrait(4_000)), BLUR),
    "Heat map of 36 MP": lambda client: client.saliency(flat(6_000, "jpeg"), format="jpeg", overlay=True),
    "Collage of 100 MP": lambda client: client.collage([picture(0)] * 4, canvas(10_000)),
    "Collage of 25 MP": lambda client: client.collage([flat(6_000, "jpeg")] * 4, canvas(5_000)),
    "Match of 64 MP": lambda client: client.match(flat(8_000, "png")),
}


def other_calls(served: Served, watched: Path) -> dict[str, Callable[[Client], object]]:
    """Those that need another collection, HTTP, or the watched folder."""

    turns = itertools.count()

    def tune(_: Client) -> None:
        with lookalike.connect(served.address, api_key=KEY, collection="labelled", timeout=DEADLINE) as db:
            if next(turns) < 3:  # Tunings take turns, and have no deadline.
                db.tune("kind")
            db.search(lookalike.stored("r0"))

    def parts(_: Client) -> None:
        ids = [f"{threading.get_ident()}-{number}" for number in range(20)]
        vectors = np.random.default_rng(0).standard_normal((len(ids), 256, PART_LENGTH), np.float32)
        with lookalike.connect(served.address, api_key=KEY, collection="labelled", timeout=DEADLINE) as db:
            db.upsert_many(ids, vectors={"pieces": vectors})
            db.search(vectors={"pieces": vectors[0, 0]})

    def upload(_: Client) -> None:
        with closing(Http(served.addresses["http"], "index")) as web:
            try:
                web.upload("upsert", "picture", noise(4_700))
            except (RuntimeError, ConnectionError) as error:  # A refused request is not read to its end.
                if isinstance(error, RuntimeError) and '"code": 8,' not in str(error):
                    raise
                raise ExhaustedError(str(error)) from error

    def beside_watch(client: Client) -> None:
        (watched / f"{threading.get_ident()}.png").write_bytes(unseen(flat(8_000, "png")))
        time.sleep(2)
        client.search(flat(8_000, "png"))

    def with_large_models(_: Client) -> None:
        with lookalike.connect(served.address, api_key=KEY, collection="best", timeout=3 * DEADLINE) as db:
            db.search(image := unseen(portrait(2_500)), describe="a person")
            db.mask(image, of="subject", outputs=["cutout"])

    return {
        "Three tunings on 20,000 records, and searches": tune,
        "Upserts of 20 records with 256 parts": parts,
        "HTTP uploads of 64 MiB": upload,
        "Search by 64 MP while such files are watched": beside_watch,
        "Search at `best` by a sentence and 6 MP, and its cut-out": with_large_models,  # They stay loaded.
    }


def resident(server: psutil.Process) -> float:
    """In MB, with its merges and its watch's workers. Mapped files, which can be taken back, don't count."""
    size = 0
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            size += (counts := process.memory_info()).rss - counts.shared
    return size / MEGABYTE


def under_load(address: str, server: psutil.Process, call: Callable[[Client], object]) -> list[object]:
    done, sizes, waits = threading.Event(), [], []

    def attempt(_: object) -> str:
        with Client(address, api_key=KEY, timeout=DEADLINE) as client:
            try:
                call(client)
            except CallError as error:
                return error.code.name
        return "OK"

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(resident(server))

    def search() -> None:
        with Client(address, api_key=KEY) as client:
            while not (waits and done.wait(0.1)):
                start = time.perf_counter()
                client.search(picture(1), k=1)
                waits.append(time.perf_counter() - start)

    with ThreadPoolExecutor(CALLERS + 2) as pool:
        beside = [pool.submit(watch), pool.submit(search)]
        try:
            outcomes = Counter(pool.map(attempt, range(CALLERS)))
        finally:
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
    with tempfile.TemporaryDirectory() as scratch:
        with lookalike.open(index := Path(scratch, "index"), create=True) as db:
            ids, long = [str(number) for number in range(101)], {"text": "lorem ipsum " * 5_000}
            db.upsert_many(ids, pictures=[picture(0)] * len(ids), metadata=[long] * len(ids))
        for side, format in ((16_000, "png"), (8_000, "png")):
            flat(side, format)
        noise(4_700), portrait(4_900), portrait(4_000), portrait(2_500)
        with lookalike.open(best := Path(scratch, "best"), create=True, quality="best") as db:
            db.upsert(picture(0))
        with lookalike.open(labelled := Path(scratch, "labelled"), create=True, features=[]) as db:
            db.add_feature("mine", LENGTH, required=False, weight=1)
            db.add_feature("pieces", PART_LENGTH, required=False, parts=True)
            add_labelled(db, 20_000, labels=500)
        (watched := Path(scratch, "watched")).mkdir()
        options = "--index", index, "--index", labelled, "--index", best
        options += "--watch", watched, "--http", "127.0.0.1:0"
        with serving(*options, "--memory", "2GB", environment={"LOOKALIKE_WRITE_KEYS": KEY}) as served:
            server, words = psutil.Process(served.process.pid), sys.argv[1:] or [""]
            calls = CALLS | other_calls(served, watched)
            chosen = {name: call for name, call in calls.items() if any(word in name for word in words)}
            rows = ([name, *under_load(served.address, server, call)] for name, call in chosen.items())
            print_table("Under 2 GB", ["Call", "Outcomes", "Peak MB", "Slowest small search, s"], rows)
        if not sys.argv[1:] or "collections" in sys.argv:
            idle_collections(Path(scratch, "collections"))


if __name__ == "__main__":
    main()

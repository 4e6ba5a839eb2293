"""Each feature through each interface, on a small input, a large one and one of ten times the usual size."""

import asyncio
import http.client
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
from google.protobuf.json_format import MessageToJson

from benchmarks.harness import data_folder, print_table, seconds
from benchmarks.servers import LOOKALIKE, Served, serving
from lookalike_client import AsyncClient, Client, CollageOptions, CropOptions, MaskOptions, calls, stored
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_server.service import Service
from lookalike_vision.decoding import preview

ROUNDS = 3
THUMBNAIL = CropOptions(shapes=[{"size": {"width": 320, "height": 180}}], format="FORMAT_JPEG")
SUBJECT = MaskOptions(of="OF_SUBJECT", outputs=["OUTPUT_CUTOUT"])
CUTOUT = MaskOptions(outputs=["OUTPUT_CUTOUT"])


class Case(NamedTuple):
    name: str
    method: str
    """Of the clients."""
    inputs: list
    options: dict
    command: list


def pictures(folder: Path) -> dict[str, Path]:
    portrait = cv2.imread(str(sorted(data_folder("portraits/val/images").glob("eg1800*"))[-1]))
    made = {"0.5 MP": (600, 800), "12 MP": (3000, 4000), "120 MP": (9500, 12600)}
    for name, size in made.items():
        cv2.imwrite(str(folder / f"{name}.jpg"), cv2.resize(portrait, size, interpolation=cv2.INTER_CUBIC))
    return {name: folder / f"{name}.jpg" for name in made}


def cases(folder: Path, ids: list[str]) -> Iterator[Case]:
    out = ["--out", folder / "out"]
    yield Case("Duplicates", "duplicates", [], {}, ["duplicates"])  # Before the uploads, which are copies.
    for size, file in pictures(folder).items():
        yield Case(f"Search by {size}", "search", [file], {}, ["search", file])
        crop = ["crop", file, "--aspect", "320x180", *out]
        yield Case(f"Thumbnail of {size}", "crop", [file, THUMBNAIL], {}, crop)
        yield Case(f"Palette of {size}", "palette", [file], {}, ["palette", file])
        if size != "120 MP":
            yield Case(f"Heat map of {size}", "saliency", [file], {"format": "png"}, ["saliency", file, *out])
            cutout = ["mask", file, "--output", "cutout", *out]
            yield Case(f"Cut-out of {size}", "mask", [file, CUTOUT], {}, cutout)
            subject = ["mask", file, "--of", "subject", "--output", "cutout", *out]
            yield Case(f"Subject of {size}", "mask", [file, SUBJECT], {}, subject)
            yield Case(f"Match of {size}", "match", [file], {}, ["match", file])
        yield Case(f"Upsert of {size}", "upsert", [file], {}, [])
    for k in (10, 100, 1000):
        command = ["search", "--id", ids[0], "-k", k]
        yield Case(f"Search by id, {k:,} hits", "search", [stored(ids[0])], {"k": k}, command)
    colours = ["search", "--color", "navy"]
    yield Case("Search by colour", "search", [], {"colors": ["navy"]}, colours)
    yield Case("Search by keyword", "search", [], {"text": "1002*"}, ["search", "--text", "1002*"])
    for tiles in (10, 100):
        canvas = CollageOptions(width=1600, height=900, format="FORMAT_JPEG")
        command = ["collage", "--size", "1600x900", "--out", folder / "collage.jpg"]
        command += [word for id in ids[:tiles] for word in ("--id", id)]
        yield Case(f"Collage of {tiles}", "collage", [list(map(stored, ids[:tiles])), canvas], {}, command)
    yield Case("Facets", "facets", ["orientation", "width"], {}, ["facets", "orientation", "width"])


def median_ms(work: Callable[[], object], rounds: int = ROUNDS) -> float:
    return 1000 * statistics.median(seconds(work) for _ in range(rounds))


def run_command(*words: object) -> None:
    subprocess.run([*LOOKALIKE, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def time_cases(collection: Collection, served: Served, folder: Path) -> Iterator[list[object]]:
    service, loop, serial = Service(collection), asyncio.new_event_loop(), count()
    service.warm_up()

    async def connect() -> AsyncClient:
        return AsyncClient(served.address)

    client, aio = Client(served.address), loop.run_until_complete(connect())

    async def awaited(reply):
        return [item async for item in reply] if hasattr(reply, "__aiter__") else await reply

    def whole(reply):
        return list(reply) if isinstance(reply, Iterator) else reply

    def in_process(case: Case, inputs: list) -> None:
        call = getattr(calls, case.method)(*inputs, **case.options)
        whole(service.method(call.method)(call.request))

    def by_client(case: Case, inputs: list) -> None:
        whole(getattr(client, case.method)(*inputs, **case.options))

    def by_asyncio(case: Case, inputs: list) -> None:
        loop.run_until_complete(awaited(getattr(aio, case.method)(*inputs, **case.options)))

    def by_http(case: Case, inputs: list) -> None:
        call = getattr(calls, case.method)(*inputs, **case.options)
        web = http.client.HTTPConnection(served.addresses["http"])
        body = MessageToJson(call.request, indent=None)
        web.request("POST", f"/api/{call.method}", body, {"content-type": "application/json"})
        reply = web.getresponse()
        assert reply.read() and reply.status == 200

    def unseen(inputs: list) -> list:
        """Bytes after a JPEG's end change its hash, so that no cache answers."""
        return [one.read_bytes() + b"%d" % next(serial) if isinstance(one, Path) else one for one in inputs]

    ids = [record.id for record in collection.page().records]
    for case in cases(folder, ids):
        row: list[object] = [case.name]
        for way in (in_process, by_client, by_asyncio, by_http):
            offered = case.command or way is not by_http
            row.append(median_ms(lambda w=way, c=case: w(c, unseen(c.inputs))) if offered else "")
        local = [*case.command, "--index", collection.folder]
        yield [*row, median_ms(lambda words=local: run_command(*words), 1) if case.command else ""]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        collection = Collection.create(folder / "index")
        photos = [data_folder("holidays"), data_folder("crops/images")]
        collection.index(*photos, options=BuildOptions(id_from="stem"))
        query = shutil.copy(data_folder("camera/pixel6pro_01.jpg"), folder)
        with serving("--index", collection.folder, "--http", "127.0.0.1:0") as served:
            time.sleep(2)  # It is still loading the networks.
            commands = {
                "`python -c pass`": lambda: subprocess.run([sys.executable, "-c", "pass"]),
                "`lookalike --help`": lambda: run_command("--help"),
                "Search by a camera JPEG, `--index`": lambda: run_command(
                    "search", query, "--index", folder / "index"
                ),
                "The same, `--server`": lambda: run_command("search", query, "--server", served.address),
            }
            print_table("Commands", ["", "ms"], [(name, median_ms(run, 5)) for name, run in commands.items()])
            header = ["", "Library", "Client", "asyncio", "HTTP", "Command"]
            rows = time_cases(collection, served, folder)
            print_table(f"Milliseconds, with {collection.count():,} pictures", header, rows)
        floors = [(name, median_ms(lambda f=file: preview(f))) for name, file in pictures(folder).items()]
        print_table("Reduced decoding alone", ["", "ms"], floors)


if __name__ == "__main__":
    main()

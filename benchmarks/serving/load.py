"""A search through gRPC, alone and under load: ``python -m benchmarks.serving.load [SIZE or INDEX]``."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path

import psutil

import lookalike
from benchmarks.building.jpegs import small_jpegs
from benchmarks.harness import milliseconds_each, print_table, work_folder
from lookalike_client import AsyncClient, Client, search_request, stored
from lookalike_indexer.collection import Collection
from tests.fixtures import growth
from tests.fixtures.growth import some_ids
from tests.fixtures.servers import Served, serving

BATCH = 50
SECONDS = 2.0

Ask = Callable[[AsyncClient, int], Awaitable[object]]


def alone(db: lookalike.Database, client: Client, ids: list[str]) -> None:
    calls = {
        "An empty call, `Count`": lambda id: client.count(),
        "By id, in process": lambda id: db.search(lookalike.stored(id)),
        "By id": lambda id: client.search(stored(id)),
        "With ten crops and a collage": lambda id: client.search(
            stored(id), crop=["1:1"], collage=(1600, 900)
        ),
    }
    took = milliseconds_each(calls, ids[:200], rounds=3)
    batches = [[search_request(stored(id)) for id in ids[at : at + BATCH]] for at in range(0, 200, BATCH)]
    took[f"Each of a batch of {BATCH}"] = milliseconds_each({"": client.batch_search}, batches)[""] / BATCH
    print_table("One caller", ["Call", "ms"], took.items())


async def load(served: Served, ask: Ask, callers: int) -> tuple[float, float]:
    """Calls a second, and the server's processor time for each in ms. A caller asks again once answered."""
    server, answered = psutil.Process(served.process.pid), count()

    async def keep_asking(client: AsyncClient) -> None:
        while time.perf_counter() < start + SECONDS:
            await ask(client, next(_serial))
            next(answered)

    async with AsyncClient(served.address) as client:
        await asyncio.gather(*(ask(client, next(_serial)) for _ in range(callers)))
        start, before = time.perf_counter(), sum(server.cpu_times()[:2])
        await asyncio.gather(*(keep_asking(client) for _ in range(callers)))
        calls = next(answered)
        return calls / (time.perf_counter() - start), 1000 * (sum(server.cpu_times()[:2]) - before) / calls


_serial = count()


def under_load(served: Served, ids: list[str]) -> None:
    jpegs = small_jpegs()

    def unseen(number: int) -> bytes:
        """Bytes after a JPEG's end change its hash, so that no cache answers."""
        return jpegs[number % len(jpegs)] + b"%d" % number

    asks: dict[str, Ask] = {
        "By id": lambda client, n: client.search(stored(ids[n % len(ids)])),
        "With crops and a collage": lambda client, n: client.search(
            stored(ids[n % len(ids)]), crop=["1:1"], collage=(1600, 900)
        ),
        "By a 640 x 480 JPEG": lambda client, n: client.search(unseen(n)),
        "A mask of one": lambda client, n: client.mask(unseen(n)),
    }
    rows = []
    for name, ask in asks.items():
        (few, cost), (many, shared) = (asyncio.run(load(served, ask, callers)) for callers in (1, 16))
        rows.append([name, few, many, cost, shared, shared / cost])
    header = ["Call", "A second, one caller", "Sixteen", "Processor ms, one caller", "Sixteen", "Ratio"]
    print_table("Under load", header, rows)


def main() -> None:
    asked = sys.argv[1] if sys.argv[1:] else "100000"
    folder = growth.grown(work_folder(), int(asked)).folder if asked.isdecimal() else Path(asked)
    db = lookalike.open(folder)
    ids, start = some_ids(Collection(folder), 2_000), time.perf_counter()
    with serving("--index", folder) as served, Client(served.address) as client:
        client.search(stored(ids[0]))
        print(
            f"With {db.count():,} pictures, the first answer came after {time.perf_counter() - start:.2f} s."
        )
        time.sleep(2)  # It is still loading the networks.
        alone(db, client, ids)
        under_load(served, ids)


if __name__ == "__main__":
    main()

"""What gRPC adds, and how it bears load: ``python -m benchmarks.serving [SIZE]``."""

import asyncio
import re
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import growth
from benchmarks.builds import small_jpegs
from benchmarks.harness import milliseconds_each, print_table, work_folder
from benchmarks.servers import serving
from lookalike_client import AsyncClient, Client, search_request, stored
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_vision.decoding import preview

BATCH = 50


def some_ids(collection: Collection, count: int) -> list[str]:
    with collection.store.read() as reader:
        rows = np.random.default_rng(0).choice(reader.rows(), count, replace=False).tolist()
        return [record.id for _, record in reader.records_of(rows)]


def costs(collection: Collection, client: Client, ids: list[str]) -> None:
    jpegs, models = small_jpegs()[:50], collection.models
    pixels = [preview(jpeg).pixels for jpeg in jpegs]
    vectors = [Example(vectors=_vectors(collection, jpeg)) for jpeg in jpegs]
    took = milliseconds_each(
        {
            "empty": lambda id: client.count(),
            "library": lambda id: collection.search(Example(id=id)),
            "id": lambda id: client.search(stored(id)),
            "enriched": lambda id: client.search(stored(id), crop=["1:1"], collage=(1600, 900)),
        },
        ids,
    )
    took |= milliseconds_each(
        {
            "decode": lambda place: preview(jpegs[place]),
            "network": lambda place: models.see(pixels[place]),
            "search": lambda place: collection.search(vectors[place]),
            "jpeg": lambda place: client.search(jpegs[place]),
        },
        range(len(jpegs)),
    )
    batches = [ids[start : start + BATCH] for start in range(0, len(ids), BATCH)]
    each = milliseconds_each(
        {
            "apart": lambda batch: [client.search(stored(id)) for id in batch],
            "batch": lambda batch: client.batch_search(search_request(stored(id)) for id in batch),
        },
        batches,
    )
    parts = sum(took[name] for name in ("empty", "decode", "network", "search"))
    rows = [
        ("By id", took["id"], "empty call + library", took["empty"] + took["library"]),
        ("With ten crops and a collage", took["enriched"], "by id", took["id"]),
        ("By a 640 x 480 JPEG", took["jpeg"], "empty call + decode + network + search", parts),
        (f"Each of a batch of {BATCH}", each["batch"] / BATCH, "separate calls", each["apart"] / BATCH),
    ]
    print_table(
        "Through gRPC", ["Search", "ms", "Beside", "ms", "Ratio"], [(*row, row[1] / row[3]) for row in rows]
    )
    print("\nParts, ms: " + ", ".join(f"{name} {one:.2f}" for name, one in took.items()))


def _vectors(collection: Collection, jpeg: bytes) -> dict[str, np.ndarray]:
    ranking, columns = Ranking.of(collection.settings), collection.describe(jpeg).columns
    return {name: ranking.unpack(name, [columns[name]])[0] for name in ranking.features}


async def load(address: str, ids: list[str], clients: int, duration: float = 4.0) -> list[float]:
    """Each client asks again as soon as it is answered."""
    taken: list[float] = []
    end = time.perf_counter() + duration

    async def ask() -> None:
        async with AsyncClient(address) as client:
            while (start := time.perf_counter()) < end:
                await client.search(stored(ids[len(taken) % len(ids)]))
                taken.append(1000 * (time.perf_counter() - start))

    await asyncio.gather(*(ask() for _ in range(clients)))
    median, slow = np.percentile(taken, [50, 99])
    return [len(taken) / duration, median, slow, slow / median]


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    collection = growth.grown(work_folder(), size)
    ids, start = some_ids(collection, 300), time.perf_counter()
    with serving("--index", collection.folder) as served, Client(address := served.address) as client:
        client.search(stored(ids[0]))
        print(f"With {size:,} pictures, the first answer came after {time.perf_counter() - start:.2f} s.")
        time.sleep(3)  # It is still loading the networks.
        costs(collection, client, ids)
        rows = [(clients, *asyncio.run(load(address, ids, clients))) for clients in (1, 16)]
        print_table("Under load", ["Clients", "Searches a second", "p50, ms", "p99, ms", "p99 / p50"], rows)
        for name in collection.settings.features:
            client.search(stored(ids[0]), weights={name: 1})
        own = int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{served.process.pid}/status").read_text())[1])
        print(f"\nAnonymous memory, with every index open: {own * 1024 / size:,.0f} bytes a picture.")


if __name__ == "__main__":
    main()

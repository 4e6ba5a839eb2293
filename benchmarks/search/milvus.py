"""Publishing and searching on Milvus Lite: ``python -m benchmarks.search.milvus [SIZE [INDEX_TYPE]]``."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lookalike
from benchmarks.harness import print_table, seconds, work_folder
from lookalike_indexer.milvus import head
from lookalike_indexer.milvus.address import Address
from lookalike_indexer.milvus.connection import Connection
from lookalike_indexer.milvus.entities import Packed, entities_of
from lookalike_indexer.milvus.view import OUTPUTS, decoded
from lookalike_indexer.opening import open_backend
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import Server
from lookalike_server.service import Service
from tests.fixtures import growth, truth
from tests.fixtures.milvus_lite import MilvusLite

SEARCHES = {
    "Default": (100, {}),
    "`content=1,salient=1,color=1`": (20, {"by": {"content": 1, "salient": 1, "color": 1}}),
    **{f"`{name}`": (20, {"by": {name: 1}}) for name in ("content", "color", "salient", "histogram")},
    **{f"Default, where `group < {count}`": (1, {"where": f"group < {count}"}) for count in (5_000, 100)},
}
"""How many queries each gets, and its options. Lite evaluates a filter in Python, row by row, for seconds."""


def processor_seconds(call: Callable[[], object]) -> float:
    """Of this process, and so without Milvus's own work."""
    start = time.process_time()
    call()
    return time.process_time() - start


def publishing(local: lookalike.Database, address: str, index_type: str | None) -> None:
    count, start = local.count(), time.perf_counter()
    own = processor_seconds(lambda: local.publish(address, index_type=index_type))
    first, again = time.perf_counter() - start, seconds(lambda: local.publish(address))
    header = ["Records", "A second", "A second of the publisher's processor time", "A second run, s"]
    print_table("Publishing", header, [(f"{count:,}", count / first, count / own, again)])


def sizes(folder: Path, address: str) -> None:
    connection = Connection(Address.parse(address), "Strong")
    _, manifest = head.read_manifest(connection, head.LIVE)
    page = next(connection.scan(manifest.collection, "", OUTPUTS, 0, 1_000))
    sample = entities_of([Packed.of(*one) for one in decoded(page)], manifest.settings, ())
    payload = statistics.fmean(sum(map(len, one["payload"])) for one in sample)
    scalars = statistics.fmean(
        8 * (4 + len(one["tokens"])) + len(json.dumps(one["bounds"])) for one in sample
    )
    dimensions = sum(space.dimensions for space in manifest.spaces)
    header = [
        "Payload",
        "Keys and filter fields",
        "Vectors as sent",
        "Vectors in the index",
        "The writer's LMDB",
    ]
    lmdb = (folder / "records.lmdb").stat().st_size / manifest.records
    print_table("Bytes a record", header, [(payload, scalars, 4.0 * dimensions, 1.0 * dimensions, lmdb)])


def quality(local: lookalike.Database, served: lookalike.Database, queries: list[truth.Vectors]) -> None:
    rows = []
    for name, (count, options) in SEARCHES.items():
        found, nearest, same = [], [], []
        for query in truth.only(queries[:count], options.get("by")):
            ours, exact = (
                {
                    hit.id: hit.crops[0].box
                    for hit in db.search(vectors=query, crop="1:1", exact=db is local, **options).hits
                }
                for db in (served, local)
            )
            found.append(ours)
            nearest.append(exact)
            same += [box == exact[id] for id, box in ours.items() if id in exact]
        rows.append((name, count, truth.recall(found, nearest), statistics.mean(same) * 1.0))
    print_table("Against the folder's exact scan", ["Search", "Queries", "Recall", "Identical crops"], rows)


def overhead(served: lookalike.Database, queries: list[truth.Vectors]) -> None:
    vectors, ids = (
        truth.only(queries[:30], None),
        [one.id for one, _ in zip(served.records(), range(30), strict=False)],
    )
    calls = {
        "By vectors": lambda place: served.search(vectors=vectors[place]),
        "By id": lambda place: served.search(lookalike.stored(ids[place])),
        "By vectors, with ten crops": lambda place: served.search(vectors=vectors[place], crop="1:1"),
    }
    rows = []
    for name, call in calls.items():
        searches = [partial(call, place) for place in range(len(ids))]
        rows.append(
            (
                name,
                *(1000 * statistics.median(map(clock, searches)) for clock in (seconds, processor_seconds)),
            )
        )
    print_table("Median ms through gRPC", ["Search", "In all", "Processor time outside Milvus"], rows)


def main() -> None:
    work = work_folder()
    folder = growth.grown(work, int(sys.argv[1]) if sys.argv[1:] else 100_000).folder
    queries = truth.query_vectors(work, 100)
    with (
        tempfile.TemporaryDirectory(dir=work) as data,
        MilvusLite(Path(data)) as lite,
        lookalike.open(folder) as local,
    ):
        publishing(local, address := f"milvus://{lite.server}/bench", sys.argv[2] if sys.argv[2:] else None)
        sizes(folder, address)
        with (
            Server(Gate(Service(open_backend(address, folder / "models"))), "127.0.0.1:0") as server,
            lookalike.connect(server.address, timeout=600) as served,
        ):
            quality(local, served, queries)
            overhead(served, queries)


if __name__ == "__main__":
    main()

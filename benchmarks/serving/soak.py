"""Ten minutes of 16 clients on loopback: searches, enrichment, writes, imports and bad input, all checked.

The writes come by gRPC, by HTTP and through a watched folder. Some have parts, and some meet a tuning.
It needs no data. It ends with status 1 after an unexpected error, a wrong result or growing memory.
"""

import argparse
import itertools
import random
import statistics
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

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
from lookalike_indexer.collection import Collection
from lookalike_vision.decoding import measure
from tests.fixtures.labelled import LENGTH, add_labelled, labelled_vectors
from tests.fixtures.pictures import HEIGHT, WIDTH, picture
from tests.fixtures.servers import Served, serving
from tests.fixtures.vectors import vector, write_vectors

CLIENTS = 16
STORED = 1_200
"""Enough for a FAISS index, which the writes make the server renew."""
OWN_IDS = 8
IMPORTED_ROWS = 20
WARM_UP_MASKS = 100
"""A few of these leave the portrait network in doubt, so that the server loads DINOv2, which takes 60 MB."""
FORMAT_1 = Path(__file__).parents[2] / "tests/formats/format-1.tar.xz"
MOST_GROWTH = 0.05
"""Of the server's memory, from the second fifth of the run to the last."""


class Caller:
    """One client. It alone writes its own ids, so it knows what the server must say about them."""

    def __init__(self, client: Client, number: int, served: Served, folder: Path) -> None:
        self.client, self.number = client, number
        self.address, self.http, self.folder = served.address, served.addresses["http"], folder
        self.others: set[str] = set()
        """The ids that it has imported, given parts or put into the watched folder."""
        self.random = random.Random(number)
        self.own: dict[str, int] = {}
        self._new_seeds = itertools.count(STORED + number, CLIENTS)

    def search(self) -> None:
        hits = self.client.search(picture(seed := self._stored())).hits
        distances = [hit.distance for hit in hits]
        assert (hits[0].id, distances[0], len({hit.id for hit in hits})) == (str(seed), 0, 10)
        assert distances == sorted(distances)

    def filtered_search(self) -> None:
        seed, shelf = self._stored(), self.random.randrange(10)
        hits = self.client.search(stored(str(seed)), where=f"shelf = {shelf}").hits
        assert len(hits) == 10 and all(int(hit.id) % 10 == shelf and hit.id != str(seed) for hit in hits)

    def batch(self) -> None:
        seeds = [self._stored() for _ in range(4)]
        results = self.client.batch_search(search_request(picture(seed), k=1) for seed in seeds).results
        assert [int(result.response.hits[0].id) for result in results] == seeds

    def crops(self) -> None:
        options = CropOptions(shapes=[{"size": {"width": 32, "height": 32}}], format="FORMAT_JPEG")
        replies = self.client.search_stream(picture(self._stored()), k=3, crop=options, where="shelf >= 0")
        crops = [(crop.box.width, measure(crop.image.data)) for one in replies for crop in one.hit.crops]
        assert crops == [(HEIGHT, (32, 32))] * 3

    def mask(self) -> None:
        options = MaskOptions(outputs=["OUTPUT_ALPHA"])
        [alpha] = self.client.mask(stored(str(self._stored())), options).images
        assert measure(alpha.data) == (WIDTH, HEIGHT)

    def collage(self) -> None:
        ids = [str(self._stored()) for _ in range(4)]
        made = self.client.collage(
            map(stored, ids), CollageOptions(width=160, height=120, format="FORMAT_PNG")
        )
        assert ([tile.id for tile in made.tiles], measure(made.image.data)) == (ids, (160, 120))

    def upsert(self) -> None:
        id, seed = self._own_id(), next(self._new_seeds)
        request = upsert_request(picture(seed), id=id, metadata={"owner": self.number})
        if seed // CLIENTS % 2:
            [reply] = self.client.upsert_many([request])
        else:
            reply = self.client.upsert(request.image, id=id, metadata={"owner": self.number})
        assert (reply.created, reply.HasField("error")) == (id not in self.own, False)
        self.own[id] = seed
        [hit] = self.client.search(request.image, k=1).hits
        assert (hit.id, hit.distance) == (id, 0)

    def delete(self) -> None:
        seed = self.own.pop(id := self._own_id(), None)
        assert self.client.delete(id).deleted == (seed is not None)
        assert id not in [hit.id for hit in self.client.search(picture(seed or 0)).hits]

    def bulk_import(self) -> None:
        """Straight into the folder that is being served."""
        seeds = {f"row-{self.number}-{row}": next(self._new_seeds) for row in range(IMPORTED_ROWS)}
        write_vectors(file := self.folder / f"{self.number}.parquet", seeds)
        assert not Collection.import_parquet(self.folder / "index", file, lambda rows: None).failed
        self.others.update(seeds)
        id, seed = self.random.choice(list(seeds.items()))
        assert self.client.search({"own": vector(seed)}, k=1).hits[0].id == id

    def http_write(self) -> None:
        with closing(Http(self.http, "index")) as web:
            id, seed = self._own_id(), next(self._new_seeds)
            if id in self.own and seed // CLIENTS % 2:
                assert web.delete(id)["result"] == 1
                del self.own[id]
                return
            web.upsert(image := picture(seed), id=id, metadata={"owner": self.number})
            self.own[id] = seed
            assert [hit["id"] for hit in web.search(image, k=1)["hits"]] == [id]

    def parts(self) -> None:
        """Replace a record's three vectors, and find it by the last."""
        id, vectors = f"parts-{self._own_id()}", [vector(next(self._new_seeds)) for _ in range(3)]
        with lookalike.connect(self.address, api_key=KEY) as db:
            db.upsert(id=id, vectors={"pieces": np.array(vectors)})
            self.others.add(id)
            assert db.search(vectors={"pieces": vectors[-1]}, k=1).hits[0].id == id

    def watched_file(self) -> None:
        """Add or edit a file, and wait until a search finds it."""
        id, image = f"file-{self._own_id()}", picture(next(self._new_seeds))
        (self.folder / "watched" / f"{id}.jpg").write_bytes(image)
        self.others.add(id)
        end = time.monotonic() + 60
        while [hit.id for hit in self.client.search(image, max_distance=0).hits] != [id]:
            assert time.monotonic() < end, "the watch missed a file"
            time.sleep(0.5)

    def tuned_index(self) -> None:
        """The first caller tunes and undoes, while all write and search."""
        id, kind = self._own_id(), self.number % 12
        [own] = labelled_vectors([kind], next(self._new_seeds))
        with lookalike.connect(self.address, api_key=KEY, collection="labelled") as db:
            if self.number == 0:
                assert db.tune("kind").changed or db.tune(undo=True).changed
            db.upsert(id=id, vectors={"mine": own}, metadata={"kind": kind})
            assert db.search(vectors={"mine": own}, k=1).hits[0].id == id

    def own_collection(self) -> None:
        """Create one, write to it, search it and drop it."""
        self.client.create_collection(name := f"scratch-{self.number}", features=["color"])
        with Client(self.address, api_key=KEY, collection=name) as own:
            own.upsert(image := picture(self._stored()), id="only")
            assert [hit.id for hit in own.search(image).hits] == ["only"]
        self.client.drop_collection(name)
        assert name not in [one.name for one in self.client.list_collections().collections]

    def migrated_index(self) -> None:
        """Write to an index of format 1, which the server migrated as it started."""
        id, image = f"own-{self.number}", picture(next(self._new_seeds))
        with Client(self.address, api_key=KEY, collection="migrated") as old:
            old.upsert(image, id=id)
            assert [old.search(one, k=1).hits[0].id for one in (image, picture(20))] == [id, "20"]

    def listing(self) -> None:
        assert {record.id for record in self.client.records(where=f"owner = {self.number}")} == set(self.own)

    def bad_input(self) -> None:
        calls = [
            ("INVALID_ARGUMENT", lambda: self.client.search(self.random.randbytes(2_000))),
            ("INVALID_ARGUMENT", lambda: self.client.upsert(picture(0)[:700], id=self._own_id())),
            ("INVALID_ARGUMENT", lambda: self.client.search(picture(0), k=10**6)),
            ("INVALID_ARGUMENT", lambda: self.client.count(where="(" * 100)),
            ("INVALID_ARGUMENT", lambda: self.client.collage([picture(0)], (10**5, 10**5))),
            ("NOT_FOUND", lambda: self.client.mask(stored("nobody"))),
        ]
        expected, call = self.random.choice(calls)
        try:
            call()
        except CallError as error:
            assert error.code.name == expected, error
        else:
            raise AssertionError("bad input was accepted")

    def _stored(self) -> int:
        return self.random.randrange(STORED)

    def _own_id(self) -> str:
        return f"own-{self.number}-{self.random.randrange(OWN_IDS)}"


MIX = {
    Caller.search: 30,
    Caller.filtered_search: 15,
    Caller.batch: 3,
    Caller.crops: 8,
    Caller.mask: 3,
    Caller.collage: 3,
    Caller.upsert: 12,
    Caller.delete: 5,
    Caller.bulk_import: 0.5,
    Caller.http_write: 6,
    Caller.parts: 3,
    Caller.watched_file: 1,
    Caller.tuned_index: 5,
    Caller.own_collection: 0.5,
    Caller.migrated_index: 2,
    Caller.listing: 6,
    Caller.bad_input: 15,
}


def soak(folder: Path, seconds: float, rate: float) -> list[str]:
    """Print the figures, and return what went wrong."""
    collection = Collection.create(folder / "index")
    collection.upsert(
        [
            collection.describe(picture(seed), id=str(seed), metadata={"shelf": seed % 10})
            for seed in range(STORED)
        ]
    )
    collection.add_feature("own", len(vector(0)), required=False)
    collection.add_feature("pieces", len(vector(0)), required=False, parts=True)
    collection.merge()
    (folder / "watched").mkdir()
    with lookalike.open(folder / "labelled", create=True, features=[]) as db:
        db.add_feature("mine", LENGTH)
        add_labelled(db, 240)
    with tarfile.open(FORMAT_1) as archive:
        archive.extractall(folder / "old", filter="data")
    times: defaultdict[str, list[float]] = defaultdict(list)
    problems: list[str] = []

    def work(number: int) -> int:
        with Client(served.address, api_key=KEY) as client:
            caller = Caller(client, number, served, folder)
            while (start := time.monotonic()) < end:
                [step] = caller.random.choices(list(MIX), list(MIX.values()))
                try:
                    step(caller)
                except Exception as error:
                    problems.append(f"{step.__name__}: {error!r}")
                times[step.__name__].append(1000 * (time.monotonic() - start))
                time.sleep(max(0, start + caller.random.expovariate(rate / CLIENTS) - time.monotonic()))
        return len(caller.own) + len(caller.others)

    indexes = "--index", collection.folder, "--index", f"migrated={folder / 'old/index'}"
    indexes += "--index", folder / "labelled", "--collections", folder / "collections"
    watch = "--watch", folder / "watched", "--id-from", "stem"
    ports, key = ("--metrics", "127.0.0.1:0", "--http", "127.0.0.1:0"), {"LOOKALIKE_WRITE_KEYS": KEY}
    with serving(*indexes, *watch, *ports, log=folder / "log", environment=key) as served:
        with ThreadPoolExecutor(CLIENTS) as clients:
            with Client(served.address, api_key=KEY) as client:
                list(clients.map(client.mask, map(picture, range(WARM_UP_MASKS))))
            end, samples, merges = time.monotonic() + seconds, [], set()
            own_counts = clients.map(work, range(CLIENTS))
            for left in range(49, -1, -1):
                time.sleep(max(0, end - left * seconds / 50 - time.monotonic()))
                samples.append(served.metrics())
                with collection.store.read() as reader:
                    merges.add(reader.indexes and reader.indexes.next_row)
        served.process.terminate()
        if status := served.process.wait(60):
            problems.append(f"the server ended with status {status}")

    if collection.count() != STORED + sum(own_counts):
        problems.append("the number of records is not what the clients were told")
    for index in (collection, Collection(folder / "old/index"), Collection(folder / "labelled")):
        problems += index.verify()
    problems += [line for line in (folder / "log").read_text().splitlines() if '"level": "INFO"' not in line]
    fifths = {
        name: [
            statistics.median(one[name,] for one in samples[at : at + 10]) / unit for at in range(0, 50, 10)
        ]
        for name, unit in (("process_resident_memory_bytes", 2**20), ("process_open_fds", 1))
    }
    memory = fifths["process_resident_memory_bytes"]
    if memory[-1] > (1 + MOST_GROWTH) * memory[1]:
        problems.append(f"memory grew from {memory[1]:.0f} to {memory[-1]:.0f} MiB")
    print_table(
        f"{sum(map(len, times.values())):,} steps, {len(merges) - 1} merges, {len(problems)} problems",
        ["Step", "Count", "Median ms", "99th percentile ms"],
        ([name, len(taken), *np.percentile(taken, (50, 99))] for name, taken in sorted(times.items())),
    )
    print_table(
        "The server's median in each fifth of the run",
        ["", *"12345"],
        (
            [name, *medians]
            for name, medians in zip(("Resident MiB", "Open files"), fifths.values(), strict=True)
        ),
    )
    return problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=32, help="steps a second, of all clients together")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = soak(Path(scratch), arguments.seconds, arguments.rate)
    sys.exit("\n".join(found[:50]) or 0)

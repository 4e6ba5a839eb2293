"""What a search costs through HTTP, beside the same through gRPC: ``python -m benchmarks.serving.http_api``.

One server answers both, and has a key, so each hit's thumbnail URL is signed. A time runs from the caller's
own values to a parsed reply. gRPC is called through ``lookalike.connect``, which converts a hit's metadata
only when it is read, and nothing is read. HTTP is called through ``http.client`` and msgspec.
"""

import http.client
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

import lookalike
from benchmarks.harness import milliseconds_each, print_table, work_folder
from lookalike import stored
from tests.fixtures.data import data_folder
from tests.fixtures.servers import serving

KEY = "a-key-for-the-benchmark"
VECTORS, LENGTH = 20_000, 384
SECONDS_EACH = 0.15
ROUNDS = 7


class Case(NamedTuple):
    name: str
    collection: str
    through_grpc: Callable[[lookalike.Database], object]
    through_http: Callable[["Http"], object]


class Http:
    def __init__(self, connection: http.client.HTTPConnection, collection: str) -> None:
        self._connection, self._collection = connection, collection

    def call(self, name: str, **fields: object) -> object:
        return self._post(name, msgspec.json.encode(fields, enc_hook=np.ndarray.tolist), "application/json")

    def upload(self, name: str, field: str, file: bytes) -> object:
        head = f'--boundary-of-a-part\r\nContent-Disposition: form-data; name="{field}"; filename="a"\r\n\r\n'
        body = b"".join((head.encode(), file, b"\r\n--boundary-of-a-part--\r\n"))
        return self._post(name, body, "multipart/form-data; boundary=boundary-of-a-part")

    def _post(self, name: str, body: bytes, kind: str) -> object:
        headers = {"content-type": kind, "authorization": f"Bearer {KEY}"}
        self._connection.request("POST", f"/v1/{name}?collection={self._collection}", body, headers)
        reply = self._connection.getresponse()
        if reply.status != 200:
            raise RuntimeError(reply.read())
        return msgspec.json.decode(reply.read())


def collections(folder: Path) -> None:
    """Photos under their paths, and vectors with a shop's fields. They are made once."""
    if not (folder / "photos").exists():
        with lookalike.open(folder / "photos", create=True) as db:
            db.index(data_folder("holidays"), data_folder("objects"))
    if not (folder / "vectors").exists():
        random = np.random.default_rng(0)
        vectors = (random.normal(size=(VECTORS, 24)) @ random.normal(size=(24, LENGTH))).astype(np.float32)
        fields = [{"price": n % 997 / 4, "brand": f"brand {n % 50}", "shelf": n % 10} for n in range(VECTORS)]
        with lookalike.open(folder / "vectors", create=True, features=[]) as db:
            db.add_feature("mine", LENGTH, weight=1)
            db.upsert_many([f"sku-{n}" for n in range(VECTORS)], vectors={"mine": vectors}, metadata=fields)


def cases(folder: Path) -> Iterator[Case]:
    with lookalike.open(folder / "photos") as photos, lookalike.open(folder / "vectors") as own:
        ids = [record.id for record in islice(photos.records(), 100)]
        vectors = [{"mine": np.float32(own.vectors(f"sku-{n}")["mine"])} for n in range(100)]
    for k in (10, 1_000):
        yield Case(
            f"By id, {k:,} hits",
            "photos",
            lambda db, k=k: db.search(stored(ids[0]), k=k),
            lambda web, k=k: web.call("search", examples=[{"id": ids[0]}], k=k),
        )
        yield Case(
            f"By a vector, {k:,} hits",
            "vectors",
            lambda db, k=k: db.search(vectors=vectors[0], k=k),
            lambda web, k=k: web.call("search", vectors=vectors[0], k=k),
        )
    yield Case(
        "By id, 100 hits with crops",
        "photos",
        lambda db: db.search(stored(ids[0]), k=100, crop="1:1"),
        lambda web: web.call("search", examples=[{"id": ids[0]}], k=100, crop="1:1"),
    )
    yield Case(
        "A batch of 100 ids",
        "photos",
        lambda db: db.search_many([stored(id) for id in ids]),
        lambda web: web.call("search_many", examples=[{"id": id} for id in ids]),
    )
    yield Case(
        "A batch of 100 vectors",
        "vectors",
        lambda db: db.search_many(vectors),
        lambda web: web.call("search_many", examples=[{"vectors": one} for one in vectors]),
    )
    for name, path in (
        ("a small photo", Path(ids[0])),
        ("a camera's photo", min(data_folder("camera").glob("*.[jJ][pP][gG]"))),
    ):
        file = path.read_bytes()

        def unseen(file: bytes = file) -> bytes:
            """Bytes after a JPEG's end change its hash, so that no cache answers."""
            return file + b"%d" % time.monotonic_ns()

        yield Case(
            f"By {name} of {len(file) / 1e6:.2g} MB",
            "photos",
            lambda db, unseen=unseen: db.search(unseen()),
            lambda web, unseen=unseen: web.upload("search", "examples", unseen()),
        )


def compare(case: Case, addresses: dict[str, str]) -> list[object]:
    with (
        lookalike.connect(addresses["address"], collection=case.collection, api_key=KEY) as db,
        closing(http.client.HTTPConnection(addresses["http"])) as connection,
    ):
        calls = {
            "gRPC": partial(case.through_grpc, db),
            "HTTP": partial(case.through_http, Http(connection, case.collection)),
        }
        rivals = {name: lambda _, call=call: call() for name, call in calls.items()}
        once = milliseconds_each(rivals, range(1), rounds=3)["gRPC"]
        times = milliseconds_each(rivals, range(max(1, round(1000 * SECONDS_EACH / once))), ROUNDS)
    return [case.name, times["gRPC"], times["HTTP"], f"{times['HTTP'] / times['gRPC']:.2f}"]


def main() -> None:
    (folder := work_folder() / "http").mkdir(exist_ok=True)
    collections(folder)
    with tempfile.TemporaryDirectory() as scratch:
        (keys := Path(scratch) / "keys").write_text(f"read {KEY}")
        indexes = "--index", folder / "photos", "--index", folder / "vectors"
        with serving(*indexes, "--keys", keys, "--http", "127.0.0.1:0") as server:
            time.sleep(2)  # It loads its networks just after it starts to answer.
            rows = [compare(case, server.addresses) for case in cases(folder)]
    print_table("Milliseconds for each call", ["Search", "gRPC", "HTTP", "Ratio"], rows)


if __name__ == "__main__":
    main()

"""Arrays of vectors into and out of an index, through the library and through gRPC."""

import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

import lookalike
from benchmarks.harness import milliseconds_each, print_table
from tests.fixtures.servers import serving

LENGTH = 768
SIZES = (100, 900)
"""Fewer than start a merge, which would take a core from the server."""


def main() -> None:
    vectors, numbers = np.random.default_rng(0).standard_normal((max(SIZES), LENGTH), np.float32), count()

    def write(db: lookalike.Database, size: int) -> None:
        db.upsert_many(list(map(str, range(size))), vectors={"mine": vectors[:size] + next(numbers)})

    def read(db: lookalike.Database, size: int) -> None:
        db.vectors(list(map(str, range(size))))

    with tempfile.TemporaryDirectory() as scratch:
        for name in ("own", "served"):
            with lookalike.open(Path(scratch, name), create=True, features=()) as db:
                db.add_feature("mine", LENGTH)
        with (
            serving("--index", Path(scratch, "served")) as served,
            lookalike.connect(served.address) as connected,
            lookalike.open(Path(scratch, "own")) as opened,
        ):
            time.sleep(3)  # A server goes on loading its models after it has begun to answer.
            rows = []
            for size in SIZES:
                for name, work in (("`upsert_many`", write), ("`vectors`", read)):
                    rivals = {"library": partial(work, opened), "grpc": partial(work, connected)}
                    taken = milliseconds_each(rivals, [size], rounds=15)
                    rows.append((name, size, *taken.values(), taken["grpc"] / taken["library"]))
    print_table("Milliseconds", ["Call", "Vectors", "Library", "gRPC", "Ratio"], rows)


if __name__ == "__main__":
    main()

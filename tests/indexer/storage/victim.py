"""Writes to an index until it is killed, and prints what it tries and what has been acknowledged.

Each line is a stage and some changes: by id, the seed of its picture, or null for no record.
"""

import json
import math
import random
import shutil
import sys
from itertools import count
from pathlib import Path

import numpy as np

import lookalike
from lookalike.v1.collections_pb2 import CreateCollectionRequest, DropCollectionRequest
from lookalike_indexer import building
from lookalike_indexer.collection import Collection
from lookalike_indexer.records import content_hash
from lookalike_indexer.upkeep.importing import import_parquet
from lookalike_indexer.writing import vectors
from lookalike_vision.features import Bins
from tests.fixtures.labelled import labelled_vectors
from tests.fixtures.pictures import picture
from tests.fixtures.vectors import vector, write_vectors


def tell(stage, changes):
    print(json.dumps([stage, changes]), flush=True)


def builds(index, seeds):
    """Every file of a folder has changed, and the build commits them four at a time."""
    collection = Collection(index)
    building.BATCH_FILES, building.BATCH_SECONDS = 4, math.inf
    (folder := collection.folder.with_name("photos")).mkdir(exist_ok=True)
    while True:
        changes = {f"photo{number:03}": next(seeds) for number in range(120)}
        for id, seed in changes.items():
            (folder / f"{id}.jpg").write_bytes(picture(seed))
        tell("tried", changes)

        hashes, told = {id: content_hash(picture(seed)) for id, seed in changes.items()}, {}

        def progress(_, changes=changes, hashes=hashes, told=told):
            """What a reader can see counts as acknowledged."""
            records = collection.page(size=1_000).records
            stored = {one.id: changes[one.id] for one in records if one.content_hash == hashes[one.id]}
            if len(stored) > len(told):
                told.update(stored)
                tell("acknowledged", stored)

        options = building.BuildOptions(id_from="stem", workers=1, progress=progress)
        collection.index(folder, options=options)


def upserts(index, seeds):
    """Kept uploads are added, replaced and deleted."""
    collection, choices = Collection(index), random.Random(next(seeds))
    while True:
        ids = [f"upload{number}" for number in choices.sample(range(20), choices.randint(1, 4))]
        deleting = choices.random() < 0.25
        tell("tried", changes := {id: None if deleting else next(seeds) for id in ids})
        if deleting:
            collection.delete(*ids)
        else:
            collection.upsert([collection.describe(picture(seed), id=id) for id, seed in changes.items()])
        tell("acknowledged", changes)


def merges(index, seeds):
    """Each round replaces enough records for the FAISS files to be extended or trained anew."""
    from lookalike_indexer.merging import merge_worker

    collection, choices = Collection(index), random.Random(next(seeds))
    while True:
        replaced = choices.sample(range(collection.count()), choices.choice([101, 150]))
        tell("tried", changes := {str(number): next(seeds) for number in replaced})
        uploads = [
            collection.describe(picture(seed), id=id, keep_image=False) for id, seed in changes.items()
        ]
        collection.upsert(uploads)
        tell("acknowledged", changes)
        merge_worker.run(collection.store, background=False)


def rebuilds(index, seeds):
    """Each round adds an upload, and computes every histogram again with other bins."""
    collection = Collection(index)
    for seed in seeds:
        tell("tried", changes := {f"upload{seed % 20}": seed})
        collection.add(picture(seed), id=f"upload{seed % 20}")
        tell("acknowledged", changes)
        bins = Bins(4 + seed % 5, 4, 2)
        collection.reconfigure(bins=bins, options=building.BuildOptions(workers=1))


def imports(index, seeds):
    """Each file gives new vectors to the same records, and is committed twenty rows at a time."""
    vectors.RECORDS_IN_A_COMMIT = 20
    while True:
        tell("tried", changes := {f"row{number}": next(seeds) for number in range(100)})
        write_vectors(file := index.with_name("vectors.parquet"), changes)
        rows = list(changes.items())
        import_parquet(index, file, progress=lambda done, rows=rows: tell("acknowledged", dict(rows[:done])))


def parts(index, seeds):
    """Records get three new vectors at a time."""
    collection = Collection(index)
    for seed in seeds:
        tell("tried", changes := {f"row{seed % 20}": seed})
        pieces = np.array([[vector(3 * seed + part) for part in range(3)]])
        collection.upsert_vectors([*changes], {"pieces": pieces}, [{"seed": seed}])
        tell("acknowledged", changes)


def tunings(index, seeds):
    """Each round writes a record, and then learns a ranking or takes it back."""
    collection = Collection(index)
    for seed in seeds:
        tell("tried", changes := {f"new{seed % 20}": seed})
        own = {"mine": labelled_vectors([seed % 12], seed)}
        collection.upsert_vectors([*changes], own, [{"seed": seed, "kind": seed % 12}])
        tell("acknowledged", changes)
        if not collection.tuner.from_field("kind").changed:
            collection.tuner.undo()


def watches(index, seeds):
    """Each time that the watch has caught up, every file of its folder moves on to the next name."""

    def renumber(_):
        tell("acknowledged", {})
        for file in sorted(folder.iterdir(), reverse=True):
            file.rename(file.with_stem(f"{int(file.stem) + 1:06}"))

    folder = index.with_name("album")
    lookalike.open(index).index(folder, watch=renumber, prune=True, workers=1)


def migrations(format_1, seeds):
    """Each round opens a new copy of an index of format 1."""
    for seed in seeds:
        copy = shutil.copytree(format_1, format_1.with_name(f"copying{seed}"))
        Collection(copy.rename(format_1.with_name(f"copy{seed}")))
        tell("acknowledged", {})


def collections(folder, seeds):
    """Collections are created and dropped. A change's seed says only that the collection exists."""
    from lookalike_server.hosting.access import Grant
    from lookalike_server.hosting.registry import Registry

    registry, grant, choices = Registry({}, folder), Grant(may_write=True), random.Random(next(seeds))
    while True:
        exists = (name := f"shop{choices.randrange(4)}") in registry.names()
        tell("tried", changes := {name: None if exists else 0})
        if exists:
            registry.drop_collection(DropCollectionRequest(name=name), grant)
        else:
            registry.create_collection(CreateCollectionRequest(name=name, features=["color"]), grant)
        tell("acknowledged", changes)


if __name__ == "__main__":
    kind, index, first_seed = sys.argv[1:]
    globals()[kind](Path(index), count(int(first_seed)))

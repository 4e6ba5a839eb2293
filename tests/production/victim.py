"""Writes to an index until it is killed, and prints what it tries and what has been acknowledged.

Each line is a stage and some changes: by id, the seed of its picture, or null for no record.
"""

import json
import math
import random
import sys
from itertools import count
from pathlib import Path

from benchmarks.soak import picture
from lookalike_indexer import building
from lookalike_indexer.building import editing
from lookalike_indexer.collection import Collection
from lookalike_indexer.records import content_hash


def tell(stage, changes):
    print(json.dumps([stage, changes]), flush=True)


def builds(collection, seeds):
    """Every file of a folder has changed, and the build commits them four at a time."""
    building._BATCH_FILES, building._BATCH_SECONDS = 4, math.inf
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
        building.build(collection.store, [folder], options)


def upserts(collection, seeds):
    """Kept uploads are added, replaced and deleted."""
    choices = random.Random(next(seeds))
    while True:
        ids = [f"upload{number}" for number in choices.sample(range(20), choices.randint(1, 4))]
        deleting = choices.random() < 0.25
        tell("tried", changes := {id: None if deleting else next(seeds) for id in ids})
        if deleting:
            collection.delete(*ids)
        else:
            collection.upsert([collection.describe(picture(seed), id=id) for id, seed in changes.items()])
        tell("acknowledged", changes)


def merges(collection, seeds):
    """Each round replaces enough records for the FAISS files to be extended or trained anew."""
    from lookalike_indexer.ann import merge_worker

    choices = random.Random(next(seeds))
    while True:
        replaced = choices.sample(range(collection.count()), choices.choice([101, 150]))
        tell("tried", changes := {str(number): next(seeds) for number in replaced})
        uploads = [
            collection.describe(picture(seed), id=id, keep_image=False) for id, seed in changes.items()
        ]
        editing.upsert(collection.store, uploads)
        tell("acknowledged", changes)
        merge_worker.run(collection.store, background=False)


if __name__ == "__main__":
    kind, index, first_seed = sys.argv[1:]
    globals()[kind](Collection(Path(index)), count(int(first_seed)))

"""Duplicates among Holidays and made copies, beside imagededup's perceptual hash; or at scale."""

import argparse
import resource
import tempfile
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.features_sets import holidays
from benchmarks.harness import milliseconds_each, print_table
from lookalike_indexer.collection import Collection
from lookalike_indexer.copies.duplicates import find_duplicates
from lookalike_indexer.describing import Describer
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.models import Models
from lookalike_vision.signature import signature

Pairs = set[tuple[int, int]]


def make_copies(folder: Path) -> tuple[list[Path], Pairs, list[bool]]:
    """Each photo and three copies; the true pairs; and which files are mirrored."""
    random = np.random.default_rng(7)
    files, mirrored, families = [], [], defaultdict(list)
    for path in holidays():
        families[content_hash(path.read_bytes())] += range(len(files), len(files) + 4)
        photo = Image.open(path)
        scale = random.uniform(0.25, 1.5)
        resized = photo.resize((round(photo.width * scale), round(photo.height * scale)))
        copies = {"resized.jpg": resized, "recompressed.jpg": photo, "mirrored.jpg": ImageOps.mirror(photo)}
        for name, copy in copies.items():
            copy.save(folder / f"{path.stem}-{name}", quality=int(random.integers(20, 90)))
        files += [path, *(folder / f"{path.stem}-{name}" for name in copies)]
        mirrored += [False, False, False, True]
    return files, {pair for family in families.values() for pair in combinations(family, 2)}, mirrored


def our_pairs(files: list[Path], folder: Path) -> Pairs:
    collection = Collection.create(folder, features=[])
    describer = Describer.of(collection.settings, folder)
    with collection.store.write() as writer:
        for place, path in enumerate(files):
            description = describer.describe(path.read_bytes())
            writer.put(None, description.record(str(place), {}), description.columns)
    groups = (sorted(int(one.id) for one in group.records) for group in find_duplicates(collection.store))
    return {pair for group in groups for pair in combinations(group, 2)}


def quality(work: Path) -> None:
    from imagededup.methods import PHash

    files, truth, mirrored = make_copies(work)
    plain = {(one, other) for one, other in truth if not (mirrored[one] or mirrored[other])}

    def scores(found: Pairs) -> list[str]:
        shares = (
            len(found & truth) / len(found),
            *(len(found & some) / len(some) for some in (truth, plain)),
        )
        return [f"{share:.3f}" for share in shares]

    rows = [["Lookalike", *scores(our_pairs(files, work / "index"))]]
    hasher = PHash(verbose=False)
    hashes = np.array([int(hasher.encode_image(path), 16) for path in files], np.uint64)
    bits = np.bitwise_count(hashes[:, None] ^ hashes)
    for most, note in ((10, " (its default)"), (4, ""), (2, "")):
        found = set(map(tuple, np.argwhere(np.triu(bits <= most, 1)).tolist()))
        rows.append([f"imagededup, up to {most} bits{note}", *scores(found)])
    header = ["", "Pair precision", "Pair recall", "Recall without the mirrored"]
    print_table(f"{len(files):,} files, {len(truth):,} true pairs", header, rows)


def scale(work: Path, count: int) -> None:
    """Of the records, 2% are one picture and a tenth are pairs. Their signatures are real ones, scrambled."""
    sights = [ImageContext.of(path, Bins(), Models({})) for path in holidays()]
    print(f"A signature takes {1000 * milliseconds_each({'': signature}, sights)['']:.0f} microseconds.")
    random = np.random.default_rng(0)
    real = np.frombuffer(b"".join(map(signature, sights)), np.int8).reshape(len(sights), -1)
    codes = real[random.integers(len(real), size=count)]
    codes[:, :54] *= random.integers(2, size=(count, 54), dtype=np.int8) * 2 - 1
    pairs = count // 20
    noise = random.integers(-1, 2, (pairs, 64))  # A distance of 0.07: more than 95% of copies have.
    codes[:pairs] = (codes[pairs : 2 * pairs] + noise).clip(-127, 127)
    codes[-count // 50 :] = codes[-1]
    store = Collection.create(work / "index", features=[]).store
    for start in range(0, count, 20_000):
        with store.write() as writer:
            for row in range(start, min(count, start + 20_000)):
                record = Record(str(row), row.to_bytes(16), 1, 1, 1, None, {})
                writer.put(None, record, {SIGNATURE: codes[row].tobytes()})
    start = time.process_time()
    groups = find_duplicates(store)
    seconds = time.process_time() - start
    found = sum({one.id for one in g.records} >= {g.keep.id, str(int(g.keep.id) + pairs)} for g in groups)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    header = ["Records", "CPU seconds", "Peak MB, with the mapped database", "Share of the pairs found"]
    print_table("At scale", header, [[f"{count:,}", seconds, megabytes, found / pairs]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, help="time a collection of this size instead")
    records = parser.parse_args().records
    with tempfile.TemporaryDirectory() as scratch:
        scale(Path(scratch), records) if records else quality(Path(scratch))

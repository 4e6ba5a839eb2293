"""Each feature's quality, build cost and query time, and ``semantic`` beside eager PyTorch.

Vectors are kept in the work folder by fingerprint, so a second run redoes only the timings and what changed.
"""

import pickle
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import xxhash

from benchmarks.features_eager import eager_dinov2
from benchmarks.features_sets import codes_of, holidays, holidays_map
from benchmarks.harness import milliseconds_each, print_table, work_folder
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.queries import Example
from lookalike_indexer.records import Record
from lookalike_vision.arrays import Floats
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins
from lookalike_vision.features.metrics import unit
from lookalike_vision.models import Models

RECORDS = 5_000
BLENDS = [(*DEFAULT_FEATURES, *more) for more in ((), ("words",), ("semantic",), ("words", "semantic"))]


def vectors_of(name: str, codes: Sequence[bytes]) -> Floats:
    return FEATURES[name].metric.unpack(codes, FEATURES[name].dimensions(Bins()))


def grown(folder: Path, codes: dict[str, list[bytes]]) -> Collection:
    """An index to time searches in, whose records are random mixes of two photos' vectors."""
    collection = Collection.create(folder, features=FEATURES)
    if not collection.count():
        random, vectors = np.random.default_rng(0), {name: vectors_of(name, codes[name]) for name in codes}
        with collection.store.write() as writer:
            for row in range(RECORDS):
                pair, shares = random.integers(len(holidays()), size=2), random.dirichlet([1, 1]).astype("f4")
                columns = {name: FEATURES[name].metric.pack(shares @ vectors[name][pair]) for name in codes}
                record = Record(str(row), row.to_bytes(16), 1, 1, 1, None, {})
                writer.put(None, record, dict.fromkeys(writer.settings.columns, b"") | columns)
    collection.merge()
    return collection


def main() -> None:
    cv2.setNumThreads(1)
    paths, work = holidays(), work_folder() / "features"
    models = Models.find().including(model for feature in FEATURES.values() for model in feature.models)
    codes = {name: codes_of(name, paths, models, work) for name in FEATURES}
    distances = {
        name: FEATURES[name].metric.distances(one, vectors_of(name, one)) for name, one in codes.items()
    }
    collection = grown(work / f"{xxhash.xxh3_64_hexdigest(pickle.dumps(codes))}.idx", codes)
    eager = eager_dinov2()
    if not (eager_file := work / "eager.npy").exists():
        np.save(eager_file, [eager(path) for path in paths])

    def build(names: Sequence[str], path: Path) -> None:
        Describer(Bins(), tuple(names), models).describe(path.read_bytes())

    def search(name: str, id: str) -> None:
        collection.search(Example(id=id), weights={name: 1})

    rivals = {name: partial(build, [name]) for name in FEATURES}
    building = milliseconds_each({**rivals, "eager": eager}, paths[::68], rounds=3)
    searching = milliseconds_each(
        {name: partial(search, name) for name in FEATURES}, list(map(str, range(50)))
    )
    rows = [
        [
            f"`{name}`",
            f"{holidays_map(distances[name]):.3f}",
            building[name],
            float(np.mean(list(map(len, codes[name])))),
            searching[name],
            float(distances[name][np.triu_indices(len(paths), 1)].std()),
        ]
        for name in FEATURES
    ]
    print_table("Features", ["Feature", "Holidays mAP", "Build, ms", "Bytes", "Query, ms", "Spread"], rows)

    def fused(names: Sequence[str]) -> str:
        total = sum(distances[name] * FEATURES[name].weight / FEATURES[name].spread for name in names)
        return f"{holidays_map(total):.3f}"

    print_table(
        "Default rankings", ["The index holds", "Holidays mAP"], [[", ".join(b), fused(b)] for b in BLENDS]
    )
    theirs = unit(np.load(eager_file))
    scores = {"eager": holidays_map(1 - theirs @ theirs.T), "semantic": holidays_map(distances["semantic"])}
    rows = [
        [name, f"{scores[name]:.3f}", building[name], building["eager"] / building[name]] for name in scores
    ]
    print_table("DINOv2-small, from file to vector", ["", "Holidays mAP", "ms", "Speed"], rows)


if __name__ == "__main__":
    main()

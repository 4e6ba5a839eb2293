"""Each feature's quality, build cost and query time, and ``semantic`` beside eager PyTorch.

Vectors are kept in the work folder by fingerprint, so a second run redoes only the timings and what changed.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.features_eager import eager_dinov2
from benchmarks.features_sets import codes_of, holidays, holidays_map, photos
from benchmarks.harness import milliseconds_each, print_table, work_folder
from benchmarks.truth import recall
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.queries import Example
from lookalike_indexer.records import Record
from lookalike_vision.arrays import Floats
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins
from lookalike_vision.features.metrics import unit
from lookalike_vision.models import Models

BLENDS = [(*DEFAULT_FEATURES, *more) for more in ((), ("words",), ("semantic",), ("words", "semantic"))]


def vectors_of(name: str, codes: Sequence[bytes]) -> Floats:
    return FEATURES[name].metric.unpack(codes, FEATURES[name].dimensions(Bins()))


def indexed(names: Sequence[str], models: Models, work: Path) -> Collection:
    """An index of a third of the photos, from their kept vectors."""
    paths = photos(with_training=True)[::3]
    collection = Collection.create(work / "-".join(names), features=names, models=models)
    if not collection.count():
        codes = {name: codes_of(name, paths, models, work) for name in collection.settings.features}
        with collection.store.write() as writer:
            for row in range(len(paths)):
                record = Record(str(row), row.to_bytes(16), 1, 1, 1, None, {})
                columns = {name: codes[name][row] for name in codes}
                writer.put(None, record, dict.fromkeys(writer.settings.columns, b"") | columns)
    collection.merge()
    return collection


def recall_and_time(collection: Collection, weights: dict[str, int] | None = None) -> list[float]:
    examples = [Example(id=str(row)) for row in range(0, collection.count(), 75)]
    search = partial(collection.search, weights=weights)
    found = [[hit.row for hit in search(example)] for example in examples]
    nearest = [{hit.row for hit in search(example, exact=True)} for example in examples]
    return [recall(found, nearest), milliseconds_each({"": search}, examples, rounds=3)[""]]


def main() -> None:
    cv2.setNumThreads(1)
    paths, work = holidays(), work_folder() / "features"
    models = Models.find().including(model for feature in FEATURES.values() for model in feature.models)
    codes = {name: codes_of(name, paths, models, work) for name in FEATURES}
    distances = {
        name: FEATURES[name].metric.distances(one, vectors_of(name, one)) for name, one in codes.items()
    }
    collections = {names: indexed(names, models, work) for names in BLENDS}
    eager = eager_dinov2()
    if not (eager_file := work / "eager.npy").exists():
        np.save(eager_file, [eager(path) for path in paths])

    def build(names: Sequence[str], path: Path) -> None:
        Describer(Bins(), tuple(names), models).describe(path.read_bytes())

    rivals = {name: partial(build, [name]) for name in FEATURES}
    building = milliseconds_each({**rivals, "eager": eager}, paths[::68], rounds=3)
    rows = [
        [
            f"`{name}`",
            f"{holidays_map(distances[name]):.3f}",
            building[name],
            float(np.mean(list(map(len, codes[name])))),
            *recall_and_time(collections[BLENDS[-1]], {name: 1}),
            float(distances[name][np.triu_indices(len(paths), 1)].std()),
        ]
        for name in FEATURES
    ]
    print_table(
        "Features", ["Feature", "Holidays mAP", "Build, ms", "Bytes", "Recall", "Query, ms", "Spread"], rows
    )

    def fused(names: Sequence[str]) -> str:
        total = sum(distances[name] * FEATURES[name].weight / FEATURES[name].spread for name in names)
        return f"{holidays_map(total):.3f}"

    print_table(
        "Default rankings",
        ["The index holds", "Holidays mAP", "Recall", "Query, ms"],
        [[", ".join(names), fused(names), *recall_and_time(one)] for names, one in collections.items()],
    )
    theirs = unit(np.load(eager_file))
    scores = {"eager": holidays_map(1 - theirs @ theirs.T), "semantic": holidays_map(distances["semantic"])}
    rows = [
        [name, f"{scores[name]:.3f}", building[name], building["eager"] / building[name]] for name in scores
    ]
    print_table("DINOv2-small, from file to vector", ["", "Holidays mAP", "ms", "Speed"], rows)


if __name__ == "__main__":
    main()

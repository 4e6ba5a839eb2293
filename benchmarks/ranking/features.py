"""Each feature's quality, build cost and query time, and ``semantic`` beside eager PyTorch.

Vectors are kept in the work folder by fingerprint, so a second run redoes only the timings and what changed.
"""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import milliseconds_each, print_table, run_parts, work_folder
from benchmarks.ranking.eager_dinov2 import eager_dinov2
from benchmarks.ranking.photos import codes_of, fill_index, holidays, photos
from benchmarks.ranking.scores import SETS, scored_photos, scores
from lookalike_core.arrays import Floats
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.queries import Example
from lookalike_indexer.schema import centring
from lookalike_indexer.schema.columns import built_in_spec
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins
from lookalike_vision.features.metrics import unit
from lookalike_vision.models import Models
from tests.fixtures.truth import recall

NAMES = ("histogram", "color", "salient", "content", "words", "semantic")
BLENDS = [(*DEFAULT_FEATURES, *more) for more in ((), ("words",), ("semantic",), ("words", "semantic"))]


def vectors_of(name: str, codes: Sequence[bytes]) -> Floats:
    return FEATURES[name].metric.unpack(codes, FEATURES[name].dimensions(Bins()))


def indexed(names: Sequence[str], models: Models, work: Path) -> Collection:
    """An index of a third of the photos, from their kept vectors."""
    paths = photos(with_training=True)[::3]
    collection = Collection.create(work / "-".join(names), features=names, models=models)
    if not collection.count():
        codes = {name: codes_of(name, paths, models, work) for name in collection.settings.features}
        fill_index(collection, [str(row) for row in range(len(paths))], codes)
    collection.merge()
    return collection


def recall_and_time(collection: Collection, weights: dict[str, int] | None = None) -> list[float]:
    examples = [Example(id=str(row)) for row in range(0, collection.count(), 75)]
    search = partial(collection.search, weights=weights)
    found = [[hit.row for hit in search(example)] for example in examples]
    nearest = [{hit.row for hit in search(example, exact=True)} for example in examples]
    return [recall(found, nearest), milliseconds_each({"": search}, examples, rounds=3)[""]]


def all_models() -> Models:
    return Models.find().including(model for name in NAMES for model in FEATURES[name].models)


def all_distances(name: str, codes: Sequence[bytes]) -> Floats:
    """(stored, queries) among the ``scored_photos``. Each set is centred as an index of its own would be."""
    spec, rows = built_in_spec(name, Bins()), []
    for _, photos_of_set in groupby(zip(scored_photos(), codes, strict=True), lambda one: set_of(one[0])):
        stored = [code for _, code in photos_of_set]
        metric = (centring.measured(spec, stored, 0) if spec.centred else spec).metric
        rows.append(metric.distances(stored, vectors_of(name, codes)))
    return np.concatenate(rows)


def set_of(photo: Path) -> str:
    return next(
        part for part in photo.parts[::-1] if part in ("holidays", "grocery", "clothing", "catalogue")
    )


def quality() -> None:
    """Exact rankings by each feature's stored codes, by the default blends, and by eager DINOv2."""
    paths, work, models = scored_photos(), work_folder() / "features", all_models()
    codes = {name: codes_of(name, paths, models, work) for name in NAMES}
    distances = {name: all_distances(name, one) for name, one in codes.items()}
    pairs = np.triu_indices(len(holidays()), 1)
    rows = [
        [f"`{name}`", *scores(one), round(np.mean(list(map(len, codes[name])))), float(one[pairs].std())]
        for name, one in distances.items()
    ]
    print_table("Features", ["Feature", *SETS, "Bytes", "Spread"], rows)

    def fused(names: Sequence[str]) -> Floats:
        return sum(distances[name] * FEATURES[name].weight / FEATURES[name].spread for name in names)

    rows = [[", ".join(names), *scores(fused(names))] for names in BLENDS]
    if not (eager_file := work / "eager-scored.npy").exists():
        np.save(eager_file, list(map(eager_dinov2(), paths)))
    theirs = unit(np.load(eager_file))
    rows.append(["DINOv2-small in eager PyTorch", *scores(1 - theirs @ theirs.T)])
    print_table("Default rankings", ["The index holds", *SETS], rows)


def describing() -> None:
    models = all_models()

    def describe(names: Sequence[str], path: Path) -> None:
        Describer(Bins(), tuple(names), models).describe(path.read_bytes())

    rivals = {f"`{name}`": partial(describe, [name]) for name in NAMES}
    rivals |= {
        "Default": partial(describe, DEFAULT_FEATURES),
        "DINOv2-small in eager PyTorch": eager_dinov2(),
    }
    print_table(
        "From file to stored code", ["", "ms"], milliseconds_each(rivals, holidays()[::68], 3).items()
    )


def searching() -> None:
    models, work = all_models(), work_folder() / "features"
    collections = {names: indexed(names, models, work) for names in BLENDS}
    rows = [[f"`{name}`", *recall_and_time(collections[BLENDS[-1]], {name: 1})] for name in NAMES]
    rows += [[", ".join(names), *recall_and_time(one)] for names, one in collections.items()]
    print_table("Searches by id", ["Ranking", "Recall", "ms"], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(quality, describing, searching)

"""Each ``--quality`` beside plain SigLIP 2, and the notices and the variety of hits."""

import json
from functools import partial

import numpy as np

from benchmarks.harness import milliseconds_each, print_table, run_parts
from benchmarks.ranking import scores
from benchmarks.ranking.described import WITHOUT_OBJECTS, described, example_of, index_of
from benchmarks.ranking.description import OurSiglip, captioned, remembered
from benchmarks.ranking.photos import holidays
from lookalike_core.arrays import Floats
from lookalike_indexer.evaluation.scores import score_distances
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.search import reranking
from lookalike_indexer.search.scorers import scorer_of
from lookalike_indexer.search.sentence_notices import sentence_notices
from lookalike_vision.features import FEATURES, QUALITIES
from tests.fixtures.data import data_folder

RANKINGS = {
    "`fast`": QUALITIES["fast"],
    "Plain SigLIP 2": None,
    "`best` without `objects`": WITHOUT_OBJECTS,
    "`best`": QUALITIES["best"],
}


def distances_of(queries: list, stored: list, features: tuple[str, ...] | None) -> Floats:
    """(queries, stored): by the default ranking of an index with these features, or else by the cosine."""
    if features is None:
        metric = FEATURES["description"].metric
        asked, held = ([codes["description"] for _, codes in one] for one in (queries, stored))
        return metric.distances(held, metric.unpack(asked, 768)).T
    index = index_of(stored, features)
    examples = [example_of(index, one) for one in queries]
    with index.store.read() as reader:
        scorers = (scorer_of(Query([one]), reader, index.folder) for one in examples)
        return np.array([reranking.measure(one.terms, reader, reader.rows()).distances for one in scorers])


def captions_first(features: tuple[str, ...] | None) -> float | str:
    """As a search does, but with the sentences' vectors computed only once."""
    (photos, captions), ours = captioned(), OurSiglip()
    texts, stored = remembered(f"{ours.fingerprint}-texts", ours.text, captions), described(photos)
    specs = index_of([], features or ["description"]).settings.specs
    each = [
        spec.metric.distances([codes[name] for _, codes in stored], texts)
        for name, spec in specs.items()
        if spec.text
    ]
    return float(np.mean(sum(each).argmin(axis=0) == np.arange(len(texts)))) if each else ""


def quality() -> None:
    cars, grocery = sorted(data_folder("cars").glob("*/*.*")), scores.products("grocery")
    sets = [
        *((one, one) for one in (scores.products("clothing"), grocery, cars)),
        (scores.holidays_queries(), holidays()),
        (grocery, scores.products("catalogue")),
    ]
    codes = {path: one for _, among in sets for path, one in zip(among, described(among), strict=True)}
    rows = []
    for name, features in RANKINGS.items():
        rows.append([name])
        for queries, among in sets:
            distances = distances_of([*map(codes.get, queries)], [*map(codes.get, among)], features)
            right = np.array([*map(scores.label, queries)])[:, None] == np.array([*map(scores.label, among)])
            own = np.array([*map(str, queries)])[:, None] == np.array([*map(str, among)])
            found = score_distances(distances, right, own)
            rows[-1].append(float((found.average_precision if own.any() else found.first_is_right).mean()))
        rows[-1].append(captions_first(features))
    header = [
        "",
        "Clothing mAP",
        "Grocery mAP",
        "Cars mAP",
        "Holidays mAP",
        "Catalogue first",
        "Caption first",
    ]
    print_table("Qualities", header, rows)


def notices() -> None:
    """How often a caption is told that nothing fits. The threshold was chosen on other captions."""
    photos, captions = captioned()[0], json.loads(data_folder("captions/captions.json").read_bytes())
    queries = [Query([Example(description=captions[photo.stem][1])]) for photo in photos[::10]]
    sets = {
        "Their own photos": photos,
        "Holidays": holidays(),
        "Clothing": scores.products("clothing"),
        "Cars": sorted(data_folder("cars").glob("*/*.*")),
    }
    shares = []
    for among in sets.values():
        index = index_of(described(among), QUALITIES["best"])
        told = (" ".join(sentence_notices(one, index.run(one), index.settings)) for one in queries)
        shares.append(float(np.mean(["no picture fits" in one for one in told])))
    print_table("Captions with the notice", list(sets), [shares])


def diversity() -> None:
    """How many of Holidays' scenes nine hits show, and the time that 100 hits take."""
    rows = []
    for name, features in QUALITIES.items():
        index, scenes = index_of(described(holidays()), features), [*map(scores.label, holidays())]
        examples = [Example(id=str(holidays().index(one))) for one in scores.holidays_queries()]
        for amount in (0, 0.25, 0.5, 1):
            search = partial(index.search, diversity=amount)
            hits = [search(one, k=9) for one in examples]
            shown = float(np.mean([len({scenes[int(hit.id)] for hit in some}) for some in hits]))
            far = float(np.mean([[hit.distance for hit in some] for some in hits]))
            taken = milliseconds_each({"": partial(search, k=100)}, examples[:40])[""]
            rows.append([f"`{name}`", amount, shown, far, taken])
    print_table("Diversity", ["", "Diversity", "Scenes in nine hits", "Their distance", "ms for 100"], rows)


if __name__ == "__main__":
    run_parts(quality, notices, diversity)

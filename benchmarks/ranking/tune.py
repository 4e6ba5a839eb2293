"""``tune``: its gain on photos and labels that it never saw, and its time, memory and searches at scale."""

import shutil
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import psutil

import lookalike
from benchmarks.harness import milliseconds_each, print_table, run_parts, work_folder
from benchmarks.ranking.evaluate import index_of, photos_of
from benchmarks.ranking.scores import label
from lookalike_indexer.collection import Collection

SETS = "clothing", "grocery", "cars"
SPLITS = 2
RECORDS, QUERIES = 100_000, 200


def labelled(name: str, quality: str) -> Path:
    """The folder of an index of a set's photos, with the field ``label``."""
    if not (folder := work_folder() / f"tune-{name}-{quality}.idx").exists():
        index_of(name).snapshot(folder)
    with lookalike.open(folder) as db:
        if quality == "best" and "description" not in db.info().features:
            db.index(quality="best")
    return folder


def copy_of(folder: Path) -> Path:
    shutil.rmtree(copy := work_folder() / "tune-copy.idx", ignore_errors=True)
    return shutil.copytree(folder, copy)


def halves(labels: np.ndarray, by: str, seed: int) -> np.ndarray:
    """Whether each photo is taught: half of each label's ``photos``, or those of half of the ``labels``."""
    random = np.random.default_rng(seed)
    if by == "labels":
        return np.isin(labels, random.permutation(np.unique(labels))[::2])
    return np.lexsort((random.random(len(labels)), labels)).argsort() % 2 == 0


def clicks(ids: np.ndarray, labels: np.ndarray) -> list[tuple[str, str]]:
    """Three pairs for each photo. One in ten is with any photo, and the others with one of its label."""
    random = np.random.default_rng(0)
    return [
        (str(id), str(random.choice(ids if random.random() < 0.1 else ids[labels == own])))
        for id, own in zip(ids, labels, strict=True)
        for _ in range(3)
    ]


def quality() -> None:
    cells = defaultdict(list)
    for grade, name, by in product(("fast", "best"), SETS, ("photos", "labels")):
        ids, labels = (np.array([*map(of, photos_of(name))]) for of in (str, label))
        scores = defaultdict(list)
        with lookalike.open(copy_of(labelled(name, grade))) as db:
            for seed in range(SPLITS):
                taught = halves(labels, by, seed)
                for id, flag in zip(ids.tolist(), taught.tolist(), strict=True):
                    db.update_metadata(id, {"taught": flag})
                ways = {"labels": {"same": "label", "where": "taught = true"}}
                if (grade, by) == ("fast", "photos"):
                    ways["clicks"] = {"pairs": clicks(ids[taught], labels[taught])}
                before = db.evaluate("label", where="taught = false", sample=len(ids)).map
                for way, arguments in ways.items():
                    db.tune(**arguments)
                    scores[way].append(
                        (before, db.evaluate("label", where="taught = false", sample=len(ids)).map)
                    )
                    db.tune(undo=True)
        for way, pairs in scores.items():
            cells[grade, way, f"other {by}"].append("{:.3f} to {:.3f}".format(*np.mean(pairs, axis=0)))
    header = ["Features", "Taught by", "Scored on", *map(str.title, SETS)]
    print_table("mAP before and after", header, [(*case, *row) for case, row in cells.items()])


def grown(name: str, features: list[str]) -> tuple[Path, list[dict[str, np.ndarray]]]:
    """An index of vectors, each ``a + 0.5 * (b - c)`` from three labelled photos, and more as queries.

    ``kind`` is the label of ``a``, and ``photo`` its number.
    """
    sources = [Collection(labelled(one, "best")) for one in SETS]
    photos = [(source, photo) for source, one in zip(sources, SETS, strict=True) for photo in photos_of(one)]
    stored = [source.vectors(str(photo)) for source, photo in photos]
    arrays = {one: np.array([each[one] for each in stored]) for one in features}
    picks = np.random.default_rng(0).integers(len(photos), size=(3, RECORDS + QUERIES))

    def vectors(start: int, stop: int) -> dict[str, np.ndarray]:
        a, b, c = picks[:, start:stop]
        mixed = {one: array[a] + 0.5 * (array[b] - array[c]) for one, array in arrays.items()}
        return mixed if len(mixed) > 1 else {"mine": mixed[features[0]]}

    is_own = len(features) == 1
    collection = Collection.create(work_folder() / f"tune-{name}.idx", features=[] if is_own else features)
    if is_own:
        collection.add_feature("mine", arrays[features[0]].shape[1])
    collection.close()  # One merge at the end will do.
    for start in range(collection.count(), RECORDS, 5_000):
        fields = [{"kind": label(photos[a][1]), "photo": a} for a in picks[0, start : start + 5_000].tolist()]
        ids = [str(number) for number in range(start, start + 5_000)]
        collection.upsert_vectors(ids, vectors(start, start + 5_000), fields)
    collection.merge()
    asked = vectors(RECORDS, RECORDS + QUERIES)
    return collection.folder, [{one: asked[one][place] for one in asked} for place in range(QUERIES)]


def seconds_and_megabytes(*arguments: object) -> tuple[float, float, float]:
    """Of a command and its children: the time, and the peak memory without and with mapped files."""
    start, peaks = time.perf_counter(), np.zeros(2)
    process = psutil.Popen([sys.executable, "-m", "lookalike_cli", *map(str, arguments)], stdout=sys.stderr)
    while process.poll() is None:
        with suppress(psutil.Error):
            each = [one.memory_info() for one in (process, *process.children())]
            peaks = np.maximum(peaks, np.sum([(one.rss - one.shared, one.rss) for one in each], axis=0) / 1e6)
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - start, *peaks.tolist()


def recall(db: lookalike.Database, queries: list[dict[str, np.ndarray]]) -> float:
    found, true = (
        [{hit.id for hit in hits} for hits in db.search_many(queries, exact=one)] for one in (False, True)
    )
    return float(np.mean([len(one & other) / len(other) for one, other in zip(found, true, strict=True)]))


def scale() -> None:
    rows = []
    for name, features, field in [
        ("best", ["color", "salient", "content", "description"], "kind"),
        ("own", ["description"], "photo"),
    ]:
        folder, queries = grown(name, features)
        cost = seconds_and_megabytes("tune", "--same", field, "--index", copy := copy_of(folder))
        with lookalike.open(folder) as untuned, lookalike.open(copy) as tuned:
            both = {"before": untuned, "after": tuned}
            by_vector = {
                when: partial(lambda db, one: db.search(vectors=one), db) for when, db in both.items()
            }
            ids = [lookalike.stored(str(number)) for number in range(QUERIES)]
            figures = [
                milliseconds_each({when: db.search for when, db in both.items()}, ids),
                milliseconds_each(by_vector, queries),
                {when: recall(db, queries[:50]) for when, db in both.items()},
            ]
        rows.append((name, *cost, *("{before:.2f} to {after:.2f}".format(**one) for one in figures)))
    header = [
        "Features",
        "Seconds",
        "MB",
        "With mapped files",
        "Search by id, ms",
        "By vectors, ms",
        "Recall",
    ]
    print_table(f"{RECORDS:,} records", header, rows)


if __name__ == "__main__":
    run_parts(quality, scale)

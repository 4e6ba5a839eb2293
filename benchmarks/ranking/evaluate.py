"""``evaluate``: its time, the wrong labels that it finds, and its ``max_distance`` on other photos."""

from functools import cache
from pathlib import Path

import numpy as np

import lookalike
from benchmarks.harness import print_table, run_parts, seconds, work_folder
from benchmarks.ranking.photos import holidays
from benchmarks.ranking.scores import label, products
from lookalike_indexer.collection import Collection
from tests.fixtures.data import data_folder
from tests.fixtures.servers import serving

FLIPPED = 0.03
MILLION = 1_000_000


def photos_of(name: str) -> list[Path]:
    if name == "cars":
        return sorted(data_folder("cars").glob("**/*.webp"))
    return holidays() if name == "holidays" else products(name)


@cache
def index_of(name: str) -> lookalike.Database:
    """Of a set's photos, with the default features and the fields ``label`` and ``third``."""
    rows = (f'"{photo}","{label(photo)}",{number % 3}\n' for number, photo in enumerate(photos_of(name)))
    (table := work_folder() / f"labelled-{name}.csv").write_text("path,label,third\n" + "".join(rows))
    db = lookalike.open(work_folder() / f"labelled-{name}.idx", create=True)
    db.index(*photos_of(name), metadata=table)
    return db


def mislabelled() -> None:
    """Some records get another's label, and are to be found."""
    rows = []
    for name in ("grocery", "clothing", "cars"):
        db, photos, rng = index_of(name), photos_of(name), np.random.default_rng(0)
        flipped = set(rng.choice(photos, round(FLIPPED * len(photos)), replace=False))
        for photo in photos:
            others = [one for one in photos if label(one) != label(photo)] if photo in flipped else [photo]
            db.update_metadata(str(photo), {"spoilt": label(rng.choice(others))})
        found = db.evaluate("spoilt")
        listed = [Path(one.id) in flipped for one in found.mislabelled]
        rows.append((name, found.map, len(flipped), len(listed), sum(listed)))
    print_table("Wrong labels", ["Set", "mAP", "Made wrong", "Listed", "Of those, made wrong"], rows)


def threshold() -> None:
    """Chosen by a third of the shop photos, and tried by real searches of another third."""
    photos, rows = products("grocery"), []
    for name, among in (("grocery", "third = 0"), ("catalogue", "third >= 0")):
        db, queries = index_of(name), [(one, label(one)) for one in photos[1::3]]
        limit, *errors = db.evaluate("label", queries=queries, where=among).threshold
        same, other = (
            np.mean(
                [
                    bool(
                        db.search(
                            one, k=1, max_distance=limit, where=f"{among} and label {sign} '{label(one)}'"
                        )
                    )
                    for one in photos[2::3]
                ]
            )
            for sign in ("=", "!=")
        )
        rows.append((name, limit, *errors, 1 - same, other))
    header = ["Among", "max_distance", "Missed", "False hits", "Missed, of others", "False hits, of others"]
    print_table("Thresholds", header, rows)


def million() -> Path:
    """Two features of 64 numbers. Each of 200,000 products has five records, and is of one of 20 kinds."""
    collection = Collection.create(folder := work_folder() / "labelled-million.idx", features=[])
    if collection.count() < MILLION:
        rng = np.random.default_rng(0)
        kinds, mixes = rng.normal(size=(20, 16)), rng.normal(size=(2, 16, 64))
        for name in ("shape", "colour"):
            collection.add_feature(name, 64, weight=1)
        for start in range(0, MILLION, 50_000):
            product = np.arange(start, start + 50_000) // 5
            points = kinds[product % 20] + rng.normal(size=(10_000, 16)).repeat(5, axis=0)
            shape, colour = ((points + 0.6 * rng.normal(size=points.shape)) @ mix for mix in mixes)
            fields = [{"sku": one, "kind": one % 20} for one in product.tolist()]
            ids = [str(number) for number in range(start, start + 50_000)]
            collection.upsert_vectors(ids, {"shape": shape, "colour": colour}, fields)
    collection.merge()
    return folder


def speed() -> None:
    def timed(name: str, db: lookalike.Database, field: str) -> tuple[object, ...]:
        found = []
        taken = seconds(lambda: found.append(db.evaluate(field)))
        return name, found[0].queries, found[0].map, found[0].first, found[0].recall, taken

    rows = [timed("595 garments", index_of("clothing"), "label")]
    with serving("--index", work_folder() / "labelled-clothing.idx") as server:
        rows.append(timed("The same over gRPC", lookalike.connect(server.address), "label"))
    with lookalike.open(million()) as db:
        rows += [timed(f"A million, by `{field}`", db, field) for field in ("sku", "kind")]
    print_table("Evaluations", ["Records", "Queries", "mAP", "First", "Recall", "Seconds"], rows)


if __name__ == "__main__":
    run_parts(mislabelled, threshold, speed)

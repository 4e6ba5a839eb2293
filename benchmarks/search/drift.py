"""Recall where it is hardest to keep: ``python -m benchmarks.search.drift [PART...]``."""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

import lookalike
from benchmarks.harness import milliseconds_each, print_table, run_parts, work_folder
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import ComputedColumns
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.search import examples
from lookalike_vision.decoding import Picture
from lookalike_vision.features import FEATURES, Bins, ImageContext
from lookalike_vision.features.metrics import unit
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from tests.fixtures import growth, truth
from tests.fixtures.data import data_folder

QUERIES = 60
GROWN_CAPTIONS = 30_000


def kinds() -> None:
    """Scanned pages and photos, in both orders. The second kind is searched before and after its merge."""
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        files = {
            "pages": _pages(Path(scratch), 1_100),
            "photos": sorted(data_folder("scenes").glob("*.webp"))[:1_100],
        }
        for first, second in (("pages", "photos"), ("photos", "pages")):
            folder = Path(scratch) / f"{first}.idx"
            with lookalike.open(folder, create=True) as database:
                database.index(*files[first])
                collection = Collection(folder)
                # Just too few for a merge to start by itself.
                collection.upsert(
                    [collection.describe(one.read_bytes(), id=str(one)) for one in files[second][:900]]
                )
                for moment in ("unmerged", "merged"):
                    recalls = [
                        _recall(database, [{"example": str(one)} for one in files[kind][:QUERIES]])
                        for kind in files
                    ]
                    rows.append((f"{first}, then {second}, {moment}", *recalls))
                    collection.merge()
    print_table("Recall as kinds arrive", ["", *(f"Searching by {kind}" for kind in files)], rows)


def sentences() -> None:
    """The photos of ``captions``, grown as ``growth`` grows ``content``, and searched by their captions."""
    work = work_folder()
    if not (grown := work / "captions-grown.idx").exists():
        if not (original := work / "captions.idx").exists():
            with lookalike.open(
                original, create=True, features=[*truth.DEFAULT_RANKING, "description"]
            ) as database:
                database.index(data_folder("captions/images"))
        _grow(Collection(shutil.copytree(original, grown)), GROWN_CAPTIONS)
    captions = json.loads(data_folder("captions/captions.json").read_text())
    texts = [captions[name][0] for name in sorted(captions)[:QUERIES]]
    with lookalike.open(grown) as database:
        ids = [record.id for record, _ in zip(database.records(), texts, strict=False)][::-1]
        phrases = ["in red", "at night", "in the snow", "indoors", "in the water"] * (QUERIES // 5)
        cases = {
            "A caption": [{"describe": text} for text in texts],
            "A picture and a phrase": [
                {"example": id, "describe": one} for id, one in zip(ids, phrases, strict=True)
            ],
        }
        rows = [(name, _recall(database, searches)) for name, searches in cases.items()]
    print_table(f"Sentences among {GROWN_CAPTIONS:,} pictures", ["Query", "Recall"], rows)


def sentences_at_scale() -> None:
    """A million grown in that way, with ``description`` alone. The sentences are embedded beforehand."""
    work = work_folder()
    if not (grown := work / "captions-million.idx").exists():
        with lookalike.open(grown, create=True, features=["description"]) as database:
            database.index(data_folder("captions/images"))
        _grow(Collection(grown), 1_000_000)
    captions = json.loads(data_folder("captions/captions.json").read_text())
    texts = [captions[name][0] for name in sorted(captions)[-QUERIES:]]
    with lookalike.open(grown) as database:
        vectors = dict(
            zip(texts, examples.sentence_vectors(texts, Collection(grown).settings, grown), strict=True)
        )
        with mock.patch.object(examples, "sentence_vectors", lambda asked, *_: vectors[asked[0]][None]):
            found = partial(truth.ids, database, None)
            nearest, rows = [found(describe=text, exact=True) for text in texts], []
            for effort in (0.5, 1, 2):
                search = partial(lambda text, effort: found(describe=text, effort=effort), effort=effort)
                recall = truth.recall(map(search, texts), nearest)
                rows.append((effort, recall, milliseconds_each({"": search}, texts)[""]))
    print_table("Sentences among a million pictures", ["Effort", "Recall", "ms"], rows)


def unquantised() -> None:
    """How many of the ten nearest by the stored codes are also so by the features' own numbers."""
    stored, queries = growth.photos(work_folder())
    each = []
    for pixels, analysis in (*queries[:200], *stored[:8_000]):
        picture = Picture(pixels, None, Size(*pixels.shape[1::-1]))
        context = ImageContext(lambda _, picture=picture: picture, Bins(), Models({}))
        context.analysis = analysis
        each.append({name: FEATURES[name].describe(context) for name in truth.DEFAULT_RANKING})
    plain, coded = {}, {}
    for name in truth.DEFAULT_RANKING:
        feature, vectors = FEATURES[name], np.array([one[name] for one in each], np.float32)
        codes, share = feature.metric.pack_many(vectors), feature.weight / feature.spread
        plain[name] = share * (1 - vectors[:200] @ vectors[200:].T)
        coded[name] = (
            share
            * feature.metric.distances(codes[200:], feature.metric.unpack(codes[:200], vectors.shape[1])).T
        )
    for distances in (plain, coded):
        distances["default"] = sum(distances.values())
    rows = [
        (name, truth.recall(*(np.argpartition(one[name], 10)[:, :10] for one in (coded, plain))))
        for name in plain
    ]
    print_table("An exact scan of 8,000 photos against unquantised vectors", ["Ranking", "Recall"], rows)


def _recall(database: lookalike.Database, searches: list[dict[str, str]]) -> float:
    def found(exact: bool, example: str | None = None, **options: str) -> list[str]:
        given = [lookalike.stored(example)] if example else []
        return [hit.id for hit in database.search(*given, exact=exact, **options).hits]

    return truth.recall(*([found(exact, **search) for search in searches] for exact in (False, True)))


def _pages(folder: Path, count: int) -> list[Path]:
    """Grey lines of uneven length on white."""
    random, files = np.random.default_rng(0), [folder / f"{number}.png" for number in range(count)]
    for file in files:
        page = np.full((170, 120), 255, np.uint8)
        for top in range(10, random.integers(60, 160), 8):
            page[top : top + 2, 10 : random.integers(40, 110)] = random.integers(90)
        cv2.imwrite(str(file), page)
    return files


def _grow(collection: Collection, size: int) -> None:
    """Each new row's cosine features are one photo's, moved by the difference between two others'."""
    specs = {name: spec for name, spec in collection.settings.specs.items() if spec.distance == "cosine"}
    with collection.store.read() as reader:
        photos = [ComputedColumns.stored(reader, row) for row in reader.rows().tolist()]
    real = {
        name: spec.metric.unpack([photo.columns[name] for photo in photos], spec.length)
        for name, spec in specs.items()
    }
    random = np.random.default_rng(0)
    for numbers in np.array_split(np.arange(size - len(photos)), size // 10_000):
        own, one, other = random.integers(len(photos), size=(3, len(numbers)))
        codes = {
            name: specs[name].metric.pack_many(unit(vectors[own] + 0.5 * (vectors[one] - vectors[other])))
            for name, vectors in real.items()
        }
        with collection.store.write() as writer:
            for place, number in enumerate(numbers.tolist()):
                photo = photos[own[place]]
                record = Record(
                    str(number), content_hash(b"%d" % number), photo.file_bytes, *photo.size, None, {}
                )
                writer.put(None, record, photo.columns | {name: codes[name][place] for name in codes})
    collection.merge()


if __name__ == "__main__":
    run_parts(kinds, sentences, sentences_at_scale, unquantised)

"""The collections and the calls that ``benchmarks.serving.interfaces`` times."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnx.parser
import pyarrow as pa
import pyarrow.parquet as pq

import lookalike
from benchmarks.harness import work_folder
from benchmarks.serving.http_client import Http
from lookalike import stored
from tests.fixtures import labelled
from tests.fixtures.data import data_folder

COLLECTIONS = ("photos", "described", "vectors", "labelled")
LABELLED, PARTS = 5_000, 8
VECTORS, LENGTH = 50_000, 384
SIZES = {"0.5 MP": (600, 800), "12 MP": (3000, 4000), "120 MP": (9500, 12600)}
SMALL_AND_LARGE = ("0.5 MP", "12 MP")
_TILE_COLOURS = """<ir_version: 8, opset_import: ["": 17]>
tiles (float[1, 3, 224, 224] pixels) => (float[1, 3, 7, 7] means) {
    means = AveragePool <kernel_shape = [32, 32], strides = [32, 32]> (pixels)
}"""
"""A model that costs nothing, so that only Lookalike's own work is timed."""


class Case(NamedTuple):
    name: str
    call: Callable[[lookalike.Database, int], object]
    """It gets a number that is new in each call, with which it keeps caches from answering."""
    command: Sequence[object] = ()
    collection: str = "photos"
    through: Sequence[str] = ("Library", "gRPC", "HTTP")
    concurrent: bool = True
    through_http: Callable[[Http, int], object] | None = None
    """In the place of ``call``."""


class Inputs:
    """They are made once, and brought up to date with the shipped models in each run."""

    def __init__(self) -> None:
        self.folder = work_folder() / "interfaces"
        self.folder.mkdir(exist_ok=True)
        self.files = {size: self.folder / f"{size}.jpg" for size in SIZES}
        self.vector = self.folder / "vector.npy"
        self.model = self.folder / "tiles.onnx"
        if not self.model.exists():
            self._write_files()
        described = sorted(data_folder("captions/images").iterdir())[:100]
        for name, paths, features in (
            ("photos", [data_folder("holidays"), data_folder("crops/images")], ()),
            ("described", described, "color,salient,content,description,semantic,words,objects,relations"),
        ):
            with lookalike.open(self.folder / name, create="on_first_build") as db:
                db.index(*paths, id_from="stem", features=features, rebuild=(self.folder / name).exists())
        if not (self.folder / "vectors").exists():
            with lookalike.open(self.folder / "vectors", create="on_first_build") as db:
                db.import_parquet(self.parquet(VECTORS))
        if not (self.folder / "labelled").exists():
            self._write_labelled()
        with lookalike.open(self.folder / "photos") as db:
            self.ids = [record.id for record in islice(db.records(), 100)]
        self._bytes = {size: file.read_bytes() for size, file in self.files.items()}

    def unseen(self, size: str, number: int) -> bytes:
        """Bytes after a JPEG's end change its hash, so that no cache answers."""
        return self._bytes[size] + b"%d" % number

    def parquet(self, rows: int) -> Path:
        return self.folder / f"{rows}.parquet"

    def _write_labelled(self) -> None:
        with lookalike.open(self.folder / "labelled", create=True, features=[]) as db:
            db.add_feature("mine", labelled.LENGTH, weight=1)
            db.add_feature("pieces", LENGTH, required=False, parts=True)
            labelled.add_labelled(db, LABELLED, labels=100)
            random = np.random.default_rng(0)
            pieces = random.normal(size=(LABELLED, PARTS, 24)) @ random.normal(size=(24, LENGTH))
            db.upsert_many([f"r{n}" for n in range(LABELLED)], vectors={"pieces": pieces})

    def _write_files(self) -> None:
        portrait = cv2.imread(str(sorted(data_folder("portraits/val/images").glob("eg1800*"))[-1]))
        random = np.random.default_rng(0)
        for name, size in SIZES.items():
            pixels = cv2.resize(portrait, size, interpolation=cv2.INTER_CUBIC)
            if name == "12 MP":  # A sensor's noise gives the file a camera's size, of some megabytes.
                pixels = cv2.add(pixels, random.integers(0, 12, pixels.shape, np.uint8))
            cv2.imwrite(str(self.files[name]), pixels)
        vectors = (random.normal(size=(VECTORS, 24)) @ random.normal(size=(24, LENGTH))).astype(np.float32)
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), LENGTH)
        table = pa.table({"id": np.arange(VECTORS), "mine": column, "shelf": np.arange(VECTORS) % 10})
        for rows in (1_000, VECTORS):
            pq.write_table(table[:rows], self.parquet(rows))
        np.save(self.vector, vectors[0])
        onnx.save(onnx.parser.parse_model(_TILE_COLOURS), self.model)


def searches(inputs: Inputs, scratch: Path) -> Iterator[Case]:
    first, vector = inputs.ids[0], np.load(inputs.vector)
    for name, words in (
        ("3 words", "a running dog"),
        ("30 words", "a dog that runs on a wide beach at dusk " * 3),
    ):
        yield Case(
            f"Description of {name}",
            lambda db, n, words=words: db.search(describe=f"{words} {n}"),
            ["search", "--describe", words],
            "described",
        )
    own = ["search", "--vector", f"mine={inputs.vector}"]
    for name, options, words in (
        ("10 hits", {}, []),
        ("1,000 hits", {"k": 1000}, ["-k", 1000]),
        ("filtered", {"where": "shelf = 3"}, ["--where", "shelf = 3"]),
    ):
        yield Case(
            f"Own vector, {name}",
            lambda db, n, options=options: db.search(vectors={"mine": vector}, **options),
            [*own, *words],
            "vectors",
        )
    yield Case(
        "Own vectors, batch of 100", lambda db, n: db.search_many([{"mine": vector}] * 100), (), "vectors"
    )
    for size, file in inputs.files.items():
        yield Case(
            f"Search by {size}", lambda db, n, size=size: db.search(inputs.unseen(size, n)), ["search", file]
        )
    for feature in ("description", "semantic", "words", "objects"):
        yield Case(
            f"Search by 0.5 MP, `{feature}` alone",
            lambda db, n, feature=feature: db.search(inputs.unseen("0.5 MP", n), by=feature),
            ["search", inputs.files["0.5 MP"], "--by", feature],
            "described",
        )
    for size in SMALL_AND_LARGE:
        yield Case(
            f"Each object of {size}",
            lambda db, n, size=size: db.search(inputs.unseen(size, n), each_object=True),
            ["search", inputs.files[size], "--each-object"],
        )
    words = ["search", "--typed", "a red car"]
    yield Case("Search box", lambda db, n: db.search(typed=f"a red car {n}"), words, "described")
    words = ["search", "--relation", "person * *"]
    yield Case("Search by relationship", lambda db, n: db.search(relation="person * *"), words, "described")
    shown = ["--crop", "1:1", "--collage", "1600x900"]
    for name, options, words in (
        ("id, 10 hits", {}, []),
        ("id, 1,000 hits", {"k": 1000}, ["-k", 1000]),
        ("id, with crops and a layout", {"crop": "1:1", "collage": "1600x900"}, shown),
        ("id, with diversity", {"diversity": 0.5}, ["--diversity", 0.5]),
        ("id, without copies", {"collapse_duplicates": True}, ["--collapse-duplicates"]),
    ):
        yield Case(
            f"Search by {name}",
            lambda db, n, options=options: db.search(stored(first), **options),
            ["search", "--id", first, *words],
        )
    yield Case(
        "Search by colour",
        lambda db, n: db.search(colors=f"#{n * 2654435761 % 2**24:06x}"),
        ["search", "--color", "navy"],
    )
    yield Case("Search by keyword", lambda db, n: db.search(text="1002*"), ["search", "--text", "1002*"])


def masks(inputs: Inputs, scratch: Path) -> Iterator[Case]:
    packshot = {"packshot": (1000, 1000), "outputs": ["packshot"], "format": "jpeg"}
    cutout, words = {"outputs": ["cutout"], "long_side": 800}, ["--output", "cutout", "--long-side", 800]
    for name, options, flags in (
        ("Packshot", packshot, ["--packshot", "1000x1000", "--format", "jpeg"]),
        ("Subject cut-out", {"of": "subject", **cutout}, ["--of", "subject", *words]),
        ("People cut-out", cutout, words),
    ):
        for size in SMALL_AND_LARGE:
            yield Case(
                f"{name} of {size}",
                lambda db, n, size=size, options=options: db.mask(inputs.unseen(size, n), **options),
                ["mask", inputs.files[size], *flags, "--out", scratch / "out"],
            )


def pictures(inputs: Inputs, scratch: Path) -> Iterator[Case]:
    out = ["--out", scratch / "out"]
    labels = ["--label", "a person", "--label", "a dog"]
    for name, call, words, collection in (
        ("Match", lambda db, data: db.match(data), ["match"], "photos"),
        ("Tags", lambda db, data: db.tag(data, ["a person", "a dog"]), ["tag", *labels], "described"),
        (
            "Thumbnail",
            lambda db, data: db.crop(data, "320x180", format="jpeg"),
            ["crop", "--aspect", "320x180", *out],
            "photos",
        ),
        (
            "Heat map",
            lambda db, data: db.saliency(data, long_side=800, format="png"),
            ["saliency", "--long-side", 800, *out],
            "photos",
        ),
        ("Text", lambda db, data: db.ocr(data), ["ocr"], "photos"),
        ("Palette", lambda db, data: db.palette(data), ["palette"], "photos"),
    ):
        for size in SMALL_AND_LARGE:
            yield Case(
                f"{name} of {size}",
                lambda db, n, size=size, call=call: call(db, inputs.unseen(size, n)),
                [*words, inputs.files[size]],
                collection,
            )
    yield Case(
        "Relationships of 0.5 MP",
        lambda db, n: db.relations(inputs.unseen("0.5 MP", n)),
        ["relations", inputs.files["0.5 MP"]],
        concurrent=False,
    )
    ids = inputs.ids
    yield Case(
        "Thumbnail of a stored picture",
        lambda db, n: db.crop(stored(ids[n % 100]), (300 + n // 100, 180), format="jpeg"),
        ["crop", "--id", ids[0], "--aspect", "320x180", *out],
        through_http=lambda web, n: web.fetch(
            f"/thumbnail?id={ids[n % 100]}&width={300 + n // 100}&height=180"
        ),
    )
    for tiles in (10, 100):
        yield Case(
            f"Collage of {tiles}",
            lambda db, n, tiles=tiles: db.collage(
                map(stored, ids[:tiles]), "1600x900", seed=n, format="jpeg"
            ),
            ["collage", "--out", scratch / "collage.jpg", *(f"--id={id}" for id in ids[:tiles])],
        )


def records(inputs: Inputs, scratch: Path) -> Iterator[Case]:
    def new(name: str, number: int) -> Path:
        shutil.rmtree(scratch / name, ignore_errors=True)
        (scratch / name).mkdir()
        return scratch / name / str(number)

    def add_and_drop(db: lookalike.Database, number: int) -> None:
        db.create_collection(f"c{number}")
        db.drop_collection(f"c{number}")

    def import_anew(rows: int, number: int) -> None:
        with lookalike.open(new("imported", number), create="on_first_build") as db:
            db.import_parquet(inputs.parquet(rows))

    def add_model(db: lookalike.Database, number: int) -> None:
        db.add_model(f"model{number}", inputs.model)

    first, wide = inputs.ids[0], "width > 400"
    yield Case("Get", lambda db, n: db.get(first))
    yield Case("Count", lambda db, n: db.count(wide), ["count", "--where", wide])
    yield Case("Facets", lambda db, n: db.facets("orientation", "width"), ["facets", "orientation", "width"])
    yield Case("Info", lambda db, n: db.info(), ["info"])
    yield Case("List 100 records", lambda db, n: list(db.records()), ["list", "--json"], "described")
    yield Case("Duplicates, run again", lambda db, n: db.duplicates(), ["duplicates"])
    yield Case("Create and drop a collection", add_and_drop, through=["gRPC", "HTTP"])
    once = {"through": ["Library"], "concurrent": False}
    for rows in (1_000, VECTORS):
        words = ["import", inputs.parquet(rows), "--index", scratch / f"imported-{rows}"]
        yield Case(f"Import {rows:,} vectors", lambda db, n, rows=rows: import_anew(rows, n), words, **once)
    words = ["export", "--out", scratch / "all.parquet"]
    yield Case("Export", lambda db, n: db.export(scratch / "all.parquet"), words, **once)
    words = ["snapshot", "--out", scratch / "snapshot"]
    yield Case("Snapshot", lambda db, n: db.snapshot(new("snapshots", n)), words, **once)
    yield Case("Verify", lambda db, n: db.verify(), ["verify"], **once)
    words = ["add-model", "tiles", inputs.model, "--mean", "0.5,0.5,0.5"]
    yield Case("Add a model to 100 pictures", add_model, words, "described", **once)
    holidays = data_folder("holidays")
    yield Case("Index 811 unchanged files", lambda db, n: db.index(holidays), ["index", holidays], **once)
    yield Case("Update metadata", lambda db, n: db.update_metadata(first, {"n": n}))
    words = ["update", "--where", "shelf = 3", "--set", "n=0"]
    yield Case(
        "Update 5,000 by a filter",
        lambda db, n: db.update(where="shelf = 3", set={"n": n}),
        words,
        "vectors",
    )
    for size in SMALL_AND_LARGE:
        yield Case(f"Upsert of {size}", lambda db, n, size=size: db.upsert(inputs.unseen(size, n)))
    vectors = np.random.default_rng(1).normal(size=(1_000, LENGTH)).astype(np.float32)

    def upsert_and_delete(db: lookalike.Database, number: int, count: int) -> None:
        ids = [f"{number}-{row}" for row in range(count)]
        db.upsert_many(ids, vectors={"mine": vectors[:count]})
        db.delete(*ids)

    for count in (1, 1_000):
        yield Case(
            f"Upsert and delete {count:,} of your own",
            lambda db, n, count=count: upsert_and_delete(db, n, count),
            collection="vectors",
        )


def labels(inputs: Inputs, scratch: Path) -> Iterator[Case]:
    def tune_and_undo(db: lookalike.Database, number: int) -> None:
        db.tune("kind")
        db.tune(undo=True)

    pieces = np.random.default_rng(1).normal(size=(PARTS, LENGTH)).astype(np.float32)
    mine = labelled.labelled_vectors([0])[0]
    words = ["search", "--vector", f"pieces={inputs.vector}"]
    yield Case("Search by a part", lambda db, n: db.search(vectors={"pieces": pieces[0]}), words, "labelled")
    words = ["evaluate", "--same", "kind", "--sample", 100]
    yield Case("Evaluate 100 queries", lambda db, n: db.evaluate("kind", sample=100), words, "labelled")
    yield Case("Tune and undo", tune_and_undo, ["tune", "--same", "kind"], "labelled", concurrent=False)
    yield Case(
        f"Upsert with {PARTS} parts",
        lambda db, n: db.upsert(id=f"new{n}", vectors={"mine": mine, "pieces": pieces}),
        collection="labelled",
    )
    sides = "bytes < 10000", "bytes >= 10000"
    yield Case(
        "Leaks among 100 pictures",
        lambda db, n: db.leaks(*sides),
        ["leaks", *sides],
        "described",
        concurrent=False,
    )

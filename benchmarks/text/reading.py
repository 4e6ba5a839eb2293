"""How many words are read, and how quickly, beside RapidOCR at its defaults. Both run on one thread.

Thresholds were chosen on the documents and holiday groups with even numbers, and the odd ones are scored.
The street photos are too few to split: they were all in view.
"""

import json
import tempfile
from collections import Counter
from functools import cache, partial
from itertools import product
from pathlib import Path

import cv2
import xxhash
from rapidocr import RapidOCR

import lookalike
from benchmarks.harness import milliseconds_each, print_table, run_parts, seconds, work_folder
from benchmarks.text.documents import KINDS, Document, document
from lookalike_indexer.collection import Collection
from lookalike_indexer.filters import words
from lookalike_server.hosting.gate import Gate
from lookalike_server.hosting.rpc import Server
from lookalike_server.service import Service
from tests.fixtures.data import data_folder

WITH_TEXT = {"1045", "1061", "1107", "1109", "1127", "1283", "01715", "02655"}
"""Model-labelled: of the holiday groups and scenes in which either reader saw words, those with text."""
CAMERA = ("jolla_leaf", "pixel6pro_04", "pixel6pro_05")
"""The other three camera photos show signs."""


@cache
def _engine() -> RapidOCR:
    return RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"})


def rapidocr(image: bytes) -> str:
    return "\n".join(_engine()(image).txts or ())


def remembered_rapidocr(image: bytes) -> str:
    (folder := work_folder() / "rapidocr").mkdir(exist_ok=True)
    if not (file := folder / xxhash.xxh3_64_hexdigest(image)).exists():
        file.write_text(rapidocr(image), "utf-8")
    return file.read_text("utf-8")


def ours(image: bytes) -> str:
    return lookalike.ocr(image).text


def streets() -> list[Document]:
    folder = data_folder("print")
    labels = json.loads((folder / "words.json").read_text())
    return [
        Document(file.read_bytes(), " ".join(labels[file.stem])) for file in sorted(folder.glob("images/*"))
    ]


def with_text(count: int) -> dict[str, list[Document]]:
    drawn = {kind: [document(kind, 2 * number + 1) for number in range(count)] for kind in KINDS}
    return {"Street photos": streets(), **drawn}


def without_text() -> dict[str, list[bytes]]:
    holidays = [one for one in sorted(data_folder("holidays").glob("*.jpg")) if int(one.stem[:4]) % 2]
    scenes = sorted(data_folder("scenes").glob("*.webp"))[5:3000:30]
    return {
        "Holiday photos, 448 px": [
            one.read_bytes() for one in holidays[::3] if one.stem[:4] not in WITH_TEXT
        ],
        "Scenes, 128 px": [one.read_bytes() for one in scenes if one.stem not in WITH_TEXT],
    }


def _words(text: str) -> Counter[str]:
    return Counter(word for word in words.split(text) if len(word) > 2)


def found() -> None:
    rows = []
    for name, documents in with_text(4).items():
        total = sum(_words(one.text).total() for one in documents)
        counts = (
            sum((_words(read(image)) & _words(text)).total() for image, text in documents)
            for read in (ours, remembered_rapidocr)
        )
        rows.append([name, len(documents), f"{total:,}", *(f"{count / total:.1%}" for count in counts)])
    header = ["Pictures", "How many", "Words", "Lookalike", "RapidOCR"]
    print_table("Words of three characters or more that are read exactly", header, rows)


def imagined() -> None:
    rows = [
        [name, len(images), *(sum(bool(read(one)) for one in images) for read in (ours, remembered_rapidocr))]
        for name, images in without_text().items()
    ]
    print_table("Photos without text that get words", ["Pictures", "How many", "Lookalike", "RapidOCR"], rows)


def speed() -> None:
    samples = {
        name: [one.image for one in some[:: max(1, len(some) // 10)]] for name, some in with_text(2).items()
    }
    samples |= {f"No text: {name}": images[::6] for name, images in without_text().items()}
    samples["No text: camera JPEGs"] = [data_folder(f"camera/{name}.jpg").read_bytes() for name in CAMERA]
    rapidocr(samples["Slides"][0])  # Both have now loaded their models.
    rows = []
    for name, images in samples.items():
        own = peer = 0.0
        for image in images:
            own += seconds(lambda image=image: ours(image))
            peer += seconds(lambda image=image: rapidocr(image))
        rows.append([name, len(images), 1000 * own / len(images), 1000 * peer / len(images), peer / own])
    header = ["Pictures", "How many", "Lookalike", "RapidOCR", "Times as fast"]
    print_table("Milliseconds from a file's bytes to its text", header, rows)


def interfaces() -> None:
    slide = document("Slides", 1).image
    calls = {
        "Read a slide": lambda db, _: db.ocr(slide),
        "A stored page's text": lambda db, _: db.ocr(lookalike.stored("Scanned pages 1")),
        "Search for a short word": lambda db, _: db.search(text="dog"),
        "Search for a long word, misreadings included": lambda db, _: db.search(text="argument"),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        lookalike.open(folder, create=True, features="color,ocr") as db,
    ):
        for kind, number in product(["Desktop screenshots", "Slides", "Scanned pages"], (1, 3, 5, 7)):
            db.upsert(document(kind, number).image, id=f"{kind} {number}")
        with Server(Gate(Service(Collection(Path(folder)))), "127.0.0.1:0") as server:
            both = {"Folder": db, "gRPC": lookalike.connect(server.address)}
            rows = [
                [
                    name,
                    *milliseconds_each(
                        {way: partial(call, one) for way, one in both.items()}, [()], 9
                    ).values(),
                ]
                for name, call in calls.items()
            ]
    print_table("Milliseconds, in an index of 12 documents", ["Call", *both], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(found, imagined, speed, interfaces)

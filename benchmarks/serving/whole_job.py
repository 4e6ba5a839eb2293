"""From a 640 x 480 JPEG to ten hits with square crops and a layout, beside what users glue together.

That stack is Pillow, DINOv2-small with 8-bit weights in ONNX Runtime, Qdrant's engine and libvips. Both sides
run in this process on one thread, over the same files. Its layout is a grid, which takes no time.
"""

import io
import os
from pathlib import Path

import cv2
import numpy as np
import pyvips
from PIL import Image

import lookalike
from benchmarks.harness import milliseconds_each, models, print_table, work_folder
from benchmarks.search.engines import qdrant
from tests.fixtures.data import data_folder

SIDE = 224
THUMBNAIL = 200
QUERIES = 20


def jpegs() -> list[Path]:
    folder = work_folder() / "whole-job"
    folder.mkdir(exist_ok=True)
    for photo in data_folder("holidays").glob("*.jpg"):
        if not (folder / photo.name).exists():
            pixels = cv2.resize(cv2.imread(str(photo)), (640, 480), interpolation=cv2.INTER_CUBIC)
            cv2.imwrite(str(folder / photo.name), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])
    return sorted(folder.iterdir())


class Glued:
    def __init__(self, files: list[Path]) -> None:
        self._files, self._network = files, models().including(["semantic"])["semantic"]
        settings = qdrant(
            work_folder() / "whole-job-qdrant",
            lambda: np.array([self._embed(one.read_bytes()) for one in files]),
        )
        self._nearest = next(settings).one
        pyvips.cache_set_max(0)
        pyvips.concurrency_set(1)

    def boxes(self, query: bytes) -> list[int]:
        shrunk = (pyvips.Image.thumbnail(str(file), 160).copy_memory() for file in self._hits(query))
        return [image.smartcrop(120, 120, interesting="attention").xoffset for image in shrunk]

    def thumbnails(self, query: bytes) -> list[bytes]:
        crops = (pyvips.Image.thumbnail(str(file), THUMBNAIL, crop="attention") for file in self._hits(query))
        return [crop.jpegsave_buffer(Q=90) for crop in crops]

    def _hits(self, query: bytes) -> list[Path]:
        return [self._files[place] for place in self._nearest(self._embed(query))]

    def _embed(self, data: bytes) -> np.ndarray:
        image = Image.open(io.BytesIO(data))
        image.draft("RGB", (SIDE, SIDE))
        token = self._network.run(pixels=np.asarray(image.resize((SIDE, SIDE)))[None])[0][0]
        return token / np.linalg.norm(token)


def main() -> None:
    files = jpegs()
    queries, stored = [file.read_bytes() for file in files[:QUERIES]], files[QUERIES:]
    glued, db = Glued(stored), lookalike.open(work_folder() / "whole-job.idx", create=True)
    db.index(*stored)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # Lookalike would draw on every core.

    def boxes(query: bytes) -> object:
        found = db.search(query, crop="1:1", collage=(1600, 900))
        return [hit.crops[0].box for hit in found], found.collage.tiles

    def thumbnails(query: bytes) -> object:
        with lookalike.open(work_folder() / "whole-job.idx") as fresh:  # It has cached no crop.
            found = fresh.search(query, crop=(THUMBNAIL, THUMBNAIL), format="jpeg")
            return [hit.crops[0].encode("jpeg") for hit in found]

    rows = []
    for name, ours, theirs in (
        ("Crop boxes and a layout", boxes, glued.boxes),
        (f"JPEG thumbnails of {THUMBNAIL} px", thumbnails, glued.thumbnails),
    ):
        took = milliseconds_each({"ours": ours, "theirs": theirs}, queries, rounds=3)
        rows.append([name, took["ours"], took["theirs"], took["theirs"] / took["ours"]])
    print_table(
        f"Ten hits among {len(stored):,}", ["With", "Lookalike, ms", "Glued, ms", "Times as fast"], rows
    )


if __name__ == "__main__":
    main()

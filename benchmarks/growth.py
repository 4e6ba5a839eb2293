"""Grows large test collections from the labelled photos, by seeded crops and colour changes.

To keep a million pictures within minutes, photos are first shrunk to 128 px, and a crop's scene is cut from
its photo's, not computed anew. Its ``content`` is its photo's, moved by the difference between two other
photos' to a cosine of 0.88, about where real close views lie. The other features and all that follows are
the product's own.
"""

import pickle
import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import data_folder
from lookalike_core.arrays import Pixels
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Description
from lookalike_indexer.records import content_hash
from lookalike_indexer.schema.columns import RECIPES, columns_for
from lookalike_vision.decoding import Picture, preview, resize
from lookalike_vision.features import DEFAULT_FEATURES, Bins, ImageContext
from lookalike_vision.features.metrics import unit
from lookalike_vision.geometry import Size
from lookalike_vision.models import Models
from lookalike_vision.scene_network import Analysis, analyse

Photo = tuple[Pixels, Analysis]
QUERY_PHOTOS = 500
NAMES = dict.fromkeys(columns_for(DEFAULT_FEATURES))
GROUPS = 10_000
CONTENT_SHIFT = 0.55


def photo_files() -> list[Path]:
    """Every photo of the labelled data, in a fixed random order."""
    patterns = ("holidays/*.jpg", "scenes/*.webp", "[cpsr]*/**/images/*.webp")
    files = sorted(file for pattern in patterns for file in data_folder().glob(pattern))
    return [files[place] for place in np.random.default_rng(0).permutation(len(files))]


def photos(work: Path) -> tuple[list[Photo], list[Photo]]:
    """The photos to grow from, and others to query with."""
    network = Models.find()["scene"]
    cache = work / f"photos-{network.fingerprint}.pickle"
    if not cache.exists():
        pictures = (preview(file) for file in photo_files())
        seen = [(resize(one.pixels, one.size.within(128)), analyse(network, one.pixels)) for one in pictures]
        cache.write_bytes(pickle.dumps(seen))
    seen = pickle.loads(cache.read_bytes())
    return seen[QUERY_PHOTOS:], seen[:QUERY_PHOTOS]


def described(pixels: Pixels, analysis: Analysis) -> dict[str, bytes]:
    picture = Picture(pixels, None, Size(*pixels.shape[1::-1]))
    context = ImageContext(lambda _: picture, Bins(), Models({}))
    context.analysis = analysis
    return {name: RECIPES[name].make(context) for name in NAMES}


def variants(sources: list[Photo], numbers: range) -> Iterator[Description]:
    """Picture ``n`` is always the same variant of photo ``n`` modulo their number."""
    for number in numbers:
        random = np.random.default_rng(number)
        pixels, (scene, content) = sources[number % len(sources)]
        sides = random.uniform(0.4, 1, 2)
        start = random.uniform(0, 1 - sides)
        gains = random.uniform(0.8, 1.2) * random.uniform(0.88, 1.12, 3)
        pixels = cv2.transform(_cut(pixels, start, sides), np.diag(gains))
        attention = cv2.resize(_cut(scene.attention, start, sides), scene.attention.shape[::-1])
        taken = datetime(2015, 1, 1, tzinfo=UTC) + timedelta(seconds=int(random.integers(3e8)))
        size = Size(pixels.shape[1] * 32, pixels.shape[0] * 32)
        one, other = (unit(sources[place][1].content) for place in random.integers(len(sources), size=2))
        content = unit(content) + CONTENT_SHIFT * unit(one - other)
        columns = described(pixels, Analysis(replace(scene, attention=attention), content))
        yield Description(content_hash(b"%d" % number), int(random.integers(1e6, 5e6)), size, taken, columns)


def add_variants(collection: Collection, sources: list[Photo], numbers: range) -> None:
    """``group`` is spread evenly over the photos; ``photo`` is the same for all variants of one."""
    for start in range(0, len(numbers), 1_000):
        batch = numbers[start : start + 1_000]
        descriptions = list(variants(sources, batch))
        with collection.store.write() as writer:
            for number, description in zip(batch, descriptions, strict=True):
                path = f"/photos/{number // 1000:04}/IMG_{number:07}.jpg"
                given = {"group": number * 7919 % GROUPS, "photo": number % len(sources)}
                writer.put(None, description.record(path, given, path=path.encode()), description.columns)


def grown(work: Path, size: int) -> Collection:
    """The collection of pictures 0 to ``size``, made once. It resumes a smaller or unfinished one."""
    folder = work / f"{size}.idx"
    smaller = work / f"{size // 10}.idx"
    if not folder.exists() and smaller.exists():
        shutil.copytree(smaller, folder)
    collection = Collection.create(folder)
    if (count := collection.count()) < size:
        add_variants(collection, photos(work)[0], range(count, size))
    collection.merge()
    return collection


def _cut(pixels: Pixels, start: np.ndarray, sides: np.ndarray) -> Pixels:
    (top, left), (height, width) = (start * pixels.shape[:2]).astype(int), np.ceil(sides * pixels.shape[:2])
    return pixels[top : top + int(height), left : left + int(width)]

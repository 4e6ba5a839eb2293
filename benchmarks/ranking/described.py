"""Indexes with ``objects``, filled from codes that are computed once."""

import pickle
import tempfile
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import xxhash

from benchmarks.harness import models, work_folder
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.queries import Example
from lookalike_indexer.records import Record
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins, ImageContext
from lookalike_vision.geometry import Box, Size

WITH_OBJECTS = (*DEFAULT_FEATURES, "description", "objects")
WITHOUT_OBJECTS = WITH_OBJECTS[:-1]

Described = tuple[Size, dict[str, bytes]]


@cache
def describer(names: tuple[str, ...] = WITH_OBJECTS) -> Describer:
    return Describer(
        Bins(), names, models().including(one for name in names for one in FEATURES[name].models)
    )


def cache_file(pictures: Sequence[Path | tuple[Path, Box]], names: tuple[str, ...]) -> Path:
    key = xxhash.xxh3_64_hexdigest(ascii([pictures, *map(describer(names).fingerprint, names)]).encode())
    return work_folder() / f"described-{key}.pickle"


def described(
    pictures: Sequence[Path | tuple[Path, Box]], names: tuple[str, ...] = WITH_OBJECTS
) -> list[Described]:
    """The size and the codes of each picture, or of a region of it."""
    if not (file := cache_file(pictures, names)).exists():
        found = []
        for one in pictures:
            path, region = one if isinstance(one, tuple) else (one, None)
            context = ImageContext.of(path, Bins(), describer(names).models, region)
            found.append((context.picture.size, describer(names).columns(context)))
        file.write_bytes(pickle.dumps(found))
    return pickle.loads(file.read_bytes())


def index_of(
    pictures: Iterable[Described], features: Sequence[str], folder: Path | None = None
) -> Collection:
    """Each picture's id is its place. No public call takes codes, so this writes to the store."""
    folder = folder or Path(tempfile.mkdtemp(prefix="described-", dir=scratch().name))
    collection = Collection.create(folder, features=features)
    with collection.store.write() as writer:
        for row, (size, codes) in enumerate(pictures):
            writer.put(None, Record(str(row), row.to_bytes(16), 1, *size, None, {}), codes)
    return collection


@cache
def scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(dir=work_folder())


def example_of(collection: Collection, picture: Described) -> Example:
    specs = collection.settings.specs
    vectors = {
        name: spec.metric.unpack([code], spec.length)[0]
        for name, spec in specs.items()
        if (code := picture[1].get(name))
    }
    return Example(vectors=vectors)

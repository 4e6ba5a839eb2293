"""Recall, speed and disk with ``objects``: ``python -m benchmarks.search.parts [SIZE]``.

The pictures are grown from real photos' vectors, each as ``a + 0.3 * (b - c)``.
"""

import sys
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.harness import milliseconds_each, print_table, work_folder
from benchmarks.ranking import scores
from benchmarks.ranking.described import WITH_OBJECTS, Described, described, example_of, index_of
from benchmarks.ranking.description import OurSiglip, captioned, remembered
from benchmarks.ranking.objects import boxed
from benchmarks.ranking.photos import holidays
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_indexer.schema.columns import built_in_spec
from lookalike_indexer.search import examples
from lookalike_indexer.storage.index_files import file_paths
from lookalike_vision.features import Bins
from lookalike_vision.features.parts import Parts

QUERIES = 50


def grown(size: int) -> Iterator[Described]:
    sets = (
        holidays(),
        scores.products("grocery"),
        scores.products("clothing"),
        captioned()[0],
        [*boxed("logos")],
    )
    photos = [one for paths in sets for one in described(paths)]
    specs = [built_in_spec(name, Bins()) for name in WITH_OBJECTS]
    parts = [specs[-1].metric.parts(codes["objects"]) for _, codes in photos]
    vectors = [one.metric.unpack([codes[one.name] for _, codes in photos], one.length) for one in specs[:-1]]
    vectors.append(np.array([one.vectors for one in parts]))
    for a, b, c in np.random.default_rng(0).integers(len(photos), size=(size, 3)):
        *wholes, own = (each[a] + np.float32(0.3) * (each[b] - each[c]) for each in vectors)
        codes = {spec.name: spec.metric.pack(vector) for spec, vector in zip(specs, wholes, strict=False)}
        yield photos[a][0], codes | {"objects": specs[-1].metric.pack_parts(Parts(own, parts[a].boxes))}


def collection_of(size: int) -> Collection:
    folder = work_folder() / f"parts-{size}.idx"
    collection = Collection(folder) if folder.exists() else index_of(grown(size), WITH_OBJECTS, folder)
    collection.merge()
    return collection


def cases(collection: Collection) -> dict[str, tuple[list[Example], dict[str, object]]]:
    """The examples and the options of each kind of search. A sentence is the number of its vector."""
    logos = described([(photo, boxes[0][1]) for photo, boxes in boxed("logos").items()])
    things, photos = (
        [example_of(collection, one) for one in some[:: len(some) // QUERIES][:QUERIES]]
        for some in (logos, described([*boxed("objects")]))
    )
    return {
        "A photo": (photos, {}),
        "A logo": (things, {}),
        "A logo, `--by objects`": (things, {"weights": {"objects": 1}}),
        "A sentence": ([Example(description=str(place)) for place in range(QUERIES)], {}),
    }


def sentences_by_number() -> object:
    """Leaves the text tower out of the times, as the picture tower is."""
    ours = OurSiglip()
    texts = remembered(f"{ours.fingerprint}-texts", ours.text, captioned()[1])
    return patch.object(examples, "sentence_vectors", lambda numbers, *_: texts[[*map(int, numbers)]])


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else 100_000
    collection, rows = collection_of(size), []
    with sentences_by_number():
        for place, (name, (queries, options)) in enumerate(cases(collection).items()):
            search = partial(collection.search, **options)
            true = remembered(
                f"parts-{size}-{place}-{collection.settings.default_weights['objects']}",
                lambda one, search=search: [hit.row for hit in search(one, exact=True)],
                queries,
            )
            found = [[hit.row for hit in search(one)] for one in queries]
            recall = float(np.mean([*map(np.isin, found, true)]))
            rows.append([name, recall, milliseconds_each({name: search}, queries, rounds=3)[name]])
    with collection.store.read() as reader:
        page = -(-len(reader.code("objects", 0)) // 4096) * 4096
        files = file_paths(collection.folder, reader.indexes.files["objects"].name)[:2]
    disk = page + sum(file.stat().st_size for file in files) / size
    print_table(f"{size:,} pictures, {disk:,.0f} bytes each for `objects`", ["Search", "Recall", "ms"], rows)


if __name__ == "__main__":
    main()

"""How often ``words`` puts the original of an altered copy first, in an index of all the labelled photos."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, work_folder
from benchmarks.ranking.photos import altered, codes_of, fill_index, photos
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_vision.features import FEATURES, Bins, ImageContext

COPIES = 300


def main(scratch: Path) -> None:
    collection, paths = Collection.create(scratch, features=["words"]), photos(with_training=True)
    models = collection.models
    codes = codes_of("words", paths, models, work_folder() / "features")
    fill_index(collection, [str(path) for path in paths], {"words": codes})
    collection.merge()

    words = FEATURES["words"]
    stored = words.metric.unpack(codes, words.dimensions(Bins()))
    rows = []
    for name, copies in altered(COPIES, seed=2).items():
        found = []
        for path, copy in copies:
            code = words.metric.pack(words.describe(ImageContext.of(copy, Bins(), models)))
            [vector] = words.metric.unpack([code], stored.shape[1])
            first = collection.search(Example(vectors={"words": vector}))[0]
            found.append([first.id == str(path), paths[(stored @ vector).argmax()] == path])
        small, large = np.array(found).reshape(2, -1, 2).mean(axis=1)
        rows.append([name, *(f"{share:.1%}" for share in (*(small + large) / 2, small[0], large[0]))])
    header = ["Copy", "First", "First, comparing with all", "128 px photos", "Larger photos"]
    print_table(f"{COPIES} copies of each kind among {len(paths):,} photos", header, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

"""Contact sheets of searches in a mixed collection, to look at: a score alone hides what hits look like.

Each row is a query and its hits. The last sheet's queries are regions: the top, legs or feet of a person.
"""

import numpy as np
from PIL import Image, ImageOps

import lookalike
from benchmarks.harness import work_folder
from benchmarks.ranking.photos import holidays
from benchmarks.ranking.scores import products
from tests.fixtures.data import data_folder

HITS = 8
TILE = 140
REGIONS = {"top": (0.25, 0.17, 0.5, 0.33), "legs": (0.25, 0.45, 0.5, 0.45), "feet": (0.3, 0.8, 0.4, 0.2)}
"""Left, top, width and height, as shares of a street fashion photo."""


def collection_parts():
    """Photos that no shipped model learned from."""
    return [
        holidays()[::2],
        sorted(data_folder("captions/images").iterdir())[::3],
        sorted(data_folder("crops/images").iterdir()),
        products("grocery")[::3] + products("catalogue"),
        products("clothing"),
    ]


def sheet(db, queries):
    """``queries`` are paths, each with a box in pixels or None."""
    canvas = Image.new("RGB", ((HITS + 1) * TILE + 12, len(queries) * TILE), "white")
    for row, (path, box) in enumerate(queries):
        shown = Image.open(path).convert("RGB")
        if box:
            shown = shown.crop((box[0], box[1], box[0] + box[2], box[1] + box[3]))
        hits = [hit.id for hit in db.search(path, region=box, k=HITS + 1).hits if hit.id != str(path)]
        for column, picture in enumerate([shown, *map(Image.open, hits[:HITS])]):
            tile = ImageOps.pad(picture.convert("RGB"), (TILE - 4, TILE - 4), color="white")
            canvas.paste(tile, (column * TILE + 12 * (column > 0), row * TILE))
    return canvas


def main():
    parts, chance = collection_parts(), np.random.default_rng(0)
    db = lookalike.open(work_folder() / "mixed.idx", create=True)
    db.index(*(path for part in parts for path in part))
    queries = [(path, None) for part in parts for path in chance.choice(part, 4, replace=False)]
    people = chance.choice(sorted(data_folder("portraits/val/images").glob("ccp_*")), 9, replace=False)
    regions = [
        (path, tuple(np.multiply(box, Image.open(path).size * 2).astype(int).tolist()))
        for path, box in zip(people, [*REGIONS.values()] * 3, strict=True)
    ]
    for name, rows in {"1": queries[:10], "2": queries[10:], "regions": regions}.items():
        sheet(db, rows).save(file := work_folder() / f"sheet-{name}.png")
        print(f"Wrote {file}")


if __name__ == "__main__":
    main()

"""The feature ``objects``: small things by example and by sentence, their boxes, and what it costs.

Its weights were chosen on every other brand, from Adidas on, and on cars and people. The rest are held out.
"""

import json
import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, run_parts
from benchmarks.ranking.described import (
    WITH_OBJECTS,
    WITHOUT_OBJECTS,
    described,
    describer,
    example_of,
    index_of,
)
from lookalike_core.arrays import Floats
from lookalike_indexer.collection import Collection
from lookalike_indexer.evaluation.scores import score_distances
from lookalike_indexer.queries import Example
from lookalike_indexer.schema.columns import built_in_spec
from lookalike_vision.features import DEFAULT_FEATURES, FEATURES, Bins
from lookalike_vision.features.metrics import unit
from lookalike_vision.geometry import Box
from tests.fixtures.data import data_folder

SMALL = 0.05
"""A thing is small if it covers less than this share of its photo."""
SAME_PLACE = 0.25
FIRST_HITS = 30


@cache
def boxed(name: str) -> dict[Path, list[tuple[str, Box]]]:
    """Each photo's labelled boxes, the largest first."""
    boxes = json.loads(data_folder(f"{name}/boxes.json").read_bytes())
    return {
        photo: sorted(
            ((one["label"], _box(*one["box"])) for one in boxes[photo.stem]), key=lambda one: -area(one[1])
        )
        for photo in sorted(data_folder(f"{name}/images").iterdir())
    }


def _box(left: int, top: int, right: int, bottom: int) -> Box:
    return Box(left, top, right - left, bottom - top)


def area(box: Box) -> int:
    return box.width * box.height


def overlap(first: Box, second: Box) -> float:
    across = min(first.right, second.right) - max(first.x, second.x)
    shared = max(0, across) * max(0, min(first.bottom, second.bottom) - max(first.y, second.y))
    return shared / (area(first) + area(second) - shared)


def searched(collection: Collection, examples: list[Example], **options: object) -> tuple[Floats, list]:
    """(examples, records) distances, and each example's boxes by record."""
    count, distances, boxes = collection.count(), [], []
    for example in examples:
        hits = sorted(collection.search(example, k=count, exact=True, **options), key=lambda hit: int(hit.id))
        distances.append([hit.distance for hit in hits])
        boxes.append([hit.box for hit in hits])
    return np.array(distances), boxes


def mean_precision(distances: Floats, right: np.ndarray, left_out: np.ndarray) -> float:
    return float(score_distances(distances, right, left_out).average_precision.mean())


def descriptions(pictures: list) -> Floats:
    return FEATURES["description"].metric.unpack([codes["description"] for _, codes in pictures], 768)


def tiles(photo: Path, width: int, height: int) -> list[tuple[Path, Box]]:
    """Its 2 x 2 and 3 x 3 tiles, which with the whole make Patchify's 14."""
    return [
        (photo, _box(x * width // n, y * height // n, (x + 1) * width // n, (y + 1) * height // n))
        for n in (2, 3)
        for x, y in np.ndindex(n, n)
    ]


def logos() -> None:
    """Each photo's largest logo is a query, and the other photos of its brand are the right answers."""
    truth = boxed("logos")
    photos, queries = described(list(truth)), described([(one, truth[one][0][1]) for one in truth])
    brands = np.array([boxes[0][0] for boxes in truth.values()])
    shares = [
        area(boxes[0][1]) / np.prod(size) for boxes, (size, _) in zip(truth.values(), photos, strict=True)
    ]
    right, own, small = brands[:, None] == brands, np.eye(len(brands), dtype=bool), np.less(shares, SMALL)
    held_out = np.isin(brands, sorted(set(brands))[1::2])

    wholes, asked = descriptions(photos), descriptions(queries)
    cut = [tile for photo, (size, _) in zip(truth, photos, strict=True) for tile in tiles(photo, *size)]
    tiled = np.hstack([wholes[:, None], descriptions(described(cut, ("description",))).reshape(-1, 13, 768)])
    centre, full = wholes.mean(axis=0), index_of(photos, WITH_OBJECTS)
    examples = [example_of(full, one) for one in queries]
    default, boxes = searched(full, examples)
    rankings = {
        "The default features": searched(full, examples, weights=own_weights(DEFAULT_FEATURES))[0],
        "SigLIP 2": -asked @ wholes.T,
        "SigLIP 2, centred": -unit(asked - centre) @ unit(wholes - centre).T,
        "SigLIP 2, centred, on 14 tiles": -(unit(tiled - centre) @ unit(asked - centre).T).max(axis=1).T,
        "The default features with `description`": searched(
            full, examples, weights=own_weights(WITHOUT_OBJECTS)
        )[0],
        "The default features with `description` and `objects`": default,
        "`--by objects`": searched(full, examples, weights={"objects": 1})[0],
    }
    rows = [
        [name]
        + [
            mean_precision(distances[among], right[among], left_out[among])
            for among in (slice(None), held_out)
            for left_out in (own, own | right & ~small)
        ]
        for name, distances in rankings.items()
    ]
    print_table("Logos", ["", "mAP", "Small", "Held-out brands", "Held out, small"], rows)

    overlaps = np.array(
        [
            [
                max(overlap(box, true) for _, true in labelled)
                for box, labelled in zip(found, truth.values(), strict=True)
            ]
            for found in boxes
        ]
    )
    answers = right & ~own
    first = answers & (np.where(own, np.inf, default).argsort().argsort() < FIRST_HITS)
    sets = {
        f"Among the first {FIRST_HITS}": first,
        "Those with small logos": first & small,
        "At any rank": answers,
    }
    rows = [
        [name, *(float((overlaps[one] >= SAME_PLACE).mean()) for one in (hits, hits & held_out))]
        for name, hits in sets.items()
    ]
    print_table(f"Right hits whose box has an IoU of {SAME_PLACE}", ["", "All brands", "Held out"], rows)


def own_weights(names: tuple[str, ...]) -> dict[str, float]:
    return {name: built_in_spec(name, Bins(), names).weight for name in names}


def sentences() -> None:
    """Each kind is asked for as "a bus"."""
    truth = boxed("objects")
    photos, kinds = described(list(truth)), sorted({kind for boxes in truth.values() for kind, _ in boxes})
    examples = [Example(description=f"a {kind}") for kind in kinds]
    before, (after, boxes) = (
        searched(index_of(photos, one), examples) for one in (WITHOUT_OBJECTS, WITH_OBJECTS)
    )
    rows = []
    for place, kind in enumerate(kinds):
        true = [[box for label, box in labelled if label == kind] for labelled in truth.values()]
        shares = np.array(
            [
                [
                    area(one[0]) / np.prod(size) if one else 0
                    for one, (size, _) in zip(true, photos, strict=True)
                ]
            ]
        )
        overlaps = [
            max(overlap(box, one) for one in each)
            for box, each in zip(boxes[place], true, strict=True)
            if each
        ]
        precisions = [
            mean_precision(distances[[place]], shares > 0, shares >= most)
            for most in (np.inf, SMALL)
            for distances in (before[0], after)
        ]
        smalls = int(((shares > 0) & (shares < SMALL)).sum())
        rows.append([kind, *precisions, smalls, float(np.mean(np.greater_equal(overlaps, SAME_PLACE)))])
    header = ["", "AP without", "AP with", "Small, without", "Small, with", "Small photos", "Boxed"]
    print_table("Sentences, without and with `objects`", header, rows)


def building() -> None:
    """Processor time to describe a photo, in turns."""
    files, taken = [path.read_bytes() for path in list(boxed("objects"))[:31]], np.zeros((31, 2))
    for row, data in enumerate(files):
        for column, names in enumerate((WITHOUT_OBJECTS, WITH_OBJECTS)):
            start = time.process_time()
            describer(names).describe(data)
            taken[row, column] = 1000 * (time.process_time() - start)
    before, after = np.median(taken[1:], axis=0).tolist()
    print_table(
        "Milliseconds a photo", ["Without `objects`", "With", "Ratio"], [[before, after, after / before]]
    )


if __name__ == "__main__":
    run_parts(logos, sentences, building)

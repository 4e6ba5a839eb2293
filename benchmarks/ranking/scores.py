"""The four labelled sets that rankings are scored on, and their scores."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.ranking.photos import holidays
from lookalike_core.arrays import Floats
from tests.fixtures.data import data_folder

SETS = ("Holidays mAP", "Grocery mAP", "Clothing mAP", "Catalogue picture first")


@cache
def products(name: str) -> list[Path]:
    """The photos of ``grocery``, ``clothing`` or ``catalogue``."""
    return sorted(data_folder("products").glob(f"{name}/**/*.webp"))


def scored_photos() -> list[Path]:
    return [*holidays(), *products("grocery"), *products("clothing"), *products("catalogue")]


def label(photo: Path) -> str:
    """Photos of one set with the same label are each other's right answers."""
    return {"holidays": photo.stem[:4], "catalogue": photo.stem}.get(photo.parent.name, photo.parent.name)


def average_precision(query: Path, ranked: Sequence[Path]) -> float:
    """Of a ranking of all the other photos of the query's set."""
    wanted = label(query)
    places = np.flatnonzero([label(photo) == wanted for photo in ranked]) + 1
    return float(np.mean(np.arange(1, len(places) + 1) / places))


def holidays_queries() -> list[Path]:
    return [photo for photo in holidays() if photo.stem.endswith("00")]


def scores(distances: Floats) -> list[str]:
    """A cell for each of ``SETS``, from the distances between all ``scored_photos``."""
    numbers = {photo: number for number, photo in enumerate(scored_photos())}

    def rankings(queries: list[Path], among: list[Path]) -> list[tuple[Path, list[Path]]]:
        table = distances[np.ix_([numbers[photo] for photo in among], [numbers[photo] for photo in queries])]
        return [
            (query, [among[place] for place in order if among[place] is not query])
            for query, order in zip(queries, table.T.argsort(kind="stable").tolist(), strict=True)
        ]

    grocery, clothing = products("grocery"), products("clothing")
    results = [
        [average_precision(*each) for each in rankings(queries, among)]
        for queries, among in ((holidays_queries(), holidays()), (grocery, grocery), (clothing, clothing))
    ]
    results.append(
        [label(query) == label(hits[0]) for query, hits in rankings(grocery, products("catalogue"))]
    )
    return [f"{np.mean(each):.3f}" for each in results]

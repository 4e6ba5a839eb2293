"""The four labelled sets that rankings are scored on, and their scores."""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.ranking.photos import holidays
from lookalike_core.arrays import Floats
from lookalike_indexer.evaluation.scores import Scores, score_distances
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


def holidays_queries() -> list[Path]:
    return [photo for photo in holidays() if photo.stem.endswith("00")]


def scores(distances: Floats) -> list[str]:
    """A cell for each of ``SETS``, from the distances between all ``scored_photos``."""
    numbers = {photo: number for number, photo in enumerate(scored_photos())}

    def scored(queries: list[Path], among: list[Path]) -> Scores:
        asked, stored = ([numbers[photo] for photo in photos] for photos in (queries, among))
        right = np.array([*map(label, queries)])[:, None] == np.array([*map(label, among)])
        return score_distances(distances.T[np.ix_(asked, stored)], right, np.equal.outer(asked, stored))

    grocery, clothing = products("grocery"), products("clothing")
    results = [
        scored(queries, among).average_precision
        for queries, among in ((holidays_queries(), holidays()), (grocery, grocery), (clothing, clothing))
    ]
    results.append(scored(grocery, products("catalogue")).first_is_right)
    return [f"{np.mean(each):.3f}" for each in results]

"""What an evaluation finds."""

from typing import NamedTuple

from lookalike_indexer.evaluation.judging import Case
from lookalike_indexer.evaluation.threshold import Threshold
from lookalike_indexer.queries import Hit


class Score(NamedTuple):
    """Of one ranking."""

    mean_average_precision: float
    first_hit: float
    """The share of queries whose first hit is right."""
    queries: int
    """How many it is the mean of. A feature has fewer if some queries lack it."""


class ShownHit(NamedTuple):
    hit: Hit
    label: str
    right: bool


class Outcome(NamedTuple):
    """How one query did under the evaluated ranking."""

    case: Case
    average_precision: float
    hits: list[ShownHit]
    """The first few."""
    answer: ShownHit | None
    """The nearest right one."""
    rank: int
    """That one's, from 1. It is 0 if it lies beyond the scored hits."""
    better_label: str
    gain: float
    """The average precision that the query would gain with that label."""


class Report(NamedTuple):
    records: int
    labels: int
    """How many records were searched among, and how many labels they have."""
    depth: int | None
    """How many hits of each query were scored. None if all were."""
    score: Score
    features: dict[str, Score]
    recall: float
    threshold: Threshold | None
    worst: list[Outcome]
    mislabelled: list[Outcome]
    notices: list[str]

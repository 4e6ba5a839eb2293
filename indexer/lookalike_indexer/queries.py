"""What a search asks and what it finds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookalike_indexer import files
from lookalike_indexer.describing import Describer
from lookalike_indexer.filters import Filter
from lookalike_indexer.ranking import Ranking, Target
from lookalike_indexer.records import Record
from lookalike_indexer.store import Reader
from lookalike_vision import decoding, limits
from lookalike_vision.arrays import Floats
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.features import FEATURES, Sight
from lookalike_vision.geometry import Box


@dataclass(frozen=True, kw_only=True)
class Example:
    """Give one of ``image``, ``id`` and ``vectors``."""

    image: decoding.Source | None = None
    id: str | None = None
    vectors: Mapping[str, ArrayLike] | None = None
    weight: float = 1.0
    """Negative for "less like this"."""
    region: Box | None = None

    def __post_init__(self) -> None:
        if (self.image is not None) + (self.id is not None) + bool(self.vectors) != 1:
            raise InvalidInputError("an example needs one of an image, an id and vectors")
        if self.vectors and self.region:
            raise InvalidInputError("vectors have no regions: send the picture")
        limits.require_between("an example's weight", self.weight, -1e6, 1e6)


@dataclass(frozen=True)
class Query:
    examples: Sequence[Example]
    k: int = 10
    weights: Mapping[str, float] | None = None
    """By feature. By default the index's own, or those of the features that raw vectors come with."""
    max_distance: float = math.inf
    exact: bool = False
    where: Filter | str | None = None
    exclude_ids: Sequence[str] = ()
    group_by: str | None = None
    """A metadata field, of whose values each gets one hit."""
    after_rows: Sequence[int] = ()
    """For paging: the ``row`` of every hit on the pages before."""
    effort: float = 1.0
    """More finds more of the true neighbours, and takes longer."""

    def __post_init__(self) -> None:
        limits.require_between("the number of examples", len(self.examples), 1, limits.EXAMPLES)
        limits.require_between("k", self.k, 1, limits.HITS)
        limits.require_between("the number of hits on earlier pages", len(self.after_rows), 0, limits.HITS)
        limits.require_between(
            "the number of ids to leave out", len(self.exclude_ids), 0, limits.EXCLUDED_IDS
        )
        limits.require_between("the distance limit", self.max_distance, -math.inf, math.inf)
        limits.require_between("the effort", self.effort, 0.1, 100)
        if not any(example.weight > 0 for example in self.examples):
            raise InvalidInputError("at least one example needs a weight above 0")

    def ranking(self, reader: Reader) -> Ranking:
        given = next((example.vectors for example in self.examples if example.vectors), None)
        if self.weights or not given:
            return Ranking.of(reader.settings, self.weights)
        defaults = {name: one for name, one in reader.settings.default_weights.items() if name in given}
        unknown = given.keys() - reader.settings.features
        return Ranking.of(
            reader.settings, defaults if defaults and not unknown else dict.fromkeys(given, 1.0)
        )

    def target(self, reader: Reader, folder: Path, ranking: Ranking) -> Target:
        each = [_vectors(example, reader, folder, ranking) for example in self.examples]
        positive = sum(example.weight for example in self.examples if example.weight > 0)
        weights = np.array([example.weight / positive for example in self.examples], np.float32)
        if len(each) == 1:
            return Target(each[0], weights)
        return Target(
            {name: np.concatenate([one[name] for one in each]) for name in ranking.features}, weights
        )


class Hit(NamedTuple):
    record: Record
    distance: float
    feature_distances: dict[str, float]
    row: int

    @property
    def id(self) -> str:
        return self.record.id


def _vectors(example: Example, reader: Reader, folder: Path, ranking: Ranking) -> dict[str, Floats]:
    """(1, dimensions) for each feature. A picture's are coded as stored ones are, so its twin is at 0."""
    if example.vectors:
        return {name: _accepted(name, example.vectors, ranking)[None] for name in ranking.features}
    source = example.image
    if source is None:
        row = reader.row_of(example.id or "")
        if example.region is None:
            return {name: ranking.unpack(name, [reader.code(name, row)]) for name in ranking.features}
        source = files.read_picture(folder, reader.record(row))
    describer = Describer.of(reader.settings, folder, ranking.features)
    codes = describer.columns(Sight.of(source, describer.bins, describer.models, example.region))
    return {name: ranking.unpack(name, [code]) for name, code in codes.items()}


def _accepted(name: str, vectors: Mapping[str, ArrayLike], ranking: Ranking) -> Floats:
    if name not in vectors:
        raise InvalidInputError(f"the ranking uses {name}, so the example needs a vector for it")
    vector, length = np.asarray(vectors[name], np.float32), FEATURES[name].dimensions(ranking.bins)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise InvalidInputError(
            f"the vector for {name} has {vector.size:,} numbers, but needs {length:,} finite ones"
        )
    return FEATURES[name].metric.accept(vector)

"""What a search asks and what it finds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import ArrayLike

from lookalike_indexer import limits
from lookalike_indexer.filters import Filter
from lookalike_indexer.records import Record
from lookalike_vision import decoding
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.geometry import Box
from lookalike_vision.limits import require_between
from lookalike_vision.palette import Wanted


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
        require_between("an example's weight", self.weight, -1e6, 1e6)


@dataclass(frozen=True)
class Query:
    """Give at least one of ``examples``, ``colors``, ``text`` and ``relation``."""

    examples: Sequence[Example] = ()
    k: int = 10
    weights: Mapping[str, float] | None = None
    """By feature. By default the index's own, or those of the features that raw vectors come with."""
    max_distance: float = math.inf
    exact: bool = False
    where: Filter | str | None = None
    exclude_ids: Sequence[str] = ()
    group_by: str | None = None
    """A metadata field, of whose values each gets one hit."""
    collapse_duplicates: bool = False
    colors: Wanted = ()
    text: str | None = None
    """Words that must all be in a record's file name, text or tags."""
    relation: str | None = None
    """Such as "person ride horse"."""
    after_rows: Sequence[int] = ()
    """For paging: the ``row`` of every hit on the pages before."""
    effort: float = 1.0
    """More finds more of the true neighbours, and takes longer."""

    def __post_init__(self) -> None:
        require_between("the number of examples", len(self.examples), 0, limits.EXAMPLES)
        require_between("k", self.k, 1, limits.HITS)
        require_between("the number of hits on earlier pages", len(self.after_rows), 0, limits.HITS)
        require_between("the number of ids to leave out", len(self.exclude_ids), 0, limits.EXCLUDED_IDS)
        require_between("the distance limit", self.max_distance, -math.inf, math.inf)
        require_between("the effort", self.effort, 0.1, 100)
        if not (self.examples or self.colors or self.text or self.relation):
            raise InvalidInputError("a search needs an example, colours, keywords or a relationship")
        if self.examples and not any(example.weight > 0 for example in self.examples):
            raise InvalidInputError("at least one example needs a weight above 0")


class Hit(NamedTuple):
    record: Record
    distance: float
    feature_distances: dict[str, float]
    row: int

    @property
    def id(self) -> str:
        return self.record.id

"""What a search asks and what it finds."""

import math
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

import msgspec
from numpy.typing import ArrayLike

from lookalike_core.errors import InvalidInputError, LookalikeError
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.filters import Filter
from lookalike_indexer.records import Record
from lookalike_vision import decoding
from lookalike_vision.geometry import Box
from lookalike_vision.ocr import Line
from lookalike_vision.palette import Wanted


class Example(msgspec.Struct, frozen=True, kw_only=True):
    """Something that hits should be like, or unlike.

    Attributes:
        image: A picture file's bytes or path.
        id: A stored record, which is itself left out of the hits.
        vectors: By feature. Beside an ``image`` or an ``id``, they add to that one's own or replace them.
        description: A sentence that says what pictures show. The index needs the feature ``description``.
        weight: Negative for "less like this".
        region: The part of the ``image``, or of the stored picture, to look at.

    Raises:
        InvalidInputError: It has nothing to compare with, or attributes that don't go together.
    """

    image: decoding.Source | None = None
    id: str | None = None
    vectors: Mapping[str, ArrayLike] | None = None
    description: str | None = None
    weight: float = 1.0
    region: Box | None = None

    def __post_init__(self) -> None:
        pictures = (self.image is not None) + (self.id is not None)
        if (pictures or bool(self.vectors)) + (self.description is not None) != 1:
            raise InvalidInputError("an example needs one of an image, an id, vectors and a description")
        if self.region and not pictures:
            raise InvalidInputError("vectors and descriptions have no regions: send the picture")
        require_between("an example's weight", self.weight, -1e6, 1e6)


class Query(msgspec.Struct, frozen=True):
    """A search. It needs ``examples``, ``colors``, ``text``, ``boost``, ``typed`` or ``relation``.

    Attributes:
        examples: A distance is the weighted sum of the distances to each, over the sum of the positive
            weights. Where unwanted examples outnumber the wanted, their weights shrink by that ratio.
        k: The most hits.
        weights: The features to rank pictures and vectors by. By default those of the index's own ranking
            that the examples have, and any of the caller's features that they give vectors for.
        max_distance: Hits are at most this far.
        exact: Compare with every record, and use no vector index.
        where: A filter on metadata.
        exclude_ids: Records to leave out.
        group_by: A metadata field, of whose values each gets one hit.
        collapse_duplicates: Give one hit for each set of copies.
        colors: Colours that hits should have.
        text: Keywords that must all be in a record's name, text or tags, as in ``cat -dog "new york"``.
        relation: Such as "person ride horse".
        after_rows: For paging: the ``row`` of every hit on the pages before.
        effort: From 0.1 to 100. More finds more of the true neighbours, and takes longer.
        exclude_own_group: With ``group_by``, leave out the groups of the examples that are stored, such as
            the product that a photo shows.
        each_photo: Let every photo of a product be a hit of its own.
        boost: Keywords that raise the records that have some of them. Alone, it finds just those.
        typed: What someone typed into a search box: keywords, and a sentence if the index has descriptions.
        diversity: From 0 to 1. Above 0, each hit after the first is also unlike those before it.

    Raises:
        InvalidInputError: A number is out of range, or there is nothing to search for.
    """

    examples: Sequence[Example] = ()
    k: int = 10
    weights: Mapping[str, float] | None = None
    max_distance: float = math.inf
    exact: bool = False
    where: Filter | str | None = None
    exclude_ids: Sequence[str] = ()
    group_by: str | None = None
    collapse_duplicates: bool = False
    colors: Wanted = ()
    text: str | None = None
    relation: str | None = None
    after_rows: Sequence[int] = ()
    effort: float = 1.0
    exclude_own_group: bool = False
    each_photo: bool = False
    boost: str | None = None
    typed: str | None = None
    diversity: float = 0.0

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("the number of examples", len(self.examples), 0, limits.EXAMPLES),
            ("k", self.k, 1, limits.HITS),
            ("the number of hits on earlier pages", len(self.after_rows), 0, limits.HITS),
            ("the number of ids to leave out", len(self.exclude_ids), 0, limits.EXCLUDED_IDS),
            ("the distance limit", self.max_distance, -math.inf, math.inf),
            ("the diversity", self.diversity, 0, 1),
            ("k, with diversity", self.k if self.diversity else 1, 1, limits.DIVERSE_HITS),
            ("the effort", self.effort, 0.1, 100),
        ):
            if not low <= value <= high:  # Every search passes here, so it makes the call only to be refused.
                require_between(name, value, low, high)
        if not (self.examples or self.colors or self.text or self.relation or self.boost or self.typed):
            raise InvalidInputError(
                "a search needs an example, a description, colours, keywords or a relationship"
            )
        if self.examples and max(map(attrgetter("weight"), self.examples)) <= 0:
            raise InvalidInputError("at least one example needs a weight above 0")
        if self.exclude_own_group and not self.group_by:
            raise InvalidInputError("leaving out the examples' own group needs a field to group by")


class Hit(msgspec.Struct, frozen=True, gc=False):
    """A record that a search found.

    Attributes:
        record: What is stored about it.
        distance: Less is nearer.
        feature_distances: Its distance by each feature, and as ``palette`` and ``sentence`` to those.
        row: Its place in the index, for ``Query.after_rows`` and for reading what is stored with it.
        photo: Where a product matched by a further photo, that one's id. The distances are that photo's,
            and the record and the row are the main photo's.
        line: The line of the picture's text that the keywords match best, if they match any.
        box: In an index with parts: the part that matched best, or else the whole picture.
    """

    record: Record
    distance: float
    feature_distances: dict[str, float]
    row: int
    photo: str | None = None
    line: Line | None = None
    box: Box | None = None

    # A search reads these for every hit, and ``attrgetter`` spares it a Python call each time.
    id = property(attrgetter("record.id"))
    width = property(attrgetter("record.width"))
    height = property(attrgetter("record.height"))
    metadata = property(attrgetter("record.metadata"))


RunMany = Callable[[Sequence[Query]], list[list[Hit] | LookalikeError]]
"""The signature of ``Collection.run_many``."""

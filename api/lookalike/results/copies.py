"""The results of the calls that find copies."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from lookalike.results.base import Box, Result, box_of, paragraphs, strip
from lookalike.results.records import Record
from lookalike.session import Session
from lookalike.v1 import duplicates_pb2, leaks_pb2, match_pb2

_SHOWN = 12
_Item = TypeVar("_Item")


class Findings(list[_Item]):
    """A list that may be incomplete: ``unchecked`` has the ids whose files could not be checked.

    ``notices`` says why.
    """

    def __init__(
        self, items: Iterable[_Item] = (), unchecked: Iterable[str] = (), notices: Iterable[str] = ()
    ) -> None:
        super().__init__(items)
        self.unchecked, self.notices = list(unchecked), list(notices)

    @classmethod
    def streamed(cls, messages: Iterable[Any], field: str, item_of: Callable[[Any], _Item]) -> Self:
        """From an RPC's stream, in which a message without ``field`` tells only what went unchecked."""
        found = cls()
        for message in messages:
            if message.HasField(field):
                found.append(item_of(message))
            found.unchecked += message.unchecked
            found.notices += message.notices
        return found


class Copy(Record):
    """``exact`` tells whether its file is byte for byte the one to keep. If not, ``how`` it differs."""

    _FIELDS: ClassVar[tuple[str, ...]] = ("id", "exact", "how")

    exact: bool
    how: list[str]
    has: list[str]

    def __init__(self, session: Session, message: duplicates_pb2.DuplicateGroup.Copy) -> None:
        super().__init__(session, message.record)
        self.exact, self.how, self.has = message.exact, list(message.how), list(message.has)


class KeptCopy(Copy):
    """A copy that must stay, because it ``has`` something that the one to keep lacks."""

    _FIELDS = (*Copy._FIELDS, "has")


class Duplicates(Result):
    """The picture to ``keep``, the ``reason``, the ``copies`` that can go, and those to ``also_keep``."""

    _FIELDS = ("keep", "reason", "copies", "also_keep")

    keep: Record
    reason: str
    copies: list[Copy]
    also_keep: list[KeptCopy]

    def __init__(self, session: Session, message: duplicates_pb2.DuplicateGroup) -> None:
        self.keep, self.reason = Record(session, message.keep), message.reason
        self.copies = [Copy(session, copy) for copy in message.copies]
        self.also_keep = [KeptCopy(session, copy) for copy in message.also_keep]

    def _repr_html_(self) -> str:
        kept = ((copy, f"keep too, for {', '.join(copy.has)}: {copy.id}") for copy in self.also_keep)
        copies = ((copy, f"{', '.join(copy.how) or 'identical'}: {copy.id}") for copy in self.copies)
        return strip([(self.keep, f"keep {self.keep.id}"), *kept, *copies])


class DuplicateGroups(Findings[Duplicates]):
    """A notebook shows the first of them as pictures."""

    def _repr_html_(self) -> str:
        shown = "".join(group._repr_html_() for group in self[:_SHOWN])
        return shown + paragraphs([f"Groups in all: {len(self):,}", *self.notices])


class Difference(NamedTuple):
    """A part that differs, in the stored picture and in the query."""

    box: Box
    query_box: Box


class Match(Record):
    """A stored picture of which the query is an edited copy. ``score`` is from 0 to 1.

    ``box`` is the part of the stored picture that the query shows in its ``query_box``, and ``differences``
    are the parts of it that were changed.
    """

    _FIELDS = ("id", "score", "box", "query_box", "mirrored", "differences")

    score: float
    box: Box
    query_box: Box
    mirrored: bool
    differences: list[Difference]

    def __init__(self, session: Session, message: match_pb2.MatchResponse.Match) -> None:
        super().__init__(session, message.record)
        self.score, self.mirrored = message.score, message.mirrored
        self.box, self.query_box = box_of(message.box), box_of(message.query_box)
        self.differences = [Difference(box_of(one.box), box_of(one.query_box)) for one in message.differences]


class Matches(Findings[Match]):
    """The best first."""

    def _repr_html_(self) -> str:
        return strip((match, f"{match.score:.2f} {match.id}") for match in self) + paragraphs(self.notices)


class Leak(Result):
    """A picture of the ``first`` set and one of the ``second``, of which one is a copy of the other."""

    _FIELDS = ("first", "second", "score", "exact")

    first: Record
    second: Record
    score: float
    exact: bool

    def __init__(self, session: Session, message: leaks_pb2.Leak) -> None:
        self.first, self.second = Record(session, message.first), Record(session, message.second)
        self.score, self.exact = message.score, message.exact

    def _repr_html_(self) -> str:
        return strip((one, one.id) for one in (self.first, self.second))

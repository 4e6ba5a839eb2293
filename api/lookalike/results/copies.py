"""The results of the calls that find copies."""

from lookalike.results.base import Result, box_of, paragraphs, strip
from lookalike.results.records import Record
from lookalike.session import Session
from lookalike.v1 import duplicates_pb2, match_pb2

_SHOWN_GROUPS = 12


class Copy(Record):
    """``exact`` tells whether its file is byte for byte the one to keep. If not, ``how`` it differs."""

    _FIELDS = ("id", "exact", "how")

    def __init__(self, session: Session, message: duplicates_pb2.DuplicateGroup.Copy) -> None:
        super().__init__(session, message.record)
        self.exact, self.how = message.exact, list(message.how)


class Duplicates(Result):
    """The picture to ``keep``, the ``reason`` for that, and its ``copies``."""

    _FIELDS = ("keep", "reason", "copies")

    def __init__(self, session: Session, message: duplicates_pb2.DuplicateGroup) -> None:
        self.keep, self.reason = Record(session, message.keep), message.reason
        self.copies = [Copy(session, copy) for copy in message.copies]

    def _repr_html_(self) -> str:
        copies = ((copy, f"{', '.join(copy.how) or 'identical'}: {copy.id}") for copy in self.copies)
        return strip([(self.keep, f"keep {self.keep.id}"), *copies])


class DuplicateGroups(list[Duplicates]):
    """A notebook shows the first of them as pictures."""

    def _repr_html_(self) -> str:
        shown = "".join(group._repr_html_() for group in self[:_SHOWN_GROUPS])
        return shown + paragraphs([f"Groups in all: {len(self):,}"])


class Match(Record):
    """A stored picture of which the query is an edited copy. ``score`` is from 0 to 1.

    ``box`` is the part of the stored picture that the query shows in its ``query_box``.
    """

    _FIELDS = ("id", "score", "box", "query_box", "mirrored")

    def __init__(self, session: Session, message: match_pb2.MatchResponse.Match) -> None:
        super().__init__(session, message.record)
        self.score, self.mirrored = message.score, message.mirrored
        self.box, self.query_box = box_of(message.box), box_of(message.query_box)


class Matches(list[Match]):
    """The best first, and empty where the query is a copy of nothing."""

    def _repr_html_(self) -> str:
        return strip((match, f"{match.score:.2f} {match.id}") for match in self)

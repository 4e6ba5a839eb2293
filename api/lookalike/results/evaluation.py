"""The result of ``evaluate``, and its page of pictures."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from lookalike.inputs import FilePath, path_of
from lookalike.results.base import Drawable, Result, figure, paragraphs
from lookalike.results.records import Record, whole_picture
from lookalike.session import Session
from lookalike.v1 import crop_pb2
from lookalike.v1.evaluate_pb2 import EvaluateResponse
from lookalike_client.pictures import Picture
from lookalike_core.checking import checked
from lookalike_core.errors import InvalidInputError, NotFoundError

_SHOWN = 20
_NEAR_CHANCE = 0.8
"""By chance, a threshold's two error rates add up to 1."""
_STYLE = """
.evaluation { font: 15px/1.5 system-ui, sans-serif; max-width: 84em; margin: 0 auto; padding: 0 1em }
.evaluation td, .evaluation th { padding: .1em 1.5em .1em 0; text-align: left }
.evaluation .row { display: grid; grid-template-columns: repeat(auto-fill, minmax(9em, 1fr)); gap: 12px }
.evaluation .row > * { border-top: 5px solid gray; padding-top: 4px }
.evaluation .row > .right { border-color: #1a9850 }
.evaluation .row > .wrong { border-color: #d73027 }
.evaluation h3 { font-size: 1em; margin: 2em 0 .5em; overflow-wrap: anywhere }
"""


class Score(NamedTuple):
    """``map`` is the mean average precision, and ``first`` the share of queries whose first hit is right."""

    map: float
    first: float
    queries: int


class Threshold(NamedTuple):
    """The ``max_distance`` that best tells "found" from "not in the collection", and its two error rates.

    A share of queries is ``missed``: they get no right hit, though there is one. A share would get
    ``false_hits``: a hit even if the collection had no right answer to them.
    """

    max_distance: float
    missed: float
    false_hits: float


class GivenQuery(Drawable):
    """A query of the caller's. Its ``id`` is its file's path, or else its place among the queries."""

    def __init__(self, session: Session, id: str, picture: Picture | None, size: tuple[int, int]) -> None:
        super().__init__(session, picture, None)
        self.id, self._size = id, size

    def _drawing_request(self, long_side: int | None) -> crop_pb2.CropRequest:
        if self._request is None:
            raise InvalidInputError("the query is no picture")
        try:
            return whole_picture(self._session.source(self._request), *self._size)
        except OSError as error:
            raise NotFoundError(str(error)) from None


class JudgedHit(Record):
    """A hit with its ``label``, and whether that makes it ``right``."""

    _FIELDS = ("id", "distance", "label", "right")

    distance: float
    label: str
    right: bool

    def __init__(self, session: Session, message: EvaluateResponse.Hit) -> None:
        super().__init__(session, message.record)
        self.distance, self.label, self.right = message.distance, message.label, message.right


class Outcome(Result):
    """How one ``query`` did: its first ``hits``, and the nearest right ``answer`` with its ``rank``.

    The rank is None beyond the scored hits. A query that looks mislabelled has a ``better_label``.
    """

    _FIELDS = ("id", "label", "average_precision", "hits", "answer", "rank")
    _OPTIONAL_FIELDS = ("better_label",)

    id: str
    label: str
    average_precision: float
    hits: list[JudgedHit]
    answer: JudgedHit | None
    rank: int | None
    better_label: str | None

    def __init__(
        self, session: Session, message: EvaluateResponse.Outcome, given: Sequence[GivenQuery]
    ) -> None:
        self.query = (
            Record(session, message.record) if message.HasField("record") else given[message.position]
        )
        self.id, self.label, self.average_precision = self.query.id, message.label, message.average_precision
        self.hits = [JudgedHit(session, hit) for hit in message.hits]
        self.answer = JudgedHit(session, message.answer) if message.HasField("answer") else None
        self.rank, self.better_label = message.rank or None, message.better_label or None

    def _repr_html_(self) -> str:
        ranked: list[tuple[object, JudgedHit]] = list(enumerate(self.hits, 1))
        if self.answer and not any(hit.right for hit in self.hits):
            ranked.append((self.rank or "far down", self.answer))
        cells = [f"<div>{figure(self.query, f'Query: {self.label}')}</div>"]
        for rank, hit in ranked:
            verdict = "right" if hit.right else "wrong"
            shown = figure(hit, f"Hit {rank}, {verdict}: {hit.label}, at {hit.distance:.3f}")
            cells.append(f'<div class="{verdict}" title="{escape(hit.id)}">{shown}</div>')
        title = self.id + (f" looks like {self.better_label}" if self.better_label else "")
        return f'<h3>{escape(title)}</h3><div class="row">{"".join(cells)}</div>'


class Evaluation(Result):
    """How good search is among so many ``records`` with so many ``labels``.

    ``map`` and ``first`` are the ``Score`` of the evaluated ranking over its ``queries``, and ``features``
    has that of each feature alone. ``depth`` is how many hits of each query were scored, or None for all.
    ``recall`` is the share of the ten nearest records that the search index finds.
    """

    _FIELDS = (
        *("same", "records", "labels", "queries", "depth", "map", "first", "features", "recall", "threshold"),
        *("worst", "mislabelled", "notices"),
    )

    same: str
    records: int
    labels: int
    queries: int
    depth: int | None
    map: float
    first: float
    features: dict[str, Score]
    recall: float
    threshold: Threshold | None
    worst: list[Outcome]
    mislabelled: list[Outcome]
    notices: list[str]

    def __init__(
        self, session: Session, same: str, reply: EvaluateResponse, given: Sequence[GivenQuery]
    ) -> None:
        self.same, self.records, self.labels = same, reply.records, reply.labels
        self.depth, self.recall, self.notices = reply.depth or None, reply.recall, list(reply.notices)
        self.map, self.first, self.queries = _score(reply.score)
        self.features = {name: _score(reply.features[name]) for name in sorted(reply.features)}
        found = reply.threshold
        threshold = Threshold(found.max_distance, found.missed, found.false_hits)
        self.threshold = threshold if reply.HasField("threshold") else None
        self.worst = [Outcome(session, one, given) for one in reply.worst]
        self.mislabelled = [Outcome(session, one, given) for one in reply.mislabelled]

    def table(self) -> list[tuple[str, ...]]:
        """The scores as rows of text, after a header."""
        scores = [("as searched", (self.map, self.first, self.queries))]
        scores += [(f"{name} alone", score) for name, score in self.features.items()]
        header = "ranking", f"mAP@{self.depth}" if self.depth else "mAP", "first hit right", "queries"
        return [header, *((name, f"{one[0]:.3f}", f"{one[1]:.1%}", f"{one[2]:,}") for name, one in scores)]

    def summary(self) -> list[str]:
        """What it found beside the scores, as sentences."""
        lines = [
            f"It searched among {self.records:,} records with {self.labels:,} values of {self.same}.",
            f"The index finds {self.recall:.1%} of the ten nearest records.",
        ]
        if found := self.threshold:
            lines.append(
                f"A max_distance of {found.max_distance} best tells found from absent: {found.missed:.1%} of"
                f" queries then get no right hit, and {found.false_hits:.1%} would get a hit even if the"
                " thing were absent."
            )
            if found.missed + found.false_hits > _NEAR_CHANCE:
                lines[-1] += " That is little better than chance."
        return lines

    @checked
    def save(self, path: FilePath) -> Path:
        """Write one HTML file with the pictures in it, and return its path. The index must still be open."""
        file = path_of(path)
        if file.suffix.lower() not in (".html", ".htm"):
            raise InvalidInputError(f"{file} must end in .html")
        head = (
            '<!doctype html><html lang="en"><meta charset="utf-8"><title>How good search is</title>'
            '<meta name="viewport" content="width=device-width">'
            '<meta name="color-scheme" content="light dark">'
        )
        page = head + self._repr_html_()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, "utf-8", "backslashreplace")
        return file

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for number, row in enumerate(self.table())
            for tag in ["td" if number else "th"]
        )
        parts = [f"<h1>How good search is</h1><table><tr>{'<tr>'.join(rows)}</table>"]
        parts.append(paragraphs([*self.summary(), *(f"Note: {notice}" for notice in self.notices)]))
        for title, outcomes in (("The worst queries", self.worst), ("Perhaps mislabelled", self.mislabelled)):
            count = f": the first {_SHOWN} of {len(outcomes)}" if outcomes[_SHOWN:] else ""
            shown = "".join(one._repr_html_() for one in outcomes[:_SHOWN])
            parts.append(f"<h2>{title}{count}</h2>{shown or '<p>None.</p>'}")
        return f'<style>{_STYLE}</style><div class="evaluation">{"".join(parts)}</div>'


def _score(message: EvaluateResponse.Score) -> Score:
    return Score(message.mean_average_precision, message.first_hit, message.queries)

"""Tells which stored pictures a picture is an edited copy of: searches propose them, and pixels decide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2

from lookalike_indexer import limits
from lookalike_indexer.copies.layouts import similar_layouts
from lookalike_indexer.filters import Filter
from lookalike_indexer.queries import Example, Hit, Query
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.sources import files
from lookalike_indexer.storage.matching import matches_of
from lookalike_indexer.storage.store import Store
from lookalike_vision import signature
from lookalike_vision.arrays import Pixels
from lookalike_vision.copies.locating import Suspect, View
from lookalike_vision.copies.orientations import Orientation
from lookalike_vision.decoding import PREVIEW_SIDE, Source
from lookalike_vision.encoding import encode
from lookalike_vision.errors import InvalidInputError, LookalikeError, NotFoundError, UnreadablePictureError
from lookalike_vision.geometry import Box
from lookalike_vision.limits import require_between
from lookalike_vision.shrinking import shrink, size_of
from lookalike_vision.threads import stop_if_abandoned

RunMany = Callable[[Sequence[Query]], list[list[Hit] | LookalikeError]]

_WORDS = "words"
_QUICK_FEATURES = "content", "color", "salient", "histogram"


class Match(NamedTuple):
    record: Record
    score: float
    """The share of the textured area that is the same in both pictures, from 0.5 to 1."""
    box: Box
    """The part of the stored picture that the query shows."""
    query_box: Box
    """Where that part lies in the query."""
    mirrored: bool

    @property
    def id(self) -> str:
        return self.record.id


class _Candidate(NamedTuple):
    record: Record
    view: View
    orientation: Orientation | None = None


def find_matches(
    store: Store, run_many: RunMany, image: Source, *, where: Filter | str | None = None, k: int = 10
) -> list[Match]:
    """Find the stored pictures that a picture is a copy of, edited or not.

    Args:
        store: The index.
        run_many: Its search.
        image: The picture's file.
        where: Look only among the records that pass this filter.
        k: The most matches to return.

    Returns:
        The matches, best first. A record whose file is gone or has changed can't be checked, and is left out.

    Raises:
        InvalidInputError: The picture, the filter or ``k`` is not valid, or the index holds no pictures.
    """
    require_between("k", k, 1, limits.HITS)
    search = _MatchSearch(store, run_many, Suspect(image), where, k)
    return sorted(search.run(), key=lambda match: -match.score)


class _MatchSearch:
    """Tries the cheapest sources of candidates first. Their patience is what keeps a query under 100 ms."""

    def __init__(
        self, store: Store, run_many: RunMany, suspect: Suspect, where: Filter | str | None, k: int
    ) -> None:
        self._store, self._run_many, self._suspect, self._where, self._k = store, run_many, suspect, where, k
        self._matches: dict[str, Match] = {}
        self._tried: set[tuple[str, View]] = set()
        with store.read() as reader:
            settings = reader.settings
            self._passing = None if where is None else matches_of(reader, where).passing
        if SIGNATURE not in settings.columns:
            raise InvalidInputError("the index holds no pictures to match against")
        self._words = {_WORDS: 1.0} if _WORDS in settings.picture_columns else {}
        quick = [name for name in _QUICK_FEATURES if name in settings.picture_columns]
        self._weights = {name: settings.specs[name].weight or 1 for name in quick[:3]}

    def run(self) -> Iterable[Match]:
        regions, whole = self._suspect.regions, self._suspect.whole
        for view in (*regions, whole):
            self._check(self._by_layout(view), patience=2)
        # A region can be only the solid part of a logo, so the whole comes last if no region has matched.
        for place, view in enumerate([*regions, whole]):
            if view is whole and regions and self._matches:
                break
            for candidates, patience in self._searches(view, thorough=place == 0):
                if not self._is_explained(view):
                    self._check(candidates, patience)
        # The index may hold other versions of a match, and they lie nearer to it than to the query.
        if weights := self._words or self._weights:
            for view, match in {self._view_of(match): match for match in self._matches.values()}.items():
                self._check(self._hits(view, Example(id=match.id), weights), patience=1)
        return self._matches.values()

    def _searches(self, view: View, *, thorough: bool) -> Iterator[tuple[Iterator[_Candidate], int]]:
        """Each one's candidates, which are searched for only when asked, and how many may fail."""
        pixels = _preview(view)
        plain, mirrored = (Example(image=encode(one, "jpeg")) for one in (pixels, cv2.flip(pixels, 1)))
        if self._words:
            yield self._hits(view, plain, self._words), 3 if thorough else 1
            if thorough:
                yield self._hits(view, mirrored, self._words), 2
        elif self._weights:
            yield self._hits(view, plain, self._weights), 12 if thorough else 3

    def _is_explained(self, view: View) -> bool:
        return any(self._suspect.overlap(view, match.query_box) > 0.5 for match in self._matches.values())

    def _view_of(self, match: Match) -> View:
        views = self._suspect.regions or [self._suspect.whole]
        return max(views, key=lambda view: self._suspect.overlap(view, match.query_box))

    def _by_layout(self, view: View) -> list[_Candidate]:
        code = signature.of_pixels(_preview(view))
        with self._store.read() as reader:
            similar = similar_layouts(self._store, reader, code, self._passing, self._k + 2)
            return [_Candidate(reader.record(one.row), view, one.orientation) for one in similar]

    def _hits(self, view: View, example: Example, weights: dict[str, float]) -> Iterator[_Candidate]:
        query = Query(
            [example],
            k=min(self._k + (3 if self._words else 12), limits.HITS),
            weights=weights,
            where=self._where,
        )
        [hits] = self._run_many([query])
        if isinstance(hits, NotFoundError):  # The example was deleted meanwhile.
            return
        if isinstance(hits, LookalikeError):
            raise hits
        yield from (_Candidate(hit.record, view) for hit in hits)

    def _check(self, candidates: Iterable[_Candidate], patience: int) -> None:
        """Go through candidates, best first, until ``patience`` of them have not matched."""
        for record, view, orientation in candidates if len(self._matches) < self._k else ():
            if record.id in self._matches or (record.id, view) in self._tried:
                continue
            self._tried.add((record.id, view))
            stop_if_abandoned()
            try:
                found = self._suspect.locate(
                    files.read_picture(self._store.folder, record), view, orientation
                )
            except (NotFoundError, UnreadablePictureError):
                continue
            if found:
                self._matches[record.id] = Match(record, *found)
            else:
                patience -= 1
            if not patience or len(self._matches) == self._k:
                return


def _preview(view: View) -> Pixels:
    return shrink(view.pixels, size_of(view.pixels).within(PREVIEW_SIDE))

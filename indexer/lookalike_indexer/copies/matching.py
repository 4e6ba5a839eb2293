"""Tells which stored pictures a picture is an edited copy of: searches propose them, and pixels decide."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import InvalidInputError, LookalikeError, NotFoundError, UnreadablePictureError
from lookalike_core.limits import require_between
from lookalike_core.threads import PixelPool
from lookalike_indexer import limits
from lookalike_indexer.copies.layouts import similar_layouts
from lookalike_indexer.copies.reading import Unchecked, read_current
from lookalike_indexer.filters import Filter
from lookalike_indexer.queries import Example, Query, RunMany
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.storage.matching import passing_rows
from lookalike_indexer.storage.store import Store
from lookalike_vision import signature
from lookalike_vision.copies.locating import Location, MatchQuery, View
from lookalike_vision.copies.orientations import Orientation
from lookalike_vision.decoding import PREVIEW_SIDE, Source
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box
from lookalike_vision.ground import bare_ground
from lookalike_vision.shrinking import shrink, size_of

_WORDS = "words"
_QUICK_FEATURES = "content", "color", "salient", "histogram"
_WHITE_INK = 235
_pool = PixelPool()


class Match(NamedTuple):
    record: Record
    location: Location

    @property
    def id(self) -> str:
        return self.record.id


class Matches(NamedTuple):
    matches: list[Match]
    """The best first."""
    unchecked: Unchecked


class _Candidate(NamedTuple):
    record: Record
    view: View
    orientation: Orientation | None = None


def find_matches(
    store: Store,
    run_many: RunMany,
    image: Source,
    *,
    where: Filter | str | None = None,
    k: int = 10,
    own_id: str | None = None,
) -> Matches:
    """Find the stored pictures that a picture is a copy of, edited or not.

    Args:
        store: The index.
        run_many: Its search.
        image: The picture's file.
        where: Look only among the records that pass this filter.
        k: The most matches to return.
        own_id: The picture's id, if it is a stored one. It does not match itself.

    Raises:
        InvalidInputError: The picture, the filter or ``k`` is not valid, or the index holds no pictures.
    """
    require_between("k", k, 1, limits.HITS)
    return _MatchSearch(store, run_many, MatchQuery(image), where, k, own_id).run()


class _MatchSearch:
    """Tries the cheapest sources of candidates first. Each is given up after a few that do not match."""

    def __init__(
        self,
        store: Store,
        run_many: RunMany,
        query: MatchQuery,
        where: Filter | str | None,
        k: int,
        own_id: str | None,
    ) -> None:
        self._store, self._run_many, self._query, self._where, self._k = store, run_many, query, where, k
        self._matches: dict[str, Match] = {}
        self._unchecked: Unchecked = {}
        self._own_id = own_id
        self._tried: set[tuple[str, View]] = set()
        with store.read() as reader:
            settings = reader.settings
            self._passing = passing_rows(reader, where)
        if SIGNATURE not in settings.columns:
            raise InvalidInputError("the index holds no pictures to match against")
        self._words = {_WORDS: 1.0} if _WORDS in settings.picture_columns else {}
        quick = [name for name in _QUICK_FEATURES if name in settings.picture_columns]
        self._weights = {name: settings.specs[name].weight or 1 for name in quick[:3]}

    def run(self) -> Matches:
        regions, whole = self._query.regions, self._query.whole
        for view in (*regions, whole):
            self._check(self._by_layout(view), patience=2)
        # A region can be only the solid part of a logo, so the whole comes last if no region has matched.
        for place, view in enumerate([*regions, whole]):
            if view is whole and regions and self._matches:
                break
            for candidates, patience in self._searches(view, thorough=place == 0):
                if not self._is_explained(view):
                    self._check(candidates, patience)
        if not self._matches and (ground := self._query.ground) is not None:
            self._check(self._as_logo(ground), patience=6)
        # The index may hold other versions of a match, and they lie nearer to it than to the query.
        if weights := self._words or self._weights:
            for view, match in {self._view_of(match): match for match in self._matches.values()}.items():
                self._check(self._hits(view, Example(id=match.id), weights), patience=1)
        ranked = sorted(self._matches.values(), key=lambda one: (-one.location.score, -one.location.worst))
        return Matches(ranked, self._unchecked)

    def _searches(self, view: View, *, thorough: bool) -> Iterator[tuple[Iterator[_Candidate], int]]:
        """The searches for a view: the lazy candidates of each, and how many of those may fail to match."""
        pixels = _preview(view)
        plain, mirrored = (Example(image=encode(one, "jpeg")) for one in (pixels, cv2.flip(pixels, 1)))
        if self._words:
            yield self._hits(view, plain, self._words), 3 if thorough else 1
            if thorough:
                yield self._hits(view, mirrored, self._words), 2
        elif self._weights:
            yield self._hits(view, plain, self._weights), 12 if thorough else 3

    def _as_logo(self, ground: Floats) -> Iterable[_Candidate]:
        """Candidates for the query with its background made white or black, as an indexed logo's is."""
        whole, weights = self._query.whole, self._words or self._weights
        bare = bare_ground(pixels := whole.pixels.copy(), ground)
        if not (weights and min((ink := Box(*cv2.boundingRect(~bare))).size)):
            return ()
        pixels[bare > 0] = 0 if np.median(pixels[bare == 0].min(axis=1)) > _WHITE_INK else 255
        logo = shrink(pixels[ink.slices], ink.size.within(PREVIEW_SIDE))
        return self._hits(whole, Example(image=encode(logo, "jpeg")), weights)

    def _is_explained(self, view: View) -> bool:
        return any(
            self._query.overlap(view, match.location.query_box) > 0.5 for match in self._matches.values()
        )

    def _view_of(self, match: Match) -> View:
        views = self._query.regions or [self._query.whole]
        return max(views, key=lambda view: self._query.overlap(view, match.location.query_box))

    def _by_layout(self, view: View) -> list[_Candidate]:
        code = signature.of_pixels(_preview(view))
        with self._store.read() as reader:
            similar = similar_layouts(self._store, reader, code, self._passing, self._k + 3)
            return [_Candidate(reader.record(one.row), view, one.orientation) for one in similar]

    def _hits(self, view: View, example: Example, weights: dict[str, float]) -> Iterator[_Candidate]:
        query = Query(
            [example],
            k=min(self._k + (3 if self._words else 12), limits.HITS),
            weights=weights,
            where=self._where,
            each_photo=True,
        )
        [hits] = self._run_many([query])
        if isinstance(hits, NotFoundError):  # The example was deleted meanwhile.
            return
        if isinstance(hits, LookalikeError):
            raise hits
        yield from (_Candidate(hit.record, view) for hit in hits)

    def _check(self, candidates: Iterable[_Candidate], patience: int) -> None:
        """Go through candidates, best first, until ``patience`` of them have not matched."""
        untried = (
            one
            for one in candidates
            if one.record.id != self._own_id
            and one.record.id not in self._matches
            and (one.record.id, one.view) not in self._tried
        )
        while patience and len(self._matches) < self._k and (batch := list(islice(untried, patience))):
            for (record, view, orientation), found in zip(batch, _pool.map(self._locate, batch), strict=True):
                self._tried.add((record.id, view))
                if isinstance(found, Location):
                    self._matches[record.id] = Match(record, found)
                elif found is None:
                    patience -= 1
                elif orientation or not self._is_explained(view):  # A hit below a match need not look alike.
                    self._unchecked[record.id] = str(found)
                if len(self._matches) == self._k:
                    return

    def _locate(self, candidate: _Candidate) -> Location | LookalikeError | None:
        """None where it is no match, and the error where its file can't be checked."""
        record, view, orientation = candidate
        try:
            with self._store.read() as reader:
                code = reader.code(SIGNATURE, reader.row_of(record.id)) if record.has_picture else b""
            return self._query.locate(read_current(self._store.folder, record, code), view, orientation)
        except (NotFoundError, UnreadablePictureError) as error:
            return error


def _preview(view: View) -> Pixels:
    return shrink(view.pixels, size_of(view.pixels).within(PREVIEW_SIDE))

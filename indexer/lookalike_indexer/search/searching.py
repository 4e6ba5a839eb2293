"""Runs the steps of a search in turn, and again with a wider plan if its candidates fall short."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lookalike_core.errors import AbandonedError, ExhaustedError, LookalikeError
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.ann.shortlists import Shortlists, current_files
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.schema.memo import Memo
from lookalike_indexer.search import candidates, reranking, scorers
from lookalike_indexer.search.code_cache import CodeCache
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.planning import USUAL_HITS, Lookup, Need, plan
from lookalike_indexer.search.prefilter import Prefilter
from lookalike_indexer.search.reranking import Ranked
from lookalike_indexer.search.scorers import Scorer
from lookalike_indexer.storage.index_files import IndexFile
from lookalike_indexer.storage.matching import Matches, RecentMatches
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store

if TYPE_CHECKING:
    from lookalike_indexer.ann.vector_index import Shortlist, VectorIndex

_WIDENING = 4
_STRICTER = 3
"""Once a shortlist has failed, the query is a hard one, and a lenient test would let it through by luck."""


class Route(NamedTuple):
    """A plan with its indexes open. Without look-ups, every row is measured."""

    lookups: tuple[Lookup, ...] = ()
    sources: tuple[tuple[int, "VectorIndex"], ...] = ()
    """For each look-up, which of the scorer's targets it looks for, and where."""
    most_late: int = 0


_SCAN = Route()


class Available:
    """The vector indexes of one generation, and the routes through them that searches have taken."""

    def __init__(
        self, files: tuple[IndexFile, ...], next_row: int, open: Callable[[IndexFile], "VectorIndex | None"]
    ) -> None:
        self._files, self._open = files, open
        self.next_row = next_row
        """They cover the rows below this."""
        self._routes: Memo[Hashable, Route] = Memo()

    def route(self, scorer: Scorer, need: Need) -> Route:
        """Searches of the same kind get the same object."""
        key = need, *[(target.ranking, target.kind) for target in scorer.targets]
        return self._routes.get(key) or self._routes.keep(key, self._planned(scorer, need))

    def _planned(self, scorer: Scorer, need: Need) -> Route:
        lookups: list[Lookup] = []
        sources: list[tuple[int, VectorIndex]] = []
        for place, target in enumerate(scorer.targets):
            own = plan(target.ranking, target.kind, self._files, need)
            opened = [(place, index) for one in own if (index := self._open(one.file))]
            if not own or len(opened) < len(own):
                return _SCAN
            lookups += own
            sources += opened
        return Route(tuple(lookups), tuple(sources), max(one.most_late for one in lookups))


class Search:
    """One scorer's nearest rows."""

    __slots__ = ("_available", "_cache", "_reader", "matches", "need", "route", "scorer")

    def __init__(
        self,
        reader: Reader,
        scorer: Scorer,
        need: Need,
        matches: Matches | None,
        available: Available | None,
        cache: CodeCache | None = None,
    ) -> None:
        """With no indexes ``available`` it measures every row. With a ``cache`` it may give deleted ones."""
        self._reader, self._available, self._cache = reader, available, cache
        self.scorer, self.need, self.matches = scorer, need, matches
        self.route = available.route(scorer, need) if available else _SCAN

    def rounds(self, found: Sequence["Shortlist"]) -> Iterator[Iterable[Ranked]]:
        """Ever longer starts of the ranking, from this search's ``look_up``. The last has every row."""
        terms, reader, cache, available = self.scorer.terms, self._reader, self._cache, self._available
        hits, strictness = max(self.need.hits, USUAL_HITS), 1
        while found and available:
            lookups, _, most_late = self.route
            for times in (1, 2):
                if (first := candidates.first_of(lookups, found, times)) is None:
                    break
                trusted = reranking.rerank(terms, reader, cache, *first, most_late // strictness)
                if len(trusted[1]) < hits:
                    strictness = _STRICTER
                elif available.next_row < reader.next_row:
                    yield self._with_unmerged(trusted, available.next_row)
                else:
                    yield (trusted,)
            stop_if_abandoned()
            self.need = self.need._replace(widening=self.need.widening * _WIDENING)
            self.route = available.route(self.scorer, self.need)
            [found] = look_up([self])
        yield reranking.scan(terms, reader, self.matches.rows() if self.matches else None, cache=cache)

    def _with_unmerged(self, trusted: Ranked, start: int) -> Iterator[Ranked]:
        """Measure all rows that are newer than the indexes, as they may be unlike those trained on."""
        rows = self.matches.rows(start) if self.matches else None
        within = trusted[0].distances.item(trusted[1][-1])
        newer = reranking.scan(
            self.scorer.terms, self._reader, rows, start=start, within=within, cache=self._cache
        )
        return reranking.merged(trusted, newer)


def look_up(searches: Sequence[Search]) -> list[Sequence["Shortlist"]]:
    """The shortlists of each of some searches that have the same route and filter."""
    (lookups, sources, _), matches = searches[0].route, searches[0].matches
    if not lookups:
        return [()] * len(searches)
    found = [
        candidates.shortlists(index, lookup, [search.scorer.targets[place] for search in searches], matches)
        for lookup, (place, index) in zip(lookups, sources, strict=True)
    ]
    return list(zip(*found, strict=True))


class Searcher:
    """Answers one collection's queries. Safe to share between threads."""

    def __init__(self, store: Store, shortlists: Shortlists, matches: RecentMatches) -> None:
        self._store, self._shortlists, self._matches = store, shortlists, matches
        self._cache = CodeCache()
        self._latest: tuple[int, Available, int] | None = None

    def search(self, reader: Reader, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        """For each query its hits, or why it failed. Queries with the same plan go through FAISS together."""
        (available, rows), folder = self._state(reader), self._store.folder
        results: list[list[Hit] | LookalikeError] = []
        alike: dict[Hashable, list[tuple[int, Search, Collector]]] = {}
        for place, query in enumerate(queries):
            stop_if_abandoned()
            results.append([])
            try:
                scorer = scorers.scorer_of(query, reader, folder)
                prefilter, matches = self._filtered(query, reader, folder)
                collector = Collector(query, reader, folder)
                if scorer is not None:
                    earlier, passing = len(query.after_rows), matches.count if matches else None
                    left_out = max(0, len(collector.left_out) - earlier)
                    need = Need(query.k + earlier, left_out, query.effort, passing, rows)
                    search = Search(
                        reader, scorer, need, matches, None if query.exact else available, self._cache
                    )
                    alike.setdefault((id(search.route), matches), []).append((place, search, collector))
                elif prefilter and matches:
                    results[place] = collector.collect(prefilter.best_first(reader, matches))[0]
            except (AbandonedError, ExhaustedError):
                raise
            except LookalikeError as error:
                results[place] = error
        for group in alike.values():
            for (place, search, collector), found in zip(
                group, look_up([one[1] for one in group]), strict=True
            ):
                stop_if_abandoned()
                for ranked in search.rounds(found):
                    results[place], complete = collector.collect(ranked)
                    if complete:
                        break
        return results

    def _state(self, reader: Reader) -> tuple[Available, int]:
        """The indexes that a reader sees, and its number of records."""
        if (latest := self._latest) is None or latest[0] != reader.generation:
            if self._store.read_only:  # Without LMDB's locks, commits may have torn an earlier read.
                self._cache = CodeCache()
            covered = reader.indexes.next_row if reader.indexes else 0
            available = Available(current_files(reader), covered, self._shortlists.open)
            latest = self._latest = reader.generation, available, reader.count()
        return latest[1:]

    def _filtered(
        self, query: Query, reader: Reader, folder: Path
    ) -> tuple[Prefilter | None, Matches | None]:
        prefilter = Prefilter(query, reader, folder) if query.text or query.relation else None
        where = prefilter.filter if prefilter else query.where
        return prefilter, None if where is None else self._matches.of(reader, where)

"""Runs the steps of a search in turn, and again with a wider plan if its candidates fall short."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from lookalike_indexer.ann.shortlists import Shortlists, current_files
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.search import candidates, reranking, scorers
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.planning import USUAL_HITS, Lookup, Need, plan
from lookalike_indexer.search.prefilter import Prefilter
from lookalike_indexer.search.reranking import Ranked
from lookalike_indexer.search.scorers import Scorer, Target
from lookalike_indexer.storage.index_files import IndexFile
from lookalike_indexer.storage.matching import Matches, RecentMatches
from lookalike_indexer.storage.store import Reader, Store
from lookalike_vision.errors import AbandonedError, ExhaustedError, LookalikeError
from lookalike_vision.threads import stop_if_abandoned

if TYPE_CHECKING:
    from lookalike_indexer.ann.vector_index import Shortlist, VectorIndex

_WIDENING = 4
_STRICTER = 3
"""Once a shortlist has failed, the query is a hard one, and a lenient test would let it through by luck."""

_Found: TypeAlias = list[tuple[Lookup, "Shortlist"]]


class Available(NamedTuple):
    """The vector indexes that a search may use."""

    files: tuple[IndexFile, ...]
    next_row: int
    """They cover the rows below this."""
    open: Callable[[IndexFile], "VectorIndex | None"]


class Searcher:
    def __init__(self, store: Store, shortlists: Shortlists, matches: RecentMatches) -> None:
        self._store, self._shortlists, self._matches = store, shortlists, matches

    def search(self, reader: Reader, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        """For each query its hits, or why it failed. Queries with the same plan go through FAISS together."""
        indexes = reader.indexes
        available = Available(
            current_files(reader), indexes.next_row if indexes else 0, self._shortlists.open
        )
        folder, rows = self._store.folder, reader.count()
        results: list[list[Hit] | LookalikeError] = [[] for _ in queries]
        alike: defaultdict[Hashable, list[tuple[int, Search, Collector]]] = defaultdict(list)
        for place, query in enumerate(queries):
            stop_if_abandoned()
            try:
                scorer, matches, prefilter = scorers.scorer_of(query, reader, folder), None, None
                if query.where is not None or query.text or query.relation:
                    prefilter = Prefilter(query, reader, folder)
                    matches = self._matches.of(reader, prefilter.filter) if prefilter.filter else None
                collector = Collector(query, reader, folder)
                if scorer is not None:
                    earlier, passing = len(query.after_rows), matches.count if matches else None
                    left_out = max(0, len(collector.left_out) - earlier)
                    need = Need(query.k + earlier, left_out, query.effort, passing, rows)
                    search = Search(reader, scorer, need, matches, None if query.exact else available)
                    alike[matches, *search.lookups].append((place, search, collector))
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


class Search:
    """One scorer's nearest rows. With no indexes ``available`` it measures every row."""

    def __init__(
        self, reader: Reader, scorer: Scorer, need: Need, matches: Matches | None, available: Available | None
    ) -> None:
        self._reader, self._scorer, self.matches, self._available = reader, scorer, matches, available
        self._plan(need)

    def rounds(self, found: _Found) -> Iterator[Iterator[Ranked]]:
        """Ever longer starts of the ranking, from this search's ``look_up``. The last has every row."""
        terms, reader = self._scorer.terms, self._reader
        hits, strictness = max(self.need.hits, USUAL_HITS), 1
        while found:
            most_late = max(lookup.most_late for lookup in self.lookups)
            for times in (1, 2):
                if (first := candidates.first_of(found, times)) is None:
                    break
                measured, trusted = reranking.rerank(terms, reader, first, most_late // strictness)
                if len(trusted) >= hits:
                    yield self._with_unmerged(measured.ranked(trusted), measured.distances.item(trusted[-1]))
                else:
                    strictness = _STRICTER
            stop_if_abandoned()
            self._plan(self.need._replace(widening=self.need.widening * _WIDENING))
            [found] = look_up([self])
        yield reranking.scan(terms, reader, self.matches.rows() if self.matches else None)

    def _plan(self, need: Need) -> None:
        self.need = need
        self.lookups: list[Lookup] = []
        self.sources: list[tuple[Target, VectorIndex]] = []
        """For each look-up, what it looks for and where."""
        if self._available is None:
            return
        for target in self._scorer.targets:
            lookups = plan(target.ranking, target.kind, self._available.files, need)
            opened = [(target, index) for one in lookups if (index := self._available.open(one.file))]
            if not lookups or len(opened) < len(lookups):
                self.lookups, self.sources = [], []
                return
            self.lookups += lookups
            self.sources += opened

    def _with_unmerged(self, ranked: Iterator[Ranked], within: float) -> Iterator[Ranked]:
        """Measure all rows that are newer than the indexes, as they may be unlike those trained on."""
        assert self._available
        if (start := self._available.next_row) >= self._reader.next_row:
            return ranked
        rows = self.matches.rows(start) if self.matches else None
        newer = reranking.scan(self._scorer.terms, self._reader, rows, start=start, within=within)
        return heapq.merge(ranked, newer, key=itemgetter(1))


def look_up(searches: Sequence[Search]) -> list[_Found]:
    """The shortlists of searches that have the same look-ups and filter."""
    first = searches[0]
    found: list[_Found] = [[] for _ in searches]
    for place, (lookup, (_, index)) in enumerate(zip(first.lookups, first.sources, strict=True)):
        targets = [search.sources[place][0] for search in searches]
        for own, shortlist in zip(
            found, candidates.shortlists(index, lookup, targets, first.matches), strict=True
        ):
            own.append((lookup, shortlist))
    return found

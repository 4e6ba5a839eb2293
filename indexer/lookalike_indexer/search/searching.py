"""Runs the steps of a search in turn, and again with more candidates if those fall short."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from lookalike_core.arrays import Flags
from lookalike_core.errors import AbandonedError, ExhaustedError, LookalikeError
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.ann.open_indexes import OpenIndexes, current_files
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.search import diversity, reranking, scorers
from lookalike_indexer.search.boosting import boosted_hits
from lookalike_indexer.search.candidates import CandidateSource
from lookalike_indexer.search.code_cache import CodeCache
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.faiss_candidates import FaissCandidates, IndexSet, look_up_together
from lookalike_indexer.search.filter_cache import FilterCache
from lookalike_indexer.search.partial import Coverage, partial_scorers, sample_of
from lookalike_indexer.search.planning import Demand
from lookalike_indexer.search.prefilter import Prefilter
from lookalike_indexer.search.reranking import Ranked
from lookalike_indexer.search.scorers import Scorer
from lookalike_indexer.search.typed import spelled_out
from lookalike_indexer.storage.matching import FilterMatches
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.rows import RowReader
from lookalike_indexer.storage.store import Store

_column_of = attrgetter("column")
_STRICTER = 3
"""Divides ``Candidates.most_late`` after a failed test: a hard query could pass the next one by chance."""


class _Commit(NamedTuple):
    generation: int
    indexes: IndexSet
    records: int


def find_hits(
    source: CandidateSource,
    scorer: Scorer,
    collector: Collector,
    reader: RowReader,
    cache: CodeCache | None = None,
) -> list[Hit]:
    """One search, of a folder or of Milvus. The candidates double until they give all the hits."""
    widening = strictness = 1
    while True:
        stop_if_abandoned()
        if (found := source.nearest(widening)) is None:
            return collector.locate(collector.collect(source.rank_all())[0], scorer.terms)
        measured = reranking.measure(scorer.terms, reader, found.rows, cache)
        trusted = reranking.trusted(measured, found.rows, found.late, found.most_late // strictness)
        if len(trusted) >= found.fewest_trusted:
            ranked: Iterable[Ranked] = [(measured, trusted)]
            if found.unindexed:
                newer = found.unindexed(measured.distances.item(trusted[-1]))
                ranked = reranking.merged((measured, trusted), newer)
            hits, complete = collector.collect(ranked)
            if complete:
                return collector.locate(hits, scorer.terms)
            if (groups := collector.full_groups()) and source.skip_groups(*groups, hits):
                continue
        elif len(found.rows):
            strictness = _STRICTER
        widening *= 2


class Searcher:
    """Answers the queries of one index folder. Safe to share between threads."""

    def __init__(self, store: Store, matches: FilterCache, on_damage: Callable[[], None]) -> None:
        """``on_damage`` is called when a FAISS file turns out to be damaged."""
        self._store, self._matches, self._files = store, matches, OpenIndexes(store, on_damage)
        self._cache, self._coverage = CodeCache(), Coverage()
        self._latest: _Commit | None = None
        """The last one that was searched."""

    def search(self, reader: Reader, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        """For each query its hits, or why it failed."""
        if (latest := self._latest) is None or latest.generation != reader.generation:
            latest = self._follow_commit(reader)
        folder = self._store.folder
        results: list[list[Hit] | LookalikeError] = []
        started, diverse = [], []
        for position, query in enumerate(queries):
            if position:
                stop_if_abandoned()
            results.append([])
            try:
                if query.diversity:
                    diverse.append(position)
                    query = diversity.widened(query)
                query = spelled_out(query, reader.settings)
                has_words = query.text or query.boost or query.relation
                prefilter = Prefilter(query, reader.settings, folder) if has_words else None
                scorer = scorers.scorer_of(query, reader, folder)
                where = prefilter.filter if prefilter else query.where
                matches = None if where is None else self._matches.of(reader, where)
                if scorer and prefilter and prefilter.boost:
                    find = partial(self._hits_among, reader, latest, query, scorer, matches)
                    results[position] = boosted_hits(
                        query, scorer, prefilter.boost, reader, reader, folder, find
                    )
                    continue
                collector = Collector(query, reader, folder)
                if scorer is not None:
                    source = self._source(reader, latest, query, scorer, matches, collector)
                    started.append((position, source, collector))
                elif prefilter:
                    ranked = prefilter.best_first(reader, matches.passing if matches else None)
                    results[position] = collector.collect(ranked)[0]
            except (AbandonedError, ExhaustedError):
                raise
            except LookalikeError as error:
                results[position] = error
        if len(started) > 1:
            look_up_together([source for _, source, _ in started])
        for position, source, collector in started:
            results[position] = self._hits(source, collector, reader)
        for position in diverse:
            if isinstance(hits := results[position], list):
                results[position] = diversity.varied(hits, queries[position], reader)
        return results

    def _source(
        self,
        reader: Reader,
        commit: _Commit,
        query: Query,
        scorer: Scorer,
        matches: FilterMatches | None,
        collector: Collector,
    ) -> FaissCandidates:
        earlier, passing = len(query.after_rows), matches.count if matches else None
        left_out = max(0, len(collector.left_out) - earlier)
        demand = Demand(query.k + earlier, left_out, query.effort, passing, commit.records)
        return FaissCandidates(
            reader, scorer, demand, matches, None if query.exact else commit.indexes, self._cache
        )

    def _hits(self, source: FaissCandidates, collector: Collector, reader: Reader) -> list[Hit]:
        hits = find_hits(source, source.scorer, collector, reader, self._cache)
        if len(terms := source.scorer.terms) > 1 and (
            groups := self._coverage.groups(reader, tuple(map(_column_of, terms)))
        ):
            return collector.merge(hits, self._partial_hits(source, groups, collector, reader))
        return hits

    def _hits_among(
        self,
        reader: Reader,
        commit: _Commit,
        query: Query,
        scorer: Scorer,
        matches: FilterMatches | None,
        collector: Collector,
        rows: Flags | None,
    ) -> list[Hit]:
        if rows is not None:
            matches = FilterMatches(rows & matches.passing if matches else rows)
        return self._hits(self._source(reader, commit, query, scorer, matches, collector), collector, reader)

    def _partial_hits(
        self,
        whole: FaissCandidates,
        groups: dict[frozenset[str], Flags],
        collector: Collector,
        reader: Reader,
    ) -> Iterator[Hit]:
        """The nearest of the records that have only some of a search's features."""
        sample = sample_of(groups.get(frozenset(map(_column_of, whole.scorer.terms))))
        for scorer, held in partial_scorers(whole.scorer, reader, groups, sample):
            rows = groups[held]
            matches = FilterMatches(rows & whole.matches.passing if whole.matches else rows)
            if matches.count:
                demand = replace(whole.demand, passing=matches.count, widening=1)
                indexes = whole.indexes if scorer.points else None
                source = FaissCandidates(reader, scorer, demand, matches, indexes, self._cache)
                yield from find_hits(source, scorer, collector, reader, self._cache)

    def _follow_commit(self, reader: Reader) -> _Commit:
        if self._store.read_only:  # Without LMDB's locks, commits may have torn an earlier read.
            self._cache = CodeCache()
        covered = reader.indexes.next_row if reader.indexes else 0
        indexes = IndexSet(current_files(reader), covered, self._files.open)
        self._latest = latest = _Commit(reader.generation, indexes, reader.count())
        return latest

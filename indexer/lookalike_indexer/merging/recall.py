"""Measures the recall of a new vector index, by searching it for some of its own rows."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lookalike_core.arrays import Ints
from lookalike_indexer.ann.ranking import Ranking
from lookalike_indexer.ann.vector_index import VectorIndex
from lookalike_indexer.evaluation.scores import missed_neighbours
from lookalike_indexer.merging.needs import MOST_CANDIDATES
from lookalike_indexer.queries import Example, Query
from lookalike_indexer.search import scorers
from lookalike_indexer.search.collecting import Collector
from lookalike_indexer.search.faiss_candidates import FaissCandidates, IndexSet, look_up_together
from lookalike_indexer.search.planning import USUAL_HITS, Demand
from lookalike_indexer.search.scorers import Scorer
from lookalike_indexer.search.searching import find_hits
from lookalike_indexer.storage.index_files import IndexFile, Needs
from lookalike_indexer.storage.matching import FilterMatches
from lookalike_indexer.storage.store import Store

GOAL = 0.985
"""Stored rows are easier to search for than new pictures, and the promise for those is 0.97."""

_QUERIES_PER_GROUP = 48
_THOROUGH_EFFORT = 50
_MOST_RAISES = 4

_Query = tuple[Query, Scorer]
"""A search by a stored record, and its distance under the index's own shares."""


class Outcome(NamedTuple):
    """Of the group of queries that did worse."""

    recall: float
    """Of the ten nearest. A row that ties with the tenth counts."""
    widened: float
    """The share of searches whose first shortlists fell short, which makes them slower."""


class RecallTest:
    """Sample queries, and the hits of a thorough search that stand for their true neighbours.

    That search probes every list, measures seven times the usual candidates, and widens like any other.
    """

    def __init__(self, store: Store, ranking: Ranking, file: IndexFile, newest_from: int) -> None:
        """The rows from ``newest_from`` on are sampled apart, so that a new kind of picture shows."""
        self._store, self._ranking = store, ranking
        self._index = VectorIndex.load(store.folder, file)
        rows = self._index.rows
        # Rows that are written during the test must not take part in it.
        self._indexed = FilterMatches(np.zeros(int(rows.max()) + 1, np.bool_))
        self._indexed.passing[rows] = True
        samples = (self._sample(group) for group in (rows[rows < newest_from], rows[rows >= newest_from]))
        self._groups = list(filter(None, samples))
        self._truths = [self._search(file, group, _THOROUGH_EFFORT)[0] for group in self._groups]

    def outcome(self, file: IndexFile) -> Outcome:
        """A group of only a few rows is scored as part of a full sample whose other searches did well."""
        missed = widened = 0
        for group, truths in zip(self._groups, self._truths, strict=True):
            found, count = self._search(file, group, effort=1)
            missed, widened = max(missed, sum(map(missed_neighbours, found, truths))), max(widened, count)
        return Outcome(1 - missed / (_QUERIES_PER_GROUP * USUAL_HITS), widened / _QUERIES_PER_GROUP)

    def tuned(self, file: IndexFile, outcome: Outcome) -> IndexFile:
        """The file with its recall, and with its needs raised as far as it takes to reach ``GOAL``."""
        recall = outcome.recall
        for _ in range(_MOST_RAISES):
            if recall >= GOAL or file.needs.candidates > MOST_CANDIDATES:
                break
            factor, needs = 1.5 if recall > 0.95 else 3, file.needs
            wider = Needs(needs.probes * factor, needs.candidates * factor**0.5, needs.pool * factor**0.5)
            recall = self.outcome(file := replace(file, needs=wider)).recall
        return replace(file, recall=round(recall, 3))

    def _sample(self, rows: Ints) -> list[_Query]:
        ranking, random = self._ranking, np.random.default_rng(len(self._index.rows))
        chosen = random.choice(rows, min(len(rows), _QUERIES_PER_GROUP), replace=False)
        with self._store.read() as reader:
            found, codes = reader.codes(ranking.features, chosen.tolist())
            records = dict(reader.records_of(found))
        queries = []
        for place, row in enumerate(found):
            vectors = {name: ranking.unpack(name, [codes[name][place]]) for name in codes}
            queries.append(
                (
                    Query([Example(id=records[row].id)], k=USUAL_HITS, each_photo=True),
                    scorers.of_example(ranking, vectors),
                )
            )
        return queries

    def _search(self, file: IndexFile, queries: list[_Query], effort: float) -> tuple[list[list[float]], int]:
        """The distances of each query's ten nearest other rows, and how many searches had to widen."""
        demand, nearest = Demand(USUAL_HITS, 1, effort, None, file.size), []
        with self._store.read() as reader:
            indexes = IndexSet((file,), reader.next_row, lambda _: self._index)
            sources = [FaissCandidates(reader, one, demand, self._indexed, indexes) for _, one in queries]
            look_up_together(sources)
            for (query, scorer), source in zip(queries, sources, strict=True):
                hits = find_hits(source, scorer, Collector(query, reader, self._store.folder), reader)
                nearest.append([hit.distance for hit in hits])
        return nearest, sum(source.demand.widening > 1 for source in sources)

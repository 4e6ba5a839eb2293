"""A search: a shortlist from FAISS, exact distances from LMDB, and a longer list if that falls short."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np

from lookalike_indexer.matching import RecentMatches
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.ranking import Measured, Ranking
from lookalike_indexer.records import Record
from lookalike_indexer.shortlists import Shortlist, Shortlists
from lookalike_indexer.store import Reader
from lookalike_vision.errors import LookalikeError

_TRUSTED_SHARE = 0.4
"""Of a shortlist in exact order, this first part is as good as the whole collection's."""
_SCAN_UP_TO = 8
"""Up to this many times a shortlist's length, comparing with every row is as quick."""


class Searcher:
    def __init__(self, folder: Path, shortlists: Shortlists, matches: RecentMatches) -> None:
        self.folder, self.shortlists, self.matches = folder, shortlists, matches

    def search(self, reader: Reader, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        """Queries that differ only in their examples go through FAISS together."""
        results: dict[int, list[Hit] | LookalikeError] = {}
        alike: defaultdict[Hashable, dict[int, _Search]] = defaultdict(dict)
        for place, query in enumerate(queries):
            try:
                search = _Search(self, reader, query)
                alike[search.ranking, search.length, query.effort, query.exact, search.matches][place] = (
                    search
                )
            except LookalikeError as error:
                results[place] = error
        for group in alike.values():
            for (place, search), rows in zip(group.items(), _shortlisted(list(group.values())), strict=True):
                results[place] = search.finish(rows)
        return [results[place] for place in range(len(queries))]


class _Search:
    def __init__(self, searcher: Searcher, reader: Reader, query: Query) -> None:
        self.reader, self.query = reader, query
        self.ranking = query.ranking(reader)
        self.target = query.target(reader, searcher.folder, self.ranking)
        self.matches = None if query.where is None else searcher.matches.of(reader, query.where)
        left_out = [*query.exclude_ids, *(example.id for example in query.examples if example.id is not None)]
        self._left_out = {*query.after_rows, *(row for row in map(reader.find, left_out) if row is not None)}
        self.sources = [] if query.exact else self._sources(searcher.shortlists)
        # Only the default ranking's index is fine-grained, and a blend of examples only comes near them.
        is_default = self.ranking == Ranking.of(reader.settings)
        margin = (1 if is_default else 2.5) * (3 if len(query.examples) > 1 else 1)
        wanted = query.k + len(query.after_rows)
        length = (3 * wanted + 2) * margin * math.sqrt(query.effort)
        self.length = math.ceil(max(length, wanted / _TRUSTED_SHARE)) + len(left_out)

    @property
    def scans(self) -> bool:
        count = self.reader.count() if self.matches is None else self.matches.count
        return not self.sources or count <= _SCAN_UP_TO * self.length

    def finish(self, rows: list[int] | None) -> list[Hit]:
        while rows is not None:
            measured = self.ranking.measure(self.reader, rows, self.target)
            hits, complete = self._best(measured, int(_TRUSTED_SHARE * len(measured.rows)))
            if complete:
                return hits
            self.length *= 3
            rows = _shortlisted([self])[0]
        every = self.reader.rows() if self.matches is None else self.matches.rows()
        measured = self.ranking.measure(self.reader, every.tolist(), self.target)
        return self._best(measured, len(every))[0]

    def _sources(self, shortlists: Shortlists) -> list[Shortlist]:
        """The ranking's own index, or else that of each of its features. Empty if one is missing."""
        if own := shortlists.of(self.reader, self.ranking):
            return [own]
        alone = (Ranking.of(self.reader.settings, {name: 1}) for name in self.ranking.features)
        found = [shortlists.of(self.reader, ranking) for ranking in alone]
        return list(filter(None, found)) if all(found) else []

    def _best(self, measured: Measured, trusted: int) -> tuple[list[Hit], bool]:
        """The hits among the ``trusted`` nearest rows, and whether no more are wanted."""
        query = self.query
        groups: set[Hashable] = set()
        if query.group_by:
            groups = {
                _group(record, query.group_by) for _, record in self.reader.records_of(query.after_rows)
            }
        hits: list[Hit] = []
        for place, distance in self._in_order(measured, trusted):
            if distance > query.max_distance:
                return hits, True
            record = self.reader.record(row := measured.rows[place])
            if query.group_by:
                if (group := _group(record, query.group_by)) in groups:
                    continue
                groups.add(group)
            own = {name: distances.item(place) for name, distances in measured.by_feature.items()}
            hits.append(Hit(record, distance, own, row))
            if len(hits) == query.k:
                return hits, True
        return hits, False

    def _in_order(self, measured: Measured, trusted: int) -> Iterator[tuple[int, float]]:
        for place in measured.distances.argsort(kind="stable").tolist():
            if measured.rows[place] not in self._left_out:
                if (trusted := trusted - 1) < 0:
                    return
                yield place, measured.distances.item(place)


def _shortlisted(searches: Sequence[_Search]) -> Sequence[list[int] | None]:
    """Ascending rows for each of some searches that are alike. None where every row should be compared."""
    first = searches[0]
    if first.scans:
        return [None] * len(searches)
    found = []
    for source in first.sources:
        points = np.array([source.ranking.point_of(search.target) for search in searches])
        found.append(source.nearest(first.reader, points, first.length, first.query.effort, first.matches))
    return [sorted(set().union(*lists)) for lists in zip(*found, strict=True)]


def _group(record: Record, field: str) -> Hashable:
    value = record.metadata.get(field)
    return (None, record.id) if value is None else frozenset(value) if isinstance(value, list) else value

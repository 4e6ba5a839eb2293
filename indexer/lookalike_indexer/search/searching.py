"""A search: a shortlist from FAISS, exact distances from LMDB, and a longer list if that falls short."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from lookalike_indexer.ann.ranking import Measured, Ranking
from lookalike_indexer.ann.shortlists import Shortlist, Shortlists
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_indexer.search import scorers
from lookalike_indexer.search.prefilter import Prefilter
from lookalike_indexer.storage.matching import RecentMatches
from lookalike_indexer.storage.store import Reader
from lookalike_vision.errors import AbandonedError, LookalikeError
from lookalike_vision.signature import Distinct
from lookalike_vision.threads import stop_if_abandoned

_TRUSTED_SHARE = 0.4
"""Of a shortlist in exact order, this first part is as good as the whole collection's."""
_CROWDED_FROM = 60_000
_SCAN_UP_TO = 8
"""Up to this many times a shortlist's length, comparing with every row is as quick."""

_Candidate = tuple[int, float, dict[str, float]]
"""A row, its distance, and that by feature."""


class Searcher:
    def __init__(self, folder: Path, shortlists: Shortlists, matches: RecentMatches) -> None:
        self.folder, self.shortlists, self.matches = folder, shortlists, matches

    def search(self, reader: Reader, queries: Sequence[Query]) -> list[list[Hit] | LookalikeError]:
        """Queries that differ only in their examples go through FAISS together."""
        results: dict[int, list[Hit] | LookalikeError] = {}
        alike: defaultdict[Hashable, dict[int, _Search]] = defaultdict(dict)
        for place, query in enumerate(queries):
            stop_if_abandoned()
            try:
                search = _Search(self, reader, query)
                alike[search.length, query.effort, search.matches, *(one for _, one in search.sources)][
                    place
                ] = search
            except AbandonedError:
                raise
            except LookalikeError as error:
                results[place] = error
        for group in alike.values():
            for (place, search), rows in zip(group.items(), _shortlisted(list(group.values())), strict=True):
                stop_if_abandoned()
                results[place] = search.finish(rows)
        return [results[place] for place in range(len(queries))]


class _Search:
    def __init__(self, searcher: Searcher, reader: Reader, query: Query) -> None:
        self.reader, self.query = reader, query
        self._scorers = scorers.scorers_of(query, reader, searcher.folder)
        self._prefilter = Prefilter(query, reader, searcher.folder)
        self.matches = searcher.matches.of(reader, self._prefilter.filter) if self._prefilter.filter else None
        left_out = [*query.exclude_ids, *(example.id for example in query.examples if example.id is not None)]
        self._left_out = {*query.after_rows, *(row for row in map(reader.find, left_out) if row is not None)}
        self.sources = [] if query.exact else self._sources(searcher.shortlists)
        wanted = query.k + len(query.after_rows)
        self._count = reader.count()
        # The more pictures, the closer their distances lie. That takes a longer list, but no wider search.
        crowding = max(1, self._count / _CROWDED_FROM) ** (1 / 3)
        self.effort = query.effort / math.sqrt(crowding)
        margin = max((scorer.margin for scorer in self._scorers), default=1)
        length = (3 * wanted + 2) * margin * crowding * math.sqrt(query.effort)
        self.length = math.ceil(max(length, wanted / _TRUSTED_SHARE)) + len(left_out)

    @property
    def scans(self) -> bool:
        count = self._count if self.matches is None else self.matches.count
        return not self.sources or count <= _SCAN_UP_TO * self.length

    def finish(self, rows: list[int] | None) -> list[Hit]:
        if self.matches and not self._scorers:
            return self._best(self._prefilter.best_first(self.reader, self.matches))[0]
        while rows is not None:
            measured = scorers.measure(self._scorers, self.reader, rows)
            trusted = int(_TRUSTED_SHARE * len(measured.rows)) + len(self._left_out.intersection(rows))
            hits, complete = self._best(_nearest_first(measured, trusted))
            if complete:
                return hits
            stop_if_abandoned()
            self.length *= 3
            rows = _shortlisted([self])[0]
        every = self.reader.rows() if self.matches is None else self.matches.rows()
        return self._best(
            _nearest_first(scorers.measure(self._scorers, self.reader, every.tolist()), len(every))
        )[0]

    def _sources(self, shortlists: Shortlists) -> list[tuple[scorers.Scorer, Shortlist]]:
        """For each scorer its ranking's own index, or else each of its features'. Empty if one is missing."""
        sources = []
        for scorer in self._scorers:
            names = scorer.ranking.features
            if own := shortlists.of(self.reader, scorer.ranking):
                sources.append((scorer, own))
                # A blend's lists would miss what is near by an unclustered feature alone.
                names = scorer.ranking.unclustered if len(names) > 1 else []
            for name in names:
                if not (alone := shortlists.of(self.reader, Ranking.of(self.reader.settings, {name: 1}))):
                    return []
                sources.append((scorer, alone))
        return sources

    def _best(self, candidates: Iterable[_Candidate]) -> tuple[list[Hit], bool]:
        """The hits among candidates, and whether no more are wanted."""
        query = self.query
        variety = _Variety(self.reader, query) if query.group_by or query.collapse_duplicates else None
        hits: list[Hit] = []
        for row, distance, by_feature in candidates:
            if distance > query.max_distance:
                return hits, True
            if row not in self._left_out:
                record = self.reader.record(row)
                if variety is None or variety.admit(row, record):
                    hits.append(Hit(record, distance, by_feature, row))
                    if len(hits) == query.k:
                        return hits, True
        return hits, False


class _Variety:
    """Lets one hit through for each value of a field, or for each set of copies, counting earlier pages."""

    def __init__(self, reader: Reader, query: Query) -> None:
        self._reader, self._field = reader, (query.group_by or "").lower()
        self._values: set[Hashable] = set()
        self._distinct = Distinct() if query.collapse_duplicates else None
        for row, record in reader.records_of(query.after_rows):
            self.admit(row, record)

    def admit(self, row: int, record: Record) -> bool:
        fields = record.metadata.items() if self._field else ()
        value = next((one for field, one in fields if field.lower() == self._field), None)
        group = frozenset(value) if isinstance(value, list) else value
        if group in self._values or (
            self._distinct and not self._distinct.admit(self._reader.code(SIGNATURE, row))
        ):
            return False
        if group is not None:
            self._values.add(group)
        return True


def _shortlisted(searches: Sequence[_Search]) -> Sequence[list[int] | None]:
    """Ascending rows for each of some searches that are alike. None where every row should be compared."""
    first = searches[0]
    if first.scans:
        return [None] * len(searches)
    found = []
    for place, (_, source) in enumerate(first.sources):
        points = np.array([source.ranking.point_of(search.sources[place][0].target) for search in searches])
        found.append(source.nearest(first.reader, points, first.length, first.effort, first.matches))
    return [sorted(set().union(*lists)) for lists in zip(*found, strict=True)]


def _nearest_first(measured: Measured, count: int) -> Iterator[_Candidate]:
    rows, distances, parts = measured
    for place in distances.argsort(kind="stable")[:count].tolist():
        yield rows[place], distances.item(place), {name: parts[name].item(place) for name in parts}

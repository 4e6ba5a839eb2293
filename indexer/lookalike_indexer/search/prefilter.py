"""The parts of a query that the inverted index answers: its filter, keywords and relationship."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lookalike_core.errors import InvalidInputError
from lookalike_indexer import filters
from lookalike_indexer.filters import keywords, triples
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.queries import Query
from lookalike_indexer.schema.columns import RELATIONS
from lookalike_indexer.search.reranking import Measured, Ranked
from lookalike_indexer.storage.layout import term_prefix
from lookalike_indexer.storage.matching import FilterMatches
from lookalike_indexer.storage.reader import Reader
from lookalike_vision.models import Models
from lookalike_vision.relations import parse_relation, vocabulary_of


class Prefilter:
    def __init__(self, query: Query, reader: Reader, folder: Path) -> None:
        self._grades = _grades(query.relation, reader, folder) if query.relation else []
        self._keywords = keywords.having(query.text) if query.text else None
        where = parse_where(query.where) if isinstance(query.where, str) else query.where
        relation = filters.any_of(*self._grades) if self._grades else None
        given = [part for part in (where, self._keywords, relation) if part is not None]
        self.filter = filters.all_of(*given) if given else None
        """All three together, or None if the query has none."""

    def best_first(self, reader: Reader, matches: FilterMatches) -> Iterator[Ranked]:
        """Rank the matches of a query that has no example.

        The distance is 1 minus the relationship's confidence or, without one, minus the keywords' score.
        Ties come in stored order.
        """
        if self._keywords and not self._grades:
            rows = matches.rows()
            distances = 1 - self._keywords.scores(reader)[rows]
            yield Measured(rows, distances, {}), distances.argsort(kind="stable")
            return
        left = matches.passing.copy()
        for grade, part in enumerate(self._grades or [filters.all_of()]):
            rows = np.flatnonzero(left & part.evaluate(reader))
            left[rows] = False
            yield Measured(rows, np.full(len(rows), grade / triples.GRADES), {}), np.arange(len(rows))


def _grades(text: str, reader: Reader, folder: Path) -> list[filters.Filter]:
    """For each grade of confidence, the highest first, the records that show the relationship."""
    if (column := reader.settings.columns.get(RELATIONS)) is None:
        raise InvalidInputError(
            "the index holds no relationships: run `lookalike index --features relations`"
        )
    pattern = parse_relation(text, vocabulary_of(Models(reader.settings.model_paths(folder))[RELATIONS]))
    return [filters.with_terms(term_prefix(RELATIONS, column) + start) for start in triples.prefixes(pattern)]

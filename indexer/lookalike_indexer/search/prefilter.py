"""The parts of a query that the inverted index answers: its filter, keywords and relationship."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lookalike_core.arrays import Flags
from lookalike_core.errors import InvalidInputError
from lookalike_indexer import filters
from lookalike_indexer.filters import keywords, triples
from lookalike_indexer.filters.terms import Postings
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.queries import Query
from lookalike_indexer.schema.columns import RELATIONS
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.search.relevance import relevance
from lookalike_indexer.search.reranking import Measured, Ranked
from lookalike_indexer.storage.layout import term_prefix, text_prefixes
from lookalike_vision.models import Models
from lookalike_vision.relations import parse_relation, vocabulary_of


class Prefilter:
    def __init__(self, query: Query, settings: Settings, folder: Path) -> None:
        self._grades = _grades(query.relation, settings, folder) if query.relation else []
        self.keywords, self.boost = (
            keywords.having(text, text_prefixes(settings)) if text else None
            for text in (query.text, query.boost)
        )
        if self.boost and any(one.is_unwanted for one in self.boost.clauses):
            raise InvalidInputError("a boost can't leave words out: give those with a minus as `text`")
        where = parse_where(query.where) if isinstance(query.where, str) else query.where
        relation = filters.any_of(*self._grades) if self._grades else None
        given = [part for part in (where, self.keywords, relation) if part is not None]
        self.filter = filters.all_of(*given) if given else None
        """The filter, keywords and relationship together, or None if the query has none of them."""
        self.needs_boost = not (self._grades or (self.keywords and self.keywords.wanted))
        """Whether, with no example, only the boost's words say what to find, so that a hit must have one."""

    def best_first(self, postings: Postings, passing: Flags | None) -> Iterator[Ranked]:
        """Rank the rows that pass the filter, for a query that has no example.

        The distance is 1 minus the relationship's confidence or, without one, minus the score of the boost
        or of the keywords. Ties come in stored order. A boost alone finds the rows with any of its words.
        """
        if self._grades and passing is not None:
            left = passing.copy()
            for grade, part in enumerate(self._grades):
                rows = np.flatnonzero(left & part.evaluate(postings))
                left[rows] = False
                yield Measured(rows, np.full(len(rows), grade / triples.GRADES), {}), np.arange(len(rows))
            return
        words = self.boost or self.keywords
        assert words
        scores = relevance(words, postings) if self.boost else words.scores(postings)
        if self.boost and self.needs_boost:
            passing = scores > 0 if passing is None else passing & (scores > 0)
        assert passing is not None
        distances = 1 - scores[rows := np.flatnonzero(passing)]
        yield Measured(rows, distances, {}), distances.argsort(kind="stable")


def _grades(text: str, settings: Settings, folder: Path) -> list[filters.Filter]:
    """For each grade of confidence, the highest first, the records that show the relationship."""
    if (column := settings.columns.get(RELATIONS)) is None:
        raise InvalidInputError(
            "the index holds no relationships: run `lookalike index --features relations`"
        )
    pattern = parse_relation(text, vocabulary_of(Models(settings.model_paths(folder))[RELATIONS]))
    return [filters.with_terms(term_prefix(RELATIONS, column) + start) for start in triples.prefixes(pattern)]

"""What narrows a search without measuring anything: a filter, keywords and a relationship."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lookalike_indexer import filters
from lookalike_indexer.filters import keywords, triples
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.queries import Query
from lookalike_indexer.schema.columns import RELATIONS
from lookalike_indexer.storage.matching import Matches
from lookalike_indexer.storage.store import Reader, term_prefix
from lookalike_vision.errors import InvalidInputError
from lookalike_vision.models import Models
from lookalike_vision.relations import parse_relation, vocabulary_of


class Prefilter:
    def __init__(self, query: Query, reader: Reader, folder: Path) -> None:
        self._grades = _grades(query.relation, reader, folder) if query.relation else []
        parts = [parse_where(query.where) if isinstance(query.where, str) else query.where]
        parts += [keywords.having(query.text)] if query.text else []
        parts += [filters.any_of(*self._grades)] if self._grades else []
        given = [part for part in parts if part is not None]
        self.filter = filters.all_of(*given) if given else None

    def best_first(self, reader: Reader, matches: Matches) -> Iterator[tuple[int, float, dict[str, float]]]:
        """With nothing to measure: by how sure the relationship is, or else in stored order at distance 0."""
        left = matches.passing.copy()
        for grade, part in enumerate(self._grades or [filters.all_of()]):
            rows = np.flatnonzero(left & part.holds(reader.rows_in, reader.next_row))
            left[rows] = False
            yield from ((int(row), grade / triples.GRADES, {}) for row in rows)


def _grades(text: str, reader: Reader, folder: Path) -> list[filters.Filter]:
    if (column := reader.settings.columns.get(RELATIONS)) is None:
        raise InvalidInputError(
            "the index holds no relationships: run `lookalike index --features relations`"
        )
    pattern = parse_relation(text, vocabulary_of(Models(reader.settings.model_paths(folder))[RELATIONS]))
    return [filters.with_terms(term_prefix(RELATIONS, column) + start) for start in triples.starts(pattern)]

"""The records that a search's words can find, as a filter. It makes facets agree with the hits."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from lookalike_core.arrays import Flags
from lookalike_indexer.filters import Filter
from lookalike_indexer.filters.terms import Postings
from lookalike_indexer.queries import Query
from lookalike_indexer.search.phrases import admits
from lookalike_indexer.search.prefilter import Prefilter
from lookalike_indexer.search.relevance import relevance
from lookalike_indexer.search.typed import spelled_out
from lookalike_indexer.storage.reader import Reader


@dataclass(frozen=True)
class Findable(Filter):
    """``text``, ``typed`` and ``relation`` are a ``Query``'s. ``folder`` is that of the index."""

    folder: Path
    text: str = ""
    typed: str = ""
    relation: str = ""
    with_example: bool = False
    """Whether the search also has an example or colours, beside which plain typed words only raise hits."""

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(())

    def evaluate(self, postings: Postings) -> Flags:
        reader = cast(Reader, postings)
        query = Query(text=self.text, typed=self.typed, relation=self.relation)
        query = spelled_out(query, reader.settings)
        words = Prefilter(query, reader.settings, self.folder)
        passing = words.filter.evaluate(reader) if words.filter else np.ones(reader.next_row, np.bool_)
        if words.boost and words.needs_boost and not (self.with_example or query.examples):
            passing &= relevance(words.boost, reader) > 0
        if words.keywords and words.keywords.has_phrases:
            for row, record in reader.records_of(np.flatnonzero(passing).tolist()):
                passing[row] = admits(words.keywords, reader, row, record)
        return passing

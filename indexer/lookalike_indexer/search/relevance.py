"""How much of the largest bonus each record earns by a boost's words, from 0 to 1."""

import math

import numpy as np

from lookalike_core.arrays import Floats
from lookalike_indexer.filters.keyword_syntax import Clause
from lookalike_indexer.filters.keywords import Keywords, rarity_of
from lookalike_indexer.filters.terms import Postings
from lookalike_indexer.search.phrases import admits
from lookalike_indexer.storage.rows import RowReader

_FOR_PRESENCE = 0.7
"""The share that a word earns by being there at all, in however long a text."""
_RARE = math.log(50)
"""The rarity of a word that one record in fifty has. A rarer tag counts no more."""
_TAG_POWER, _TAG_FACTOR, _COVERAGE_POWER, _UNSHARED = 4, 2, 8, 0.12
"""Chosen by ``benchmarks.ranking.search_box``, where any fixed bonus let screenshots crowd out all photos."""
_MOST_READ = 50
"""With more records than this that have all the words, their order is not looked at."""


def relevance(words: Keywords, postings: Postings) -> Floats:
    """For words that were asked for as keywords. Having more of them matters most."""
    return words.scores(postings, _FOR_PRESENCE)


def distinction(words: Keywords, postings: Postings, reader: RowReader) -> Floats:
    """For words that are also the query's sentence, and so count only where they single a record out.

    A word does that by itself in a very short text, such as a tag or a name. Any page of text has some words
    of any sentence, so it must have nearly all of them, and it shares most of the bonus with those that do.
    """
    # Sums over the words: the bonus as a tag, the rarity of those present, and that times their closeness.
    as_tags, coverage, closeness = np.zeros((3, postings.next_row), np.float32)
    rarities = 0.0
    for word, least in words.least_closeness():
        forms = words.word_scores(postings, word, least, for_presence=1)
        rows, rarity = np.flatnonzero(forms), rarity_of(forms)
        scores = words.word_scores(postings, word, least)[rows]
        as_tags[rows] += _TAG_FACTOR * min(1, rarity / _RARE) * scores**_TAG_POWER
        coverage[rows] += rarity
        closeness[rows] += rarity * forms[rows]
        rarities += rarity
    rows = np.flatnonzero(coverage)
    standing = closeness[rows] / rarities  # 1 with every word as typed, and 2 with them in that order.
    shares = (coverage[rows] / rarities) ** _COVERAGE_POWER * np.sqrt(closeness[rows] / coverage[rows])
    if len(words.wanted) > 1 and len(complete := np.flatnonzero(np.isclose(standing, 1))) <= _MOST_READ:
        typed = tuple(word for clause in words.clauses for word in clause.words)
        phrase = Keywords((Clause("", typed, is_quoted=True, is_unwanted=False),))
        in_order = [
            row for row, one in reader.records_of(rows[complete].tolist()) if admits(phrase, reader, row, one)
        ]
        standing[np.isin(rows, in_order)] += 1
    # For each record, how many stand at least as high, itself included.
    rivals = len(rows) - np.searchsorted(np.sort(standing), standing - 1e-4)
    as_tags[rows] = np.maximum(as_tags[rows], shares * (_UNSHARED + (1 - _UNSHARED) / rivals))
    bonuses: Floats = np.minimum(as_tags, 1)
    return bonuses

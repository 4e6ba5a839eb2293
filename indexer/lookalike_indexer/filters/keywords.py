"""Keyword search over file names, folder names, tags, text fields and the text in pictures.

Words are indexed as they are written, and a query looks up the other forms of its own. So the stored terms
don't depend on the stemmer's version, ``news*`` is a true prefix, and the typed form can rank first.
Terms hold no positions. A phrase is looked up by its words, and then checked against the texts of each hit.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from operator import itemgetter

import numpy as np

from lookalike_core.arrays import Flags, Floats
from lookalike_core.errors import InvalidInputError
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer.filters import Filter, misreadings, words
from lookalike_indexer.filters.keyword_syntax import Clause, clauses
from lookalike_indexer.filters.terms import PAST, Postings
from lookalike_indexer.filters.word_forms import OTHER_NUMBER, forms
from lookalike_indexer.records import Record, metadata

PREFIX = b"\0word"
"""A term is this or a column's prefix, the word, NUL, and a byte for the grade of the word's weight."""
_GRADES = 12
_GRADE_OF_ONE = 8
"""The grade of a weight of 1. Each grade is the square root of 2 times the one below."""
_FOLDER_WEIGHT = 0.5
_EXTENSION_WEIGHT = 0.1
_RECURRING_CHARACTERS = 32
"""Texts up to this length, such as brands, tags and folders, recur in many records."""
_ABSOLUTE = re.compile(r"/|\w+://")
_PHOTO_NUMBER = re.compile(r"#\d+$")


def _term_starts(text: str) -> tuple[tuple[bytes, ...], float]:
    """The terms of a text's words without their endings, and the square root of its length.

    Cached sets would cause full garbage collections, which tuples of bytes don't.
    """
    found, length = words.indexed(text)
    return tuple([PREFIX + word.encode() for word in found]), math.sqrt(length or 1)


_recent_starts = lru_cache(maxsize=4096)(_term_starts)


def terms(record: Record) -> set[bytes]:
    """A term for each of the record's words.

    A word weighs 1 over the square root of its text's length, summed over the texts that have it. So a tag
    outweighs a title, and a title a long caption.
    """
    if len(texts := _texts(record)) == 1:  # Such as the id of a record of vectors.
        [(text, weight)] = texts
        own, length = words.indexed(text)
        ending = _ending(weight / math.sqrt(length or 1))
        return {PREFIX + word.encode() + ending for word in own}
    weights: dict[bytes, float] = {}
    for text, weight in texts:
        recurs = len(text) <= _RECURRING_CHARACTERS and text is not record.id
        starts, root = (_recent_starts if recurs else _term_starts)(text)
        for start in starts:
            weights[start] = weights.get(start, 0) + weight / root
    return {start + _ending(weight) for start, weight in weights.items()}


def column_terms(lines: Sequence[str]) -> set[bytes]:
    """The terms of the text in a picture, without its column's prefix. Its lines count as one text."""
    counts, length = Counter[str](), 0
    for line in lines:
        found, more = words.indexed(line)
        counts.update(found | misreadings.extra_words(line))
        length += more
    return {word.encode() + _ending(count / math.sqrt(length or 1)) for word, count in counts.items()}


def having(text: str, columns: Iterable[bytes] = ()) -> "Keywords":
    """Records with every word and phrase of the text, and with none of those that follow a minus.

    Args:
        text: As ``keyword_syntax`` reads it.
        columns: The prefixes of the terms of columns that hold text.

    Raises:
        InvalidInputError: The text is too long, or holds no word.
    """
    if not (found := clauses(text)):
        raise InvalidInputError(f"{text[:40]!r} holds no word to search for")
    return Keywords(tuple(dict.fromkeys(found)), (PREFIX, *columns))


def sought(*texts: str | None) -> tuple[str, ...]:
    """The words that these keywords ask for."""
    return Keywords(tuple(clause for text in texts for clause in clauses(text or ""))).wanted


@dataclass(frozen=True)
class Keywords(Filter):
    """As a filter it ignores the order of words, so where it ``has_phrases``, ask ``admits`` too."""

    clauses: tuple[Clause, ...]
    prefixes: tuple[bytes, ...] = (PREFIX,)

    @property
    def wanted(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for word, _ in self.least_closeness()))

    @property
    def has_phrases(self) -> bool:
        return any(clause.is_phrase for clause in self.clauses)

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return (_range(PREFIX, word.rstrip("*")) for clause in self.clauses for word in clause.words)

    def evaluate(self, postings: Postings) -> Flags:
        passing = np.ones(postings.next_row, np.bool_)
        for word, least in self.least_closeness():
            passing &= self.word_scores(postings, word, least) > 0
        for clause in self.clauses:
            if clause.is_unwanted and not clause.is_phrase:
                least = 1 if clause.is_quoted else OTHER_NUMBER
                passing &= self.word_scores(postings, clause.words[0], least) == 0
        return passing

    def admits(self, record: Record, shown: Iterable[str]) -> bool:
        """Whether a record, with the texts that its picture shows, has just the wanted phrases."""
        texts = [*(text for text, _ in _texts(record)), *shown]
        return all(
            any(words.has_phrase(text, clause.words) for text in texts) != clause.is_unwanted
            for clause in self.clauses
            if clause.is_phrase
        )

    def scores(self, postings: Postings, for_presence: float = 0) -> Floats:
        """For each row number, how well it matches the wanted words, from 0 to below 1.

        As in BM25 a word's weight saturates, and rare words count for more.
        """
        total, rarities = np.zeros(postings.next_row, np.float32), 0.0
        for word, least in self.least_closeness():
            scores = self.word_scores(postings, word, least, for_presence)
            total += (rarity := rarity_of(scores)) * scores
            rarities += rarity
        return total / np.float32(rarities or 1)

    def least_closeness(self) -> Iterable[tuple[str, float]]:
        """Each wanted word, with the least closeness that a form of it must have: 1 if it is quoted."""
        wanted = (clause for clause in self.clauses if not clause.is_unwanted)
        return dict.fromkeys((word, float(clause.is_quoted)) for clause in wanted for word in clause.words)

    def word_scores(self, postings: Postings, word: str, least: float, for_presence: float = 0) -> Floats:
        """For each row number, the closeness of its best form of a word times the word's weight there.

        Args:
            least: The least closeness that counts.
            for_presence: The share of the weight that does not depend on how long the text is.
        """
        stop_if_abandoned()
        scores = np.zeros(postings.next_row, np.float32)
        least = min(least, OTHER_NUMBER) if word.endswith("*") or words.is_korean(word) else least
        for prefix in self.prefixes:
            vocabulary = partial(_vocabulary, postings, prefix)
            for form, closeness in forms(word, vocabulary, printed=prefix != PREFIX).items():
                found = postings.postings_in(*_range(prefix, form)) if closeness >= least else ()
                for term, blocks in groupby(found, itemgetter(0)):
                    rows = np.concatenate([rows for _, rows in blocks])
                    weight = for_presence + (1 - for_presence) * _saturated(term[-1])
                    scores[rows] = np.maximum(scores[rows], closeness * weight)
        return scores


def rarity_of(scores: Floats) -> float:
    """A word's inverse document frequency, from its ``word_scores``."""
    return math.log(2 + len(scores) / (1 + np.count_nonzero(scores)))


def _vocabulary(postings: Postings, prefix: bytes, beginning: str) -> Iterator[str]:
    """The indexed words that begin so."""
    start, stop = _range(prefix, beginning)
    while found := next(postings.postings_in(start, stop), None):
        yield found[0][len(prefix) : -2].decode()
        start = found[0][:-1] + PAST


def _range(prefix: bytes, beginning: str) -> tuple[bytes, bytes]:
    start = prefix + beginning.encode()
    return start, start + PAST


def _texts(record: Record) -> list[tuple[str, float]]:
    """What a record's words come from, each with its weight."""
    texts: list[tuple[str, float]] = []
    if path := record.source_path:
        folders, name = record.folders, path.rpartition(b"/")[2].decode(errors="replace")
        stem, dot, extension = name.rpartition(".")
        texts += [(stem, 1), (extension, _EXTENSION_WEIGHT)] if dot else [(name, 1)]
        texts += [(folder, _FOLDER_WEIGHT) for folder in folders]
        if not (record.id == stem or record.id.endswith(name) or _ABSOLUTE.match(record.id)):
            texts.append((_PHOTO_NUMBER.sub("", record.id), 1))  # Such as a catalogue's article number.
    elif record.id != record.content_hash.hex():
        texts.append((record.id, 1))
    fields = metadata.overlaid(record.embedded, record.given) if record.embedded else record.given
    for value in fields.values():
        if isinstance(value, str):
            texts.append((value, 1))
        elif isinstance(value, list):
            texts += [(item, 1) for item in value if isinstance(item, str)]
    return texts


@lru_cache(maxsize=1024)
def _ending(weight: float) -> bytes:
    """What follows the word in a term."""
    return bytes([0, min(max(round(2 * math.log2(weight)) + _GRADE_OF_ONE, 0), _GRADES - 1)])


def _saturated(grade: int) -> float:
    weight = math.sqrt(2) ** (grade - _GRADE_OF_ONE)
    return weight / (weight + 0.5)

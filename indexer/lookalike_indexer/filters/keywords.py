"""Keyword search over file names, folder names, tags and text.

Words are indexed as they are written, and a query looks up the other forms of its own. So the stored terms
don't depend on the stemmer's version, ``news*`` is a true prefix, and the typed form can rank first.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import numpy as np

from lookalike_core.arrays import Flags, Floats, Ints
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_core.threads import stop_if_abandoned
from lookalike_indexer import limits
from lookalike_indexer.filters import Filter, words
from lookalike_indexer.filters.terms import PAST, Postings
from lookalike_indexer.records import Record, metadata

_PREFIX = b"\0word"
"""A term is this, the word, NUL, and a byte for the grade of the word's weight in the record."""
_GRADES = 12
_GRADE_OF_ONE = 8
"""The grade of a weight of 1. Each grade is the square root of 2 times the one below."""
_FOLDER_WEIGHT = 0.5
_EXTENSION_WEIGHT = 0.1
_OTHER_NUMBER, _SAME_STEM = 0.9, 0.4
"""Against 1 for the typed word: what "dress" and "dressing" count for "dresses"."""
_SHORTEST_STEMMED = 3
_RECURRING_CHARACTERS = 32
"""Texts up to this length, such as brands, tags and folders, recur in many records."""
_ABSOLUTE = re.compile(r"/|\w+://")
_PHOTO_NUMBER = re.compile(r"#\d+$")


@lru_cache(maxsize=4096)
def _recent_words(text: str) -> tuple[tuple[str, ...], int]:
    """As ``words.indexed``. Cached sets would cause full garbage collections, which tuples of text don't."""
    found, length = words.indexed(text)
    return tuple(found), length


def terms(record: Record) -> set[bytes]:
    """A term for each of the record's words.

    A word weighs 1 over the square root of its text's length, summed over the texts that have it. So a tag
    outweighs a title, and a title a long caption.
    """
    if len(texts := _texts(record)) == 1:  # Such as the id of a record of vectors.
        [(text, weight)] = texts
        own, length = words.indexed(text)
        ending = _ending(weight / math.sqrt(length or 1))
        return {_PREFIX + word.encode() + ending for word in own}
    weights: dict[str, float] = {}
    for text, weight in texts:
        found, length = _recent_words(text) if len(text) <= _RECURRING_CHARACTERS else words.indexed(text)
        each = weight / math.sqrt(length or 1)
        for word in found:
            weights[word] = weights.get(word, 0) + each
    return {_PREFIX + word.encode() + _ending(weight) for word, weight in weights.items()}


def having(text: str) -> "Keywords":
    """Records with every word of the text, in any of its forms. A word that ends in ``*`` is a prefix.

    Raises:
        InvalidInputError: The text is too long, or holds no word.
    """
    require_between("the length of the keywords", len(text), 0, limits.KEYWORD_CHARACTERS)
    if not (wanted := tuple(dict.fromkeys(words.split(text)))):
        raise InvalidInputError(f"{text!r} holds no word to search for")
    return Keywords(wanted)


@dataclass(frozen=True)
class Keywords(Filter):
    wanted: tuple[str, ...]

    def term_ranges(self) -> Iterator[tuple[bytes, bytes]]:
        return (_range(word.rstrip("*")) for word in self.wanted)

    def evaluate(self, postings: Postings) -> Flags:
        return self.scores(postings) > 0

    def scores(self, postings: Postings) -> Floats:
        """For each row number, 0 if it lacks a word, and otherwise how well it matches, below 1.

        As in BM25 a word's weight saturates, and rare words count for more.
        """
        total, rarities = np.zeros(postings.next_row, np.float32), 0.0
        complete = np.ones(postings.next_row, np.bool_)
        for word in self.wanted:
            stop_if_abandoned()
            scores = np.zeros_like(total)
            for closeness, term, rows in _postings_of(postings, word):
                scores[rows] = np.maximum(scores[rows], closeness * _saturated(term[-1]))
            complete &= scores > 0
            rarity = math.log(2 + len(scores) / (1 + np.count_nonzero(scores)))
            total += rarity * scores
            rarities += rarity
        return total * complete / np.float32(rarities)


def _postings_of(postings: Postings, word: str) -> Iterator[tuple[float, bytes, Ints]]:
    """Each term that matches a typed word: how closely, the term, and its rows."""
    for form, closeness in _forms(postings, word).items():
        for term, blocks in groupby(postings.postings_in(*_range(form)), itemgetter(0)):
            yield closeness, term, np.concatenate([rows for _, rows in blocks])


def _forms(postings: Postings, word: str) -> dict[str, float]:
    """The starts of the words that match, with how closely. A whole word ends in NUL."""
    if word.endswith("*"):
        return {word[:-1]: _OTHER_NUMBER, word[:-1] + "\0": 1}
    if word.isdigit():
        return {words.without_zeros(word) + "\0": _OTHER_NUMBER, word + "\0": 1}
    forms = {}
    if len(word) >= _SHORTEST_STEMMED:
        stem = words.stem(word)
        related = (one for one in _vocabulary(postings, words.stem_prefix(word)) if words.stem(one) == stem)
        forms = dict.fromkeys(related, _SAME_STEM) | dict.fromkeys(
            words.singulars_and_plurals(word), _OTHER_NUMBER
        )
    return {form + "\0": closeness for form, closeness in (forms | {word: 1}).items()}


def _vocabulary(postings: Postings, prefix: str) -> Iterator[str]:
    """The indexed words that start so."""
    start, stop = _range(prefix)
    while found := next(postings.postings_in(start, stop), None):
        yield found[0][len(_PREFIX) : -2].decode()
        start = found[0][:-1] + PAST


def _range(prefix: str) -> tuple[bytes, bytes]:
    start = _PREFIX + prefix.encode()
    return start, start + PAST


def _texts(record: Record) -> list[tuple[str, float]]:
    """What a record's words come from, each with its weight."""
    texts: list[tuple[str, float]] = []
    if path := record.path or record.synced_path:
        folders, name = record.folders, path.rpartition(b"/")[2].decode(errors="replace")
        stem, dot, extension = name.rpartition(".")
        texts += [(stem, 1), (extension, _EXTENSION_WEIGHT)] if dot else [(name, 1)]
        texts += [(folder, _FOLDER_WEIGHT) for folder in folders]
        if not (record.id == stem or record.id.endswith(name) or _ABSOLUTE.match(record.id)):
            texts.append((_PHOTO_NUMBER.sub("", record.id), 1))  # Such as a catalogue's article number.
    elif record.id != record.content_hash.hex():
        texts.append((record.id, 1))
    for value in (
        metadata.overlaid(record.embedded, record.given) if record.embedded else record.given
    ).values():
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
